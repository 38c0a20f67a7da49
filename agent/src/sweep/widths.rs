//! Chooses between a counter's narrow and 64-bit registers. Some firmware counts in only one of them.

use std::borrow::Cow;
use std::collections::HashMap;

use fabricwatch_core::model::{Change, Counter, CounterMap, PortName};
use fabricwatch_core::wire::Recorder;

const NARROW: usize = 0;
const WIDE: usize = 1;
/// No port counts this far. Such a value is a negative number, from a subtraction in the firmware.
const ABSURD: u64 = 1 << 63;

/// A counter's two registers, by [`NARROW`] and [`WIDE`].
type Values = [Option<u64>; 2];

#[derive(Clone, Copy, PartialEq)]
struct Pair {
    last: Values,
    trusted: usize,
    /// What the trusted register counted last time and the other did not. They are read a moment apart, so the other
    /// may show the same errors next time.
    lead: u64,
}

impl Pair {
    /// Nearly every pair is like this, and is not stored.
    const ZEROS: Pair = Pair { last: [Some(0); 2], trusted: WIDE, lead: 0 };

    /// Also returns the rise since `reported`, which an earlier run read from either register: the least that fits.
    fn first(now: Values, reported: Option<u64>) -> (Pair, u64) {
        let values = || now.into_iter().flatten();
        let rise = |reported: u64| values().filter_map(|value| value.checked_sub(reported)).min().or(values().min());
        let trusted = if now[WIDE] >= now[NARROW] { WIDE } else { NARROW };
        (Pair { last: now, trusted, lead: 0 }, reported.filter(|it| *it < ABSURD).and_then(rise).unwrap_or(0))
    }

    /// If the other register is trusted from now on, returns how much of its rise has not been counted.
    fn follow(&mut self, counter: Counter, now: Values) -> Option<u64> {
        let (own, other, last) = (self.trusted, 1 - self.trusted, self.last);
        let own_rise = last[own].zip(now[own]).map_or(0, |(from, to)| counter.rise(Change(from, to)));
        let other_rise = last[other].zip(now[other]).map_or(0, |(from, to)| to.saturating_sub(from));
        let uncounted = other_rise.saturating_sub(self.lead);
        let is_stuck = now[own].is_none_or(|value| counter.is_saturated(value) && now[other] > now[own]);
        if now[other].is_some() && (is_stuck || uncounted > own_rise) {
            *self = Pair { last: now, trusted: other, lead: uncounted.saturating_sub(own_rise) };
            return Some(uncounted.max(own_rise));
        }
        (self.last, self.lead) = (now, own_rise.saturating_add(self.lead).saturating_sub(other_rise).min(own_rise));
        // A register can read zero for a moment, and its return is no rise.
        if now[other] == Some(0) && last[other].is_some() {
            self.last[other] = last[other];
        }
        None
    }
}

#[derive(Default)]
pub struct Widths(HashMap<PortName, CounterMap<Pair>>);

