//! Judges a link on one layer: one cell for a whole range, or one for each of its columns.

use super::{Cell, Layer, Measure};
use crate::links::{Condition, Link, LinkAssessment, Thresholds};
use crate::model::counters::failed_requests;
use crate::model::{Health, Millis, Span, Time};
use crate::telemetry::{FlowTotal, Observations, PortFlows, PortHistory, PortMap, PortSet};

pub struct LayerCells<'a> {
    pub layer: Layer,
    pub seen: &'a Observations,
    pub thresholds: &'a Thresholds,
    pub now: Time,
    /// The ports with a working counter that the layer [needs](Layer::needs). `None` if they were not looked up.
    pub counting: Option<&'a PortSet>,
}

impl LayerCells<'_> {
    /// The link's worst state in `range`. `health` is that at the range's end.
    pub fn summary(&self, link: &Link, range: Span, health: Health, totals: &PortMap<FlowTotal>) -> Cell {
        let assessment = LinkAssessment::of(link, self.seen, range, self.thresholds);
        let totals = || link.ports_that_count(self.layer == Layer::Traffic).filter_map(|port| totals.get(&port));
        let amount = match self.layer {
            Layer::Errors => Measure::Errors.cell(assessment.errors),
            Layer::Flaps => Measure::Flaps.cell(assessment.flaps),
            Layer::Qp => Measure::QpErrors.cell(self.qp_errors(link, range)),
            Layer::Congestion | Layer::Traffic | Layer::Ber => self.peak(link, totals().copied()),
        };
        let went_down = self.counts_link_faults() && amount.is_none() && (assessment.was_down || assessment.flaps > 0);
        let otherwise = match health {
            _ if health == Health::Down || went_down => Cell::Down,
            Health::Degraded if link.is_unlike_its_peers() => Cell::Odd,
            _ if assessment.watched == 0 => Cell::Unobserved,
            _ if self.lacks_counters(link, assessment.may_hide_errors) => Cell::NoCounters,
            _ if self.layer.is_flow() && totals().next().is_none() => Cell::Unobserved,
            // A port can list the counter and never fill it.
            _ if self.layer == Layer::Ber && totals().all(|total| total.sum.corrected_errors == 0) => Cell::NoCounters,
            _ if health == Health::Unobserved || 2 * assessment.watched < range.length() => Cell::Partial,
            _ => Cell::Clean,
        };
        amount.filter(|amount| amount.weight() > otherwise.weight()).unwrap_or(otherwise)
    }

    /// One cell for each of `columns`, which follow each other and share no instant.
    pub fn row(&self, link: &Link, columns: &[Span], flows: &PortFlows<FlowTotal>) -> Vec<Cell> {
        let condition = |window| Condition::read_in(link, self.seen, window, self.thresholds);
        let patience = link.watchers(self.seen).map(|(.., watcher)| watcher.patience()).max();
        // Readings after this time may not have arrived yet.
        let due = self.now - patience.unwrap_or(0);
        let is_watched_now = !condition(Span::new(due, self.now)).watched.is_empty();
        // Two watchers can see one link down in different columns, so the downs are counted over the whole range.
        let whole = columns.iter().copied().reduce(Span::hull).filter(|_| self.layer == Layer::Flaps).map(condition);
        let cell = |&column: &Span| {
            let then = condition(column);
            let buckets = || {
                link.ports_that_count(self.layer == Layer::Traffic)
                    .flat_map(|port| flows.of(port))
                    .filter(|(bucket, _)| bucket.overlaps(column))
            };
            let amount = match self.layer {
                Layer::Errors => Measure::Errors.cell(then.errors()),
                Layer::Flaps => {
                    let here =
                        whole.iter().flat_map(Condition::counted_downs).filter(|down| column.contains(down.span.to));
                    Measure::Flaps.cell(here.fold(0, |sum, down| sum.saturating_add(down.count)))
                }
                Layer::Qp => Measure::QpErrors.cell(self.qp_errors(link, column)),
                Layer::Congestion | Layer::Traffic | Layer::Ber => {
                    self.peak(link, buckets().map(|(_, total)| total.with_peak_at_least_mean()))
                }
            };
            let is_down = then.down.iter().any(|down| down.to > column.from)
                || !then.down_events.is_empty()
                || link.is_missing(self.seen, column.to);
            let watched: Millis = then.watched.iter().map(Span::length).sum();
            match amount {
                Some(amount) if self.layer == Layer::Flaps || !is_down => amount,
                Some(Cell::Amount(measure, amount)) => Cell::DownAfter(measure, amount),
                _ if is_down => Cell::Down,
                _ if watched == 0 && is_watched_now && column.from >= due => Cell::Awaited,
                _ if watched == 0 || 2 * watched < column.to.min(due) - column.from => Cell::Unobserved,
                _ if self.lacks_counters(link, then.may_hide_errors()) => Cell::NoCounters,
                _ if self.layer.is_flow() && buckets().next().is_none() => Cell::Unobserved,
                _ if self.layer == Layer::Ber && buckets().all(|(_, total)| total.sum.corrected_errors == 0) => {
                    Cell::NoCounters
                }
                _ => Cell::Clean,
            }
        };
        columns.iter().map(cell).collect()
    }

    fn counts_link_faults(&self) -> bool {
        matches!(self.layer, Layer::Errors | Layer::Flaps)
    }

    fn lacks_counters(&self, link: &Link, may_hide_errors: bool) -> bool {
        if self.counts_link_faults() {
            return may_hide_errors;
        }
        let mut ports = link.ports_that_count(self.layer == Layer::Traffic);
        (matches!(self.layer, Layer::Traffic | Layer::Ber) && link.rate.is_none())
            || self.counting.is_some_and(|counting| !ports.any(|port| counting.contains(&port)))
    }

    /// The cell for the highest rate in any minute of these totals, in either direction.
    fn peak(&self, link: &Link, totals: impl Iterator<Item = FlowTotal>) -> Option<Cell> {
        let rates = totals.map(|total| total.peak).filter(|flow| flow.watched_ms > 0).flat_map(|flow| {
            let per_second = |amount: u64| (amount as f64 * 1000.0 / flow.watched_ms as f64) as u64;
            if self.layer == Layer::Traffic {
                let bytes = per_second(flow.sent_bytes.max(flow.received_bytes));
                let load = link.rate.as_ref().map(|rate| (bytes / (u64::from(rate.mbps.max(1)) * 125)).min(1000));
                return [load.and_then(|load| Measure::Load.cell(load)), None, None];
            }
            if self.layer == Layer::Ber {
                let rate = link.rate.as_ref().and_then(|rate| flow.raw_ber(rate));
                return [rate.and_then(|rate| Measure::RawBer.cell((rate * Measure::BER_BITS) as u64)), None, None];
            }
            [
                Measure::WaitTicks.cell(per_second(flow.wait_ticks)),
                Measure::Paused.cell((flow.paused_us / flow.watched_ms).min(1000)),
                // Outside a storm, frames are all that a switch tells of its pauses.
                Measure::Notices.cell(per_second(flow.congestion_notices.max(if link.is_on_ethernet_switch() {
                    flow.pause_frames
                } else {
                    0
                }))),
            ]
        });
        rates.flatten().max_by_key(|cell| cell.weight())
    }

    /// Counters and events may report the same error, as may two watchers, so each end's largest count is used.
    fn qp_errors(&self, link: &Link, window: Span) -> u64 {
        let of_port = |port: &PortHistory| {
            let counted = failed_requests(|is_wanted| {
                let rises = port.rises_read_in(window).iter().filter(|rise| is_wanted(rise.counter.signal()));
                rises.fold(0, |sum: u64, rise| sum.saturating_add(rise.amount))
            });
            let events = self.seen.reporters.get(&port.reporter).into_iter().flat_map(|agent| agent.events_in(window));
            let here = events.filter(|event| {
                let is_port = event.port.is_none_or(|number| number == port.name.port);
                event.kind.is_queue_error() && event.device == port.name.device && is_port
            });
            counted.max(here.map(|event| u64::from(event.count)).sum())
        };
        let of_end = |end: &crate::links::LinkEnd| {
            end.ports(self.seen).chain(end.bond.and_then(|bond| self.seen.ports.get(&bond))).map(of_port).max()
        };
        link.ends.iter().filter_map(of_end).fold(0, u64::saturating_add)
    }
}
