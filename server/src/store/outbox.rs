//! The outbox from which notifications are delivered.

use fabricwatch_core::model::Time;
use sqlx::{query, query_as, query_scalar};

use super::{Result, Store, Writing};

#[derive(Debug)]
pub struct Delivery {
    pub id: i64,
    pub body: String,
    pub created: Time,
    /// This one included.
    pub attempts: u32,
}

impl Writing {
    pub async fn enqueue(&mut self, alert: i64, receiver: &str, body: &str, now: Time) -> Result<()> {
        let insert =
            query("INSERT INTO outbox (alert, receiver, body, created, next_attempt) VALUES ($1, $2, $3, $4, $4)");
        insert.bind(alert).bind(receiver).bind(body).bind(now.0).execute(&mut *self.0).await?;
        Ok(())
    }
}

impl Store {
    /// Takes the oldest delivery that is due, until `until`. One alert's deliveries go in order.
    pub async fn claim_delivery(&self, receiver: &str, now: Time, until: Time) -> Result<Option<Delivery>> {
        let due = "SELECT id FROM outbox o WHERE receiver = $1 AND next_attempt <= $2 AND NOT EXISTS (
                SELECT 1 FROM outbox WHERE receiver = $1 AND alert = o.alert AND id < o.id AND next_attempt IS NOT NULL
            ) ORDER BY next_attempt, id LIMIT 1";
        let due: Option<i64> = query_scalar(due).bind(receiver).bind(now.0).fetch_optional(&self.readers).await?;
        let Some(id) = due else { return Ok(None) };
        let mut writing = self.write().await?;
        let claim = "UPDATE outbox SET next_attempt = $1, attempts = attempts + 1 WHERE id = $2 AND next_attempt <= $3
            RETURNING body, created, attempts";
        let claimed: Option<(String, i64, i64)> =
            query_as(claim).bind(until.0).bind(id).bind(now.0).fetch_optional(&mut *writing.0).await?;
        writing.commit().await?;
        Ok(claimed.map(|(body, created, attempts)| Delivery {
            id,
            body,
            created: Time(created),
            attempts: attempts as u32,
        }))
    }

    pub async fn record_attempt(
        &self,
        id: i64,
        outcome: &str,
        delivered: Option<Time>,
        retry_at: Option<Time>,
    ) -> Result<()> {
        query("UPDATE outbox SET last_outcome = $1, delivered = $2, next_attempt = $3 WHERE id = $4")
            .bind(outcome)
            .bind(delivered.map(|time| time.0))
            .bind(retry_at.map(|time| time.0))
            .bind(id)
            .execute(&self.writer)
            .await?;
        Ok(())
    }
}
