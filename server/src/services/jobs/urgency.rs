//! Ranks the jobs that have changed, so that a failure which could alert is not reviewed behind thousands that cannot.

use fabricwatch_core::model::{MINUTE, Millis, Outcome, Span, Time};
use fabricwatch_core::verdict::signs::{has_retried, has_trouble};
use fabricwatch_store::{ChangedJob, Rank, StoredJob, Urgency};

use super::sources::wait;
use crate::services::App;
use crate::state::Live;

/// A failure that the server hears of later than this, or evidence of it, raises no alert.
pub const NEWS_WITHIN: Millis = 5 * MINUTE;
/// After an outage of every server, epilogs and agents deliver what they kept within this.
const CATCHING_UP: Millis = 15 * MINUTE;
/// Nearly every cause comes within this before its job's end, and a stall shows within this after its retries.
const SIGNS_WITHIN: Millis = 5 * MINUTE;
const JOBS_AT_ONCE: usize = 500;

pub async fn note_uptime(app: &App) -> anyhow::Result<()> {
    app.store.note_uptime(app.clock.now(), CATCHING_UP).await
}

/// Ranks the latest changes. Returns whether another call may rank more.
pub(super) fn rank_changed(app: &App) -> anyhow::Result<bool> {
    let (changed, now) = (wait(app.store.changed_jobs(JOBS_AT_ONCE))?, app.clock.now());
    let is_late = |job: &ChangedJob| job.stored.job.run.ended.is_some_and(|ended| now - ended > NEWS_WITHIN);
    let outage = match changed.iter().any(is_late) {
        true => wait(async { note_uptime(app).await.and(app.store.last_outage().await) })?,
        false => None,
    };
    let news_since =
        outage.filter(|outage| now - outage.to <= CATCHING_UP).map_or(now, |outage| outage.from) - NEWS_WITHIN;
    wait(app.cache.catch_up())?;
    let rank = |ChangedJob { stored, is_backfilled }: &ChangedJob| {
        let is_news = !is_backfilled && stored.job.run.ended.is_some_and(|ended| ended >= news_since);
        Rank {
            job: stored.key,
            revision: stored.revision,
            urgency: urgency(&app.cache.read(), stored, is_news, now),
            is_news,
        }
    };
    Ok(wait(app.store.rank_reviews(&Vec::from_iter(changed.iter().map(rank))))? > 0 && changed.len() == JOBS_AT_ONCE)
}

fn urgency(live: &Live, stored: &StoredJob, is_news: bool, now: Time) -> Urgency {
    let (run, outcome) = (&stored.job.run, stored.job.run.outcome());
    let Some(ended) = run.ended else {
        return match run.nodes.len() {
            ..=1 => Urgency::Routine,
            _ if is_retrying(live, stored, now) => Urgency::Suspect,
            _ => Urgency::Running,
        };
    };
    let has_trouble = || {
        let (fabric, span) = (live.fabric(now), Span::new(run.started.max(ended - SIGNS_WITHIN), ended + MINUTE));
        run.nodes.iter_for_a_job().any(|host| has_trouble(&fabric, &live.seen, &host, span, now))
    };
    match outcome {
        Outcome::Succeeded => Urgency::Routine,
        _ if !is_news => Urgency::Failed,
        _ if outcome == Outcome::NodeFailed || has_trouble() => Urgency::Suspect,
        // A job that only its output tells of has no hosts.
        _ if run.nodes.len() == 1 => Urgency::Failed,
        _ => Urgency::Parallel,
    }
}

/// Whether a running job's hosts have had transport errors lately. It cannot stall without them.
pub(super) fn is_retrying(live: &Live, stored: &StoredJob, now: Time) -> bool {
    let (fabric, lately) = (live.fabric(now), Span::new(now - SIGNS_WITHIN, Time(i64::MAX)));
    stored.job.run.nodes.iter_for_a_job().any(|host| has_retried(&fabric, &live.seen, &host, lately))
}
