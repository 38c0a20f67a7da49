//! What admins record of cables: replacements, labels and serial numbers.

use std::sync::Arc;

use fabricwatch_core::links::{LinkId, Retirable, labels};
use fabricwatch_core::model::{MINUTE, Time};
use fabricwatch_store::Replacement;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::current_fabric;
use crate::services::retired::identify;
use crate::services::{App, ServiceError, ServiceResult, check_text};

const MOST_EXAMPLES: usize = 10;

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Swap {
    pub note: String,
    pub serial: String,
    /// Now, unless given.
    pub time: Option<Time>,
}

/// `asked` is a link's id or one of its ends.
pub async fn find(app: &Arc<App>, asked: &str) -> ServiceResult<LinkId> {
    let (id, _) = identify(&*current_fabric(app).await?, Retirable::Link, asked)?;
    Ok(LinkId(u64::from_str_radix(&id, 16).map_err(anyhow::Error::from)?))
}

pub async fn replace(app: &Arc<App>, asked: &str, Swap { note, serial, time }: Swap) -> ServiceResult<Replacement> {
    check_text("note", &note)?;
    check_text("serial", &serial)?;
    let now = app.clock.now();
    if time.is_some_and(|time| time > now + MINUTE) {
        return Err(ServiceError::invalid("the time of a replacement cannot be in the future"));
    }
    let link = find(app, asked).await?;
    let replacement =
        Replacement { time: time.unwrap_or(now).min(now), note: note.trim().into(), serial: serial.trim().into() };
    app.store.add_replacement(link, &replacement).await?;
    Ok(replacement)
}

pub async fn undo(app: &Arc<App>, asked: &str) -> ServiceResult<Replacement> {
    let undone = app.store.undo_replacement(find(app, asked).await?).await?;
    undone.ok_or_else(|| ServiceError::not_found("this cable is not marked as replaced"))
}

#[derive(Serialize, ToSchema)]
pub struct Labelled {
    cables: usize,
    unknown_rows: usize,
    unknown_examples: Vec<String>,
}

pub async fn import_labels(app: &Arc<App>, bytes: Vec<u8>) -> ServiceResult<Labelled> {
    let fabric = current_fabric(app).await?;
    let read = tokio::task::spawn_blocking(move || labels::read(&bytes, &fabric));
    let labels::Labels { found, mut unknown } = read.await?.map_err(ServiceError::invalid)?;
    if let Some(first) = unknown.first().filter(|_| found.is_empty()) {
        return Err(ServiceError::invalid(format!(
            "no row names a known link, such as {first:?}: import the topology first"
        )));
    }
    app.store.set_labels(&found, app.clock.now()).await?;
    let unknown_rows = unknown.len();
    unknown.truncate(MOST_EXAMPLES);
    Ok(Labelled { cables: found.len(), unknown_rows, unknown_examples: unknown })
}
