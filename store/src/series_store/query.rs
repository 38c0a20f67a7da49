//! Reads traffic and gauges back, in PromQL that Prometheus, VictoriaMetrics, Mimir and Thanos all take.
//!
//! A read that fails gives nothing and sets [`SeriesStore::fault`], since pages and diagnoses must go on without it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, ensure};
use fabricwatch_core::model::{Counter, DAY, Gauge, GaugeTotal, MINUTE, Millis, SECOND, Time};
use fabricwatch_core::telemetry::{Flow, FlowTotal, PortId};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::{CLOCK, COUNTERS, GAUGES, SeriesStore};
use crate::Result;

/// VictoriaMetrics 1.79 looks up so many alternatives in its index. With more, it tests every value of the label.
const PORTS_PER_QUERY: usize = 20;
/// In minutes, this is under Prometheus's 11,000 points for a series.
const LONGEST_QUERY: Millis = 7 * DAY;
const QUERIES_AT_ONCE: usize = 4;

#[derive(Deserialize)]
struct Answer {
    data: Data,
    /// A cluster of VictoriaMetrics lacks one of its nodes.
    #[serde(default, rename = "isPartial")]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: Labels,
    /// Seconds, and the value as text.
    values: Vec<(f64, String)>,
}

#[derive(Deserialize)]
struct Labels {
    port_id: String,
    name: String,
}

/// One figure of one series, for the bucket that begins at `start`.
struct Point<'a> {
    /// The place of its expression among those that were asked.
    figure: usize,
    port: PortId,
    name: &'a str,
    start: Time,
    value: f64,
}

impl SeriesStore {
    /// Each port's buckets of `width`, from the start of `time`. Both are whole minutes, and `width` a week at most.
    pub async fn flows(
        &self,
        ports: &BTreeSet<PortId>,
        time: Range<Time>,
        width: Millis,
        now: Time,
    ) -> BTreeMap<(PortId, Time), FlowTotal> {
        let expressions = |labels: &str| {
            // After a reset this is what was counted since, where `increase` would guess, and differently in each store.
            let minute =
                format!("last_over_time({COUNTERS}{{{labels}}}[1m]) - min_over_time({COUNTERS}{{{labels}}}[1m])");
            // A second less, since Prometheus 2 would also take the minute that ends as the bucket begins.
            let over_minutes = |function| format!("{function}_over_time(({minute})[{}s:1m])", width / SECOND - 1);
            if width == MINUTE { vec![minute.clone()] } else { vec![over_minutes("sum"), over_minutes("max")] }
        };
        let mut flows: BTreeMap<_, [Flow; 2]> = BTreeMap::new();
        let add = |point: Point| {
            let (flow, rise) =
                (&mut flows.entry((point.port, point.start)).or_default()[point.figure], point.value.round() as u64);
            match Counter::named(point.name) {
                Some(counter) => flow.note_rise(counter, rise),
                None if point.name == CLOCK => flow.watched_ms = flow.watched_ms.max(rise),
                None => {}
            }
        };
        if !self.read(ports, time, width, now, expressions, add).await {
            flows.clear();
        }
        let watched = flows.into_iter().filter(|(_, [sum, _])| sum.watched_ms > 0);
        watched
            .map(|(bucket, [sum, peak])| (bucket, FlowTotal { sum, peak: if width == MINUTE { sum } else { peak } }))
            .collect()
    }

    /// Each port's total over `time`, which is whole minutes.
    pub async fn flow_totals(
        &self,
        ports: &BTreeSet<PortId>,
        time: Range<Time>,
        now: Time,
    ) -> Vec<(PortId, FlowTotal)> {
        let mut totals = Vec::new();
        for part in parts(time, LONGEST_QUERY) {
            let flows = self.flows(ports, part.clone(), part.end - part.start, now).await;
            totals.extend(flows.into_iter().map(|((port, _), total)| (port, total)));
        }
        totals
    }

