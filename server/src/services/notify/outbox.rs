//! Delivers from the durable outbox, with backoff.

use std::collections::HashMap;
use std::sync::Arc;

use fabricwatch_core::model::{DAY, MINUTE, Millis, SECOND, Time};
use fabricwatch_store::{Claim, Receipt, Topic};
use fabricwatch_web::counted;
use tokio::task::{AbortHandle, JoinSet};

use super::receivers;
use crate::receivers::attempt::{Outcome, TIMEOUT};
use crate::receivers::{Kind, Notice, Receiver, alertmanager, signature};
use crate::services::App;

const GIVE_UP_AFTER: Millis = 3 * DAY;
const LONGEST_BACKOFF: Millis = 5 * MINUTE;
/// A 404 can be a receiver that is being deployed, so even a rejection is tried for some minutes.
const ATTEMPTS_WHEN_REJECTED: u32 = 10;
/// How long an attempt holds its message. If this server dies meanwhile, the message is due again after this.
const CLAIM: Millis = TIMEOUT.as_millis() as Millis + SECOND;

/// A task for each receiver, so that one that hangs holds up no other. They end when this is dropped.
#[derive(Default)]
pub struct DeliveryTasks {
    tasks: JoinSet<anyhow::Result<()>>,
    by_key: HashMap<String, AbortHandle>,
    next_tidying: Time,
}

impl DeliveryTasks {
    /// Starts a task for each receiver that has none, and returns the error of any task that failed.
    pub async fn start_missing(&mut self, app: &Arc<App>) -> anyhow::Result<()> {
        self.by_key.retain(|_, task| !task.is_finished());
        for receiver in receivers(app) {
            let (app, key) = (app.clone(), receiver.key.clone());
            let start = || self.tasks.spawn(async move { deliver_to(&app, &key).await });
            self.by_key.entry(receiver.key.clone()).or_insert_with(start);
        }
        while let Some(ended) = self.tasks.try_join_next() {
            ended??;
        }
        if app.clock.now() >= self.next_tidying {
            self.next_tidying = app.clock.now() + MINUTE;
            abandon_stranded(app).await?;
        }
        Ok(())
    }

    /// Waits until each receiver has been sent what is due.
    pub async fn finish(&mut self) -> anyhow::Result<()> {
        while let Some(ended) = self.tasks.join_next().await {
            ended??;
        }
        Ok(())
    }
}

fn find(app: &App, key: &str) -> Option<Arc<Receiver>> {
    receivers(app).into_iter().find(|receiver| receiver.key == key)
}

async fn deliver_to(app: &App, key: &str) -> anyhow::Result<()> {
    while let Some(receiver) = find(app, key).filter(|it| it.schedule.lock().rests_until <= app.clock.now()) {
        let now = app.clock.now();
        if receiver.kind == Kind::Alertmanager && receiver.schedule.lock().next_repeat <= now {
            receiver.schedule.lock().next_repeat = now + alertmanager::REPEAT_EVERY;
            repeat(app, &receiver).await?;
            continue;
        }
        let Some(claim) = app.store.claim_delivery(key, now, now + CLAIM).await? else { break };
        let id = signature::message_id(&[key, &claim.id.to_string(), &claim.body]);
        let (outcome, receipt) = receiver.attempt(&id, &claim.body, &app.clock).await;
        let retry_at = retry_time(outcome, &claim, receipt.time);
        report(app, &receiver, &receipt, retry_at.is_some());
        app.store.record_attempt(claim.id, &receipt, retry_at).await?;
    }
    Ok(())
}

/// Resends to Alertmanager every alert that it should hold, with current verdicts and jobs.
async fn repeat(app: &App, receiver: &Receiver) -> anyhow::Result<()> {
    let now = app.clock.now();
    let held = app.store.incidents_held_by(&receiver.key, now - alertmanager::REPEAT_RESOLVED_FOR).await?;
    let notices: Vec<Notice> = held.iter().map(|incident| Notice::of(incident, &app.settings.external_url)).collect();
    let mut worst: Option<Receipt> = None;
    for batch in notices.chunks(alertmanager::MOST_IN_A_REQUEST) {
        let (outcome, receipt) = receiver.attempt("", &alertmanager::payload(batch).to_string(), &app.clock).await;
        worst = worst.filter(|worst| !worst.is_delivered).or(Some(receipt));
        // A rejection is about this batch alone.
        if matches!(outcome, Outcome::TryAgain(_)) {
            break;
        }
    }
    if let Some(receipt) = worst {
        report(app, receiver, &receipt, true);
        let summary = format!("{} sent again", counted(held.len(), "alert"));
        app.store.record_sent(&receiver.message(Topic::Repeat, &summary, "", now), &receipt).await?;
    }
    Ok(())
}

/// Gives up on messages for a receiver that left the settings, but only after the usual time, in case it comes back.
async fn abandon_stranded(app: &App) -> anyhow::Result<()> {
    for (key, _) in app.store.waiting_deliveries().await?.iter().filter(|(key, _)| find(app, key).is_none()) {
        let why = "its receiver is no longer in the settings";
        let count = app.store.abandon_deliveries(key, app.clock.now() - GIVE_UP_AFTER, why).await?;
        app.metrics.deliveries.with_label_values(&["given_up"]).inc_by(count);
    }
    Ok(())
}

fn report(app: &App, receiver: &Receiver, receipt: &Receipt, will_retry: bool) {
    let result = match (receipt.is_delivered, will_retry) {
        (true, _) => "delivered",
        (false, true) => "retrying",
        (false, false) => "given_up",
    };
    if !receipt.is_delivered {
        let (name, destination) = (&receiver.name, receiver.destination());
        tracing::warn!("the receiver {name} at {destination} did not take an alert ({}): {result}", receipt.outcome);
    }
    app.metrics.deliveries.with_label_values(&[result]).inc();
}

fn retry_time(outcome: Outcome, claim: &Claim, now: Time) -> Option<Time> {
    let longest = (SECOND << claim.attempts.saturating_sub(1).min(10)).min(LONGEST_BACKOFF);
    // Add jitter, so that messages that failed together are not all retried together.
    let backoff = fastrand::i64(longest * 3 / 4..=longest);
    let wait = match outcome {
        Outcome::Delivered | Outcome::Gone => None,
        Outcome::TryAgain(asked) => Some(asked.max(backoff)),
        Outcome::Rejected => (claim.attempts < ATTEMPTS_WHEN_REJECTED).then_some(backoff),
    };
    wait.filter(|_| now - claim.created < GIVE_UP_AFTER).map(|wait| now + wait)
}
