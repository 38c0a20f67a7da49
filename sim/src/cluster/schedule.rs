//! Which readings to take, so that a quiet stretch costs one long batch and a change is timed as closely as ever.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_core::model::{Span, Time};

use super::port::MANAGED;
use super::{Cluster, Effect, HostEffect, PortEffect, PortIndex};

/// By time and reporter, the ports that the sweeper must read then. An agent reads all of its own.
pub(super) type Readings = BTreeMap<(Time, usize), BTreeSet<PortIndex>>;

impl Cluster {
    /// The readings just before and just after each effect within the span.
    pub(super) fn readings_around_effects(&self, span: Span) -> Readings {
        let mut readings = Readings::new();
        for (time, effect) in self.effects.iter().take_while(|(time, _)| *time <= span.to) {
            let (host, swept) = match effect {
                Effect::Host(host, _) => (Some(*host), None),
                Effect::Port(port, effect) => (self.network.host_of(*port), shows_in_sweeps(effect).then_some(*port)),
            };
            for reporter in host.into_iter().chain(swept.and(self.sweeper())) {
                let interval = self.reporters[reporter].interval();
                // Reporters do not read in step.
                let phase = reporter as i64 * 1777 % interval;
                let before = (*time - 1 - phase).floor(interval) + phase;
                let frame = [is_timed(effect).then_some(before), Some(before + interval)];
                for time in frame.into_iter().flatten().filter(|time| span.from < *time && *time < span.to) {
                    readings.entry((time, reporter)).or_default().extend(swept);
                }
            }
        }
        readings
    }
}

/// Whether a reading just before it tells anything: the others carry their own time, or set only background traffic.
fn is_timed(effect: &Effect) -> bool {
    !matches!(
        effect,
        Effect::Host(_, HostEffect::Start(_) | HostEffect::Kernel(_) | HostEffect::Look)
            | Effect::Port(_, PortEffect::Carry(_) | PortEffect::Event(_))
    )
}

fn shows_in_sweeps(effect: &PortEffect) -> bool {
    match effect {
        PortEffect::Count(counter, _) | PortEffect::Drift(counter, _) | PortEffect::EndDrift(counter, _) => {
            MANAGED.get(*counter).is_some()
        }
        PortEffect::LinkDown | PortEffect::LinkUp | PortEffect::ClearErrors | PortEffect::ClearAll => true,
        PortEffect::Lanes(_) => true,
        PortEffect::PcieLanes(_) | PortEffect::Mtu(_) => false,
        PortEffect::Carry(_) | PortEffect::Load(_) | PortEffect::Partitions(_) | PortEffect::Event(_) => false,
    }
}
