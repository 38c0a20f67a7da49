//! Drains: those that follow from incidents, and those that admins order.

pub mod manual;
pub mod orders;

use fabricwatch_core::alerts::{Incident, Rule};
use fabricwatch_core::fence::{AUTOMATIC, Drain, DrainState, Fault, Mode, plan};
use fabricwatch_core::links::health;
use fabricwatch_core::model::{Health, Time};
use fabricwatch_store::{AuditEntry, WriteTransaction};

use crate::services::{App, incidents};

/// Stores a drain. A change that no admin's request records is added to the audit log.
async fn record(writing: &mut WriteTransaction, drain: Drain) -> anyhow::Result<()> {
    let Drain { id, host, state, reason, note, changed, .. } = writing.put_drain(drain).await?;
    if !state.is_waiting() {
        let (action, detail) = (format!("drain {}", state.as_str()), format!("drain {id} of {host}, {reason}. {note}"));
        writing
            .audit(&AuditEntry { time: changed, who: AUTOMATIC.into(), action, detail: detail.trim().into() })
            .await?;
    }
    Ok(())
}

/// Orders the drains that firing incidents call for, and the return of hosts that have passed a test.
pub async fn review(app: &App) -> anyhow::Result<()> {
    let (config, now) = (app.config(), app.clock.now());
    let drains = app.store.current_drains(now).await?;
    if config.fence.mode == Mode::Off && drains.is_empty() {
        return Ok(());
    }
    let firing = app.store.firing_alerts().await?;
    let silences = incidents::silences_of(app, &Vec::from_iter(&firing)).await?;
    let fault = |incident| Fault {
        incident,
        is_excused: incident.is_silenced(&silences, now) || may_be_harmless(app, incident, now),
    };
    let faults = Vec::from_iter(firing.iter().map(fault));
    let mut tested = Vec::new();
    for drain in drains
        .iter()
        .filter(|it| it.state == DrainState::Drained && config.fence.resume_after_test && config.fence.mode.acts())
    {
        tested.extend(has_passed(app, drain, &firing).await?.then_some(drain.id));
    }
    if tested.is_empty() && plan(&config.fence, &faults, &drains, now).is_empty() {
        return Ok(());
    }
    // Writers take turns, so the caps hold whatever other servers and admins do meanwhile.
    let mut writing = app.store.write().await?;
    let drains = writing.current_drains(now).await?;
    let mut changed = plan(&config.fence, &faults, &drains, now);
    let passed = drains.iter().filter(|it| it.state == DrainState::Drained && tested.contains(&it.id));
    changed.extend(passed.map(|it| it.moved(DrainState::Resuming, "Its links passed a test.", now)));
    for drain in changed {
        record(&mut writing, drain).await?;
    }
    writing.commit().await
}

/// A link that went down once and is back, or whose host may only be restarting, is no reason to drain.
fn may_be_harmless(app: &App, incident: &Incident, now: Time) -> bool {
    let (config, scope) = (app.config(), &incident.alert.scope);
    let Some(rule @ (Rule::LinkDown | Rule::LinkFlapping)) = scope.signs.leading_rule() else { return false };
    if incident.alert.severity() < Some(config.rules.policy(rule).severity) {
        return true;
    }
    if rule != Rule::LinkDown {
        return false;
    }
    let live = app.cache.read();
    let fabric = live.fabric(now);
    let links = scope.exclude.iter().flat_map(|host| fabric.links_of_host(host)).map(|index| &fabric.links[*index]);
    let mut own = links.filter(|link| link.ids().any(|id| scope.links.contains_key(&id.to_string())));
    !own.any(|link| {
        let judged = health(link, &live.seen, now, &config.thresholds);
        judged.health == Health::Down || judged.is_unfit_for_jobs(link, &config.thresholds)
    })
}

/// Whether a test has cleared the host since it was drained, and since any fault that came later.
async fn has_passed(app: &App, drain: &Drain, firing: &[Incident]) -> anyhow::Result<bool> {
    let own = match drain.incident {
        Some(id) => app.store.incident(id).await?,
        None => None,
    };
    // A test of links says nothing of a GPU, or of whatever an admin had in mind.
    let is_of_links = |it: &Incident| {
        !it.alert.scope.links.is_empty() || it.alert.scope.signs.leading_rule() == Some(Rule::AdapterFatal)
    };
    let faults = Vec::from_iter(firing.iter().filter(|it| it.alert.scope.exclude.contains(&drain.host)).chain(&own));
    if own.is_none() || !faults.iter().all(|it| is_of_links(it)) {
        return Ok(false);
    }
    // A failed test is seen until a pass has arrived, which is after that pass began.
    let last_sign = |it: &&Incident| {
        if it.alert.scope.signs.leading_rule() == Some(Rule::LinkTestFailed) { it.started } else { it.last_seen }
    };
    let since = faults.iter().map(last_sign).fold(drain.ordered.unwrap_or(drain.changed), Time::max);
    let needs_all = faults.iter().any(|it| it.alert.scope.links.is_empty());
    let links =
        Vec::from_iter(faults.iter().filter(|_| !needs_all).flat_map(|it| it.alert.scope.links.keys().cloned()));
    crate::services::link_tests::passed_since(app, &drain.host, &links, since).await
}
