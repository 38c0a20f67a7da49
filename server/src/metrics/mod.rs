//! `/metrics`, answered from memory.

mod fabric;
mod ports;
mod settings;
mod stored;
mod text;

use fabricwatch_core::model::Time;
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TextEncoder};
pub use settings::MetricsSettings;
pub use stored::count;
use text::{Family, Labels};

use crate::app::App;
use crate::ingest::QUEUE_LENGTH;

/// The server's own figures. Those of the fabric are read from the cache at each scrape, so that what vanishes is gone.
pub struct Metrics {
    registry: Registry,
    started: Time,
    stored: Mutex<Option<stored::Stored>>,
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
    pub usage: Mutex<Option<crate::retention::Usage>>,
}

impl Metrics {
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

/// Copies all values at once, at 16 bytes a series, and then renders the text in chunks with no lock held.
pub fn scrape(app: &App) -> prometheus::Result<impl Iterator<Item = String> + use<>> {
    let (settings, ranked, now) = (app.config().metrics, crate::links::ranked(app), app.clock.now());
    let mut families = Vec::from(server(app, now));
    families.extend(app.metrics.stored.lock().iter().flat_map(|stored| stored.families(now)));
    families.extend(fabric::links(&ranked, settings.ports));
    families.extend(fabric::hosts(app, &ranked));
    families.extend(ports::families(app, &ranked, settings));
    let counted = TextEncoder.encode_to_string(&app.metrics.registry.gather())?;
    Ok([counted].into_iter().chain(families.into_iter().flat_map(Family::into_chunks)))
}

fn server(app: &App, now: Time) -> [Family; 9] {
    let version = Labels::new(&[("version", env!("CARGO_PKG_VERSION"))]);
    let is_leader = app.metrics.leased_until.lock().is_some_and(|until| now < until);
    let usage = *app.metrics.usage.lock();
    let kept = usage.map(|usage| (now - usage.horizons.readings) as f64 / 1000.0);
    [
        Family::new("build_info", "1, under this server's version.", [(version, 1.0)]),
        Family::single("start_time_seconds", "When this server started.", app.metrics.started.0 as f64 / 1000.0),
        Family::single("resident_memory_bytes", "This server's memory.", resident_bytes()),
        Family::single("lease_held", "Whether this server evaluates alerts and diagnoses.", f64::from(is_leader)),
        Family::single("ingest_queue_uploads", "Uploads that wait to be stored.", app.ingest.waiting() as f64),
        Family::single("ingest_queue_limit_uploads", "With this many waiting, more are refused.", QUEUE_LENGTH as f64),
        Family::single("database_bytes", "Size of the stored data.", usage.map(|usage| usage.bytes as f64)),
        Family::single("database_limit_bytes", "Past this, old data is deleted.", usage.map(|it| it.limit as f64)),
        Family::single("retention_seconds", "How far back readings may reach.", kept),
    ]
}

fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next())?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0)
}
