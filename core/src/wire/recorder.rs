//! Turns a port's successive readings into what changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Batch, PortReading, Snapshot};
use crate::model::{Change, Counter, CounterMap, Dips, PortInfo, PortName, Span, Time};

/// A saved recorder, with the batches made since then replayed, goes on where the original stopped.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recorder {
    #[serde(with = "as_pairs")]
    ports: BTreeMap<PortName, Known>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Known {
    /// The snapshot that was last sent.
    sent: Snapshot,
    /// False when a snapshot is due.
    #[serde(skip)]
    is_current: bool,
    /// Kept while a counter is unreadable, so that what changed meanwhile is not lost.
    last_values: CounterMap<(u64, Time)>,
    #[serde(default)]
    dips: Dips,
}

impl Known {
    /// Another adapter or network device may take over a port, and its totals must not be read as a change.
    fn drop_values_unless_of(&mut self, info: &PortInfo) {
        if self.sent.info.node_guid.zip(info.node_guid).is_some_and(|(before, now)| before != now) {
            self.drop_values();
        }
        if self.sent.info.netdev.as_ref().zip(info.netdev.as_ref()).is_some_and(|(before, now)| before != now) {
            self.last_values.retain(|counter, _| !counter.is_of_netdev());
        }
    }

    fn drop_values(&mut self) {
        (self.last_values, self.dips) = Default::default();
    }
}

impl Recorder {
    /// What to send of a reading taken at `time`, for a batch that covers from `since`. A first reading is a baseline.
    pub fn record(
        &mut self,
        name: &PortName,
        info: &PortInfo,
        counters: &CounterMap<u64>,
        since: Option<Time>,
        time: Time,
    ) -> Option<PortReading> {
        if !self.ports.contains_key(name) {
            self.ports.insert(name.clone(), Known::default());
        }
        let known = self.ports.get_mut(name)?;
        known.drop_values_unless_of(info);
        let mut changes = CounterMap::default();
        let mut earliest = time;
        for (counter, &to) in counters.iter() {
            if let Some((from, read_at)) = known.last_values.insert(counter, (to, time)).filter(|last| last.0 != to) {
                changes.insert(counter, known.dips.correct(counter, Change(from, to), Span::new(read_at, time)));
                earliest = earliest.min(read_at);
            }
        }
        let is_described =
            known.is_current && known.sent.info == *info && same_counters_usable(&known.sent.counters, counters);
        let snapshot = (!is_described).then(|| Snapshot { info: info.clone(), counters: counters.clone() });
        if let Some(snapshot) = &snapshot {
            known.sent.clone_from(snapshot);
            known.is_current = true;
        }
        (snapshot.is_some() || !changes.is_empty()).then(|| PortReading {
            device: name.device.clone(),
            port: name.port,
            since: (!changes.is_empty() && Some(earliest) != since).then_some(earliest),
            changes,
            snapshot: snapshot.map(Box::new),
        })
    }

    /// Makes each port's next reading carry a snapshot.
    pub fn resend_snapshots(&mut self) {
        self.ports.values_mut().for_each(|known| known.is_current = false);
    }

    /// Catches up with a batch that was made after this recorder was saved.
    pub fn replay(&mut self, batch: &Batch) {
        if batch.since.is_none() && batch.ports.is_empty() {
            return;
        }
        for reading in &batch.ports {
            let known = self.ports.entry(reading.name()).or_default();
            if let Some(snapshot) = &reading.snapshot {
                known.drop_values_unless_of(&snapshot.info);
                known.sent.clone_from(snapshot);
            }
            for (counter, change) in reading.changes.iter() {
                known.dips.correct(counter, *change, batch.span_of(reading));
            }
            let totals = reading.snapshot.iter().flat_map(|snapshot| snapshot.counters.iter());
            for (counter, value) in totals.chain(reading.changes.iter().map(|(counter, change)| (counter, &change.1))) {
                known.last_values.insert(counter, (*value, batch.time));
            }
            if known.sent.info.gone {
                self.forget(&reading.name());
            }
        }
        for known in self.ports.values_mut() {
            for (counter, _) in known.sent.counters.iter() {
                if let Some(&(value, _)) = known.last_values.get(counter) {
                    known.last_values.insert(counter, (value, batch.time));
                }
            }
        }
    }

    /// Each port that has been recorded, as it was last described.
    pub fn ports(&self) -> impl Iterator<Item = (&PortName, &PortInfo)> {
        self.ports.iter().map(|(name, known)| (name, &known.sent.info))
    }

    /// The same, from this name on.
    pub fn ports_from(&self, first: &PortName) -> impl Iterator<Item = (&PortName, &PortInfo)> + use<'_> {
        self.ports.range(first.clone()..).map(|(name, known)| (name, &known.sent.info))
    }

    /// Each port's last values, with when they were read.
    pub fn last_values(&self) -> impl Iterator<Item = (&PortName, &CounterMap<(u64, Time)>)> {
        self.ports.iter().map(|(name, known)| (name, &known.last_values))
    }

    pub fn last_value(&self, name: &PortName, counter: Counter) -> Option<u64> {
        Some(self.ports.get(name)?.last_values.get(counter)?.0)
    }

    /// Makes a counter's next change start from `value`, as when it is read from another register from now on.
    pub fn rebase(&mut self, name: &PortName, counter: Counter, value: u64) {
        if let Some(known) = self.ports.get_mut(name)
            && let Some(&(_, read_at)) = known.last_values.get(counter)
        {
            known.last_values.insert(counter, (value, read_at));
        }
    }

    /// Gives a counter that was not recorded so far the value that it had at `time`.
    pub fn backfill(&mut self, name: &PortName, counter: Counter, value: u64, time: Time) {
        if let Some(known) = self.ports.get_mut(name).filter(|known| known.last_values.get(counter).is_none()) {
            known.last_values.insert(counter, (value, time));
        }
    }

    /// Makes each port's next reading a baseline, as after a restart of the host.
    pub fn forget_values(&mut self) {
        self.ports.values_mut().for_each(Known::drop_values);
    }

    /// Drops a port's baseline, as when its device is removed: the next device's totals must not be read as a change.
    pub fn forget(&mut self, name: &PortName) {
        self.ports.remove(name);
    }
}

