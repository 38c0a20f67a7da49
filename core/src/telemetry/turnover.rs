//! Tells a host that was replaced from one that has died. Silence alone is never enough: another must have come.
//!
//! A host that has a new name is known by its adapters. A cloud's node has new adapters too, and is matched by count:
//! each new host takes the place of at most one like it that had just gone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Observations;
use crate::model::{DAY, HOUR, MINUTE, Millis, PortName, Span, Time};

/// A host counts as silent for this long in any case. It is longer than a server's recent memory.
pub const REPLACED_AFTER: Millis = 3 * HOUR;
/// A host that lived longer is matched only by its adapters.
pub const TURNOVER_LOOKS_BACK: Millis = 31 * DAY;
/// A new host may come this long before the one that it replaces goes, or this long after.
const LONGEST_OVERLAP: Millis = HOUR;
const LONGEST_GAP: Millis = 7 * DAY;
/// Hosts that appear within this of each other came together, and neither replaces the other.
const TOGETHER: Millis = 10 * MINUTE;
/// How far the clocks of a host's two names may differ.
const RENAMING: Millis = 2 * MINUTE;
/// Fewer hosts that go and come are repairs and purchases.
const LEAST_TURNOVER: usize = 10;
/// A host that outlived its like by this factor was not one that comes and goes.
const UNUSUAL_LIFE: Millis = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Succession {
    pub host: String,
    pub successor: String,
    /// As [`Observations::adapters_of`], if the successor has the same.
    pub adapters: Option<u64>,
    /// From the host's first report to its last.
    pub heard: Span,
}

pub struct Turnover<'a> {
    pub seen: &'a Observations,
    pub first_heard: &'a HashMap<String, Time>,
    /// The successions of the last [`TURNOVER_LOOKS_BACK`].
    pub earlier: &'a [Succession],
    /// Whether a topology lists a cable of this host, which would stay if the host went.
    pub is_cabled: &'a dyn Fn(&str) -> bool,
    pub now: Time,
}

#[derive(Clone, Copy)]
struct Host<'a> {
    name: &'a str,
    heard: Span,
    is_silent: bool,
}

impl Observations {
    /// A hash of the GUIDs of a host's ports. `None` if it has none.
    pub fn adapters_of(&self, host: &str) -> Option<u64> {
        let infos = self.ports_of(host).filter_map(|(_, port)| Some(&port.versions.last()?.info));
        let own = infos.filter(|info| info.physical_device.is_none() && !info.gone);
        let guids = BTreeSet::from_iter(own.filter_map(|info| info.guid).filter(|guid| guid.0 != 0));
        let bytes = Vec::from_iter(guids.iter().flat_map(|guid| guid.0.to_le_bytes()));
        (!guids.is_empty()).then(|| crate::topology::stable_hash(&[&bytes]))
    }
}

/// The letters that a name begins with, which a pool's hosts share. A random hexadecimal name has none.
fn family(name: &str) -> &str {
    let is_random = name.get(..8).is_some_and(|start| start.bytes().all(|byte| byte.is_ascii_hexdigit()));
    if is_random { "" } else { name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or(name) }
}

impl<'a> Turnover<'a> {
    /// The hosts that have been silent for [`REPLACED_AFTER`], and whose place another has taken.
    pub fn successions(&self) -> Vec<Succession> {
        let agents = self.seen.reporters.iter().filter(|(_, agent)| !agent.sweeps()).filter_map(|(name, agent)| {
            let heard = Span::new(*self.first_heard.get(&**name)?, agent.last_heard()?);
            Some(Host { name, heard, is_silent: !agent.is_reporting(self.now) })
        });
        let mut hosts = Vec::from_iter(agents);
        hosts.sort_unstable_by_key(|host| (host.heard.from, host.name));
        let mut found = self.by_adapters(&hosts);
        let renamed = HashSet::<&str>::from_iter(found.iter().map(|it| &*it.host));
        let taken = HashSet::<&str>::from_iter(found.iter().chain(self.earlier).map(|it| &*it.successor));
        let mut pools: HashMap<_, Vec<Host>> = HashMap::new();
        for host in hosts.iter().filter(|host| !(self.is_cabled)(host.name)) {
            let is_simulated = self.seen.reporters[host.name].simulated;
            pools.entry((family(host.name), is_simulated, self.hardware(host.name))).or_default().push(*host);
        }
        let by_count = pools.iter().flat_map(|((family, ..), pool)| self.by_count(family, pool, &renamed, &taken));
        let by_count = Vec::from_iter(by_count);
        found.extend(by_count);
        found.retain(|it| self.now - it.heard.to >= REPLACED_AFTER);
        found.sort_by(|a, b| a.host.cmp(&b.host));
        found
    }

