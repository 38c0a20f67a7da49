//! Loads what is needed to tell whether a replaced cable has stayed clean under traffic.

use fabricwatch_core::links::replacement::{NEEDED, ReplacementCheck, SinceSwap, is_busy};
use fabricwatch_core::model::{HOUR, MINUTE, Millis, Span, Spans, Time};

use crate::services::App;
use crate::state::window;
use fabricwatch_core::links::Link;

/// The most coarse traffic buckets that are read again by the minute.
const MOST_CLOSE_LOOKS: usize = 48;

pub async fn judge(app: &App, link: &Link, replaced: Time) -> anyhow::Result<ReplacementCheck> {
    let now = app.clock.now();
    let seen = window::of_ports(&app.cache, &link.port_ids().collect(), Span::new(replaced, now.max(replaced)), MINUTE)
        .await?;
    let since = SinceSwap::of(link, &seen, replaced, now, &app.config().thresholds);
    let test = crate::services::link_tests::latest_conclusive(app, link).await?;
    Ok(since.judge(busy_time(app, link, since.window, &since.counted).await?, test.as_ref()))
}

/// How long the link carried traffic while its errors were counted. Stops once it reaches `NEEDED`.
async fn busy_time(app: &App, link: &Link, window: Span, counted: &Spans) -> anyhow::Result<Millis> {
    let (mut busy, mut looks) = (Spans::default(), 0..MOST_CLOSE_LOOKS);
    let length = |busy: &Spans| busy.iter().flat_map(|span| counted.within(span)).map(Span::length).sum::<Millis>();
    for bucket in busy_buckets(app, link, window, HOUR).await? {
        if counted.within(bucket).next().is_none() {
            continue;
        }
        // One burst must not pass for a busy hour.
        if bucket.length() <= MINUTE {
            busy.insert(bucket);
        } else if looks.next().is_some() {
            busy.extend(busy_buckets(app, link, bucket.widened(0, -1), MINUTE).await?);
        }
        if length(&busy) >= NEEDED {
            break;
        }
    }
    Ok(length(&busy))
}

async fn busy_buckets(app: &App, link: &Link, window: Span, step: Millis) -> anyhow::Result<Vec<Span>> {
    let flows = window::flows_by(&app.cache, &link.port_ids().collect(), window, step).await?;
    let busy = flows.into_iter().filter(|(.., flow)| is_busy(flow)).map(|(_, bucket, _)| bucket.widened(0, 1));
    Ok(busy.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
}