/// Whether the same counters are readable, and the same of them saturated.
fn same_counters_usable(before: &CounterMap<u64>, now: &CounterMap<u64>) -> bool {
    let sight = |(counter, value): (Counter, &u64)| (counter, counter.is_saturated(*value));
    before.iter().map(sight).eq(now.iter().map(sight))
}

/// JSON keys are strings, and a port's name is not one.
mod as_pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{BTreeMap, Known, PortName};

    pub fn serialize<S: Serializer>(ports: &BTreeMap<PortName, Known>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(ports)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<PortName, Known>, D::Error> {
        Vec::deserialize(deserializer).map(BTreeMap::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(recorder: &mut Recorder, second: i64, values: &[(&str, u64)]) -> Option<PortReading> {
        let counters = values.iter().map(|(name, value)| (Counter::named(name).unwrap(), *value)).collect();
        let since = (second > 0).then_some(Time((second - 1) * 1000));
        recorder.record(&PortName::new("mlx5_0", 1), &PortInfo::default(), &counters, since, Time(second * 1000))
    }

    #[test]
    fn an_old_total_is_a_baseline_and_silence_is_no_change() {
        let mut recorder = Recorder::default();
        let first = record(&mut recorder, 0, &[("symbol_error", 900)]).unwrap();
        assert!(first.changes.is_empty() && first.snapshot.is_some());
        assert_eq!(record(&mut recorder, 1, &[("symbol_error", 900)]), None);
        let third = record(&mut recorder, 2, &[("symbol_error", 905)]).unwrap();
        assert_eq!(third.changes.iter().map(|(_, change)| *change).collect::<Vec<_>>(), [Change(900, 905)]);
        assert_eq!((third.since, third.snapshot), (None, None));
    }

    #[test]
    fn a_change_during_an_unreadable_spell_spans_that_spell() {
        let mut recorder = Recorder::default();
        record(&mut recorder, 0, &[("symbol_error", 1)]);
        assert!(record(&mut recorder, 1, &[]).unwrap().snapshot.unwrap().counters.is_empty());
        assert_eq!(record(&mut recorder, 5, &[("symbol_error", 7)]).unwrap().since, Some(Time(0)));
    }

    #[test]
    fn a_saved_recorder_and_later_batches_give_the_same_next_change() {
        let both = |symbols| [("symbol_error", symbols), ("link_downed", 1)];
        let readings: [&[(&str, u64)]; 6] = [&both(1), &both(4), &both(4), &[("symbol_error", 6)], &[], &both(6)];
        for stop in 1..=readings.len() {
            for saved_at in 0..stop {
                let (mut original, mut copy) = (Recorder::default(), Recorder::default());
                for (second, values) in (0..).zip(&readings[..stop]) {
                    let ports = record(&mut original, second, values).into_iter().collect();
                    let time = Time(second * 1000);
                    copy.replay(&Batch { time, since: Some(time - 1000), ports, ..Batch::default() });
                    if second == saved_at as i64 {
                        copy = serde_json::from_str(&serde_json::to_string(&original).unwrap()).unwrap();
                    }
                }
                original.resend_snapshots();
                for next in [[("symbol_error", 9), ("link_downed", 1)], [("symbol_error", 9), ("link_downed", 2)]] {
                    assert_eq!(record(&mut copy, 60, &next), record(&mut original, 60, &next), "{saved_at} {stop}");
                }
            }
        }
    }

    #[test]
    fn another_adapter_under_the_same_name_starts_a_baseline() {
        let mut recorder = Recorder::default();
        for (guid, total) in [(1, 5), (2, 900)] {
            let info = PortInfo { node_guid: Some(crate::model::Guid(guid)), ..PortInfo::default() };
            let counters = [(Counter::named("symbol_error").unwrap(), total)].into_iter().collect();
            let reading = recorder.record(&PortName::new("mlx5_0", 1), &info, &counters, None, Time(0)).unwrap();
            assert!(reading.changes.is_empty());
        }
    }

    #[test]
    fn a_return_from_zero_counts_from_the_old_total_unless_the_counter_was_cleared() {
        let last_rise = |readings: &[(i64, u64)]| {
            let mut recorder = Recorder::default();
            let readings: Vec<_> = readings
                .iter()
                .map(|(second, total)| record(&mut recorder, *second, &[("symbol_error", *total)]))
                .collect();
            readings.last()?.as_ref()?.changes.iter().map(|(counter, change)| counter.rise(*change)).next()
        };
        assert_eq!(last_rise(&[(0, 9000), (5, 0), (10, 9000)]), Some(0));
        assert_eq!(last_rise(&[(0, 9000), (5, 0), (10, 0), (15, 9003)]), Some(3));
        assert_eq!(last_rise(&[(0, 9000), (5, 0), (10, 400)]), Some(400));
        assert_eq!(last_rise(&[(0, 9000), (5, 0), (600, 0), (605, 9003)]), Some(9003));
    }

    #[test]
    fn saturation_is_reported() {
        let mut recorder = Recorder::default();
        record(&mut recorder, 0, &[("link_downed", 254)]);
        assert!(record(&mut recorder, 1, &[("link_downed", 255)]).unwrap().snapshot.is_some());
    }
}
