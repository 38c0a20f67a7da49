//! Cables' labels and replacements, and the jobs whose failures are blamed on links.

use fabricwatch_core::links::LinkId;
use fabricwatch_core::links::records::{CableRecords, Label, Replacement};
use fabricwatch_core::model::{Job, Span, Time, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use sqlx::{Row, query, query_as};

use crate::jobs::records::stored_job;
use crate::{Result, Store, from_name, storable, unpack};

/// A job that ran at some time, with the verdict that stands.
pub struct RanJob {
    pub job: Job,
    pub verdict: Option<Verdict>,
    /// The links between switches that its failing traffic is known to have crossed.
    pub crossed: Vec<u64>,
}

impl Store {
    pub async fn cable_records(&self) -> Result<CableRecords> {
        let (mut records, mut reading) = (CableRecords::default(), self.read().await?);
        let rows = query_as::<_, (String, _, _, _)>("SELECT link, time, note, serial FROM cable_replacements");
        for (link, time, note, serial) in rows.fetch_all(&mut *reading.0).await? {
            records.replacements.entry(link.parse()?).or_default().push(Replacement { time: Time(time), note, serial });
        }
        let rows = query_as::<_, (String, _, _, _)>("SELECT link, label, serial, time FROM cable_labels");
        for (link, label, serial, time) in rows.fetch_all(&mut *reading.0).await? {
            records.labels.insert(link.parse()?, Label { label, serial, time: Time(time) });
        }
        Ok(records)
    }

    /// Deletes the label and the imported serial number that are under any of these ids.
    pub async fn remove_label(&self, ids: Vec<LinkId>) -> Result<bool> {
        let (mut writing, mut removed) = (self.write().await?, 0);
        for id in ids {
            removed += query("DELETE FROM cable_labels WHERE link = $1")
                .bind(id.to_string())
                .execute(&mut *writing.0)
                .await?
                .rows_affected();
        }
        writing.commit().await?;
        Ok(removed > 0)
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
             WHERE (ended >= $1 AND ended <= $2 OR ended IS NULL AND started <= $2 AND computed >= $1)
                 AND (ended IS NOT NULL AND COALESCE(ruled_verdict, verdict) = 'fabric'
                     OR slowed IS NOT NULL AND COALESCE(ruled_verdict, verdict) = verdict)
             ORDER BY ended DESC",
        );
        let rows = rows.bind(window.from.0).bind(window.to.0).fetch_all(&self.readers).await?;
        let read = |row: &sqlx::any::AnyRow| {
            let packed: Option<Vec<u8>> = row.try_get("diagnosis")?;
            let (stored, diagnosis) = (stored_job(row)?, packed.as_deref().map(unpack::<Diagnosis>).transpose()?);
            // A log alone puts no cable on the worklist.
            let diagnosis =
                diagnosis.filter(|it| it.is_witnessed() || it.slowdown.is_some() || stored.ruling.is_some());
            let verdict = stored.ruling.map(|ruling| ruling.verdict);
            Ok((stored.job, diagnosis.map(|it| Diagnosis { verdict: verdict.unwrap_or(it.verdict), ..it })))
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
