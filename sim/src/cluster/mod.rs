//! The simulated cluster. It plays a [`Script`], moves only when it is given the time, and one seed gives one history.

mod dumps;
mod fat_tree;
mod job;
mod monitoring;
mod network;
mod output;
mod port;
mod reporter;
mod routing;
mod schedule;
mod script;
mod sweep;

use fabricwatch_core::model::Pcie;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use fabricwatch_core::model::{AsyncEvent, Event, JobUpdate, PortName, Span, Time};
use fabricwatch_core::wire::Batch;
use fastrand::Rng;
pub use fat_tree::{FatTree, Pods, Technology};
pub use job::{EndedJob, Placement, Program, Rank, Run};
pub use monitoring::{AgentSetup, Monitoring, ProcessSight};
pub use network::{LinkIndex, Network, Owner, PortIndex, facing, link_of, ports_of};
pub use output::{Cut, Library, Wait};
use port::MANAGED;
pub use port::PKEYS;
pub(crate) use port::{Port, counter};
pub use reporter::Reporter;
pub use routing::Subnet;
use schedule::Readings;
pub use script::{Effect, ErrorRates, HostEffect, PortEffect, Script};

pub struct Cluster {
    pub network: Arc<Network>,
    /// Each host's agent, and then the sweeper if there is one.
    pub reporters: Vec<Reporter>,
    ports: Vec<Port>,
    effects: VecDeque<(Time, Effect)>,
    jobs: Vec<EndedJob>,
    down: BTreeSet<LinkIndex>,
    /// What was down when the sweeper last discovered the fabric.
    discovered: BTreeSet<LinkIndex>,
    rng: Rng,
    now: Option<Time>,
}

/// What the outside world gets to see of one step.
#[derive(Debug, PartialEq)]
pub struct Step {
    /// From each reporter in turn.
    pub batches: Vec<Vec<Batch>>,
    pub ended: Vec<EndedJob>,
    /// When the sweeper found the fabric changed, and the links that were down then.
    pub discoveries: Vec<(Time, BTreeSet<LinkIndex>)>,
}

impl Cluster {
    pub fn new(Script { network, mut effects, jobs, .. }: Script, monitoring: &Monitoring, seed: u64) -> Cluster {
        effects.sort_by_key(|(time, _)| *time);
        let agent =
            |(host, setup): (usize, &AgentSetup)| Reporter::agent(&network.tree, host, *setup, monitoring.interval);
        let sweeper = monitoring.sweep.map(|interval| Reporter::sweeper(&network.tree, interval));
        Cluster {
            reporters: monitoring.agents.iter().enumerate().map(agent).chain(sweeper).collect(),
            ports: network.ports().map(|port| Port::new(&network, port)).collect(),
            network,
            effects: effects.into(),
            jobs,
            down: BTreeSet::new(),
            discovered: BTreeSet::new(),
            rng: Rng::with_seed(seed),
            now: None,
        }
    }

    /// Lives through the time since the last call, then has each reporter take a reading. The first is a baseline.
    pub fn advance(&mut self, to: Time) -> Step {
        self.play(Readings::new(), to)
    }

    /// As [`Cluster::advance`], with the readings on the way that frame each change.
    pub fn skip_to(&mut self, to: Time) -> Step {
        self.play(self.readings_around_effects(Span::new(self.now.unwrap_or(to), to)), to)
    }

    /// As [`Cluster::skip_to`], but the sweeper reads only at the end, which is far cheaper in a large fabric.
    pub fn coast_to(&mut self, to: Time) -> Step {
        let mut readings = self.readings_around_effects(Span::new(self.now.unwrap_or(to), to));
        readings.retain(|(_, reporter), _| Some(*reporter) != self.sweeper());
        self.play(readings, to)
    }

    /// Makes a reporter's next batch describe it in full, as a server that has lost track of it asks.
    pub fn describe_again(&mut self, reporter: usize) {
        self.reporters[reporter].describe_again();
    }

    /// The time of the last reading.
    pub fn now(&self) -> Option<Time> {
        self.now
    }

    /// What a scheduler would say of the jobs that are running.
    pub fn running_jobs(&self) -> impl Iterator<Item = (&str, JobUpdate)> {
        let started = self.jobs.iter().filter(|job| Some(job.record.started) <= self.now);
        started.map(|job| (&*job.id, JobUpdate { ended: None, exit_code: None, state: None, ..job.record.clone() }))
    }

