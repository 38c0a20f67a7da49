//! Incidents, and the state of their notifications.

use crate::database::rows::select;
use fabricwatch_core::alerts::{Acknowledgement, Alert, Incident};
use fabricwatch_core::model::{Span, Time, Verdict};
use sea_query::{Expr, ExprTrait, Order};
use sqlx::any::AnyRow;
use sqlx::{Row, query, query_scalar};

use crate::{Listing, Page, Result, Store, WriteTransaction, storable};

/// An incident that has begun, ended or changed its verdict since receivers were last notified of it.
pub struct PendingNotification {
    pub incident: Incident,
    pub was_notified: bool,
    /// It has become worse or wider, so the receivers that know of it must hear of it again.
    pub is_update: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotifiedState {
    Firing,
    Resolved,
    /// The incident ended before any notification was sent.
    Nothing,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct IncidentFilter {
    pub is_firing: Option<bool>,
    /// Only incidents that were open at some time in this span.
    pub during: Option<Span>,
}

pub(crate) fn incident(row: &AnyRow) -> Result<Incident> {
    let time = |column: &str| anyhow::Ok(row.try_get::<Option<i64>, _>(column)?.map(Time));
    let note = row.try_get::<Option<String>, _>("acknowledged_note")?.unwrap_or_default();
    Ok(Incident {
        id: row.try_get("id")?,
        alert: serde_json::from_str(&row.try_get::<String, _>("alert")?)?,
        started: Time(row.try_get("started")?),
        last_seen: Time(row.try_get("last_seen")?),
        ended: time("ended")?,
        acknowledged: time("acknowledged")?.map(|time| Acknowledgement { time, note }),
    })
}

/// The routing facts that can change, as text: the verdict, and the severity if it has escalated.
fn verdict_of(incident: &Incident) -> String {
    let scope = &incident.alert.scope;
    let escalated = scope.signs.escalated.map(|severity| format!(", {}", severity.as_str()));
    scope.verdict.map_or("", Verdict::as_str).to_owned() + &escalated.unwrap_or_default()
}

impl WriteTransaction {
    /// Opens an incident and returns its id. `None` if the alert is already firing.
    pub async fn fire(&mut self, alert: &Alert, started: Time, last_seen: Time) -> Result<Option<i64>> {
        let insert = "INSERT INTO alerts (fingerprint, alert, started, last_seen) VALUES ($1, $2, $3, $4)
            ON CONFLICT DO NOTHING RETURNING id";
        let insert = query_scalar(insert).bind(storable(&alert.fingerprint())).bind(serde_json::to_string(alert)?);
        Ok(insert.bind(started.0).bind(last_seen.0).fetch_optional(&mut *self.0).await?)
    }

    pub async fn see_again(&mut self, id: i64, alert: &Alert, last_seen: Time) -> Result<()> {
        let update = query("UPDATE alerts SET alert = $1, last_seen = $2 WHERE id = $3");
        update.bind(serde_json::to_string(alert)?).bind(last_seen.0).bind(id).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Resolves the incident, and returns whether it was still firing.
    pub async fn resolve(&mut self, id: i64, now: Time) -> Result<bool> {
        let update = query("UPDATE alerts SET ended = $1 WHERE id = $2 AND ended IS NULL");
        Ok(update.bind(now.0).bind(id).execute(&mut *self.0).await?.rows_affected() == 1)
    }

    pub async fn acknowledgement(&mut self, id: i64) -> Result<Option<Acknowledgement>> {
        let row = query("SELECT * FROM alerts WHERE id = $1").bind(id).fetch_optional(&mut *self.0).await?;
        Ok(row.as_ref().map(incident).transpose()?.and_then(|incident| incident.acknowledged))
    }

    /// Sets an incident's acknowledgement. `None` removes it.
    pub async fn acknowledge(&mut self, id: i64, acknowledgement: Option<&Acknowledgement>) -> Result<()> {
        let update = query("UPDATE alerts SET acknowledged = $1, acknowledged_note = $2 WHERE id = $3");
        let update =
            update.bind(acknowledgement.map(|it| it.time.0)).bind(acknowledgement.map(|it| storable(&it.note)));
        update.bind(id).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Records the notification. Returns false if another server has recorded it meanwhile.
    pub async fn record_notification(&mut self, pending: &PendingNotification, told: NotifiedState) -> Result<bool> {
        let told = match told {
            NotifiedState::Firing => "firing",
            NotifiedState::Resolved => "resolved",
            NotifiedState::Nothing => "nothing",
        };
        let update = query(
            "UPDATE alerts SET told = $1, told_verdict = $2, told_updates = $5 WHERE id = $3 AND COALESCE(told, '') = $4
                 AND (COALESCE(told, '') <> $1 OR COALESCE(told_verdict, '') <> $2 OR told_updates <> $5)",
        );
        let update = update.bind(told).bind(verdict_of(&pending.incident)).bind(pending.incident.id);
        let update = update.bind(if pending.was_notified { "firing" } else { "" });
        let update = update.bind(i64::from(pending.incident.alert.scope.signs.updates));
        Ok(update.execute(&mut *self.0).await?.rows_affected() == 1)
    }
}

impl Store {
    /// The firing incidents, newest first.
    pub async fn firing_alerts(&self) -> Result<Vec<Incident>> {
        let firing = query("SELECT * FROM alerts WHERE ended IS NULL ORDER BY started DESC, id DESC");
        firing.fetch_all(&self.readers).await?.iter().map(incident).collect()
    }

    pub async fn incident(&self, id: i64) -> Result<Option<Incident>> {
        let row = query("SELECT * FROM alerts WHERE id = $1").bind(id).fetch_optional(&self.readers).await?;
        row.as_ref().map(incident).transpose()
    }

    /// Lists incidents: firing ones first, and then the newest.
    pub async fn incidents(&self, filter: IncidentFilter, page: Page) -> Result<Listing<Incident>> {
        let (mut chosen, is_firing) = (select("*", "alerts"), || Expr::col("ended").is_null());
        chosen
            .and_where_option(filter.is_firing.map(|wanted| if wanted { is_firing() } else { is_firing().not() }))
            .and_where_option(filter.during.map(|span| {
                Expr::col("started").lte(span.to.0).and(is_firing().or(Expr::col("ended").gte(span.from.0)))
            }))
            .order_by_expr(is_firing(), Order::Desc)
            .order_by_columns([("started", Order::Desc), ("id", Order::Desc)]);
        self.list(chosen, page, incident).await
    }

    /// The incidents that need a notification, oldest first, so that a resolution is sent before the fault's
    /// recurrence.
    pub async fn pending_notifications(&self) -> Result<Vec<PendingNotification>> {
        let open = query("SELECT * FROM alerts WHERE told IS NULL OR told = 'firing' ORDER BY id");
        let mut pending = Vec::new();
        for row in open.fetch_all(&self.readers).await? {
            let (incident, was_notified) = (incident(&row)?, row.try_get::<Option<String>, _>("told")?.is_some());
            let told_verdict = row.try_get::<Option<String>, _>("told_verdict")?.unwrap_or_default();
            let is_update = row.try_get::<i64, _>("told_updates")? < incident.alert.scope.signs.updates.into();
            if !was_notified || is_update || incident.ended.is_some() || told_verdict != verdict_of(&incident) {
                pending.push(PendingNotification { incident, was_notified, is_update });
            }
        }
        Ok(pending)
    }
}