    fn hardware(&self, host: &str) -> BTreeSet<(&'a PortName, Option<&'a str>)> {
        let ports = self.seen.ports_of(host).filter_map(|(_, port)| Some((&*port.name, &port.versions.last()?.info)));
        ports
            .filter(|(_, info)| info.physical_device.is_none())
            .map(|(name, info)| (name, info.model.as_deref()))
            .collect()
    }

    /// `hosts` are ordered by their first report.
    fn by_adapters(&self, hosts: &[Host]) -> Vec<Succession> {
        let mut machines: HashMap<(u64, bool), Vec<&Host>> = HashMap::new();
        for (adapters, host) in hosts.iter().filter_map(|host| Some((self.seen.adapters_of(host.name)?, host))) {
            machines.entry((adapters, self.seen.reporters[host.name].simulated)).or_default().push(host);
        }
        // Cloned virtual machines share GUIDs, and run at the same time.
        let follows = |pair: &[&Host]| {
            pair[0].heard.to - RENAMING <= pair[1].heard.from && pair[0].heard.from < pair[1].heard.from
        };
        machines.retain(|_, names| names.windows(2).all(follows));
        let pairs =
            machines.iter().flat_map(|((adapters, _), names)| names.windows(2).map(move |pair| (*adapters, pair)));
        pairs.map(|(adapters, pair)| pair[0].succeeded_by(pair[1], Some(adapters))).collect()
    }

    /// `pool` has like hosts, ordered by their first report. Those that fell silent only lately compete too, so that
    /// their successors are not taken for those of a host that died before.
    fn by_count(&self, name: &str, pool: &[Host], renamed: &HashSet<&str>, taken: &HashSet<&str>) -> Vec<Succession> {
        let mut silent = Vec::from_iter(pool.iter().filter(|host| host.is_silent && !renamed.contains(host.name)));
        let earlier =
            Vec::from_iter(self.earlier.iter().filter(|it| it.adapters.is_none() && family(&it.host) == name));
        let mut lives =
            Vec::from_iter(silent.iter().map(|it| it.heard).chain(earlier.iter().map(|it| it.heard)).map(Span::length));
        lives.sort_unstable();
        let Some(usual) = lives.get(lives.len() / 2) else { return Vec::new() };
        silent.retain(|host| host.heard.length() <= TURNOVER_LOOKS_BACK.min(UNUSUAL_LIFE * usual + HOUR));
        // The best match sorts last: it went latest, to the hour, and lived shortest.
        let key = |host: &Host<'_>| (host.heard.to.floor(HOUR), Reverse(host.heard.length()));
        let mut gone = BTreeMap::from_iter(silent.into_iter().enumerate().map(|(at, host)| ((key(host), at), host)));
        let mut matched = Vec::new();
        for new in pool.iter().filter(|host| !taken.contains(host.name)) {
            let came = new.heard.from;
            let near = gone.range(
                (((came - LONGEST_GAP).floor(HOUR), Reverse(Millis::MAX)), 0)
                    ..=((came + LONGEST_OVERLAP, Reverse(0)), usize::MAX),
            );
            let fits = |old: &Host| {
                came - old.heard.from > TOGETHER && old.heard.to - came <= LONGEST_OVERLAP.min(old.heard.length() / 2)
            };
            let best = near.rev().find(|(_, old)| fits(old)).map(|(key, _)| *key);
            matched.extend(best.and_then(|key| gone.remove(&key)).map(|old| (old, new)));
        }
        if matched.len() + earlier.len() < LEAST_TURNOVER {
            return Vec::new();
        }
        // The host that a new one really replaces may still be running.
        matched.retain(|(_, new)| self.now - new.heard.from >= LONGEST_OVERLAP);
        matched.into_iter().map(|(old, new)| old.succeeded_by(new, None)).collect()
    }
}

