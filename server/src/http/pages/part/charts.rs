//! Traffic, congestion and errors over time, at one port or summed over many.

use fabricwatch_core::model::{GaugeTotal, HOUR};
use std::collections::BTreeSet;
use std::collections::{HashMap, HashSet};

use fabricwatch_core::links::LinkEnd;
use fabricwatch_core::model::{Counter, Gauge, Millis, Signal, Span};
use fabricwatch_core::telemetry::{Flow, FlowTotal, PortFlows, PortHistory, PortId, PortVersion};
use fabricwatch_core::topology::NodeKind;
use fabricwatch_web::{Chart, ChartRow, Place, Series, Unit};

use super::LinkSelection;
use crate::services::App;
use crate::state::window::gauge_totals;

/// One value for each column, or `None` where nothing was measured.
type Values = Vec<Option<f64>>;
/// A line's name, the signal that a port must count, and how much of it a flow holds in the chart's unit.
type Measure = (&'static str, Signal, fn(&Flow) -> f64);

const BITS: &[Measure] = &[
    ("Sent", Signal::SentData, |flow| 8.0 * flow.sent_bytes as f64),
    ("Received", Signal::ReceivedData, |flow| 8.0 * flow.received_bytes as f64),
];
const PACKETS: &[Measure] = &[("Received", Signal::ReceivedPackets, |flow| flow.received_packets as f64)];
const CONGESTION: [(&str, Unit, &[Measure]); 3] = [
    ("Congestion", Unit::PerSecond("ticks"), &[("Waiting to send", Signal::SendWait, |flow| flow.wait_ticks as f64)]),
    (
        "Pauses",
        Unit::Percent,
        &[
            ("Paused", Signal::PauseTime, |flow| flow.paused_us as f64 / 1e4),
            ("Pausing its peer", Signal::PausingTime, |flow| flow.pausing_us as f64 / 1e4),
        ],
    ),
    (
        "Congestion notices",
        Unit::PerSecond("packets"),
        &[
            ("ECN and CNP", Signal::CongestionNotices, |flow| flow.congestion_notices as f64),
            ("Pause frames", Signal::PauseFrames, |flow| flow.pause_frames as f64),
        ],
    ),
];

pub struct Readings<'a> {
    selection: &'a LinkSelection,
    columns: Vec<Span>,
    flows: PortFlows<FlowTotal>,
    /// For each of [`Gauge::ALL`], each port's buckets.
    gauges: Vec<HashMap<PortId, Vec<(Span, GaugeTotal)>>>,
    counted: HashSet<(PortId, Signal)>,
}

