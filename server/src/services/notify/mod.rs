//! Queues notifications of incidents in the outbox, and delivers them.

mod outbox;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use fabricwatch_core::alerts::Incident;
use fabricwatch_store::{OutboxMessage, Topic, WriteTransaction};

use crate::receivers::{Notice, Receiver, Webhook, signature};
use crate::services::{App, ServiceError, ServiceResult};

pub use outbox::DeliveryTasks;
pub use status::{ReceiverStatus, statuses};

/// The receivers of the current settings file, followed by those of `--webhook`.
pub fn receivers(app: &App) -> Vec<Arc<Receiver>> {
    let mut all = app.config().receivers.0.clone();
    for Webhook(receiver) in &app.settings.webhooks {
        if all.iter().all(|other| other.key != receiver.key) {
            all.push(receiver.clone());
        }
    }
    all
}

/// Queues the incident in the outbox: if it is firing, for each matching receiver that has not been notified, and if
/// it has ended or `is_update`, for each that has.
pub async fn enqueue(
    app: &App,
    writing: &mut WriteTransaction,
    incident: &Incident,
    is_update: bool,
) -> anyhow::Result<()> {
    let (notice, now) = (Notice::of(incident, &app.settings.external_url), app.clock.now());
    let notified = writing.receivers_of(incident.id).await?;
    for receiver in receivers(app) {
        let topic = match (incident.ended, notified.contains(&receiver.key)) {
            (Some(_), true) => Topic::Resolved,
            (None, true) if is_update => Topic::Firing,
            (None, false) if receiver.route.takes(&incident.alert) => Topic::Firing,
            _ => continue,
        };
        let body = receiver.compose(&notice);
        let message = receiver.message(topic, incident.alert.summary(), &body, now);
        writing.enqueue(&OutboxMessage { incident: Some(incident), ..message }).await?;
    }
    Ok(())
}

/// Sends a test alert once, whatever the receiver's route, and returns its id in the delivery log.
pub async fn send_test(app: &App, name: &str) -> ServiceResult<i64> {
    let receiver = receivers(app).into_iter().find(|receiver| receiver.name == name);
    let receiver = receiver.ok_or_else(|| ServiceError::not_found("there is no receiver of that name"))?;
    let now = app.clock.now();
    let notice = Notice::test(&receiver.name, &app.settings.external_url, now);
    let body = receiver.compose(&notice);
    let id = signature::message_id(&[&receiver.key, &fastrand::u64(..).to_string()]);
    let (_, receipt) = receiver.attempt(&id, &body, &app.clock).await;
    Ok(app
        .store
        .record_sent(&receiver.message(Topic::Test, notice.annotation("summary"), &body, now), &receipt)
        .await?)
}