    pub async fn gauge(
        &self,
        gauge: &Gauge,
        ports: &BTreeSet<PortId>,
        time: Range<Time>,
        width: Millis,
        now: Time,
    ) -> BTreeMap<(PortId, Time), GaugeTotal> {
        let expressions = |labels: &str| {
            let readings = format!("{GAUGES}{{{labels},name=\"{}\"}}[{}s]", gauge.name, width / SECOND);
            ["count", "sum", "min", "max"].map(|function| format!("{function}_over_time({readings})")).into()
        };
        let mut figures: BTreeMap<_, [Option<f32>; 4]> = BTreeMap::new();
        let add = |it: Point| figures.entry((it.port, it.start)).or_default()[it.figure] = Some(it.value as f32);
        if !self.read(ports, time, width, now, expressions, add).await {
            figures.clear();
        }
        let whole = |(bucket, [count, sum, min, max]): (_, [Option<f32>; 4])| {
            Some((bucket, GaugeTotal { count: count? as u64, sum: sum?, min: min?, max: max? }))
        };
        figures.into_iter().filter_map(whole).collect()
    }

    /// Returns whether all of it was read. `expressions` gets the labels that choose some of the ports.
    async fn read(
        &self,
        ports: &BTreeSet<PortId>,
        time: Range<Time>,
        width: Millis,
        now: Time,
        expressions: impl Fn(&str) -> Vec<String>,
        mut add: impl FnMut(Point),
    ) -> bool {
        if self.read_fault(now).is_some() {
            return false;
        }
        #[cfg(any(test, feature = "testing"))]
        self.settle_for_test().await;
        let (ids, mut queries) = (Vec::from_iter(ports.iter().map(|port| format!("{:016x}", port.0))), Vec::new());
        // Buckets that begin after the present are empty.
        let begun = ((now + MINUTE - time.start).max(0) / width + 1) * width;
        let time = time.start..time.end.min(time.start + begun);
        for ids in ids.chunks(PORTS_PER_QUERY) {
            let labels = format!("site=\"{}\",port_id=~\"{}\"", self.site, ids.join("|"));
            for part in parts(time.clone(), LONGEST_QUERY / width * width) {
                queries.extend(
                    expressions(&labels).into_iter().enumerate().map(|(figure, query)| (figure, query, part.clone())),
                );
            }
        }
        let answers = stream::iter(queries).map(|(figure, query, part)| async move {
            self.query(&query, part, width).await.map(|series| (figure, series))
        });
        let mut answers = answers.buffer_unordered(QUERIES_AT_ONCE);
        let all = async {
            while let Some((figure, series)) = answers.try_next().await? {
                for Series { metric: Labels { port_id, name }, values } in series {
                    let port = PortId(u64::from_str_radix(&port_id, 16)?);
                    for (end, value) in values {
                        let start = Time((end * 1000.0).round() as i64 - self.address.shift()) - width;
                        add(Point { figure, port, name: &name, start, value: value.parse()? });
                    }
                }
            }
            anyhow::Ok(())
        };
        let began = tokio::time::Instant::now();
        let Err(error) = all.await else { return true };
        tracing::warn!("cannot read the series store: {error:#}");
        *self.read_fault.lock() =
            Some((now + began.elapsed().as_secs() as Millis * SECOND, error.root_cause().to_string()));
        false
    }

    async fn query(&self, query: &str, time: Range<Time>, width: Millis) -> Result<Vec<Series>> {
        let seconds = |time: Time| ((time.0 + self.address.shift()) / SECOND).to_string();
        let (start, end, step) = (seconds(time.start + width), seconds(time.end), (width / SECOND).to_string());
        // With its cache, VictoriaMetrics would move the steps. Both it and Mimir would miss samples that came late.
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", &step), ("nocache", "1")];
        let request = self.http.get(self.address.below("api/v1/query_range")).query(&parameters);
        let timeout = Duration::from_secs(4 + 2 * ((time.end - time.start) / DAY).cast_unsigned());
        let response = self.ask(request.header("Cache-Control", "no-store"), timeout).await?;
        let body = response.bytes().await.map_err(reqwest::Error::without_url)?;
        let answer: Answer =
            serde_json::from_slice(&body).ok().context("its answer is not that of Prometheus's query API")?;
        ensure!(!answer.is_partial, "a part of it does not answer");
        Ok(answer.data.result)
    }

    #[cfg(any(test, feature = "testing"))]
    async fn settle_for_test(&self) {
        if self.address.is_of_test && self.send().await.is_ok() {
            _ = self.http.get(self.address.below("internal/force_flush")).send().await;
        }
    }
}

fn parts(time: Range<Time>, length: Millis) -> impl Iterator<Item = Range<Time>> {
    (time.start.0..time.end.0)
        .step_by(length as usize)
        .map(move |start| Time(start)..time.end.min(Time(start + length)))
}
