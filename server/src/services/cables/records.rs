//! What admins record of cables: replacements, labels and serial numbers.

use std::sync::Arc;

use fabricwatch_core::links::records::Replacement;
use fabricwatch_core::links::{Link, LinkId, labels};
use fabricwatch_core::model::{MINUTE, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::current_fabric;
use crate::services::retired::link_in;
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
    Ok(link_named(app, asked).await?.id)
}

async fn link_named(app: &Arc<App>, asked: &str) -> ServiceResult<Link> {
    Ok(link_in(&*current_fabric(app).await?, asked)?.clone())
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
    let (link, records) = (link_named(app, asked).await?, app.store.cable_records().await?);
    let undone = app.store.undo_replacement(records.replacement(&link).map_or(link.id, |(id, _)| id)).await?;
    undone.ok_or_else(|| ServiceError::not_found("this cable is not marked as replaced"))
}

/// Removes the cable's label and imported serial number, and returns the link's id.
pub async fn remove_label(app: &Arc<App>, asked: &str) -> ServiceResult<LinkId> {
    let link = link_named(app, asked).await?;
    match app.store.remove_label(link.ids().collect()).await? {
        true => Ok(link.id),
        false => Err(ServiceError::not_found("this cable has no label")),
    }
}

/// The links whose label or serial number is `text` in any letter case, or else holds it, each with what matched.
pub async fn matching(app: &Arc<App>, text: &str) -> anyhow::Result<Vec<(LinkId, String)>> {
    let (fabric, records, text) = (current_fabric(app).await?, app.store.cable_records().await?, text.to_lowercase());
    let of_link = |link: &Link| {
        let mut printed = records.label(link).into_iter().chain(records.serial(link));
        Some((link.id, printed.find(|it| it.to_lowercase().contains(&text))?.to_owned()))
    };
    let (mut whole, in_part): (Vec<_>, _) =
        fabric.links.iter().filter_map(of_link).partition(|(_, it)| it.to_lowercase() == text);
    // A module is found where it was seen last.
    let stay = app.store.stays_of_serial(&text).await?.into_iter().next();
    whole.extend(stay.and_then(|stay| Some((fabric.links[fabric.link_of_port(stay.port)?].id, stay.serial))));
    Ok(if whole.is_empty() { in_part } else { whole })
}

#[derive(Serialize, ToSchema)]
pub struct Labelled {
    pub cables: usize,
    /// Serial numbers that were left out, because their cables have since been replaced.
    pub outdated_serials: usize,
    pub unknown_rows: usize,
    pub unknown_examples: Vec<String>,
}

pub async fn import_labels(app: &Arc<App>, bytes: Vec<u8>) -> ServiceResult<Labelled> {
    let (fabric, records) = (current_fabric(app).await?, app.store.cable_records().await?);
    let read = tokio::task::spawn_blocking(move || labels::read(&bytes, &fabric, &records));
    let labels::Labels { found, outdated_serials, mut unknown } = read.await?.map_err(ServiceError::invalid)?;
    if let Some(first) = unknown.first().filter(|_| found.is_empty()) {
        return Err(ServiceError::invalid(format!(
            "no row names a known link, such as {first:?}: name ports as the links' pages do, or import the topology first"
        )));
    }
    app.store.set_labels(&found, app.clock.now()).await?;
    let unknown_rows = unknown.len();
    unknown.truncate(MOST_EXAMPLES);
    Ok(Labelled { cables: found.len(), outdated_serials, unknown_rows, unknown_examples: unknown })
}
