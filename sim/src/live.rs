//! Runs a cluster against a server: each host spools its batches and uploads them, as an agent does.

use std::mem;
use std::time::Duration;

use anyhow::Result;
use fabricwatch_core::model::{Millis, Span, Time};
use fabricwatch_core::wire::Batch;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};

use crate::client::{Client, announce_retry, is_passing, retry_after};
use crate::cluster::{Cluster, EndedJob, Step};

const MOST_UPLOADS_AT_ONCE: usize = 64;
/// Past this many unsent batches on a host, the simulation waits for the server rather than grow.
const MOST_SPOOLED: usize = 30;
const BACKLOG_TRIES: usize = 10;
const MOST_PUT_OFF: usize = 300;
const MOST_BACKLOGS_AT_ONCE: usize = 16;

pub struct Live {
    client: Client,
    cluster: Cluster,
    interval: Millis,
    spools: Vec<Vec<Batch>>,
    ended: Vec<EndedJob>,
}

impl Live {
    pub fn new(client: Client, cluster: Cluster, interval: Millis) -> Live {
        Live { client, spools: vec![Vec::new(); cluster.reporters.len()], cluster, interval, ended: Vec::new() }
    }

    pub fn advance(&mut self, to: Time) {
        let step = self.cluster.advance(to);
        self.spool(step);
    }

    pub fn skip_to(&mut self, to: Time) {
        let step = self.cluster.skip_to(to);
        self.spool(step);
    }

    /// Reads every port at the span's ends and at each multiple of `step`, and delivers `steps_at_once` at a time.
    pub async fn coast(&mut self, span: Span, step: Millis, steps_at_once: usize) -> Result<()> {
        let next = |time: &Time| (*time < span.to).then(|| (time.floor(step) + step).min(span.to));
        // A reading that ended the span before is not taken twice.
        let times = std::iter::successors(Some(span.from), next).filter(|time| Some(*time) > self.cluster.now());
        for times in Vec::from_iter(times).chunks(steps_at_once) {
            for time in times {
                let step = self.cluster.coast_to(*time);
                self.spool(step);
            }
            self.deliver_backlog().await?;
        }
        Ok(())
    }

    /// A server that is digesting days of readings may turn the next ones away for a while.
    pub async fn deliver_backlog(&mut self) -> Result<()> {
        let mut failures = 0;
        loop {
            match self.deliver(true).await {
                Err(error) if retry_after(&error).is_some() && failures < MOST_PUT_OFF => {}
                Err(error) if is_passing(&error) && failures < BACKLOG_TRIES => announce_retry(&error),
                outcome => return outcome,
            }
            failures += 1;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn spool(&mut self, step: Step) {
        self.spools.iter_mut().zip(step.batches).for_each(|(spool, batches)| spool.extend(batches));
        self.ended.extend(step.ended);
    }

    /// Sends all that waits, the readings before the jobs that they explain. What fails is kept for the next call.
    async fn deliver(&mut self, is_backlog: bool) -> Result<()> {
        let mut uploads = JoinSet::new();
        let mut hosts = 0..self.spools.len();
        let mut outcome = Ok(());
        loop {
            while outcome.is_ok()
                && uploads.len() < if is_backlog { MOST_BACKLOGS_AT_ONCE } else { MOST_UPLOADS_AT_ONCE }
                && let Some(host) = hosts.find(|host| !self.spools[*host].is_empty())
            {
                let (client, name) = (self.client.clone(), self.cluster.reporters[host].name.clone());
                let batches = mem::take(&mut self.spools[host]);
                uploads.spawn(async move { (host, client.upload(&name, &batches, is_backlog).await, batches) });
            }
            match uploads.join_next().await.transpose()? {
                Some((host, Ok(receipt), _)) if receipt.wants_snapshot => self.cluster.describe_again(host),
                Some((_, Ok(_), _)) => {}
                Some((host, Err(error), batches)) => (self.spools[host], outcome) = (batches, Err(error)),
                None => break,
            }
        }
        outcome?;
        while let Some(job) = self.ended.first() {
            self.client.report(job).await?;
            self.ended.remove(0);
        }
        Ok(())
    }

    /// Reports once an interval. It outlasts a server that is away or busy, and ends only if it is refused.
    pub async fn run(mut self) -> Result<()> {
        let period = Duration::from_millis(self.interval.unsigned_abs());
        let mut ticks = tokio::time::interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            let began = Instant::now();
            if self.spools.iter().all(|spool| spool.len() < MOST_SPOOLED) {
                self.advance((self.client.clock)());
            }
            match self.deliver(false).await {
                Ok(()) if began.elapsed() > period => {
                    eprintln!("fabricwatch-sim: falling behind: one round of reports took {:.1?}", began.elapsed());
                }
                Ok(()) => {}
                Err(error) if is_passing(&error) => announce_retry(&error),
                Err(error) => return Err(error),
            }
        }
    }
}
