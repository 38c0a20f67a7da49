//! What earlier checks saw. With no server, this distinguishes a pulled cable from an empty port, and new errors from
//! old totals.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io, process};

use fabricwatch_core::links::{CounterIncrease, HEALTH_WINDOW, Thresholds};
use fabricwatch_core::model::{Change, CounterMap, Dips, Guid, PortName, Rate, Signal, Span, Time};
use serde::{Deserialize, Serialize};

use crate::commands::node::device::Device;
use crate::sources::Sample;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    boot_id: Option<String>,
    /// Only ports that have been up.
    ports: Vec<UsedPort>,
}

#[derive(Serialize, Deserialize)]
struct UsedPort {
    name: PortName,
    guid: Option<Guid>,
    /// A member of a bond need not be there.
    #[serde(default)]
    is_member: bool,
    netdev: Option<String>,
    /// The fastest that it has run.
    best_rate: Option<Rate>,
    /// Each counter of link errors or link downs as it was last read.
    totals: CounterMap<(u64, Time)>,
    #[serde(default)]
    dips: Dips,
    rises: Vec<(Span, CounterMap<u64>)>,
}

impl History {
    /// A missing or corrupt file gives an empty history, which reports no fault.
    pub fn load(path: &Path) -> History {
        fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// NHC and Nagios may be checking at the same moment.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let aside = path.with_extension(process::id().to_string());
        let written = fs::write(&aside, serde_json::to_vec(self)?).and_then(|()| fs::rename(&aside, path));
        written.inspect_err(|_| _ = fs::remove_file(&aside))
    }

    pub fn add(&mut self, devices: &[Device], boot_id: Option<String>, now: Time) {
        // Links count errors as they train, so the totals after a restart are a new baseline.
        if self.boot_id != boot_id {
            self.ports.iter_mut().for_each(|port| port.totals = CounterMap::default());
            self.boot_id = boot_id;
        }
        let samples = devices
            .iter()
            .filter_map(Device::reading)
            .flat_map(|reading| &reading.ports)
            .flat_map(Sample::with_members);
        // Virtual functions come and go with their containers.
        let samples: Vec<&Sample> = samples.filter(|sample| sample.info.physical_device.is_none()).collect();
        for port in &mut self.ports {
            port.follow_renaming(&samples);
            port.rises.retain(|(span, _)| span.to > now - HEALTH_WINDOW && span.to <= now);
        }
        for sample in samples {
            if sample.info.state.is_up() && !self.has_been_up(&sample.name) {
                let (name, guid) = (sample.name.clone(), sample.info.guid);
                self.ports.push(UsedPort {
                    name,
                    guid,
                    is_member: sample.info.bond.is_some(),
                    netdev: None,
                    best_rate: None,
                    totals: CounterMap::default(),
                    dips: Dips::default(),
                    rises: Vec::new(),
                });
            }
            self.ports.iter_mut().filter(|port| port.name == sample.name).for_each(|port| port.add(sample, now));
        }
    }

    pub fn used_ports(&self) -> impl Iterator<Item = &PortName> {
        self.ports.iter().filter(|port| !port.is_member).map(|port| &port.name)
    }

    fn has_been_up(&self, name: &PortName) -> bool {
        self.port(name).is_some()
    }

    fn port(&self, name: &PortName) -> Option<&UsedPort> {
        self.ports.iter().find(|port| port.name == *name)
    }

    pub fn best_rate(&self, name: &PortName) -> Option<&Rate> {
        self.port(name)?.best_rate.as_ref()
    }

    /// The counters that have lately risen past the default thresholds for a port of that speed.
    pub fn excess_errors(&self, name: &PortName, rate: Option<&Rate>) -> Vec<CounterIncrease> {
        self.increases(name)
            .into_iter()
            .filter(|increase| increase.level(&Thresholds::default(), rate) >= 1.0)
            .collect()
    }

    /// How often the link has lately gone down within an hour. A driver may count that under several names.
    pub fn flaps(&self, name: &PortName) -> u64 {
        let downs = self.increases(name).into_iter().filter(|increase| increase.counter.signal() == Signal::LinkDowns);
        downs.map(|increase| increase.per_hour.round() as u64).max().unwrap_or(0)
    }

