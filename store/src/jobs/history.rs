//! The outcomes of jobs related to one job: those on its hosts, those of its user, and unexplained failures anywhere.

use crate::Lock;
use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_core::model::{DAY, FailureKind, FailureRecord, JobUpdate, Millis, Outcome, PastJob, Time, short_name};
use sea_query::{Expr, ExprTrait, Order};
use sqlx::{FromRow, query, query_scalar};

use super::outcomes::has_outcome;
use super::records::{listed, once, stored_job};
use crate::database::rows::{Rows, fetch, select};
use crate::{Result, Store, StoredJob, WriteTransaction};

const BEFORE: Millis = 14 * DAY;
const AFTER: Millis = DAY;
/// The most jobs that each query loads before the job's end, and again after it. The nearest in time are kept.
const MOST_JOBS: u64 = 1000;
const MOST_HOSTS: usize = 1000;
const MOST_REVIEWED: usize = 50;
const ROWS_PER_WRITE: usize = 200;
/// An SQL condition on the JSON in `imprint`: the failure is unexplained, and its kind is not `other`.
const IS_UNEXPLAINED: &str = r#"imprint LIKE '%"is_explained":false%' AND imprint NOT LIKE '%"kind":"other"%'"#;

fn host_names(run: &JobUpdate) -> Vec<String> {
    run.nodes.iter().map(|host| short_name(&host)).collect::<BTreeSet<_>>().into_iter().collect()
}

impl Store {
    /// The related jobs, sorted by their end. Leaves out cancelled jobs, and failures that are not diagnosed yet.
    pub async fn history(&self, id: &str, run: &JobUpdate, now: Time) -> Result<Vec<PastJob>> {
        let mut jobs: Vec<_> = self.related(id, run, now).await?.into_values().collect();
        jobs.sort_by_key(|job| job.ended);
        Ok(jobs)
    }

    async fn related(&self, id: &str, run: &JobUpdate, now: Time) -> Result<BTreeMap<i64, PastJob>> {
        let (ended, mut jobs, mut hosts) = (run.span(now).to, BTreeMap::new(), host_names(run));
        hosts.truncate(MOST_HOSTS);
        let succeeded = has_outcome(|outcome| outcome == Outcome::Succeeded);
        for (from, to, order) in [(ended - BEFORE, ended, Order::Desc), (ended + 1, ended + AFTER, Order::Asc)] {
            let in_span = || Expr::col("ended").between(from.0, to.0);
            let on_hosts =
                select("job", "job_hosts").and_where(Expr::col("host").is_in(&hosts)).and_where(in_span()).take();
            let choices = [
                Expr::col("username").eq(&run.user).and(in_span()),
                // Jobs on other hosts share links and firmware with this one.
                Expr::cust(IS_UNEXPLAINED).and(in_span()),
                // The nearest jobs of any kind tell how often jobs fail here.
                in_span(),
                Expr::col("key").in_subquery(on_hosts),
            ];
            for choice in choices {
                let mut nearest = select("key, name, username, nodes, ended, imprint", "jobs");
                nearest
                    .left_join("diagnoses", Expr::col("job").equals("key"))
                    .and_where(choice)
                    .and_where(Expr::cust(format!("attempt > 0 AND (imprint IS NOT NULL OR {succeeded})")))
                    .and_where(Expr::col("simulated").eq(i64::from(run.simulated)))
                    .and_where(Expr::col("id").ne(id).or(Expr::col("started").ne(run.started.0)))
                    .order_by("ended", order.clone())
                    .limit(MOST_JOBS);
                for row in fetch(&mut *self.readers.acquire().await?, &nearest).await? {
                    let (key, name, user, nodes, ended, imprint): (i64, _, _, String, i64, Option<String>) =
                        FromRow::from_row(&row)?;
                    let failure = imprint.as_deref().map(serde_json::from_str).transpose()?;
                    jobs.insert(key, PastJob { name, user, hosts: nodes.parse()?, ended: Time(ended), failure });
                }
            }
        }
        Ok(jobs)
    }

