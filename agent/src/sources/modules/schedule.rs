//! Says which port's module is due to be read. No I/O.

use std::collections::BTreeMap;

use fabricwatch_core::model::{MINUTE, Millis, PortInfo, PortName, Time};

/// The least time between two reads of a port, however it flaps. The second read comes this soon too, since a rate
/// takes two.
const SHORTEST_PAUSE: Millis = 5 * MINUTE;

#[derive(Default)]
pub struct Schedule(BTreeMap<PortName, Entry>);

struct Entry {
    info: PortInfo,
    pause: Millis,
    due: Time,
    last: Option<Time>,
    /// It has been read since its state last changed.
    is_known: bool,
}

impl Schedule {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A port with no `pause` is not read. One whose state has changed is read soon: its module may be another.
    pub fn note(&mut self, name: PortName, info: &PortInfo, pause: Option<Millis>, now: Time) {
        let Some(pause) = pause else {
            self.0.remove(&name);
            return;
        };
        let entry =
            self.0.entry(name).or_insert(Entry { info: info.clone(), pause, due: now, last: None, is_known: false });
        if entry.info.state != info.state {
            (entry.due, entry.is_known) = (entry.last.map_or(now, |last| now.max(last + SHORTEST_PAUSE)), false);
        }
        entry.info = info.clone();
    }

    pub fn take_due(&mut self, now: Time) -> Option<(PortName, PortInfo)> {
        let (name, entry) =
            self.0.iter_mut().filter(|(_, entry)| entry.due <= now).min_by_key(|(_, entry)| entry.due)?;
        let pause = if std::mem::replace(&mut entry.is_known, true) { entry.pause } else { SHORTEST_PAUSE };
        (entry.due, entry.last) = (now + pause, Some(now));
        Some((name.clone(), entry.info.clone()))
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::PortState;

    use super::*;

    /// The minutes in which a port is read, which is down in those for which `is_down`.
    fn reads(is_down: fn(i64) -> bool) -> Vec<i64> {
        let mut schedule = Schedule::default();
        let is_read = |minute: &i64| {
            let info = PortInfo {
                state: if is_down(*minute) { PortState::Down } else { PortState::Active },
                ..PortInfo::default()
            };
            schedule.note(PortName::new("mlx5_0", 1), &info, Some(60 * MINUTE), Time(minute * MINUTE));
            schedule.take_due(Time(minute * MINUTE)).is_some()
        };
        (0..130).filter(is_read).collect()
    }

    #[test]
    fn a_port_is_read_hourly_and_after_a_change_but_not_at_each_flap() {
        assert_eq!(reads(|_| false), [0, 5, 65, 125]);
        assert_eq!(reads(|minute| minute == 30), [0, 5, 30, 35, 40, 100]);
        assert_eq!(reads(|minute| minute % 2 == 1).len(), 26);
    }
}
