//! Reduces the delays of any number of ranks to a few dozen rows.

use std::collections::BTreeMap;

use super::RankDump;
use super::delays::{Delays, LEAST_DELAY};
use crate::collectives::{Lateness, LatenessRow, LineUp, Ranks};
use crate::model::{Span, Time};

const COLUMNS: usize = 96;
const BANDS: usize = 24;
const MOST_SINGLED_OUT: usize = 8;
/// The wait that the dumps end in takes one column in this many. At its true length it would crowd out the rest.
const LAST_WAIT_SHARE: usize = 8;

/// The share of a column's time in which ranks must be late, or wait, for the column to show it.
const SHOWN_FROM: f64 = 0.25;

pub fn draw(delays: &Delays, dumps: &BTreeMap<u32, RankDump>, ranks: &Ranks, line_up: &LineUp) -> Option<Lateness> {
    let spans = delays.ranks().flat_map(|rank| delays.arrivals(rank)).map(|it| Span::new(it.median, it.last));
    let span = spans.reduce(Span::hull).filter(|span| span.length() > 0)?;
    let blamed = line_up.blamed();
    let singled_out = blamed.iter().chain(line_up.stragglers.iter().map(|it| it.rank)).take(MOST_SINGLED_OUT);
    let ending = if line_up.waits.is_empty() { 0 } else { COLUMNS / LAST_WAIT_SHARE };

    let row = |ranks: Ranks| {
        let last = match () {
            _ if ranks.overlaps(&blamed) => LatenessRow::LATE,
            _ if ranks.overlaps(&line_up.waiting) => LatenessRow::WAITING,
            _ if ranks.iter().any(|rank| dumps.contains_key(&rank)) => LatenessRow::ON_TIME,
            _ => LatenessRow::NOTHING,
        };
        let cells = cells(delays, &ranks, span, COLUMNS - ending).chain(std::iter::repeat_n(last, ending)).collect();
        LatenessRow { ranks, cells }
    };
    Some(Lateness { span, last_wait_cells: ending, rows: bands(ranks, &singled_out.collect()).map(row).collect() })
}

/// Runs of consecutive ranks, cut around those that get a row of their own.
fn bands(ranks: &Ranks, singled_out: &Ranks) -> impl Iterator<Item = Ranks> + use<> {
    let (all, size) = (Vec::from_iter(ranks.iter()), ranks.len().div_ceil(BANDS).next_power_of_two() as u32);
    let are_together =
        |a: &u32, b: &u32| a / size == b / size && !singled_out.contains(*a) && !singled_out.contains(*b);
    Vec::from_iter(all.chunk_by(are_together).map(|band| band.iter().copied().collect())).into_iter()
}

/// A row is late where any of its ranks is, and waits where its ranks do on average.
fn cells(delays: &Delays, ranks: &Ranks, span: Span, columns: usize) -> impl Iterator<Item = char> + use<> {
    let place = |time: Time| (time - span.from) as f64 * columns as f64 / span.length() as f64;
    let add = |shares: &mut [f64], from: Time, to: Time| {
        let (from, to) = (place(from).max(0.0), place(to));
        for (share, column) in shares.iter_mut().zip(0..).skip(from as usize).take_while(|(_, at)| f64::from(*at) < to)
        {
            *share += to.min(f64::from(column + 1)) - from.max(f64::from(column));
        }
    };
    let (mut late, mut waiting, mut recorded) = (vec![0.0_f64; columns], vec![0.0; columns], Vec::new());
    for rank in ranks.iter() {
        let (mut own, mut seen) = (vec![0.0; columns], None);
        for arrival in delays.arrivals(rank) {
            seen = Some(seen.unwrap_or(Span::at(arrival.own)).hull(Span::new(arrival.median, arrival.last)));
            if arrival.is_late() {
                add(&mut own, arrival.median, arrival.own);
            } else if arrival.wait() >= LEAST_DELAY {
                add(&mut waiting, arrival.own, arrival.last);
            }
        }
        late.iter_mut().zip(own).for_each(|(most, own)| *most = most.max(own));
        recorded.extend(seen);
    }
    let (count, seen) = (recorded.len() as f64, recorded.into_iter().reduce(Span::hull));
    let seen = seen.map(|seen| place(seen.from).floor()..=place(seen.to));
    (0..columns).map(move |column| match () {
        _ if seen.as_ref().is_none_or(|seen| !seen.contains(&(column as f64))) => LatenessRow::NOTHING,
        _ if late[column] >= SHOWN_FROM => LatenessRow::LATE,
        _ if waiting[column] >= SHOWN_FROM * count => LatenessRow::WAITING,
        _ => LatenessRow::ON_TIME,
    })
}
