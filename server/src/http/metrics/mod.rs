//! `/metrics`, answered from memory.

mod fabric;
mod physical;
mod ports;
mod stored;
mod text;

use fabricwatch_core::model::Time;
use prometheus::TextEncoder;
use text::{Family, Labels};

use crate::services::App;
use crate::services::ingest::QUEUE_LENGTH;

/// Copies all values at once, at 16 bytes a series, and then renders the text in chunks with no lock held.
pub fn scrape(app: &App) -> prometheus::Result<impl Iterator<Item = String> + use<>> {
    let (settings, ranked, now) = (app.config().metrics, app.ranked_links(), app.clock.now());
    let mut families = Vec::from(server(app, now));
    families.extend(app.metrics.stored.lock().iter().flat_map(|stored| stored.families(now)));
    families.extend(fabric::links(&ranked, settings.ports));
    families.push(fabric::paused_ports(app));
    families.extend(fabric::hosts(app, &ranked));
    families.extend(ports::families(app, &ranked, settings));
    let counted = TextEncoder.encode_to_string(&app.metrics.registry.gather())?;
    Ok([counted].into_iter().chain(families.into_iter().flat_map(Family::into_chunks)))
}

fn server(app: &App, now: Time) -> [Family; 12] {
    let series = app.cache.series.as_ref().map(|series| (series.store.fault(now).is_none(), series.store.unsent()));
    let version = Labels::new(&[("version", env!("CARGO_PKG_VERSION"))]);
    let is_leader = app.metrics.holds_lease(now);
    let usage = *app.metrics.usage.lock();
    let kept = usage.map(|usage| (now - usage.horizons.readings) as f64 / 1000.0);
    [
        Family::new("build_info", "1, under this server's version.", [(version, 1.0)]),
        Family::single("start_time_seconds", "When this server started.", app.metrics.started.0 as f64 / 1000.0),
        Family::single("resident_memory_bytes", "This server's memory.", resident_bytes()),
        Family::single(
            "lease_held",
            "Whether this server evaluates alerts and writes checkpoints.",
            f64::from(is_leader),
        ),
        Family::single("ingest_queue_uploads", "Uploads that wait to be stored.", app.ingest.waiting() as f64),
        Family::single("ingest_queue_limit_uploads", "With this many waiting, more are refused.", QUEUE_LENGTH as f64),
        Family::single(
            "series_store_up",
            "Whether the series store takes samples and answers.",
            series.map(|it| f64::from(it.0)),
        ),
        Family::single(
            "series_unsent_bytes",
            "Samples that wait for the series store.",
            series.map(|(_, it)| it.0 as f64),
        ),
        Family::single(
            "series_requests_lost_total",
            "Writes that the series store refused, or that waited too long.",
            series.map(|(_, it)| it.1 as f64),
        ),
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
