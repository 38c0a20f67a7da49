//! The outbox, read as the delivery log.

use fabricwatch_core::model::Time;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{Row, query};
use utoipa::{IntoParams, ToSchema};

use crate::{Listing, Page, Result, Store, Topic, from_name};

const STATE: &str =
    "CASE WHEN delivered IS NOT NULL THEN 'delivered' WHEN next_attempt IS NULL THEN 'failed' ELSE 'waiting' END";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Waiting,
    Delivered,
    /// No more attempts are made.
    Failed,
}

impl DeliveryState {
    pub fn as_str(self) -> &'static str {
        match self {
            DeliveryState::Waiting => "waiting",
            DeliveryState::Delivered => "delivered",
            DeliveryState::Failed => "failed",
        }
    }
}

/// One message to one receiver, and how its last attempt went.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Delivery {
    pub id: i64,
    pub receiver: String,
    #[serde(skip)]
    pub receiver_key: String,
    pub incident: Option<i64>,
    pub topic: Topic,
    pub summary: String,
    pub state: DeliveryState,
    pub created: Time,
    pub attempts: u32,
    pub last_attempt: Option<Time>,
    pub next_attempt: Option<Time>,
    /// The HTTP status, if an answer came.
    pub status: Option<u16>,
    /// The status in words, or why no answer came.
    pub outcome: Option<String>,
    /// The start of the answer's body, with the receiver's secrets masked.
    pub response: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DeliveryFilter {
    /// An incident's id.
    pub incident: Option<i64>,
    /// A receiver's name.
    pub receiver: Option<String>,
    #[param(inline)]
    pub state: Option<DeliveryState>,
}

fn select(rest: &str) -> sqlx::AssertSqlSafe<String> {
    sqlx::AssertSqlSafe(format!(
        "SELECT id, receiver, receiver_name, alert, topic, summary, created, attempts, last_attempt, next_attempt,
             last_status, last_outcome, last_response, {STATE} AS state FROM outbox {rest}"
    ))
}

fn delivery(row: &AnyRow) -> Result<Delivery> {
    let number = |column: &str| row.try_get::<Option<i64>, _>(column);
    Ok(Delivery {
        id: row.try_get("id")?,
        receiver: row.try_get("receiver_name")?,
        receiver_key: row.try_get("receiver")?,
        incident: number("alert")?,
        topic: from_name(row.try_get("topic")?)?,
        summary: row.try_get("summary")?,
        state: from_name(row.try_get("state")?)?,
        created: Time(row.try_get("created")?),
        attempts: row.try_get::<i64, _>("attempts")? as u32,
        last_attempt: number("last_attempt")?.map(Time),
        next_attempt: number("next_attempt")?.map(Time),
        status: number("last_status")?.map(|status| status as u16),
        outcome: row.try_get("last_outcome")?,
        response: row.try_get("last_response")?,
    })
}

impl Store {
    /// Lists deliveries, newest first.
    pub async fn deliveries(&self, filter: &DeliveryFilter, page: Page) -> Result<Listing<Delivery>> {
        let of_incident = if filter.incident.is_some() { "alert = $1" } else { "$1 = 0" };
        let chosen = format!("WHERE {of_incident} AND $2 IN ('', receiver_name) AND $3 IN ('', {STATE})");
        let bound = |sql| {
            let select =
                query(sql).bind(filter.incident.unwrap_or(0)).bind(filter.receiver.clone().unwrap_or_default());
            select.bind(filter.state.map_or("", DeliveryState::as_str))
        };
        let mut reading = self.read().await?;
        let count = bound(sqlx::AssertSqlSafe(format!("SELECT COUNT(*) FROM outbox {chosen}")));
        let total: i64 = count.fetch_one(&mut *reading.0).await?.try_get(0)?;
        let rows = bound(select(&format!("{chosen} ORDER BY id DESC LIMIT {} OFFSET {}", page.limit, page.offset)));
        let items = rows.fetch_all(&mut *reading.0).await?.iter().map(delivery).collect::<Result<_>>()?;
        Ok(Listing { total: total as usize, items })
    }

    pub async fn delivery(&self, id: i64) -> Result<Option<Delivery>> {
        let row = query(select("WHERE id = $1")).bind(id).fetch_optional(&self.readers).await?;
        row.as_ref().map(delivery).transpose()
    }

    /// The last attempted delivery to the receiver with this key.
    pub async fn last_delivery(&self, receiver: &str) -> Result<Option<Delivery>> {
        let last =
            select("WHERE receiver = $1 AND last_attempt IS NOT NULL ORDER BY last_attempt DESC, id DESC LIMIT 1");
        query(last).bind(receiver).fetch_optional(&self.readers).await?.as_ref().map(delivery).transpose()
    }
}
