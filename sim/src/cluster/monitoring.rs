//! How a site has installed fabricwatch.

use fabricwatch_core::model::Millis;

#[derive(Clone, Debug)]
pub struct Monitoring {
    /// How often the agents read.
    pub interval: Millis,
    /// One for each host.
    pub agents: Vec<AgentSetup>,
    /// How often the fabric is swept, if it is.
    pub sweep: Option<Millis>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct AgentSetup {
    /// How far its host's clock is ahead.
    pub skew: Millis,
    pub processes: ProcessSight,
}

/// An agent that may see processes may read the kernel's log too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProcessSight {
    #[default]
    Off,
    /// An exit is timed to an interval, and its manner is known only for an OOM kill.
    Polled,
    Exact,
}

impl Monitoring {
    /// Agents without privilege, on true clocks, and no sweep.
    pub fn basic(hosts: usize, interval: Millis) -> Monitoring {
        Monitoring { interval, agents: vec![AgentSetup::default(); hosts], sweep: None }
    }

    /// Privileged agents on true clocks, and a sweep.
    pub fn full(hosts: usize, interval: Millis, sweep: Millis) -> Monitoring {
        let agents = vec![AgentSetup { skew: 0, processes: ProcessSight::Exact }; hosts];
        Monitoring { interval, agents, sweep: Some(sweep) }
    }
}