impl Host<'_> {
    fn succeeded_by(&self, successor: &Host, adapters: Option<u64>) -> Succession {
        Succession { host: self.name.into(), successor: successor.name.into(), adapters, heard: self.heard }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Guid, PortInfo};
    use crate::telemetry::PortVersion;
    use crate::wire::Snapshot;

    /// A host's name and GUID, and the hours of its first and last reports.
    type Life = (String, u64, Millis, Millis);

    fn pool(name: &str, guids: std::ops::Range<u64>, from: Millis, to: Millis) -> Vec<Life> {
        guids.map(|guid| (format!("{name}{guid}"), guid, from, to)).collect()
    }

    fn replaced(lives: &[Vec<Life>], hour: Millis) -> Vec<String> {
        let (mut seen, mut first_heard) = (Observations::default(), HashMap::new());
        for (name, guid, from, to) in lives.iter().flatten() {
            let heard = Span::new(Time(from * HOUR), Time(to * HOUR));
            let snapshot =
                Snapshot { info: PortInfo { guid: Some(Guid(*guid)), ..PortInfo::default() }, ..Snapshot::default() };
            seen.port_mut(name, "mlx5_0", 1).add_version(Arc::new(PortVersion::new(heard.from, &snapshot)));
            seen.reporter_mut(name).coverage.insert(heard);
            first_heard.insert(name.clone(), heard.from);
        }
        let is_cabled = &|host: &str| host.starts_with("cabled");
        let turnover =
            Turnover { seen: &seen, first_heard: &first_heard, earlier: &[], is_cabled, now: Time(hour * HOUR) };
        turnover.successions().into_iter().map(|it| it.host).collect()
    }

    #[test]
    fn a_renamed_host_is_replaced_after_some_hours_and_a_clone_is_not() {
        let lives = |hour| [pool("old", 1..2, 0, 900), pool("new", 1..2, 900, hour), pool("dead", 2..3, 0, 900)];
        assert_eq!(replaced(&lives(902), 902), [""; 0]);
        assert_eq!(replaced(&lives(903), 903), ["old1"]);
        assert_eq!(replaced(&[pool("a", 1..2, 0, 5), pool("b", 1..2, 1, 30), pool("c", 1..2, 9, 30)], 30), [""; 0]);
    }

    #[test]
    fn each_new_host_replaces_one_that_came_and_went_and_none_that_died() {
        let (yesterday, today) = (pool("ip", 10..30, 240, 258), pool("ip", 30..50, 272, 280));
        let names = Vec::from_iter(yesterday.iter().map(|life| life.0.clone()));
        for dead in [pool("ip", 1..2, 0, 270), pool("ip", 1..2, 240, 250), pool("gpu", 1..2, 250, 270)] {
            assert_eq!(replaced(&[yesterday.clone(), today.clone(), dead], 280), names);
        }
    }

    #[test]
    fn silence_growth_and_a_few_repairs_replace_nobody() {
        for lives in [
            [pool("n", 1..40, 0, 20), pool("n", 40..80, 0, 990)],
            [pool("n", 1..10, 0, 20), pool("n", 40..80, 30, 990)],
            [pool("n", 1..40, 0, 900), pool("n", 40..80, 910, 990)],
            [pool("n", 1..40, 0, 20), pool("n", 40..80, 400, 990)],
            [pool("cabled", 1..40, 0, 20), pool("cabled", 40..80, 30, 990)],
        ] {
            assert_eq!(replaced(&lives, 990), [""; 0]);
        }
    }
}
