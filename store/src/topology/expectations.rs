//! Admins' decisions: retirements, the baseline, and rulings on jobs.

use fabricwatch_core::links::{Baseline, Expectations, Retirable, Retirement};
use fabricwatch_core::model::{Ruling, Time};
use sqlx::{query, query_as, query_scalar};

use crate::{JobKey, ReadTransaction, Result, WriteTransaction, from_name, pack, storable, unpack};

impl ReadTransaction {
    pub async fn expectations(&mut self) -> Result<Expectations> {
        let rows = query_as("SELECT kind, id, name, note, time, absent_since FROM retirements ORDER BY kind, name");
        let rows: Vec<(String, String, String, String, i64, Option<i64>)> = rows.fetch_all(&mut *self.0).await?;
        let retirement = |(kind, id, name, note, time, absent): (_, _, _, _, _, Option<i64>)| {
            Ok(Retirement { kind: from_name(kind)?, id, name, note, time: Time(time), absent_since: absent.map(Time) })
        };
        let packed: Option<Vec<u8>> =
            query_scalar("SELECT baseline FROM baseline").fetch_optional(&mut *self.0).await?;
        Ok(Expectations {
            retirements: rows.into_iter().map(retirement).collect::<Result<_>>()?,
            baseline: packed.as_deref().map(unpack).transpose()?,
        })
    }
}

impl WriteTransaction {
    pub async fn retire(&mut self, retired: &Retirement) -> Result<()> {
        query(
            "INSERT INTO retirements (kind, id, name, note, time, absent_since) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (kind, id) DO UPDATE SET name = $3, note = $4, time = $5, absent_since = $6",
        )
        .bind(retired.kind.as_str())
        .bind(storable(&retired.id))
        .bind(storable(&retired.name))
        .bind(storable(&retired.note))
        .bind(retired.time.0)
        .bind(retired.absent_since.map(|time| time.0))
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }

    pub async fn set_absence(&mut self, retired: &Retirement, since: Option<Time>) -> Result<()> {
        let update = query("UPDATE retirements SET absent_since = $3 WHERE kind = $1 AND id = $2");
        update
            .bind(retired.kind.as_str())
            .bind(&retired.id)
            .bind(since.map(|time| time.0))
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    pub async fn restore(&mut self, kind: Retirable, id: &str) -> Result<()> {
        let delete = query("DELETE FROM retirements WHERE kind = $1 AND id = $2");
        delete.bind(kind.as_str()).bind(id).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn set_baseline(&mut self, baseline: Option<&Baseline>) -> Result<()> {
        let change = match baseline {
            Some(baseline) => {
                query("INSERT INTO baseline (id, baseline) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET baseline = $1")
                    .bind(pack(baseline)?)
            }
            None => query("DELETE FROM baseline"),
        };
        change.execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn set_ruling(&mut self, job: JobKey, ruling: Option<&Ruling>) -> Result<()> {
        query("UPDATE jobs SET ruled_verdict = $2, ruling = $3 WHERE key = $1")
            .bind(job.0)
            .bind(ruling.map(|ruling| ruling.verdict.as_str()))
            .bind(ruling.map(serde_json::to_string).transpose()?)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }
}
