//! A port's present bit error rates, from the rises of its counters, and its module as last read.

use serde::{Deserialize, Serialize};

use crate::model::{DAY, HOUR, MINUTE, Millis, Rate, SECOND, Signal, Span, Time};
use crate::physical::{Ber, Measurement, Module, line_rate};
use crate::wire::PortReading;

/// A rate is the mean over one to two of these. Raw errors are many, and those that FEC leaves are few.
const RAW_PERIOD: Millis = 5 * MINUTE;
const RARE_PERIOD: Millis = 30 * MINUTE;
const SURELY_COUNTED: f64 = 1000.0;
const SHORTEST: Millis = 30 * SECOND;
/// Counters that have stood still for this long give no rate.
const COUNTED_LASTS: Millis = 15 * MINUTE;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PortSignal {
    /// Older readings are ignored, so that replaying the journal counts nothing twice.
    read_until: Time,
    is_down: bool,
    raw: Periods,
    rare: Periods,
    /// The raw errors before the link last went down.
    before_flap: Option<Tally>,
    measured: Option<(Time, Measurement)>,
    /// The last module with a serial number, and the one before it. A backlog can bring both at once.
    plugged: [Option<Plugged>; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plugged {
    /// When it was first read in this port.
    pub since: Time,
    pub serial: String,
    pub description: String,
}

/// The last full period, and the one that is filling.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Periods(Option<Tally>, Option<Tally>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Tally {
    span: Span,
    /// 0 where the port does not count them.
    bits: f64,
    /// Of raw errors: all, and then each lane's. Of the rare ones: effective, and then symbol errors.
    errors: Vec<f64>,
}

impl Tally {
    fn add(&mut self, other: &Tally) {
        (self.span, self.bits) = (self.span.hull(other.span), self.bits + other.bits);
        self.errors.resize(self.errors.len().max(other.errors.len()), 0.0);
        self.errors.iter_mut().zip(&other.errors).for_each(|(own, more)| *own += more);
    }

    fn bits(&self, rate: Option<&Rate>) -> Option<f64> {
        let at_line_rate = || Some(line_rate(rate?) * self.span.length() as f64 / SECOND as f64);
        Some(self.bits).filter(|bits| *bits > 0.0).or_else(at_line_rate).filter(|_| self.span.length() >= SHORTEST)
    }

    /// Some devices count only by lane.
    fn raw(&self) -> f64 {
        self.errors.split_first().map_or(0.0, |(all, lanes)| all.max(lanes.iter().sum()))
    }
}

impl Periods {
    fn add(&mut self, tally: Tally, period: Millis) {
        match &mut self.1 {
            Some(filling) if tally.span.from - filling.span.to > period => *self = Periods(None, Some(tally)),
            Some(filling) if filling.span.length() < period => filling.add(&tally),
            _ => self.0 = self.1.replace(tally),
        }
    }

    fn total(&self) -> Option<Tally> {
        let mut total = self.1.clone()?;
        self.0.iter().for_each(|earlier| total.add(earlier));
        Some(total)
    }
}

impl PortSignal {
    /// A module is read hourly at the least.
    pub const MEASURED_LASTS: Millis = 3 * HOUR;

    pub fn add(&mut self, reading: &PortReading, span: Span) {
        if span.to <= self.read_until {
            return;
        }
        self.read_until = span.to;
        let was_down = self.is_down;
        self.is_down = reading.snapshot.as_ref().map_or(was_down, |snapshot| snapshot.info.state.is_down());
        let (mut raw, mut rare) = (Tally { span, bits: 0.0, errors: vec![0.0] }, vec![0.0; 2]);
        let (mut has_flapped, mut is_counted) = (was_down || self.is_down, false);
        for (counter, change) in reading.changes.iter() {
            let (signal, rise) = (counter.signal(), counter.rise(*change) as f64);
            is_counted |= signal.is_of_fec();
            match signal {
                Signal::CorrectedErrors => raw.errors[0] = raw.errors[0].max(rise),
                Signal::LaneErrors(lane) => {
                    raw.errors.resize(raw.errors.len().max(usize::from(lane) + 2), 0.0);
                    raw.errors[usize::from(lane) + 1] = rise;
                }
                Signal::ReceivedBits => raw.bits = rise,
                Signal::UncorrectedErrors => rare[0] = rise,
                Signal::SymbolErrors => rare[1] = rise.max(rare[1]),
                Signal::LinkDowns => has_flapped |= rise > 0.0,
                _ => {}
            }
        }
        // A link that trains counts errors that say nothing of its cable.
        if has_flapped {
            let before = std::mem::take(&mut self.raw).total().filter(|tally| tally.span.length() >= RAW_PERIOD);
            (self.before_flap, self.rare) = (before.or(self.before_flap.take()), Periods::default());
            return;
        }
        self.rare.add(Tally { span, bits: raw.bits, errors: rare }, RARE_PERIOD);
        if is_counted {
            self.raw.add(raw, RAW_PERIOD);
        }
    }

    pub fn set_measured(&mut self, time: Time, measurement: &Measurement) {
        if self.measured.as_ref().is_none_or(|(held, _)| *held <= time) {
            self.measured = Some((time, measurement.clone()));
            let is_new = |module: &&Module| {
                !module.serial.is_empty() && self.plugged[0].as_ref().is_none_or(|held| held.serial != module.serial)
            };
            if let Some(module) = measurement.module.as_ref().filter(is_new) {
                let new = Plugged { since: time, serial: module.serial.clone(), description: module.describe() };
                self.plugged[1] = self.plugged[0].replace(new);
            }
        }
    }

    /// As [`super::Latest::backdate`].
    pub fn backdate(&mut self, now: Time) {
        if self.read_until > now || self.measured.as_ref().is_some_and(|(time, _)| *time > now) {
            *self = PortSignal::default();
        }
    }

    /// The last two modules, the latest first.
    pub fn plugged(&self) -> impl Iterator<Item = &Plugged> {
        self.plugged.iter().flatten()
    }

    /// It had a module, and the last reading found none.
    pub fn is_unplugged(&self) -> bool {
        self.plugged[0].is_some() && self.module().is_none()
    }

    /// The module, and when it was read.
    pub fn module(&self) -> Option<(Time, &Module)> {
        self.measured.as_ref().and_then(|(time, measurement)| Some((*time, measurement.module.as_ref()?)))
    }

    /// `counts` says whether the port has a counter of a signal that is not saturated.
    pub fn measurement(&self, rate: Option<&Rate>, counts: impl Fn(Signal) -> bool, now: Time) -> Measurement {
        let measured = self.measured.as_ref().filter(|(time, _)| now - *time <= PortSignal::MEASURED_LASTS);
        let mut measurement = measured.map(|(_, measurement)| measurement.clone()).unwrap_or_default();
        let counted = |periods: &Periods| {
            let tally = periods.total().filter(|tally| now - tally.span.to <= COUNTED_LASTS)?;
            Some((tally.bits(rate)?, tally))
        };
        let lanes = (0..rate.and_then(|rate| rate.lanes).unwrap_or(4)).take(Module::MOST_LANES);
        let has_lanes = lanes.clone().all(|lane| counts(Signal::LaneErrors(lane)));
        // A counter that stays at zero is broken if the device's own rate says that it should have moved.
        let is_stuck = |(bits, raw): &(f64, Tally)| {
            raw.raw() == 0.0 && measurement.ber.raw.is_some_and(|rate| rate * bits > SURELY_COUNTED)
        };
        let raw = counted(&self.raw).filter(|it| !is_stuck(it));
        if let Some((bits, raw)) = raw.filter(|_| has_lanes || counts(Signal::CorrectedErrors)) {
            let width = lanes.len().max(raw.errors.len() - 1);
            let of_lane = |lane: usize| raw.errors.get(lane + 1).unwrap_or(&0.0) * width as f64 / bits;
            let raw_by_lane = (0..width).map(of_lane).filter(|_| has_lanes).collect();
            let rare = counted(&self.rare);
            let of_rare =
                |at: usize, signal| rare.as_ref().filter(|_| counts(signal)).map(|(bits, it)| it.errors[at] / bits);
            let (effective, symbol) = (of_rare(0, Signal::UncorrectedErrors), of_rare(1, Signal::SymbolErrors));
            let (effective, symbol) = (effective.or(measurement.ber.effective), symbol.or(measurement.ber.symbol));
            measurement.ber =
                Ber { raw: Some(raw.raw() / bits), raw_by_lane, effective, symbol, bits: Some(bits) }.checked();
        }
        measurement
    }

    /// The raw rate before a flap of the last day, once there is a full period since to compare.
    pub fn before_flap(&self, rate: Option<&Rate>, now: Time) -> Option<f64> {
        let before = self.before_flap.as_ref().filter(|before| now - before.span.to <= DAY && self.raw.0.is_some())?;
        Some(before.raw() / before.bits(rate)?)
    }
}
