//! A batch's traffic as absolute readings, for a series store.
//!
//! Each minute gets the counter's value at both ends of the part that the batch covers. The minute's rise is then its
//! last sample less its lowest, whichever servers wrote them, in whatever order and however often.

use super::generation::{by_minute, for_each_watched};
use super::{Flow, Observations, PortId};
use crate::model::{Counter, Signal, Span, Time};
use crate::wire::Batch;

/// Samples of one counter of one port.
pub struct Sampled<'a> {
    pub id: PortId,
    pub device: &'a str,
    pub port: u32,
    /// `None` for the clock, whose rise is the time that the port was watched. It tells idle from unknown.
    pub counter: Option<Counter>,
    pub samples: &'a [(Time, u64)],
}

pub fn counter_samples(host: &str, batch: &Batch, seen: &Observations, mut visit: impl FnMut(Sampled)) {
    let mut samples = Vec::new();
    for_each_watched(host, batch, seen, |id, (device, port), span, changes| {
        // The many counters of operations would double the series, and only stand in for a count of packets.
        let has_packets = changes.iter().any(|(counter, _)| counter.signal() == Signal::ReceivedPackets);
        let is_needed =
            |signal| Flow::default().field(signal).is_some() && !(has_packets && signal == Signal::Activity);
        let needed = changes.iter().filter(|(counter, _)| is_needed(counter.signal()));
        let counters = needed.map(|(counter, change)| (Some(counter), change.1, counter.rise(*change)));
        let clock = (None, span.to.0.max(0).cast_unsigned(), span.length().cast_unsigned());
        for (counter, last, rise) in counters.chain([clock]) {
            samples.clear();
            samples.extend(on_a_line(span, last.saturating_sub(rise), last));
            if !samples.is_empty() {
                visit(Sampled { id, device, port, counter, samples: &samples });
            }
        }
    });
}

/// A query's minute holds its last instant and not its first, so each part's start is dated a millisecond later.
fn on_a_line(span: Span, first: u64, last: u64) -> impl Iterator<Item = (Time, u64)> {
    let at = move |time: Time| {
        first + (u128::from(last - first) * (time - span.from) as u128 / span.length() as u128) as u64
    };
    by_minute(span).flat_map(move |part| {
        let start = (part.length() > 1).then(|| (part.from + 1, at(part.from)));
        start.into_iter().chain([(part.to, at(part.to))])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_across_two_minutes_gives_each_its_share() {
        let samples = Vec::from_iter(on_a_line(Span::new(Time(50_000), Time(90_000)), 1000, 1400));
        assert_eq!(
            samples,
            [(50_001, 1000), (60_000, 1100), (60_001, 1100), (90_000, 1400)].map(|it| (Time(it.0), it.1))
        );
    }
}