    /// Queues an idle-time review of the nearest similar failures that share a host, a link or the user with this one.
    pub async fn review_related(&self, job: &StoredJob, own: &FailureRecord, now: Time) -> Result<()> {
        if own.is_explained || own.kind == FailureKind::Other {
            return Ok(());
        }
        let run = &job.job.run;
        let mut related: Vec<_> = self.related(&job.job.id, run, now).await?.into_iter().collect();
        related.retain(|(_, other)| {
            other.failure.as_ref().is_some_and(|its| {
                let shares_a_place = its.parties.iter().any(|host| own.parties.contains(host))
                    || its.crossed.iter().any(|link| own.crossed.contains(link));
                its.kind == own.kind && !its.is_explained && (shares_a_place || other.user == run.user)
            })
        });
        related.sort_by_key(|(_, other)| (other.ended - run.span(now).to).abs());
        if related.is_empty() {
            return Ok(());
        }
        let mut writing = self.write_under(Lock::SOME_JOBS).await?;
        for (key, _) in related.into_iter().take(MOST_REVIEWED) {
            query("UPDATE jobs SET review_pending = 1 WHERE key = $1").bind(key).execute(&mut *writing.0).await?;
        }
        writing.commit().await
    }

    /// Indexes some jobs that were stored before hosts were indexed. Returns how many.
    pub async fn index_pending_hosts(&self) -> Result<usize> {
        let pending = query_scalar("SELECT key FROM jobs WHERE hosts_pending = 1 ORDER BY ended DESC LIMIT $1");
        let keys: Vec<i64> = pending.bind(ROWS_PER_WRITE as i64).fetch_all(&self.readers).await?;
        if !keys.is_empty() {
            let mut writing = self.write_under(Lock::SOME_JOBS).await?;
            for key in &keys {
                let take = query("UPDATE jobs SET hosts_pending = 0 WHERE key = $1 RETURNING *").bind(*key);
                let Some(row) = take.fetch_optional(&mut *writing.0).await? else { continue };
                writing.index_hosts(&[stored_job(&row)?]).await?;
            }
            writing.commit().await?;
        }
        Ok(keys.len())
    }

    /// Makes the newest of the queued idle-time reviews due now. Returns how many.
    pub async fn release_pending_reviews(&self, now: Time, limit: i64) -> Result<usize> {
        let pending = query_scalar("SELECT key FROM jobs WHERE review_pending = 1 ORDER BY ended DESC LIMIT $1");
        let keys: Vec<i64> = pending.bind(limit).fetch_all(&self.readers).await?;
        if !keys.is_empty() {
            let mut writing = self.write_under(Lock::SOME_JOBS).await?;
            for key in &keys {
                let release =
                    query("UPDATE jobs SET review_pending = 0, review_at = $2, revision = revision + 1 WHERE key = $1");
                release.bind(*key).bind(now.0).execute(&mut *writing.0).await?;
            }
            writing.commit().await?;
        }
        Ok(keys.len())
    }
}

impl WriteTransaction {
    pub(crate) async fn index_hosts(&mut self, jobs: &[StoredJob]) -> Result<()> {
        let (mut rows, mut changed) = (Rows::new("job_hosts", "job, ended, host", ""), Vec::new());
        for StoredJob { key, job, revision, .. } in jobs {
            // An earlier release stored jobs of any size.
            let is_indexed = !job.is_unreported_by_scheduler() && job.run.check_hosts().is_ok();
            let Some(ended) = job.run.ended.filter(|_| is_indexed) else { continue };
            // A job that has never changed is new, and has no rows yet.
            changed.extend((*revision > 0).then_some(*key));
            for host in host_names(&job.run) {
                rows.row().add(key.0).add(ended.0).add(host);
            }
        }
        if !changed.is_empty() {
            once(format!("DELETE FROM job_hosts WHERE job IN ({})", listed(changed))).execute(&mut *self.0).await?;
        }
        self.insert_all(rows).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn succeeded(nodes: &str, ended: Time) -> JobUpdate {
        let (nodes, started) = (nodes.parse().unwrap(), ended - 1000);
        JobUpdate { nodes, started, ended: Some(ended), exit_code: Some(0), ..JobUpdate::default() }
    }

    #[tokio::test]
    async fn an_array_elsewhere_erases_no_history() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&crate::testing::fresh(folder.path()).await).await.unwrap();
        let (now, mut writing) = (Time(100 * DAY), store.write().await.unwrap());
        writing.put_job("", "7", &succeeded("n[1-2]", now - DAY), now).await.unwrap();
        for id in 1000..1100 + MOST_JOBS {
            writing.put_job("", &id.to_string(), &succeeded("serial1", now), now).await.unwrap();
        }
        writing.commit().await.unwrap();
        let history = store.history("8", &succeeded("n2", now), now).await.unwrap();
        assert_eq!(history[0].hosts.to_string(), "n[1-2]");
    }
}
