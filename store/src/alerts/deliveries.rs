//! The outbox, read as the delivery log.

use fabricwatch_core::model::Time;
use sea_query::{Expr, ExprTrait, Order, SelectStatement};
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;
use utoipa::{IntoParams, ToSchema};

use crate::database::rows;
use crate::database::rows::fetch;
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

fn select() -> SelectStatement {
    let columns = "id, receiver, receiver_name, alert, topic, summary, created, attempts, last_attempt, next_attempt, last_status,
    last_outcome, last_response";
    rows::select(format!("{columns}, {STATE} AS state"), "outbox")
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
        let mut chosen = select();
        chosen
            .and_where_option(filter.incident.map(|id| Expr::col("alert").eq(id)))
            .and_where_option(
                filter
                    .receiver
                    .as_ref()
                    .filter(|name| !name.is_empty())
                    .map(|name| Expr::col("receiver_name").eq(name)),
            )
            .and_where_option(filter.state.map(|state| Expr::cust(STATE).eq(state.as_str())))
            .order_by("id", Order::Desc);
        self.list(chosen, page, delivery).await
    }

    pub async fn delivery(&self, id: i64) -> Result<Option<Delivery>> {
        self.first_delivery(select().and_where(Expr::col("id").eq(id)).take()).await
    }

    /// The last attempted delivery to the receiver with this key.
    pub async fn last_delivery(&self, receiver: &str) -> Result<Option<Delivery>> {
        let mut last = select();
        last.and_where(Expr::col("receiver").eq(receiver)).and_where(Expr::col("last_attempt").is_not_null());
        self.first_delivery(last.order_by("last_attempt", Order::Desc).order_by("id", Order::Desc).take()).await
    }

    async fn first_delivery(&self, mut select: SelectStatement) -> Result<Option<Delivery>> {
        fetch(&mut *self.readers.acquire().await?, select.limit(1)).await?.first().map(delivery).transpose()
    }
}
