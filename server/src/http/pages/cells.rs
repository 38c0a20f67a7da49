//! One link's row of the heatmap, on the layers that count events.

use fabricwatch_core::links::{Condition, Link, Thresholds};
use fabricwatch_core::model::counters::failed_requests;
use fabricwatch_core::model::{Millis, Signal, Span, Time};
use fabricwatch_core::telemetry::{Observations, PortHistory};
use fabricwatch_web::{Cell, Grid, Measure};

/// Judges the columns of one link.
pub struct Row<'a> {
    pub link: &'a Link,
    pub seen: &'a Observations,
    pub grid: Grid,
    pub now: Time,
    pub thresholds: &'a Thresholds,
}

/// What one layer finds in one column.
pub struct Reading {
    pub amount: Option<Cell>,
    pub is_blind: bool,
    /// Show the amount even if the link went down in this column. Set when the amount is the count of link downs.
    pub hides_link_downs: bool,
}

impl Row<'_> {
    pub fn errors(&self) -> Vec<Cell> {
        self.cells(|column, condition| {
            let count = self.link.errors_read_in(self.seen, condition, column);
            Reading {
                amount: Measure::Errors.cell(count),
                is_blind: condition.may_hide_errors(),
                hides_link_downs: false,
            }
        })
    }

    pub fn flaps(&self) -> Vec<Cell> {
        self.cells(|_, condition| Reading {
            amount: Measure::Flaps.cell(condition.flaps()),
            is_blind: condition.may_hide_errors(),
            hides_link_downs: true,
        })
    }

    /// Builds the row. `read` gets each column without its last instant, and the link downs that ended in it.
    pub fn cells(&self, read: impl Fn(Span, &Condition) -> Reading) -> Vec<Cell> {
        let Row { link, seen, grid, now, thresholds } = *self;
        let ports = link.ends.iter().flat_map(|end| end.ports(seen));
        let patience = ports.filter_map(|port| Some(seen.reporters.get(&port.reporter)?.patience())).max();
        // Readings after this time may not have arrived yet.
        let due = now - patience.unwrap_or(0);
        let is_watched_now = !Condition::of(link, seen, Span::new(due, now), thresholds).watched.is_empty();
        let cell = |column: Span| {
            let inside = Span::new(column.from, column.to - 1);
            let mut condition = Condition::of(link, seen, inside, thresholds);
            condition.falls.retain(|fall| inside.contains(fall.span.to));
            let is_down = condition.down.iter().any(|span| span.to > column.from)
                || !condition.falls.is_empty()
                || link.is_missing(&condition, inside);
            let watched: Millis = condition.watched.iter().map(Span::length).sum();
            let Reading { amount, is_blind, hides_link_downs } = read(inside, &condition);
            match amount {
                Some(amount) if hides_link_downs || !is_down => amount,
                Some(Cell::Amount(measure, amount)) => Cell::DownAfter(measure, amount),
                _ if is_down => Cell::Down,
                _ if watched == 0 && is_watched_now && column.from >= due => Cell::Awaited,
                _ if watched == 0 || 2 * watched < column.to.min(due) - column.from => Cell::Unobserved,
                _ if is_blind => Cell::Blind,
                _ => Cell::Clean,
            }
        };
        grid.columns().map(cell).collect()
    }
}

/// Counts a link's QP errors. Counters and events may report the same error, so the larger count is used.
pub fn qp_errors(link: &Link, seen: &Observations, window: Span) -> u64 {
    over_ends(link, seen, |port| {
        let counted = failed_requests(|is_wanted| rise(port, window, is_wanted));
        let events = seen.reporters.get(&port.reporter).into_iter().flat_map(|agent| agent.events_in(window));
        let here = events.filter(|event| {
            let is_port = event.port.is_none_or(|number| number == port.name.port);
            event.kind.is_queue_error() && event.device == port.name.device && is_port
        });
        counted.max(here.map(|event| u64::from(event.count)).sum())
    })
}

/// Sums `count` over both ends. An agent and a sweeper see the same errors on a port, so each end uses the larger.
fn over_ends(link: &Link, seen: &Observations, count: impl Fn(&PortHistory) -> u64) -> u64 {
    link.ends.iter().filter_map(|end| end.ports(seen).map(&count).max()).fold(0, u64::saturating_add)
}

fn rise(port: &PortHistory, window: Span, wanted: impl Fn(Signal) -> bool) -> u64 {
    let first = port.rises.partition_point(|rise| rise.span.to < window.from);
    let read = port.rises[first..].iter().take_while(|rise| rise.span.to <= window.to);
    read.filter(|rise| wanted(rise.counter.signal())).fold(0, |sum, rise| sum.saturating_add(rise.amount))
}
