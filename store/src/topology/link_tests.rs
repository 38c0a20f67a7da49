//! The results of link tests, by port.

use std::sync::Arc;

use fabricwatch_core::links::FailedTests;
use fabricwatch_core::model::{LinkTest, LinkTestOutcome, Span, Time};
use fabricwatch_core::telemetry::PortId;
use sqlx::{AssertSqlSafe, query, query_scalar};

use crate::{Listing, Page, ReadTransaction, Result, Store, WriteTransaction};

const CONCLUSIVE: &str = "outcome IN ('pass', 'fail')";

#[derive(Default)]
pub struct LinkTestFilter {
    pub ports: Option<Vec<PortId>>,
    pub outcome: Option<LinkTestOutcome>,
    /// Only passes and failures.
    pub is_conclusive: bool,
    pub began: Option<Span>,
}

impl LinkTestFilter {
    /// It holds only numbers and our own words.
    fn condition(&self) -> String {
        let number = |port: &PortId| port.0.cast_signed().to_string();
        let ports = self.ports.as_ref().map(|ports| match ports.is_empty() {
            true => "1 = 0".into(),
            false => format!("port IN ({})", Vec::from_iter(ports.iter().map(number)).join(", ")),
        });
        let parts = [
            Some("1 = 1".into()),
            ports,
            self.outcome.map(|outcome| format!("outcome = '{}'", outcome.as_str())),
            self.is_conclusive.then(|| CONCLUSIVE.into()),
            self.began.map(|span| format!("began BETWEEN {} AND {}", span.from.0, span.to.0)),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" AND ")
    }
}

fn parsed(rows: &[String]) -> Result<Vec<LinkTest>> {
    Ok(rows.iter().map(|row| serde_json::from_str(row)).collect::<serde_json::Result<_>>()?)
}

impl Store {
    /// The newest first.
    pub async fn link_tests(&self, filter: &LinkTestFilter, page: Page) -> Result<Listing<LinkTest>> {
        let (condition, mut reading) = (filter.condition(), self.read().await?);
        let count = format!("SELECT COUNT(*) FROM link_tests WHERE {condition}");
        let total: i64 = query_scalar(AssertSqlSafe(count)).fetch_one(&mut *reading.0).await?;
        let list =
            format!("SELECT test FROM link_tests WHERE {condition} ORDER BY began DESC, port LIMIT $1 OFFSET $2");
        let list = query_scalar(AssertSqlSafe(list)).bind(i64::from(page.limit)).bind(i64::from(page.offset));
        let rows: Vec<String> = list.fetch_all(&mut *reading.0).await?;
        Ok(Listing { total: total as usize, items: parsed(&rows)? })
    }
}

impl ReadTransaction {
    /// Each port's last failure until `time`, unless a pass had followed it by then.
    pub async fn failed_tests_at(&mut self, time: Time) -> Result<FailedTests> {
        let failed = format!(
            "SELECT test FROM link_tests failed WHERE outcome = 'fail' AND began <= $1 AND NOT EXISTS
             (SELECT 1 FROM link_tests WHERE port = failed.port AND began > failed.began AND began <= $1 AND {CONCLUSIVE})"
        );
        let rows: Vec<String> = query_scalar(AssertSqlSafe(failed)).bind(time.0).fetch_all(&mut *self.0).await?;
        Ok(parsed(&rows)?.into_iter().map(|test| (test.port_id(), Arc::new(test))).collect())
    }
}

impl WriteTransaction {
    /// A test that is sent twice is stored once.
    pub async fn add_link_test(&mut self, test: &LinkTest) -> Result<()> {
        let add =
            query("INSERT INTO link_tests (port, began, outcome, test) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
        let add = add.bind(test.port_id().0.cast_signed()).bind(test.began.0).bind(test.outcome.as_str());
        add.bind(serde_json::to_string(test)?).execute(&mut *self.0).await?;
        Ok(())
    }
}
