//! Each receiver, with how deliveries to it are going.

use fabricwatch_store::Delivery;
use serde::Serialize;
use utoipa::ToSchema;

use crate::receivers::Kind;
use crate::services::{App, ServiceResult};

#[derive(Serialize, ToSchema)]
pub struct ReceiverStatus {
    pub name: String,
    pub kind: Kind,
    /// The scheme, host and port of its URL.
    pub destination: String,
    /// It comes from `--webhook`, and not from the settings file.
    pub from_flag: bool,
    pub signed: bool,
    /// Those that it takes; empty for all.
    pub severities: Vec<&'static str>,
    /// Those that it takes; empty for all.
    pub verdicts: Vec<&'static str>,
    /// How many messages wait for it.
    pub waiting: i64,
    /// The one that was last attempted.
    pub last_delivery: Option<Delivery>,
}

pub async fn statuses(app: &App) -> ServiceResult<Vec<ReceiverStatus>> {
    let (waiting, mut statuses) = (app.store.waiting_deliveries().await?, Vec::new());
    for receiver in super::receivers(app) {
        statuses.push(ReceiverStatus {
            name: receiver.name.clone(),
            kind: receiver.kind,
            destination: receiver.destination(),
            from_flag: receiver.is_from_flag,
            signed: receiver.is_signed(),
            severities: receiver.route.severities.clone(),
            verdicts: receiver.route.verdicts.clone(),
            waiting: waiting.iter().find(|(key, _)| *key == receiver.key).map_or(0, |(_, count)| *count),
            last_delivery: app.store.last_delivery(&receiver.key).await?,
        });
    }
    Ok(statuses)
}