impl Widths {
    /// A port's counters, each from the register that moves. Where that choice changes, `recorder` is rebased, so that
    /// the difference between the registers is no rise.
    pub fn merge<'a>(
        &mut self,
        name: &PortName,
        narrow: &'a CounterMap<u64>,
        wide: &CounterMap<u64>,
        recorder: &mut Recorder,
    ) -> Cow<'a, CounterMap<u64>> {
        let is_known = self.0.contains_key(name);
        if wide.is_empty() && !is_known {
            return Cow::Borrowed(narrow);
        }
        let (pairs, mut merged) = (self.0.entry(name.clone()).or_default(), narrow.clone());
        let no_longer_wide = pairs.iter().map(|(counter, _)| counter).filter(|counter| wide.get(*counter).is_none());
        for counter in Vec::from_iter(wide.iter().map(|(counter, _)| counter).chain(no_longer_wide)) {
            let now = [narrow.get(counter).copied(), wide.get(counter).copied().filter(|value| *value < ABSURD)];
            if now == [None; 2] {
                continue;
            }
            let reported = recorder.last_value(name, counter);
            let (pair, rise) = match pairs.get(counter).copied() {
                None if !is_known || reported != Some(0) => {
                    let (pair, rise) = Pair::first(now, reported);
                    (pair, Some(rise))
                }
                known => {
                    let mut pair = known.unwrap_or(Pair::ZEROS);
                    let rise = pair.follow(counter, now);
                    (pair, rise)
                }
            };
            let Some(value) = now[pair.trusted] else { continue };
            if let Some(rise) = rise {
                recorder.rebase(name, counter, value.saturating_sub(rise));
            }
            merged.insert(counter, value);
            if pair != Pair::ZEROS || pairs.get(counter).is_some() {
                pairs.insert(counter, pair);
            }
        }
        Cow::Owned(merged)
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::{HOUR, PortInfo, Time};

    use super::*;

    /// The rise and the reported value at each reading of the narrow and the wide register. The program restarts before
    /// the reading `restart`.
    fn read(readings: &[(u64, u64)], restart: usize) -> (Vec<u64>, Vec<u64>) {
        let (name, counter) = (PortName::new("0x1", 1), Counter::named("symbol_error").unwrap());
        let (mut widths, mut recorder) = (Widths::default(), Recorder::default());
        let read = |(index, (narrow, wide)): (usize, &(u64, u64))| {
            if index == restart {
                widths = Widths::default();
            }
            let [narrow, wide] = [narrow, wide].map(|value| CounterMap::from_iter([(counter, *value)]));
            let merged = widths.merge(&name, &narrow, &wide, &mut recorder);
            let reading = recorder.record(&name, &PortInfo::default(), &merged, None, Time(index as i64 * HOUR));
            let change = reading.and_then(|reading| reading.changes.get(counter).copied());
            (change.map_or(0, |change| counter.rise(change)), *merged.get(counter).unwrap())
        };
        readings.iter().enumerate().map(read).unzip()
    }

    fn rises(readings: &[(u64, u64)]) -> Vec<u64> {
        read(readings, 0).0
    }

    #[test]
    fn the_register_that_moves_is_counted_and_the_switch_is_no_rise() {
        assert_eq!(read(&[(0, 0), (26, 0), (26, 0), (30, 0)], 0), (vec![0, 26, 0, 4], vec![0, 26, 26, 30]));
        assert_eq!(rises(&[(5, 9000), (5, 9000), (8, 9000), (8, 9000), (8, 9002)]), [0, 0, 3, 0, 2]);
        assert_eq!(rises(&[(900, 0), (900, 0), (900, 7)]), [0, 0, 7]);
    }

    #[test]
    fn an_error_that_the_registers_show_one_reading_apart_counts_once() {
        assert_eq!(rises(&[(0, 0), (2, 0), (2, 2), (2, 2)]), [0, 2, 0, 0]);
        assert_eq!(rises(&[(0, 0), (0, 2), (5, 2), (5, 5)]), [0, 2, 3, 0]);
    }

    #[test]
    fn a_saturated_register_shows_only_while_the_wide_one_is_dead() {
        assert_eq!(read(&[(65_535, 0), (65_535, 0)], 0), (vec![0, 0], vec![65_535; 2]));
        assert_eq!(read(&[(65_000, 64_999), (65_535, 70_000)], 0), (vec![0, 5001], vec![65_000, 70_000]));
    }

    #[test]
    fn absurd_values_clears_and_brief_zeros_are_no_errors() {
        let absurd = u64::MAX - 39;
        assert_eq!(read(&[(3, 3), (3, absurd), (4, absurd + 9), (4, 500)], 0), (vec![0, 0, 1, 0], vec![3, 3, 4, 4]));
        assert_eq!(rises(&[(700, 900), (0, 900), (700, 900), (0, 900), (1, 901)]), [0, 0, 0, 0, 1]);
        assert_eq!(rises(&[(700, 900), (700, 0), (700, 0)]), [0, 0, 0]);
    }

    #[test]
    fn a_restart_goes_on_from_whichever_register_was_reported() {
        assert_eq!(read(&[(5, 9000), (8, 9000), (10, 9000), (11, 9000)], 2).0, [0, 3, 2, 1]);
        assert_eq!(read(&[(26, 0), (30, 0)], 1).0, [0, 4]);
    }
}
