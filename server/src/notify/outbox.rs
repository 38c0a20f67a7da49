//! Delivers from the durable outbox, with backoff.

use fabricwatch_core::model::{DAY, MINUTE, Millis, SECOND, Time};

use super::webhook::{self, Outcome, Webhook};
use crate::app::App;
use crate::store::Delivery;

const GIVE_UP_AFTER: Millis = 3 * DAY;
/// A 404 can be a receiver that is being deployed, so even a rejection is tried for some minutes.
const ATTEMPTS_WHEN_REJECTED: u32 = 10;

/// Makes one attempt at each of a receiver's deliveries that is due.
pub async fn deliver_due(app: &App, receiver: &Webhook) -> anyhow::Result<()> {
    // Should this server die in an attempt, the claim runs out and the delivery is due again.
    let claim = webhook::TIMEOUT.as_millis() as Millis + SECOND;
    while let Some(delivery) = app.store.claim_delivery(&receiver.key, app.clock.now(), app.clock.now() + claim).await?
    {
        let (outcome, words) = receiver.send(&app.client, delivery.body.clone()).await;
        let now = app.clock.now();
        let (is_delivered, retry_at) = (matches!(outcome, Outcome::Delivered), retry_time(&outcome, &delivery, now));
        let result = match (is_delivered, retry_at) {
            (true, _) => "delivered",
            (false, Some(_)) => "retrying",
            (false, None) => "given_up",
        };
        if !is_delivered {
            tracing::warn!("the webhook at {} did not take an alert ({words}): {result}", receiver.name());
        }
        app.metrics.deliveries.with_label_values(&[result]).inc();
        app.store.record_attempt(delivery.id, &words, is_delivered.then_some(now), retry_at).await?;
    }
    Ok(())
}

fn retry_time(outcome: &Outcome, delivery: &Delivery, now: Time) -> Option<Time> {
    let backoff = (SECOND << delivery.attempts.saturating_sub(1).min(10)).min(5 * MINUTE);
    let wait = match outcome {
        Outcome::Delivered => None,
        Outcome::TryAgain { after } => Some(after.unwrap_or(0).max(backoff)),
        Outcome::Rejected => (delivery.attempts < ATTEMPTS_WHEN_REJECTED).then_some(backoff),
    };
    wait.filter(|_| now - delivery.created < GIVE_UP_AFTER).map(|wait| now + wait)
}
