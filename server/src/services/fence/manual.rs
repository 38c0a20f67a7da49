//! What an admin does with drains. The caps do not bind an admin, whose drains count towards them.

use fabricwatch_core::alerts::Incident;
use fabricwatch_core::fence::{Drain, DrainState};
use fabricwatch_core::model::Hostlist;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::services::{App, ServiceError, ServiceResult, check_text, incidents};

const MOST_HOSTS: usize = 64;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDrain {
    pub hosts: Hostlist,
    pub incident: Option<i64>,
    /// Why, for the scheduler's reason. By default, the incident's summary.
    #[serde(default)]
    pub note: String,
}

/// Orders a drain of each host, which also approves one that is held.
pub async fn drain(app: &App, who: &str, asked: NewDrain) -> ServiceResult<Vec<Drain>> {
    if !app.config().fence.mode.acts() {
        return Err(ServiceError::Conflict(
            "nothing is drained until mode under [fence] is \"approve\" or \"on\"".into(),
        ));
    }
    check_text("note", &asked.note)?;
    if !(1..=MOST_HOSTS).contains(&asked.hosts.len()) {
        return Err(ServiceError::invalid(format!("name from 1 to {MOST_HOSTS} hosts")));
    }
    let incident = match asked.incident {
        Some(id) => Some(incidents::find(app, &id.to_string()).await?),
        None => None,
    };
    if incident.as_ref().is_some_and(|it| it.alert.is_simulated()) {
        return Err(ServiceError::invalid("that incident is simulated"));
    }
    let note = Some(asked.note.trim()).filter(|note| !note.is_empty());
    let (now, fabric) = (app.clock.now(), app.cache.read().fabric(app.clock.now()));
    let known = |name: String| {
        fabric.hosts.resolve(&name).ok_or_else(|| ServiceError::invalid(format!("no host {name:?} is known here")))
    };
    let hosts = asked.hosts.iter().map(known).collect::<ServiceResult<std::collections::BTreeSet<_>>>()?;
    let (mut writing, mut ordered) = (app.store.write().await?, Vec::new());
    let current = writing.current_drains(now).await?;
    for host in hosts {
        let of_host = || current.iter().rev().filter(|drain| drain.host == host);
        ordered.push(match of_host().find(|drain| drain.state.is_out()) {
            Some(out) if out.state == DrainState::Resuming => {
                return Err(ServiceError::Conflict(format!("{host} is being resumed: try again when that is done")));
            }
            Some(out) => out.clone(),
            None => {
                let held = of_host()
                    .find(|it| it.state.is_waiting() && asked.incident.is_none_or(|id| it.incident == Some(id)));
                let is_about_it =
                    |it: &&Incident| it.alert.scope.hosts.contains(host) || it.alert.scope.exclude.contains(host);
                let new = match (held, note.or(incident.as_ref().filter(is_about_it).map(|it| it.alert.summary()))) {
                    (Some(held), _) if note.is_none() => held.clone(),
                    (Some(held), Some(why)) => {
                        Drain { id: held.id, ..Drain::new(host, held.incident, why, held.began) }
                    }
                    (_, Some(why)) => {
                        Drain::new(host, asked.incident, why, incident.as_ref().map_or(now, |it| it.started))
                    }
                    (_, None) => {
                        return Err(ServiceError::invalid(format!(
                            "say why: give a note, or an incident that is about {host}"
                        )));
                    }
                };
                writing.put_drain(Drain { by: who.into(), ..new.moved(DrainState::Ordered, "", now) }).await?
            }
        });
    }
    writing.commit().await?;
    Ok(ordered)
}

/// Resumes a drained host, or dismisses a drain that has not been carried out.
pub async fn end(app: &App, who: &str, id: &str) -> ServiceResult<Drain> {
    let (mut writing, now) = (app.store.write().await?, app.clock.now());
    let is_it = |drain: &Drain| id.parse() == Ok(drain.id) && (drain.state.is_out() || drain.state.is_waiting());
    let found = writing.current_drains(now).await?.into_iter().find(is_it);
    let drain = found.ok_or_else(|| ServiceError::not_found(format!("there is no open drain {id:?}")))?;
    let ended = match drain.state {
        DrainState::Resuming => return Ok(drain),
        DrainState::Drained => drain.moved(DrainState::Resuming, format!("Resumed by {who}."), now),
        state => {
            let state = if state.is_waiting() { DrainState::Dropped } else { DrainState::Resuming };
            Drain { by: who.into(), ordered: None, ..drain.moved(state, format!("Dismissed by {who}."), now) }
        }
    };
    let ended = writing.put_drain(ended).await?;
    writing.commit().await?;
    Ok(ended)
}
