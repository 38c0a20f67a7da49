//! What has been found of cables, and for how long each finding held.

use crate::Store;
use fabricwatch_core::model::Span;
use fabricwatch_core::physical::CableFinding;
use sqlx::query_scalar;
use std::sync::Arc;

use fabricwatch_core::links::{CableFindings, DatedFinding, LinkId};
use fabricwatch_core::model::Time;
use sqlx::{query, query_as};

use crate::{ReadTransaction, Result, WriteTransaction};

impl ReadTransaction {
    /// The findings that held at `time`.
    pub async fn cable_findings_at(&mut self, time: Time) -> Result<CableFindings> {
        let held = query_as(
            "SELECT link, began, finding FROM cable_findings WHERE (until IS NULL OR until > $1) AND since <= $1",
        );
        let rows: Vec<(String, i64, String)> = held.bind(time.0).fetch_all(&mut *self.0).await?;
        let found = |(link, began, finding): (String, i64, String)| {
            Ok((link.parse()?, Arc::new(DatedFinding::new(Time(began), serde_json::from_str(&finding)?))))
        };
        rows.into_iter().map(found).collect()
    }
}

impl Store {
    /// The last finding of a link, by any of its ids, that began in `span` or held at its start.
    pub async fn last_cable_finding(&self, ids: &[LinkId], span: Span) -> Result<Option<CableFinding>> {
        for id in ids {
            let last = query_scalar(
                "SELECT finding FROM cable_findings WHERE link = $1 AND since < $3 AND (until IS NULL OR until > $2)
                 ORDER BY since DESC LIMIT 1",
            );
            let last: Option<String> =
                last.bind(id.to_string()).bind(span.from.0).bind(span.to.0).fetch_optional(&self.readers).await?;
            if let Some(finding) = last {
                return Ok(Some(serde_json::from_str(&finding)?));
            }
        }
        Ok(None)
    }
}

impl WriteTransaction {
    /// Ends the link's finding, and begins the next if there is one.
    pub async fn set_cable_finding(&mut self, link: LinkId, next: Option<&DatedFinding>, now: Time) -> Result<()> {
        let end = query("UPDATE cable_findings SET until = $2 WHERE link = $1 AND until IS NULL");
        end.bind(link.to_string()).bind(now.0).execute(&mut *self.0).await?;
        let Some(next) = next else { return Ok(()) };
        let begin = query(
            "INSERT INTO cable_findings (link, since, began, finding) VALUES ($1, $2, $3, $4)
             ON CONFLICT (link, since) DO UPDATE SET until = NULL, began = $3, finding = $4",
        );
        let begin = begin.bind(link.to_string()).bind(now.0).bind(next.since.0);
        begin.bind(serde_json::to_string(&next.finding)?).execute(&mut *self.0).await?;
        Ok(())
    }
}
