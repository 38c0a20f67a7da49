//! Instants and spans, in whole milliseconds.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

/// A length of time.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
/// How far two hosts' clocks may differ: the server does not correct an agent's clock that is off by less.
pub const CLOCK_SLACK: Millis = 2 * SECOND;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// Milliseconds since the Unix epoch. In JSON it is RFC 3339.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// Clamped to the years that RFC 3339 can write.
    pub fn timestamp(self) -> jiff::Timestamp {
        const START_OF_YEAR_1: i64 = -62_135_596_800_000;
        jiff::Timestamp::from_millisecond(self.0.max(START_OF_YEAR_1)).unwrap_or(jiff::Timestamp::MAX)
    }

    /// The start of the bucket of this width that holds the instant.
    pub fn floor(self, width: Millis) -> Time {
        Time(self.0 - self.0.rem_euclid(width))
    }

    /// For sentences: `14:03:27 UTC`.
    pub fn time_of_day(self) -> String {
        self.timestamp().strftime("%H:%M:%S UTC").to_string()
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Time(timestamp.as_millisecond())
    }
}

impl Add<Millis> for Time {
    type Output = Time;
    fn add(self, length: Millis) -> Time {
        Time(self.0.saturating_add(length))
    }
}

impl Sub<Millis> for Time {
    type Output = Time;
    fn sub(self, length: Millis) -> Time {
        Time(self.0.saturating_sub(length))
    }
}

impl Sub for Time {
    type Output = Millis;
    fn sub(self, earlier: Time) -> Millis {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Time {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.parse::<jiff::Timestamp>();
        parsed.map(Time::from).map_err(|_| format!("{text:.40?} is not an RFC 3339 time such as 2026-01-31T12:00:00Z"))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// For sentences: `45 s`, `12 min`, `3.5 h`, `9 days`.
pub fn describe_duration(length: Millis) -> String {
    match length.max(0) {
        length if length < 2 * MINUTE => format!("{} s", (length + SECOND / 2) / SECOND),
        length if length < 2 * HOUR => format!("{} min", length / MINUTE),
        length if length < 2 * DAY => format!("{:.1} h", length as f64 / HOUR as f64),
        length => format!("{} days", length / DAY),
    }
}

/// The instants from one to another, both included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Span {
    pub from: Time,
    pub to: Time,
}

impl Span {
    pub fn new(from: Time, to: Time) -> Span {
        Span { from: from.min(to), to }
    }

    pub fn at(time: Time) -> Span {
        Span { from: time, to: time }
    }

    /// From the last of `changes` that is not after `time`, to just before the next.
    pub fn between(changes: impl IntoIterator<Item = Time>, time: Time) -> Span {
        changes.into_iter().fold(Span::new(Time(i64::MIN), Time(i64::MAX)), |span, change| match change <= time {
            true => Span { from: span.from.max(change), ..span },
            false => Span { to: span.to.min(change - 1), ..span },
        })
    }

    pub fn length(self) -> Millis {
        self.to - self.from
    }

    pub fn contains(self, time: Time) -> bool {
        self.from <= time && time <= self.to
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.from <= other.to && other.from <= self.to
    }

    pub fn intersection(self, other: Span) -> Option<Span> {
        self.overlaps(other).then(|| Span { from: self.from.max(other.from), to: self.to.min(other.to) })
    }

    /// The shortest span that holds both.
    pub fn hull(self, other: Span) -> Span {
        Span { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    pub fn widened(self, before: Millis, after: Millis) -> Span {
        Span::new(self.from - before, self.to + after)
    }
}

/// A set of instants, as ordered spans that do not touch. Used to distinguish "no change" from "not watched".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spans(Vec<Span>);

impl Spans {
    pub fn insert(&mut self, span: Span) {
        let first = self.0.partition_point(|held| held.to < span.from);
        let past = self.0.partition_point(|held| held.from <= span.to);
        let merged = self.0[first..past].iter().fold(span, |merged, held| merged.hull(*held));
        self.0.splice(first..past, [merged]);
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Span> + '_ {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The parts that lie inside `window`.
    pub fn within(&self, window: Span) -> impl DoubleEndedIterator<Item = Span> + '_ {
        self.iter().filter_map(move |span| span.intersection(window))
    }

    /// The parts of `window` that are not in the set.
    pub fn gaps(&self, window: Span) -> Vec<Span> {
        let mut gaps = Vec::new();
        let mut reached = None;
        for span in self.within(window) {
            let from = reached.unwrap_or(window.from);
            if from < span.from {
                gaps.push(Span { from, to: span.from });
            }
            reached = Some(span.to);
        }
        match reached {
            None => gaps.push(window),
            Some(from) if from < window.to => gaps.push(Span { from, to: window.to }),
            Some(_) => {}
        }
        gaps
    }

    pub fn forget_before(&mut self, time: Time) {
        self.0.retain(|span| span.to >= time);
    }
}

impl Extend<Span> for Spans {
    fn extend<I: IntoIterator<Item = Span>>(&mut self, spans: I) {
        spans.into_iter().for_each(|span| self.insert(span));
    }
}

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut set = Spans::default();
        set.extend(spans);
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(from: i64, to: i64) -> Span {
        Span::new(Time(from), Time(to))
    }

    #[test]
    fn spans_merge_in_any_order_and_leave_their_gaps() {
        let set: Spans = [span(30, 40), span(0, 10), span(60, 70), span(10, 20), span(35, 60)].into_iter().collect();
        assert_eq!(set.iter().collect::<Vec<_>>(), [span(0, 20), span(30, 70)]);
        assert_eq!(set.gaps(span(5, 80)), [span(20, 30), span(70, 80)]);
        assert_eq!(set.gaps(span(22, 22)), [span(22, 22)]);
        assert_eq!(set.gaps(span(31, 69)), []);
    }

    #[test]
    fn a_time_needs_its_zone() {
        assert_eq!("2026-01-31T13:00:00.5+01:00".parse::<Time>().unwrap().to_string(), "2026-01-31T12:00:00.500Z");
        assert!("2026-01-31T13:00:00".parse::<Time>().unwrap_err().contains("RFC 3339"));
    }
}