impl<'a> Readings<'a> {
    pub async fn load(app: &App, selection: &'a LinkSelection, ends: &[&LinkEnd]) -> anyhow::Result<Readings<'a>> {
        let (ports, grid): (BTreeSet<PortId>, _) =
            (ends.iter().flat_map(|end| &end.watchers).copied().collect(), selection.grid);
        let flows = crate::state::window::totals_by(&app.cache, &ports, grid.range(), grid.step()).await?;
        let mut gauges = Vec::new();
        // A switch's page would read the gauges of every port, and draws none.
        let adapters = ends
            .iter()
            .filter(|end| end.kind == NodeKind::Adapter || ends.len() <= 2)
            .flat_map(|end| &end.watchers)
            .copied()
            .collect();
        for gauge in Gauge::ALL {
            gauges.push(gauge_totals(&app.cache, gauge, &adapters, grid.range(), grid.step()).await?);
        }
        // The ports of replaced hosts are only in the database.
        let gone =
            BTreeSet::from_iter(ports.iter().copied().filter(|port| !app.cache.read().seen.ports.contains_key(port)));
        let stored = if gone.is_empty() { Vec::new() } else { app.store.last_values(&gone).await? };
        let (live, mut counted) = (app.cache.read(), HashSet::new());
        let cached = ports.iter().filter_map(|port| Some((*port, live.latest.get(port)?)));
        for (port, latest) in cached.chain(stored.iter().map(|(port, latest)| (*port, latest))) {
            let counting = latest.values().filter(|(counter, value)| !counter.is_saturated(*value));
            counted.extend(counting.map(|(counter, _)| (port, counter.signal())));
        }
        Ok(Readings { selection, columns: grid.measured(), flows, gauges, counted })
    }

    /// Traffic and errors add up over several ends, and congestion is that of the worst.
    pub fn row(&self, place: Place, ends: &[&LinkEnd]) -> ChartRow {
        let chart = |title: &str, unit, series: Vec<Series>| Chart {
            title: title.into(),
            unit,
            grid: self.selection.grid,
            series,
        };
        let lines = |measures: &[Measure], join: fn(f64, f64) -> f64| -> Vec<Series> {
            let series = |(name, signal, amount): &Measure| Series {
                name,
                is_marks: false,
                values: self.joined(ends, join, |id, _| self.rates(id, *signal, *amount)),
                highest: self.highest(ends, *amount),
            };
            measures.iter().map(series).filter(Series::is_measured).collect()
        };
        let (bits, packets) = (lines(BITS, sum), lines(PACKETS, sum));
        let mut charts = vec![if bits.is_empty() && !packets.is_empty() {
            chart("Traffic", Unit::PerSecond("packets"), packets)
        } else {
            chart("Traffic", Unit::BitsPerSecond, bits)
        }];
        for (title, unit, measures) in CONGESTION {
            let title = if ends.len() > 1 { format!("{title}, worst port") } else { title.into() };
            charts
                .extend(Some(chart(&title, unit, lines(measures, f64::max))).filter(|chart| !chart.series.is_empty()));
        }
        if charts.len() == 1 {
            charts.push(chart(CONGESTION[0].0, CONGESTION[0].1, Vec::new()));
        }
        let counts = |name, wanted: fn(Signal) -> bool| Series {
            name,
            is_marks: wanted(Signal::LinkDowns),
            values: ends
                .iter()
                .map(|end| self.counts(end, wanted))
                .fold(vec![None; self.columns.len()], |all, values| merged(all, values, sum)),
            highest: None,
        };
        let errors =
            [counts("Link errors", Signal::is_link_error), counts("Link downs", |signal| signal == Signal::LinkDowns)];
        charts.push(chart("Errors", Unit::Count, errors.into_iter().filter(Series::is_measured).collect()));
        for (gauge, totals) in Gauge::ALL.iter().zip(&self.gauges) {
            let (unit, name) = match gauge.name {
                name if name == Gauge::RAW_BER.name => (Unit::Ber, "Mean"),
                name if name == Gauge::RX_POWER.name => (Unit::Light, "Weakest lane"),
                _ => (Unit::Gauge(gauge.unit), "Highest"),
            };
            let values = self.joined(ends, f64::max, |id, port| {
                let read = self.extremes(gauge, port, totals.get(&id).map_or(&[], Vec::as_slice));
                if matches!(unit, Unit::Ber) { merged(self.raw_rates(port), read, |counted, _| counted) } else { read }
            });
            let series = Series { name, is_marks: false, values, highest: None };
            let title = if ends.len() > 1 { format!("{}, worst port", gauge.title) } else { gauge.title.into() };
            charts.extend(series.is_measured().then(|| chart(&title, unit, vec![series])));
        }
        ChartRow { place, is_watched: ends.iter().any(|end| !end.watchers.is_empty()), charts }
    }

    /// Combines the values of several ends with `join`. If two sources monitor one port, the higher value is used.
    fn joined(
        &self,
        ends: &[&LinkEnd],
        join: fn(f64, f64) -> f64,
        of: impl Fn(PortId, &PortHistory) -> Values,
    ) -> Values {
        let nothing = || vec![None; self.columns.len()];
        let of_end = |end: &&LinkEnd| {
            let each = end.watchers.iter().filter_map(|id| Some(of(*id, self.selection.seen.ports.get(id)?)));
            each.fold(nothing(), |all, values| merged(all, values, f64::max))
        };
        ends.iter().map(of_end).fold(nothing(), |all, values| merged(all, values, join))
    }

    /// How long in this column the port was monitored in a state that satisfies `is_able`.
    fn watched(&self, port: &PortHistory, column: Span, is_able: impl Fn(&PortVersion) -> bool) -> Millis {
        let Some(reporter) = self.selection.seen.reporters.get(&port.reporter) else { return 0 };
        let able = port.versions_in(column).filter(|(_, version)| !version.info.gone && is_able(version));
        able.flat_map(|(held, _)| reporter.coverage.within(held)).map(Span::length).sum()
    }

    /// A bucket can be wider than a column, and counts only for the columns in which the port was watched. What is read
    /// seldom stands until it is next read.
    fn extremes(&self, gauge: &Gauge, port: &PortHistory, buckets: &[(Span, GaugeTotal)]) -> Values {
        let extreme = |column: Span| {
            let within = |column: Span| buckets.iter().filter(move |(bucket, _)| bucket.overlaps(column));
            let last = || within(column.widened(HOUR, 0)).max_by_key(|(bucket, _)| *bucket).filter(|_| gauge.is_seldom);
            let mut total = GaugeTotal::EMPTY;
            within(column).for_each(|(_, part)| total.add(*part));
            let total = Some(total).filter(|total| total.count > 0).or_else(|| Some(last()?.1))?;
            let value = if gauge.name == Gauge::RX_POWER.name { total.min } else { total.max };
            (self.watched(port, column, |_| true) > 0).then_some(f64::from(value))
        };
        self.columns.iter().copied().map(extreme).collect()
    }

    fn raw_rates(&self, port: &PortHistory) -> Values {
        let rate = |column: &Span| {
            self.flows.total(port.id, *column).sum.raw_ber(port.version_at(column.to)?.info.rate.as_ref()?)
        };
        self.columns.iter().map(rate).collect()
    }

    /// Each column's mean rate. A column with no stored traffic is a gap, even if the port's errors were watched.
    fn rates(&self, id: PortId, signal: Signal, amount: fn(&Flow) -> f64) -> Values {
        let rate = |column: &Span| {
            let flow = self.flows.total(id, *column).sum;
            let is_measured = flow.watched_ms > 0 && (amount(&flow) > 0.0 || self.counted.contains(&(id, signal)));
            is_measured.then(|| amount(&flow) * 1000.0 / flow.watched_ms as f64)
        };
        self.columns.iter().map(rate).collect()
    }

    /// The highest rate of any one of these ends in any minute.
    fn highest(&self, ends: &[&LinkEnd], amount: fn(&Flow) -> f64) -> Option<f64> {
        let buckets = ends.iter().flat_map(|end| &end.watchers).flat_map(|id| self.flows.of(*id));
        let peaks = buckets.map(|(_, total)| total.with_peak_at_least_mean().peak).filter(|peak| peak.watched_ms > 0);
        peaks.map(|peak| amount(&peak) * 1000.0 / peak.watched_ms as f64).reduce(f64::max)
    }

    /// The errors in each column. It is zero only where a counter of them was read and none was saturated.
    fn counts(&self, end: &LinkEnd, wanted: fn(Signal) -> bool) -> Values {
        let LinkSelection { fabric, seen, .. } = self.selection;
        let is_saturated = |name: &String| Counter::named(name).is_some_and(|it| wanted(it.signal()));
        let is_able = |version: &PortVersion| version.reads_counters && !version.saturated.iter().any(is_saturated);
        let has_counter =
            |port: &&PortHistory| self.counted.iter().any(|(id, signal)| *id == port.id && wanted(*signal));
        let counting: Vec<_> = end.ports(seen).filter(has_counter).collect();
        // A restart's errors are not in the link's total. Its link downs are drawn, since they explain the gap.
        let link = end.watchers.first().and_then(|id| fabric.link_of_port(*id)).filter(|_| !wanted(Signal::LinkDowns));
        let excused = link.map(|link| fabric.links[link].host_off(seen)).unwrap_or_default();
        let count = |&column: &Span| {
            let rises = end.rises_read_in(seen, column).into_iter().filter(|rise| wanted(rise.counter.signal()));
            let counted =
                rises.filter(|rise| excused.within(rise.span).next().is_none()).map(|rise| rise.amount as f64);
            counted
                .reduce(sum)
                .or_else(|| counting.iter().any(|port| self.watched(port, column, is_able) > 0).then_some(0.0))
        };
        self.columns.iter().map(count).collect()
    }
}

fn sum(a: f64, b: f64) -> f64 {
    a + b
}

fn merged(a: Values, b: Values, join: fn(f64, f64) -> f64) -> Values {
    a.into_iter().zip(b).map(|(a, b)| a.into_iter().chain(b).reduce(join)).collect()
}