    fn increases(&self, name: &PortName) -> Vec<CounterIncrease> {
        let mut by_counter: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (span, amounts) in self.port(name).iter().flat_map(|port| &port.rises) {
            for (counter, amount) in amounts.iter() {
                by_counter.entry(counter).or_default().push((*span, *amount));
            }
        }
        by_counter.iter().filter_map(|(counter, rises)| CounterIncrease::of(0, *counter, rises)).collect()
    }
}

impl UsedPort {
    /// Names can change, or trade places, with a new kernel or udev rule.
    fn follow_renaming(&mut self, samples: &[&Sample]) {
        let mut same = samples.iter().filter(|sample| self.guid.is_some() && sample.info.guid == self.guid);
        if let (Some(only), None) = (same.next(), same.next()) {
            self.name = only.name.clone();
        }
    }

    fn add(&mut self, sample: &Sample, now: Time) {
        // Another adapter's totals must not be read as a change.
        if sample.info.guid.is_some() && sample.info.guid != self.guid {
            (self.guid, self.totals, self.rises) = (sample.info.guid, CounterMap::default(), Vec::new());
            self.best_rate = None;
        }
        if sample.info.netdev.is_some() && sample.info.netdev != self.netdev {
            self.netdev.clone_from(&sample.info.netdev);
            self.totals.retain(|counter, _| !counter.is_of_netdev());
        }
        // A port that is down shows a rate that means nothing.
        let rates =
            sample.info.rate.clone().filter(|_| sample.info.state.is_up()).into_iter().chain(self.best_rate.take());
        self.best_rate = rates.max_by_key(|rate| rate.mbps);
        let (mut span, mut amounts) = (Span::at(now), CounterMap::default());
        for (counter, &total) in sample.counters.iter().filter(|(counter, _)| counter.signal().is_link_error_or_down())
        {
            if let Some((before, then)) = self.totals.insert(counter, (total, now)).filter(|last| last.0 != total) {
                amounts.insert(
                    counter,
                    counter.rise(self.dips.correct(counter, Change(before, total), Span::new(then, now))),
                );
                span = span.hull(Span::at(then));
            }
        }
        if !amounts.is_empty() {
            self.rises.push((span, amounts));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use fabricwatch_core::model::{Counter, DAY, MINUTE, Millis, PortInfo, PortState};

    use super::*;
    use crate::commands::node::device::{ReadOutcome, Reading};

    fn has_excess_errors_after(history: &mut History, boot: &str, time: Millis, symbol_errors: u64) -> bool {
        let name = PortName::new("mlx5_0", 1);
        let info = Arc::new(PortInfo { state: PortState::Active, ..PortInfo::default() });
        let counters = [(Counter::named("symbol_error").unwrap(), symbol_errors)].into_iter().collect();
        let ports = vec![Sample { counters, ..Sample::new(name.clone(), info) }];
        let look = ReadOutcome::Read(Reading { ports, took: Duration::ZERO, driver: None, pcie: None });
        history.add(&[Device { name: "mlx5_0".into(), look }], Some(boot.into()), Time(time));
        !history.excess_errors(&name, None).is_empty()
    }

    #[test]
    fn errors_add_up_over_checks_hold_for_an_hour_and_can_come_again() {
        let mut history = History::default();
        let checks = [(0, 9000), (5, 9070), (10, 9140), (60, 9140), (71, 9140), (75, 9400)];
        let seen = checks.map(|(minute, total)| has_excess_errors_after(&mut history, "a", minute * MINUTE, total));
        assert_eq!(seen, [false, false, true, true, false, true]);
    }

    #[test]
    fn a_counter_that_reads_zero_once_shows_no_errors() {
        let mut history = History::default();
        let checks = [(0, 9000), (5, 0), (10, 9001)];
        assert_eq!(
            checks.map(|(minute, total)| has_excess_errors_after(&mut history, "a", minute * MINUTE, total)),
            [false; 3]
        );
    }

    #[test]
    fn a_slow_trickle_a_clearing_and_a_restart_do_not_degrade_a_port() {
        let mut history = History::default();
        let checks = [("a", 0, 0), ("a", 7 * DAY, 2000), ("a", 8 * DAY, 0), ("b", 8 * DAY + MINUTE, 5000)];
        assert_eq!(
            checks.map(|(boot, time, total)| has_excess_errors_after(&mut history, boot, time, total)),
            [false; 4]
        );
    }
}
