//! The hosts that were drained, or were to be.

use fabricwatch_core::fence::Drain;
use fabricwatch_core::model::{HOUR, Span, Time};
use sea_query::{Expr, ExprTrait, Order};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query, query_scalar};

use crate::database::rows::select;
use crate::{Listing, Page, Result, Store, WriteTransaction};

const IS_OPEN: &str = "state IN ('held', 'ordered', 'drained', 'resuming')";

fn drain(row: &AnyRow) -> Result<Drain> {
    Ok(Drain { id: row.try_get("id")?, ..serde_json::from_str(&row.try_get::<String, _>("drain")?)? })
}

async fn current(database: impl sqlx::Executor<'_, Database = sqlx::Any>, now: Time) -> Result<Vec<Drain>> {
    let chosen = format!(
        "SELECT * FROM drains WHERE {IS_OPEN} OR changed >= $1 OR incident IN (SELECT id FROM alerts WHERE ended IS NULL) ORDER BY id"
    );
    query(AssertSqlSafe(chosen)).bind((now - HOUR).0).fetch_all(database).await?.iter().map(drain).collect()
}

impl WriteTransaction {
    /// As [`Store::current_drains`].
    pub async fn current_drains(&mut self, now: Time) -> Result<Vec<Drain>> {
        current(&mut *self.0, now).await
    }

    /// Adds the drain if its id is 0, and returns it as stored.
    pub async fn put_drain(&mut self, drain: Drain) -> Result<Drain> {
        let put = match drain.id {
            0 => query_scalar(
                "INSERT INTO drains (state, changed, drain, incident) VALUES ($1, $2, $3, $4) RETURNING id",
            ),
            _ => query_scalar("UPDATE drains SET state = $1, changed = $2, drain = $3 WHERE id = $4 RETURNING id"),
        };
        let put = put.bind(drain.state.as_str()).bind(drain.changed.0).bind(serde_json::to_string(&drain)?);
        let put = put.bind(if drain.id == 0 { drain.incident } else { Some(drain.id) });
        Ok(Drain { id: put.fetch_one(&mut *self.0).await?, ..drain })
    }

    /// Reserves the drain for one fence service. Returns false if another has it.
    pub async fn claim_drain(&mut self, id: i64, now: Time, until: Time) -> Result<bool> {
        let claim = query("UPDATE drains SET claimed = $3 WHERE id = $1 AND claimed <= $2");
        Ok(claim.bind(id).bind(now.0).bind(until.0).execute(&mut *self.0).await?.rows_affected() == 1)
    }

    /// Ends the reservation. No service gets the drain again before `until`.
    pub async fn release_drain(&mut self, id: i64, until: Time) -> Result<()> {
        query("UPDATE drains SET claimed = $2 WHERE id = $1").bind(id).bind(until.0).execute(&mut *self.0).await?;
        Ok(())
    }
}

impl Store {
    /// Those that are open, belong to a firing incident, or changed in the last hour.
    pub async fn current_drains(&self, now: Time) -> Result<Vec<Drain>> {
        current(&self.readers, now).await
    }

    /// Those that are open first, and then those that changed in the span, the newest first.
    pub async fn drains(&self, during: Span, page: Page) -> Result<Listing<Drain>> {
        let mut chosen = select("*", "drains");
        chosen.and_where(Expr::cust(IS_OPEN).or(Expr::col("changed").between(during.from.0, during.to.0)));
        chosen.order_by_expr(Expr::cust(IS_OPEN), Order::Desc).order_by("id", Order::Desc);
        self.list(chosen, page, drain).await
    }
}