    fn sweeper(&self) -> Option<usize> {
        Some(self.network.tree.hosts).filter(|sweeper| *sweeper < self.reporters.len())
    }

    fn play(&mut self, mut readings: Readings, to: Time) -> Step {
        let to = to.max(self.now.unwrap_or(to));
        self.now = Some(to);
        readings.extend((0..self.reporters.len()).map(|reporter| ((to, reporter), BTreeSet::new())));
        let ended = self.jobs.extract_if(.., |job| job.record.ended <= Some(to)).collect();
        let mut step = Step { batches: vec![Vec::new(); self.reporters.len()], ended, discoveries: Vec::new() };
        for ((time, reporter), ports) in readings {
            while let Some((time, effect)) = self.effects.pop_front_if(|(due, _)| *due <= time) {
                match effect {
                    Effect::Port(port, effect) => self.apply(time, port, effect),
                    Effect::Host(host, effect) => self.reporters[host].apply(time, effect),
                }
            }
            if Some(reporter) == self.sweeper() {
                self.sweep(time, reporter, |port| time == to || ports.contains(&port));
                if self.discovered != self.down {
                    self.discovered.clone_from(&self.down);
                    step.discoveries.push((time, self.down.clone()));
                }
            } else if self.reporters[reporter].is_running() {
                self.read_host(time, reporter);
            } else {
                continue;
            }
            step.batches[reporter].push(self.reporters[reporter].close_batch(time));
        }
        step
    }

    fn apply(&mut self, time: Time, index: PortIndex, effect: PortEffect) {
        let port = &mut self.ports[index];
        port.live_until(time, &mut self.rng);
        match effect {
            PortEffect::Count(counter, amount) => port.count(counter, amount),
            PortEffect::Drift(counter, rate) => port.drifts.push((counter, rate)),
            PortEffect::EndDrift(counter, rate) => port.drifts.retain(|drift| *drift != (counter, rate)),
            PortEffect::Carry(share) => port.share = share,
            PortEffect::Load(share) => port.share = (port.share + share).max(0.0),
            PortEffect::Lanes(lanes) => port.set_lanes(lanes, self.network.tree.technology),
            PortEffect::PcieLanes(width) => {
                let megatransfers = if self.network.tree.technology == Technology::Hdr { 16_000 } else { 32_000 };
                port.info.pcie = Some(Pcie { width, megatransfers });
            }
            PortEffect::Mtu(mtu) => port.info.mtu = Some(mtu),
            PortEffect::LinkDown if port.add_outages(1) => {
                port.count(counter("link_downed"), 1);
                port.count(counter("port_xmit_discards"), (port.share * 200.0 * self.rng.f64()) as u64);
                self.down.insert(link_of(index));
                self.raise(time, index, AsyncEvent::PORT_ERR);
            }
            PortEffect::LinkUp if port.add_outages(-1) => {
                self.down.remove(&link_of(index));
                self.raise(time, index, AsyncEvent::PORT_ACTIVE);
            }
            PortEffect::ClearErrors => {
                port.clear(|counter| MANAGED.get(counter).is_some() && !counter.signal().is_flow())
            }
            PortEffect::ClearAll => port.clear(|_| true),
            PortEffect::Partitions(pkeys) => {
                port.info.pkeys = pkeys.to_vec();
                self.raise(time, index, AsyncEvent::PKEY_CHANGE);
            }
            PortEffect::Event(kind) => self.raise(time, index, kind),
            PortEffect::LinkDown | PortEffect::LinkUp => {}
        }
    }

    fn raise(&mut self, time: Time, port: PortIndex, kind: AsyncEvent) {
        if let Owner::Host { host, rail } = self.network.owner(port) {
            let event = Event::new(time, FatTree::device(rail), kind);
            self.reporters[host].raise(Event { port: kind.is_port_event().then_some(1), ..event });
        }
    }

    fn read_host(&mut self, time: Time, host: usize) {
        for rail in 0..self.network.tree.rails {
            let port = &mut self.ports[self.network.adapter(host, rail)];
            port.live_until(time, &mut self.rng);
            self.reporters[host].read_port(time, &PortName::new(FatTree::device(rail), 1), &port.info, &port.counters);
        }
    }
}
