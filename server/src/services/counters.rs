//! What the server counts of its own work and of the database, for `/metrics`.

use std::collections::BTreeMap;

use fabricwatch_core::model::{Time, Verdict};
use fabricwatch_store::{Backlog, Horizons};
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry};

use crate::state::Cache;

/// How much the database holds, and from when.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub bytes: u64,
    pub limit: u64,
    pub horizons: Horizons,
}

/// Figures from the database. A background task counts them, so that a scrape runs no query.
#[derive(Clone)]
pub struct Stored {
    pub verdicts: Vec<(Verdict, i64)>,
    /// Firing incidents, by rule and severity.
    pub incidents: BTreeMap<[String; 2], usize>,
    pub backlog: Backlog,
    pub journal_lag: i64,
}

impl Stored {
    async fn count(cache: &Cache) -> anyhow::Result<Stored> {
        let (store, mut incidents) = (&cache.store, BTreeMap::new());
        for incident in store.firing_alerts().await? {
            let key = [incident.alert.label("alertname"), incident.alert.severity_name()];
            *incidents.entry(key.map(String::from)).or_default() += 1;
        }
        let (verdicts, backlog) = (store.verdict_counts().await?, store.backlog(cache.clock.now()).await?);
        let journal_lag = (backlog.journal_head - cache.read().position).max(0);
        Ok(Stored { verdicts, incidents, backlog, journal_lag })
    }
}

/// The server's own figures. Those of the fabric are read from the cache at each scrape, so that what vanishes is gone.
pub struct Metrics {
    pub registry: Registry,
    pub started: Time,
    pub stored: Mutex<Option<Stored>>,
    pub batches: IntCounterVec,
    pub deferral: IntCounterVec,
    pub losses: IntCounterVec,
    pub deliveries: IntCounterVec,
    pub failures: IntCounterVec,
    pub requests: IntCounterVec,
    pub request_seconds: HistogramVec,
    pub config_is_current: IntGauge,
    /// When the lease that this server holds runs out.
    pub leased_until: Mutex<Option<Time>>,
    pub usage: Mutex<Option<Usage>>,
}

impl Metrics {
    /// If the database fails, its figures are absent until it answers again.
    pub async fn count_stored(&self, cache: &Cache) -> anyhow::Result<()> {
        let counted = Stored::count(cache).await;
        *self.stored.lock() = counted.as_ref().ok().cloned();
        counted.map(drop)
    }

    pub fn holds_lease(&self, now: Time) -> bool {
        self.leased_until.lock().is_some_and(|until| now <= until)
    }

    pub fn new(started: Time) -> prometheus::Result<Metrics> {
        let registry = Registry::new();
        let counter = |name: &str, help: &str, label: &str, values: &[&str]| {
            let counter = registered(&registry, IntCounterVec::new(Opts::new(name, help), &[label])?)?;
            values.iter().for_each(|value| _ = counter.with_label_values(&[value]));
            Ok::<_, prometheus::Error>(counter)
        };
        let requests = Opts::new("fabricwatch_http_requests_total", "Requests, by their route's pattern.");
        let seconds = HistogramOpts::new("fabricwatch_http_request_duration_seconds", "Time until the response began.");
        let seconds = seconds.buckets(vec![0.005, 0.025, 0.1, 0.5, 2.0, 10.0]);
        let config = IntGauge::new("fabricwatch_config_last_reload_successful", "0 after a reload that failed.")?;
        config.set(1);
        Ok(Metrics {
            batches: counter(
                "fabricwatch_batches_total",
                "Batches that agents sent to this server.",
                "result",
                &["stored", "repeated", "refused"],
            )?,
            deferral: counter(
                "fabricwatch_uploads_put_off_total",
                "Large uploads that this server deferred (503). Their agents keep them.",
                "kind",
                &["backlog", "live"],
            )?,
            losses: counter(
                "fabricwatch_agent_losses_total",
                "Data that agents reported as lost.",
                "what",
                &["traffic", "events", "kernel_lines", "readings"],
            )?,
            deliveries: counter(
                "fabricwatch_delivery_attempts_total",
                "Attempts to deliver an alert.",
                "result",
                &["delivered", "retrying", "given_up"],
            )?,
            failures: counter(
                "fabricwatch_duty_failures_total",
                "Failures of the server's background work.",
                "duty",
                &[],
            )?,
            requests: registered(&registry, IntCounterVec::new(requests, &["route", "method", "code"])?)?,
            request_seconds: registered(&registry, HistogramVec::new(seconds, &["route"])?)?,
            config_is_current: registered(&registry, config)?,
            leased_until: Mutex::default(),
            usage: Mutex::default(),
            stored: Mutex::default(),
            started,
            registry,
        })
    }
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
