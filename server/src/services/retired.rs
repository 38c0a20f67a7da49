//! Retiring hosts and links, and taking them back.

use std::sync::Arc;

use fabricwatch_core::links::{Fabric, Retirable, Retirement};

use super::cables::current_fabric;
use crate::services::{App, ServiceError, ServiceResult, check_text};

pub async fn retire(app: &Arc<App>, kind: Retirable, asked: &str, note: String) -> ServiceResult<Retirement> {
    check_text("note", &note)?;
    let (id, name) = identify(&*current_fabric(app).await?, kind, asked)?;
    let retired = Retirement { kind, id, name, note, time: app.clock.now() };
    let mut writing = app.store.write().await?;
    writing.retire(&retired).await?;
    app.cache.commit_expectations(writing).await?;
    Ok(retired)
}

/// Undoes a retirement. A host or link that has since left the fabric can be named by its id in the retired list.
pub async fn restore(app: &Arc<App>, kind: Retirable, asked: &str) -> ServiceResult<Retirement> {
    let known = identify(&*current_fabric(app).await?, kind, asked).ok();
    let is_meant = |retired: &&Retirement| {
        retired.kind == kind && (retired.id == asked || known.as_ref().is_some_and(|(id, _)| *id == retired.id))
    };
    let retired = app.cache.read().expectations.retirements.iter().find(is_meant).cloned();
    let retired =
        retired.ok_or_else(|| ServiceError::not_found(format!("no {} {asked:?} is retired", kind.as_str())))?;
    let mut writing = app.store.write().await?;
    writing.restore(kind, &retired.id).await?;
    app.cache.commit_expectations(writing).await?;
    Ok(retired)
}

/// The id and the name of a host, or of the link that has this id or this end.
pub fn identify(fabric: &Fabric, kind: Retirable, asked: &str) -> ServiceResult<(String, String)> {
    if kind == Retirable::Host {
        let unknown = || ServiceError::not_found(format!("no single host is known as {asked:?}"));
        return fabric.hosts.resolve(asked).map(|host| (host.into(), host.into())).ok_or_else(unknown);
    }
    let mut fitting = fabric.links.iter().filter(|link| {
        let mut names = link.ends.iter().map(|end| end.end.to_string()).chain([link.id.to_string()]);
        names.any(|name| name.eq_ignore_ascii_case(asked))
    });
    match (fitting.next(), fitting.next()) {
        (Some(link), None) => Ok((link.id.to_string(), link.name())),
        (Some(_), Some(_)) => Err(ServiceError::invalid(format!("several links end at {asked:?}: give the id of one"))),
        (None, _) => Err(ServiceError::not_found(format!(
            "there is no link {asked:?}: give its id, or an end such as \"n01 mlx5_0:1\" or \"leaf1 port 7\""
        ))),
    }
}
