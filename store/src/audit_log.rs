//! Who changed what.

use fabricwatch_core::model::{Span, Time};
use sea_query::{Expr, ExprTrait, Order};
use serde::{Deserialize, Serialize};
use sqlx::{Row, query};
use utoipa::ToSchema;

use crate::database::rows::select;
use crate::{Listing, Page, Result, Store, WriteTransaction, storable};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub time: Time,
    /// An account, a token with its id, or `fabricwatch`.
    pub who: String,
    pub action: String,
    /// What it was done to, and with which values.
    pub detail: String,
}

impl WriteTransaction {
    pub async fn audit(&mut self, entry: &AuditEntry) -> Result<()> {
        let insert = query("INSERT INTO audit_log (time, who, action, detail) VALUES ($1, $2, $3, $4)");
        let insert = insert.bind(entry.time.0).bind(storable(&entry.who)).bind(storable(&entry.action));
        insert.bind(storable(&entry.detail)).execute(&mut *self.0).await?;
        Ok(())
    }
}

impl Store {
    pub async fn audit(&self, entry: &AuditEntry) -> Result<()> {
        let mut writing = self.write_under(crate::Lock::Rows).await?;
        writing.audit(entry).await?;
        writing.commit().await
    }

    /// The newest first.
    pub async fn audit_log(&self, during: Span, page: Page) -> Result<Listing<AuditEntry>> {
        let mut chosen = select("*", "audit_log");
        chosen.and_where(Expr::col("time").between(during.from.0, during.to.0)).order_by("id", Order::Desc);
        self.list(chosen, page, |row| {
            let (who, action, detail) = (row.try_get("who")?, row.try_get("action")?, row.try_get("detail")?);
            Ok(AuditEntry { time: Time(row.try_get("time")?), who, action, detail })
        })
        .await
    }
}
