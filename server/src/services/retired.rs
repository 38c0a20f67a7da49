//! Retiring hosts and links, and taking them back.

use fabricwatch_core::links::RetirementChange;
use std::sync::Arc;

use fabricwatch_core::links::{Fabric, Link, Retirable, Retirement};

use super::cables::current_fabric;
use crate::services::{App, ServiceError, ServiceResult, check_text};

pub async fn retire(app: &Arc<App>, kind: Retirable, asked: &str, note: String) -> ServiceResult<Retirement> {
    check_text("note", &note)?;
    let (fabric, now) = (current_fabric(app).await?, app.clock.now());
    let (id, name) = identify(&fabric, kind, asked)?;
    let mut retired = Retirement { kind, id, name, note, time: now, absent_since: None };
    retired.absent_since = retired.is_absent(&fabric, &app.cache.read().seen, now).then_some(now);
    let mut writing = app.store.write().await?;
    writing.retire(&retired).await?;
    app.cache.commit_expectations(writing).await?;
    Ok(retired)
}

/// Undoes a retirement. A host or link that has since left the fabric can be named by its id in the retired list.
pub async fn restore(app: &Arc<App>, kind: Retirable, asked: &str) -> ServiceResult<Retirement> {
    let fabric = current_fabric(app).await?;
    let current_id = |asked: &str| identify(&fabric, kind, asked).ok().map(|(id, _)| id);
    let known = current_id(asked);
    let is_meant = |retired: &&Retirement| {
        retired.kind == kind && (retired.id == asked || known.is_some() && known == current_id(&retired.id))
    };
    let retired = app.cache.read().expectations.retirements.iter().find(is_meant).cloned();
    let retired =
        retired.ok_or_else(|| ServiceError::not_found(format!("no {} {asked:?} is retired", kind.as_str())))?;
    let mut writing = app.store.write().await?;
    writing.restore(kind, &retired.id).await?;
    app.cache.commit_expectations(writing).await?;
    Ok(retired)
}

/// Ends the retirement of each host and link that is in use again.
pub async fn follow_retirements(app: &App) -> anyhow::Result<()> {
    let changes: Vec<_> = {
        let (live, now) = (app.cache.read(), app.clock.now());
        let change =
            |retired: &Retirement| Some((retired.change(&live.fabric(now), &live.seen, now)?, retired.clone()));
        live.expectations.retirements.iter().filter_map(change).collect()
    };
    if changes.is_empty() {
        return Ok(());
    }
    let mut writing = app.store.write().await?;
    for (change, retired) in changes {
        match change {
            RetirementChange::AbsentSince(since) => writing.set_absence(&retired, since).await?,
            RetirementChange::Ended => {
                tracing::info!(
                    "the {} {} is in use again, and is no longer retired",
                    retired.kind.as_str(),
                    retired.name
                );
                writing.restore(retired.kind, &retired.id).await?;
            }
        }
    }
    app.cache.commit_expectations(writing).await
}

/// The id and the name of a host, or of the link that has this id or this end.
pub fn identify(fabric: &Fabric, kind: Retirable, asked: &str) -> ServiceResult<(String, String)> {
    if kind == Retirable::Host {
        let unknown = || ServiceError::not_found(format!("no single host is known as {asked:?}"));
        return fabric.hosts.resolve(asked).map(|host| (host.into(), host.into())).ok_or_else(unknown);
    }
    link_in(fabric, asked).map(|link| (link.id.to_string(), link.name()))
}

pub fn link_in<'a>(fabric: &'a Fabric, asked: &str) -> ServiceResult<&'a Link> {
    if let Some(link) = asked.parse().ok().and_then(|id| fabric.link_with_id(id)) {
        return Ok(link);
    }
    let mut fitting =
        fabric.links.iter().filter(|link| link.ends.iter().any(|end| end.end.to_string().eq_ignore_ascii_case(asked)));
    match (fitting.next(), fitting.next()) {
        (Some(link), None) => Ok(link),
        (Some(_), Some(_)) => Err(ServiceError::invalid(format!("several links end at {asked:?}: give the id of one"))),
        (None, _) => Err(ServiceError::not_found(format!(
            "there is no link {asked:?}: give its id, or an end such as \"n01 mlx5_0:1\" or \"leaf1 port 7\""
        ))),
    }
}
