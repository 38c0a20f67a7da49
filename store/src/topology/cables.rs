//! Cables' labels and replacements, and the jobs whose failures are blamed on links.

use std::collections::HashMap;

use fabricwatch_core::links::LinkId;
use fabricwatch_core::model::{Job, Span, Time, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use serde::Serialize;
use sqlx::{Row, query, query_as};
use utoipa::ToSchema;

use crate::jobs::records::stored_job;
use crate::{Result, Store, from_name, storable, unpack};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Replacement {
    pub time: Time,
    pub note: String,
    /// Of the new cable. Empty if it was not given.
    pub serial: String,
}

/// What is printed on a cable. Either text may be empty.
#[derive(Clone, Debug, Default)]
pub struct Label {
    pub label: String,
    pub serial: String,
    pub time: Time,
}

/// A job that ran at some time, with the verdict that stands.
pub struct RanJob {
    pub job: Job,
    pub verdict: Option<Verdict>,
    /// The links between switches that its failing traffic is known to have crossed.
    pub crossed: Vec<u64>,
}

impl Store {
    /// Each link's latest replacement, by link id.
    pub async fn replacements(&self) -> Result<HashMap<String, Replacement>> {
        let rows = query_as("SELECT link, time, note, serial FROM cable_replacements ORDER BY time");
        let rows: Vec<(String, i64, String, String)> = rows.fetch_all(&self.readers).await?;
        Ok(rows
            .into_iter()
            .map(|(link, time, note, serial)| (link, Replacement { time: Time(time), note, serial }))
            .collect())
    }

    pub async fn add_replacement(&self, link: LinkId, replacement: &Replacement) -> Result<()> {
        let insert = query(
            "INSERT INTO cable_replacements (link, time, note, serial) VALUES ($1, $2, $3, $4)
             ON CONFLICT (link, time) DO UPDATE SET note = $3, serial = $4",
        );
        let insert = insert.bind(link.to_string()).bind(replacement.time.0).bind(storable(&replacement.note));
        insert.bind(storable(&replacement.serial)).execute(&self.writer).await?;
        Ok(())
    }

    /// Deletes and returns the link's latest replacement, if it has one.
    pub async fn undo_replacement(&self, link: LinkId) -> Result<Option<Replacement>> {
        let delete = query_as(
            "DELETE FROM cable_replacements
             WHERE link = $1 AND time = (SELECT MAX(time) FROM cable_replacements WHERE link = $1) RETURNING time, note, serial",
        );
        let mut rows: Vec<(i64, String, String)> = delete.bind(link.to_string()).fetch_all(&self.writer).await?;
        Ok(rows.pop().map(|(time, note, serial)| Replacement { time: Time(time), note, serial }))
    }

    pub async fn labels(&self) -> Result<HashMap<String, Label>> {
        let rows = query_as("SELECT link, label, serial, time FROM cable_labels");
        let rows: Vec<(String, String, String, i64)> = rows.fetch_all(&self.readers).await?;
        Ok(rows
            .into_iter()
            .map(|(link, label, serial, time)| (link, Label { label, serial, time: Time(time) }))
            .collect())
    }

    /// Sets labels and serial numbers. A `None` leaves the stored value unchanged.
    pub async fn set_labels(&self, labels: &[(LinkId, Option<String>, Option<String>)], now: Time) -> Result<()> {
        let mut writing = self.write().await?;
        for (link, label, serial) in labels {
            let upsert = query(
                "INSERT INTO cable_labels (link, label, serial, time) VALUES ($1, COALESCE($2, ''), COALESCE($3, ''), $4)
                 ON CONFLICT (link) DO UPDATE SET label = COALESCE($2, cable_labels.label), serial = COALESCE($3, cable_labels.serial),
                     time = CASE WHEN $3 <> cable_labels.serial THEN $4 ELSE cable_labels.time END",
            );
            upsert
                .bind(link.to_string())
                .bind(label.as_deref().map(storable))
                .bind(serial.as_deref().map(storable))
                .bind(now.0)
                .execute(&mut *writing.0)
                .await?;
        }
        writing.commit().await
    }

    /// The jobs that ended in `window` with the verdict `fabric`, by an admin's ruling or else by their diagnosis.
    pub async fn jobs_blamed_on_the_fabric(&self, window: Span) -> Result<Vec<(Job, Option<Diagnosis>)>> {
        let rows = query(
            "SELECT jobs.*, diagnosis FROM jobs LEFT JOIN diagnoses ON job = key
             WHERE ended >= $1 AND ended <= $2 AND COALESCE(ruled_verdict, verdict) = 'fabric' ORDER BY ended DESC",
        );
        let rows = rows.bind(window.from.0).bind(window.to.0).fetch_all(&self.readers).await?;
        let read = |row: &sqlx::any::AnyRow| {
            let packed: Option<Vec<u8>> = row.try_get("diagnosis")?;
            let (stored, diagnosis) = (stored_job(row)?, packed.as_deref().map(unpack::<Diagnosis>).transpose()?);
            // A log alone puts no cable on the worklist.
            Ok((stored.job, diagnosis.filter(|it| it.is_witnessed() || stored.ruling.is_some())))
        };
        rows.iter().map(read).collect()
    }

    /// The jobs that ran during `window`, the latest start first.
    pub async fn jobs_during(&self, window: Span, most: usize) -> Result<Vec<RanJob>> {
        let rows = query(
            "SELECT jobs.*, COALESCE(ruled_verdict, verdict) AS standing, imprint FROM jobs LEFT JOIN diagnoses ON job = key
             WHERE (ended >= $1 OR ended IS NULL) AND started <= $2 AND attempt > 0 ORDER BY started DESC LIMIT $3",
        );
        let rows = rows.bind(window.from.0).bind(window.to.0).bind(most as i64).fetch_all(&self.readers).await?;
        let read = |row: &sqlx::any::AnyRow| {
            let imprint: Option<fabricwatch_core::model::FailureRecord> =
                row.try_get::<Option<String>, _>("imprint")?.as_deref().map(serde_json::from_str).transpose()?;
            Ok(RanJob {
                job: stored_job(row)?.job,
                verdict: row.try_get::<Option<String>, _>("standing")?.map(from_name).transpose()?,
                crossed: imprint.map(|imprint| imprint.crossed).unwrap_or_default(),
            })
        };
        rows.iter().map(read).collect()
    }
}
