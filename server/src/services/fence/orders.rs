//! Takes a fence service's results, and gives it its next orders.

use std::collections::HashSet;

use fabricwatch_core::fence::orders::{DrainResult, JobOrder, OrderRequest, Orders, hosts_to_avoid};
use fabricwatch_core::fence::{AUTOMATIC, Drain, DrainState};
use fabricwatch_core::model::{Job, Millis, SECOND, Time, short_name};
use fabricwatch_store::{Announcement, AuditEntry};

use crate::services::{App, ServiceResult, check_text};

/// A service that has not reported by then is taken to have died.
const CLAIM: Millis = 30 * SECOND;
/// How often a drained node is looked at, to learn that someone has resumed it.
const LOOK_AGAIN: Millis = 10 * SECOND;
const ORDERS_AT_ONCE: u32 = 20;
const LONGEST_COMMENT: usize = 300;

pub async fn exchange(app: &App, request: OrderRequest) -> ServiceResult<Orders> {
    request.cluster.iter().try_for_each(|cluster| check_text("cluster", cluster))?;
    let now = app.clock.now();
    let drains = drains(app, &request, now).await?;
    for result in &request.requeues {
        let detail = format!("job {:.100}: {:.300}", result.job, result.outcome);
        app.store.audit(&AuditEntry { time: now, who: AUTOMATIC.into(), action: "requeue".into(), detail }).await?;
    }
    let jobs = match &request.cluster {
        Some(cluster) => jobs(app, cluster, now).await?,
        None => Vec::new(),
    };
    Ok(Orders { drains, jobs })
}

async fn drains(app: &App, request: &OrderRequest, now: Time) -> anyhow::Result<Vec<Drain>> {
    if app.store.current_drains(now).await?.iter().all(|drain| !drain.is_followed()) {
        return Ok(Vec::new());
    }
    let (mut writing, mut orders) = (app.store.write().await?, Vec::new());
    let own: Option<HashSet<_>> =
        request.hosts.as_ref().map(|hosts| hosts.iter().map(|host| short_name(&host)).collect());
    for drain in writing.current_drains(now).await?.into_iter().filter(Drain::is_followed) {
        let is_own = own.as_ref().is_none_or(|own| own.contains(&short_name(&drain.host)));
        match request.drains.iter().find(|result| result.id == drain.id) {
            // An admin or an incident's end has changed the order meanwhile.
            Some(result) if result.was != drain.state => writing.release_drain(drain.id, now).await?,
            Some(DrainResult { state, note, .. }) => {
                writing.release_drain(drain.id, now + LOOK_AGAIN).await?;
                let moved = drain.moved(*state, format!("{note:.400}"), now);
                if *state != drain.state && !state.is_waiting() && *state != DrainState::Ordered {
                    super::record(&mut writing, moved).await?;
                } else if *state == drain.state && moved.note != drain.note {
                    writing.put_drain(moved).await?;
                }
            }
            None if is_own && orders.len() < ORDERS_AT_ONCE as usize => {
                orders.extend(writing.claim_drain(drain.id, now, now + CLAIM).await?.then_some(drain));
            }
            None => {}
        }
    }
    writing.commit().await.map(|()| orders)
}

/// Each is marked as it is handed out, so that none is carried out twice.
async fn jobs(app: &App, cluster: &str, now: Time) -> anyhow::Result<Vec<JobOrder>> {
    let (config, mut orders) = (app.config(), Vec::new());
    let order = |job: &Job| JobOrder {
        job: job.label().into(),
        started: job.run.started,
        comment: None,
        requeue_without: None,
    };
    if config.fence.admin_comment {
        for Announcement { key, job, version } in app.store.announcements(Some(cluster), now, ORDERS_AT_ONCE).await? {
            app.store.mark_announced(key, &version).await?;
            orders.push(JobOrder { comment: job.verdict_line(LONGEST_COMMENT), ..order(&job.job) });
        }
    }
    if config.fence.requeue && config.fence.mode.acts() {
        for stored in app.store.jobs_to_requeue(cluster, now, ORDERS_AT_ONCE).await? {
            let hosts = app.store.diagnosis(stored.key).await?.as_ref().and_then(hosts_to_avoid);
            if app.store.consider_requeue(stored.key, now).await? && hosts.is_some() {
                orders.push(JobOrder { requeue_without: hosts, ..order(&stored.job) });
            }
        }
    }
    Ok(orders)
}
