//! The outbox from which notifications are delivered.

use fabricwatch_core::alerts::Incident;
use fabricwatch_core::model::Time;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_as, query_scalar};

use crate::{Result, Store, WriteTransaction, storable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Firing,
    Resolved,
    Test,
    /// A firing alert that is sent to Alertmanager again.
    Repeat,
}

impl Topic {
    pub fn as_str(self) -> &'static str {
        match self {
            Topic::Firing => "firing",
            Topic::Resolved => "resolved",
            Topic::Test => "test",
            Topic::Repeat => "repeat",
        }
    }
}

/// One message to one receiver.
pub struct OutboxMessage<'a> {
    pub receiver_key: &'a str,
    pub receiver_name: &'a str,
    pub incident: Option<&'a Incident>,
    pub topic: Topic,
    pub summary: &'a str,
    pub body: &'a str,
    pub created: Time,
}

/// An outbox message that this server has claimed for an attempt.
#[derive(Debug)]
pub struct Claim {
    pub id: i64,
    pub body: String,
    pub created: Time,
    /// The number of attempts, including this one.
    pub attempts: u32,
}

/// How one attempt went. It holds no secret.
#[derive(Debug)]
pub struct Receipt {
    pub time: Time,
    pub is_delivered: bool,
    /// Absent if no answer came.
    pub status: Option<u16>,
    pub outcome: String,
    pub response: String,
}

impl WriteTransaction {
    /// Adds a message to the outbox, due at once.
    pub async fn enqueue(&mut self, message: &OutboxMessage<'_>) -> Result<i64> {
        let insert = query_scalar(
            "INSERT INTO outbox (alert, fingerprint, receiver, receiver_name, topic, summary, body, created, next_attempt)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8) RETURNING id",
        );
        let fingerprint = message.incident.map(|incident| incident.alert.fingerprint()).unwrap_or_default();
        let insert = insert.bind(message.incident.map(|incident| incident.id)).bind(storable(&fingerprint));
        let insert = insert.bind(message.receiver_key).bind(message.receiver_name).bind(message.topic.as_str());
        Ok(insert
            .bind(storable(message.summary))
            .bind(message.body)
            .bind(message.created.0)
            .fetch_one(&mut *self.0)
            .await?)
    }

    /// The keys of the receivers that have been notified of this incident, or have a message queued for it.
    pub async fn receivers_of(&mut self, incident: i64) -> Result<Vec<String>> {
        let select = query_scalar("SELECT DISTINCT receiver FROM outbox WHERE alert = $1");
        Ok(select.bind(incident).fetch_all(&mut *self.0).await?)
    }

    async fn record(&mut self, id: i64, receipt: &Receipt, retry_at: Option<Time>) -> Result<()> {
        let update = query(
            "UPDATE outbox SET last_attempt = $1, last_outcome = $2, last_status = $3, last_response = $4,
                 delivered = $5, next_attempt = $6, attempts = CASE WHEN attempts = 0 THEN 1 ELSE attempts END
             WHERE id = $7",
        );
        let update = update.bind(receipt.time.0).bind(storable(&receipt.outcome)).bind(receipt.status.map(i64::from));
        let update = update.bind(storable(&receipt.response)).bind(receipt.is_delivered.then_some(receipt.time.0));
        update.bind(retry_at.map(|time| time.0)).bind(id).execute(&mut *self.0).await?;
        Ok(())
    }
}

impl Store {
    /// Claims the message that has been due longest, until `until`. Messages about one fault are sent in order.
    pub async fn claim_delivery(&self, receiver: &str, now: Time, until: Time) -> Result<Option<Claim>> {
        let due = "SELECT id FROM outbox o WHERE receiver = $1 AND next_attempt <= $2 AND NOT EXISTS (
                SELECT 1 FROM outbox
                WHERE receiver = $1 AND fingerprint = o.fingerprint AND id < o.id AND next_attempt IS NOT NULL
            ) ORDER BY next_attempt, id LIMIT 1";
        let due: Option<i64> = query_scalar(due).bind(receiver).bind(now.0).fetch_optional(&self.readers).await?;
        let Some(id) = due else { return Ok(None) };
        let mut writing = self.write_under(crate::Lock::Rows).await?;
        let claim = "UPDATE outbox SET next_attempt = $1, attempts = attempts + 1 WHERE id = $2 AND next_attempt <= $3
            RETURNING body, created, attempts";
        let claimed: Option<(String, i64, i64)> =
            query_as(claim).bind(until.0).bind(id).bind(now.0).fetch_optional(&mut *writing.0).await?;
        writing.commit().await?;
        Ok(claimed.map(|(body, created, tries)| Claim { id, body, created: Time(created), attempts: tries as u32 }))
    }

    pub async fn record_attempt(&self, id: i64, receipt: &Receipt, retry_at: Option<Time>) -> Result<()> {
        let mut writing = self.write_under(crate::Lock::Rows).await?;
        writing.record(id, receipt, retry_at).await?;
        writing.commit().await
    }

    /// Logs what was sent once, outside the queue. Of a receiver's repeats only the last is kept.
    pub async fn record_sent(&self, message: &OutboxMessage<'_>, receipt: &Receipt) -> Result<i64> {
        let mut writing = self.write_under(crate::Lock::Rows).await?;
        let id = writing.enqueue(message).await?;
        writing.record(id, receipt, None).await?;
        if message.topic == Topic::Repeat {
            let older =
                query("DELETE FROM outbox WHERE alert IS NULL AND receiver = $1 AND topic = 'repeat' AND id < $2");
            older.bind(message.receiver_key).bind(id).execute(&mut *writing.0).await?;
        }
        writing.commit().await?;
        Ok(id)
    }

    /// How many messages are queued for each receiver, by its key.
    pub async fn waiting_deliveries(&self) -> Result<Vec<(String, i64)>> {
        let count = "SELECT receiver, COUNT(*) FROM outbox WHERE next_attempt IS NOT NULL GROUP BY receiver";
        Ok(query_as(count).fetch_all(&self.readers).await?)
    }

    /// Gives up on a receiver's messages that were created before `time`, and returns how many.
    pub async fn abandon_deliveries(&self, receiver: &str, time: Time, why: &str) -> Result<u64> {
        let update = query(
            "UPDATE outbox SET next_attempt = NULL, last_outcome = $1
             WHERE receiver = $2 AND next_attempt IS NOT NULL AND created < $3",
        );
        Ok(update.bind(why).bind(receiver).bind(time.0).execute(&self.writer).await?.rows_affected())
    }

    /// The incidents that a receiver was notified of, and that are firing or ended after `since`. For a recurring
    /// fault only the latest incident counts, and none while a message about it is queued.
    pub async fn incidents_held_by(&self, receiver: &str, since: Time) -> Result<Vec<Incident>> {
        let select = query(
            "SELECT * FROM alerts a WHERE (ended IS NULL OR ended > $2)
                 AND id IN (SELECT MAX(o.alert) FROM alerts b JOIN outbox o ON o.alert = b.id AND o.receiver = $1
                     WHERE b.ended IS NULL OR b.ended > $2 GROUP BY b.fingerprint)
                 AND NOT EXISTS (SELECT 1 FROM outbox
                     WHERE receiver = $1 AND fingerprint = a.fingerprint AND next_attempt IS NOT NULL)
             ORDER BY id",
        );
        select
            .bind(receiver)
            .bind(since.0)
            .fetch_all(&self.readers)
            .await?
            .iter()
            .map(super::incidents::incident)
            .collect()
    }
}
