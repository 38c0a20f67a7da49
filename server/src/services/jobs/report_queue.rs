//! Lets the job reports that arrive together share a commit, since an array's tasks each send their own.

use std::time::Duration;

use fabricwatch_core::model::{Job, JobReport};
use fabricwatch_store::{Lock, Store};
use tokio::sync::{mpsc, oneshot};

use crate::platform::Clock;

const REPORTS_PER_COMMIT: usize = 256;
/// After a commit of several reports, the next waits this long for more.
const PAUSE: Duration = Duration::from_millis(5);
/// How long a group waits for a job that another server holds.
const PATIENCE: Duration = Duration::from_millis(100);

/// The report comes back if its group was not stored.
type Reply = oneshot::Sender<Result<Job, JobReport>>;

pub struct ReportQueue {
    waiting: mpsc::Sender<(JobReport, Reply)>,
    store: Store,
    clock: Clock,
}

impl ReportQueue {
    pub fn start(store: &Store, clock: &Clock) -> ReportQueue {
        let (waiting, arrived) = mpsc::channel(REPORTS_PER_COMMIT);
        tokio::spawn(store_in_groups(store.clone(), clock.clone(), arrived));
        ReportQueue { waiting, store: store.clone(), clock: clock.clone() }
    }

    /// Returns once the report is durable.
    pub async fn store(&self, report: JobReport) -> anyhow::Result<Job> {
        let (reply, outcome) = oneshot::channel();
        self.waiting.send((report, reply)).await?;
        let JobReport { cluster, id, run } = match outcome.await? {
            Ok(job) => return Ok(job),
            Err(report) => report,
        };
        // Alone, it waits only for its own job's lock, and fails only for its own reason.
        let mut writing = self.store.write_under(Lock::JobId(&id)).await?;
        let stored = writing.put_job(&cluster, &id, &run, self.clock.now()).await?;
        writing.commit().await.map(|()| stored.job)
    }
}

async fn store_in_groups(store: Store, clock: Clock, mut arrived: mpsc::Receiver<(JobReport, Reply)>) {
    let mut group = Vec::new();
    while arrived.recv_many(&mut group, REPORTS_PER_COMMIT).await > 0 {
        let (reports, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        let is_burst = reports.len() > 1;
        let stored = async {
            let mut writing = store.write_under(Lock::AsNeeded(PATIENCE)).await?;
            let jobs = writing.put_jobs(&reports, clock.now()).await?;
            writing.commit().await.map(|()| jobs)
        };
        match stored.await {
            Ok(jobs) => replies.into_iter().zip(jobs).for_each(|(reply, stored)| _ = reply.send(Ok(stored.job))),
            Err(_) => replies.into_iter().zip(reports).for_each(|(reply, report)| _ = reply.send(Err(report))),
        }
        if is_burst {
            tokio::time::sleep(PAUSE).await;
        }
    }
}
