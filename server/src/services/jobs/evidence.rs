//! Asks for new reviews of the jobs that new readings bear on. Every server sees the readings, and the holder of the
//! lease asks.

use std::sync::Arc;

use fabricwatch_core::model::{Hostlist, MINUTE, Millis, SECOND, Span, Time};
use fabricwatch_core::verdict::signs::has_trouble;
use parking_lot::Mutex;

use super::sources::wait;
use crate::services::App;

/// Another server may have died before it asked, so evidence is kept for this long in case this one takes over.
const KEPT: Millis = 5 * MINUTE;
/// By then the holder of the lease has asked.
const ASKED_WITHIN: Millis = 3 * SECOND;

/// The time that some evidence covers, with when it arrived.
#[derive(Default)]
pub struct UnaskedEvidence(Mutex<Vec<(Time, Span)>>);

/// Whether evidence of `span` has arrived for which no review may have been asked yet.
pub(super) fn has_news(app: &App, span: Span) -> bool {
    let is_news =
        |(arrived, covered): &(Time, Span)| app.clock.now() - *arrived <= ASKED_WITHIN && covered.overlaps(span);
    let is_new = app.cache.read().new_evidence.is_some_and(|covered| covered.overlaps(span));
    is_new || app.unasked_evidence.0.lock().iter().any(is_news)
}

/// `asks` is for the holder of the lease.
pub async fn follow_evidence(app: &Arc<App>, asks: bool) -> anyhow::Result<()> {
    let (now, unasked) = (app.clock.now(), &app.unasked_evidence.0);
    let new = app.cache.write().new_evidence.take();
    unasked.lock().extend(new.map(|span| (now, span)));
    if !asks {
        unasked.lock().retain(|(arrived, _)| (now - *arrived).abs() < KEPT);
        return Ok(());
    }
    let Some(span) = unasked.lock().iter().map(|(_, span)| *span).reduce(Span::hull) else { return Ok(()) };
    let own = app.clone();
    tokio::task::spawn_blocking(move || ask(&own, span, now)).await??;
    unasked.lock().clear();
    Ok(())
}

fn ask(app: &App, span: Span, now: Time) -> anyhow::Result<()> {
    let from = wait(async { app.store.read().await?.horizons().await })?.minutes.max(span.from);
    let mut jobs = wait(app.store.failures_during(Span::new(from, span.to.max(from))))?;
    // Some port always counts something. A job that has ended since then is reviewed a minute after its end anyway, so
    // one that ran on a single host with no trouble can wait for that.
    if now - span.from < super::review::FIRST_REVIEW && !jobs.is_empty() {
        let live = app.cache.read();
        let (fabric, around) = (live.fabric(now), span.widened(0, MINUTE));
        let is_quiet = |nodes: Hostlist| {
            nodes.len() == 1 && !nodes.iter().any(|host| has_trouble(&fabric, &live.seen, &host, around, now))
        };
        jobs.retain(|(_, nodes, has_ended)| !(*has_ended && nodes.parse().is_ok_and(is_quiet)));
    }
    wait(app.store.review_again(&Vec::from_iter(jobs.into_iter().map(|(key, ..)| key)), now))
}
