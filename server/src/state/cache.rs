//! Keeps the cache in step with the database, and compacts the journal into checkpoints.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Context;
use fabricwatch_core::model::{Span, Time};
use fabricwatch_store::{Checkpoint, Commit, Entry, HostValues, Lock, Store, WriteTransaction};
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::past::{CACHE_LIMITS, HISTORY_LENGTH, Past};
use super::{Live, MEMORY, Series, Traffic, cut};
use crate::platform::Clock;

const COMMITS_PER_READ: i64 = 16;
/// A checkpoint copies this many hosts per lock, since readings wait while it holds the cache.
const HOSTS_PER_LOCK: usize = 16;
const HOSTS_PER_COMMIT: usize = 1024;

pub struct Cache {
    live: RwLock<Live>,
    following: tokio::sync::Mutex<()>,
    /// [`Live::last_ranking`] says whether it still holds.
    pub(super) ranked: parking_lot::Mutex<Option<Arc<fabricwatch_core::links::RankedLinks>>>,
    pub store: Store,
    pub series: Option<Series>,
    pub clock: Clock,
    /// This server added to the journal.
    pub committed: tokio::sync::Notify,
}

impl Cache {
    pub fn with_series(self, series: Option<Series>) -> Cache {
        Cache { series, ..self }
    }

    pub async fn load(store: Store, clock: Clock, adaptive_routing: Option<bool>) -> anyhow::Result<Cache> {
        let live = RwLock::new(Live { adaptive_routing, ..load(&store, clock.now()).await? });
        let cache = Cache {
            live,
            following: tokio::sync::Mutex::new(()),
            ranked: Default::default(),
            store,
            series: None,
            clock,
            committed: Default::default(),
        };
        cache.catch_up().await?;
        cache.write().leave_out_the_future(cache.clock.now());
        Ok(cache)
    }

    /// Reloads the cache if a step of the clock requires it.
    pub async fn keep_in_step(&self) -> anyhow::Result<()> {
        if !self.write().is_out_of_step(self.clock.now()) {
            return Ok(());
        }
        let _following = self.following.lock().await;
        let adaptive_routing = self.read().adaptive_routing;
        let mut loaded = Cache::load(self.store.clone(), self.clock.clone(), adaptive_routing).await?.live.into_inner();
        loaded.ask_for_snapshots(self.clock.now());
        let mut live = self.write();
        *live = Live { event_counts: std::mem::take(&mut live.event_counts), ..loaded };
        tracing::info!("reloaded recent data, because the clock jumped");
        Ok(())
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Live> {
        self.live.read()
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, Live> {
        self.live.write()
    }

    /// Returns once the cache shows all that was committed before the call.
    pub async fn catch_up(&self) -> anyhow::Result<()> {
        let _following = self.following.lock().await;
        loop {
            let position = self.read().position;
            let commits = self.store.commits_after(position, COMMITS_PER_READ).await?;
            let is_last_read = commits.len() < COMMITS_PER_READ as usize;
            if commits.first().is_some_and(|commit| commit.position != position + 1) {
                tracing::warn!("fell behind the journal: reloading");
                let live = load(&self.store, self.clock.now()).await?;
                let adaptive_routing = self.read().adaptive_routing;
                *self.write() = Live { adaptive_routing, ..live };
                continue;
            }
            if commits.iter().flat_map(|commit| &commit.entries).any(|entry| matches!(entry, Entry::Recabled)) {
                let mut reading = self.store.read().await?;
                let (cabled_at, cabling) = reading.cabling_at(Time(i64::MAX)).await?;
                let (routed_at, routes) = reading.routes_at(Time(i64::MAX)).await?;
                drop(reading);
                let mut live = self.write();
                (live.routed_at, live.routes) = (routed_at, Arc::new(routes));
                (live.cabled_at, live.cabling) = (cabled_at, Arc::new(cabling));
                live.outdate_fabric();
            }
            if commits
                .iter()
                .flat_map(|commit| &commit.entries)
                .any(|entry| matches!(entry, Entry::ExpectationsChanged))
            {
                let expectations = Arc::new(self.store.read().await?.expectations().await?);
                let mut live = self.write();
                live.expectations = expectations;
                live.outdate_fabric();
            }
            if commits
                .iter()
                .flat_map(|commit| &commit.entries)
                .any(|entry| matches!(entry, Entry::CableFindingsChanged))
            {
                let findings = self.store.read().await?.cable_findings_at(Time(i64::MAX)).await?;
                let mut live = self.write();
                live.cable_findings = findings;
                live.outdate_fabric();
            }
            if commits.iter().flat_map(|commit| &commit.entries).any(|entry| matches!(entry, Entry::FailedTestsChanged))
            {
                let failed = self.store.read().await?.failed_tests_at(Time(i64::MAX)).await?;
                let mut live = self.write();
                live.failed_tests = failed;
                live.outdate_fabric();
            }
            commits.into_iter().for_each(|commit| self.apply(commit));
            if is_last_read {
                return Ok(());
            }
        }
    }

    /// Applies a commit that this server made. If it is given and comes next, that saves reading it back from the journal.
    pub async fn take_up(&self, commit: Option<Commit>, traffic: Vec<Traffic>) {
        let following = self.following.lock().await;
        let next = self.read().position + 1;
        match commit.filter(|commit| commit.position == next) {
            Some(commit) => self.apply(commit),
            None => {
                drop(following);
                // Ignore a failure: the background task that follows the journal retries and reports it.
                _ = self.catch_up().await;
            }
        }
        self.take_traffic(&traffic);
    }

    fn apply(&self, commit: Commit) {
        let (mut live, now) = (self.write(), self.clock.now());
        commit.entries.into_iter().for_each(|entry| live.apply(commit.position, entry, now));
        live.position = commit.position;
    }

    /// Commits a change to retirements or the baseline for all servers. This server's cache shows it on return.
    pub async fn commit_expectations(&self, mut writing: WriteTransaction) -> anyhow::Result<()> {
        writing.journal(&[Entry::ExpectationsChanged])?;
        writing.commit().await?;
        self.catch_up().await
    }

    pub async fn checkpoint(&self) -> anyhow::Result<()> {
        let sealed = self.store.write_under(Lock::Upkeep).await?.commit_with(vec![Entry::Sealed]).await?;
        let position = sealed.context("the journal was not sealed")?.position;
        self.catch_up().await?;
        let (previous, generations) = {
            let live = self.read();
            let sealed = live.sealed.iter().filter(|(sealed_at, _)| *sealed_at <= position);
            (live.checkpoint, sealed.map(|(_, generation)| generation.clone()).collect::<Vec<_>>())
        };
        let hosts: BTreeSet<&String> = generations.iter().flat_map(|generation| generation.coverage.keys()).collect();
        let mut latest = Vec::new();
        for hosts in Vec::from_iter(hosts).chunks(HOSTS_PER_LOCK) {
            latest.extend(self.read().values_of(hosts)?);
            if latest.len() >= HOSTS_PER_COMMIT {
                self.store.save_latest_values(std::mem::take(&mut latest)).await?;
            }
            tokio::task::yield_now().await;
        }
        self.store.save_latest_values(latest).await?;
        self.store.save_checkpoint(Checkpoint { previous, position, generations }).await?;
        self.catch_up().await
    }
}

impl Live {
    fn values_of(&self, hosts: &[&String]) -> anyhow::Result<Vec<HostValues>> {
        let of_host = |host: &&String| {
            let ports = self.seen.ports_of(host).filter_map(|(port, _)| Some((port, self.latest.get(&port)?)));
            HostValues::of(host, &ports.collect::<Vec<_>>())
        };
        hosts.iter().map(of_host).collect()
    }
}

async fn load(store: &Store, now: Time) -> anyhow::Result<Live> {
    let mut reading = store.read().await?;
    let (checkpoint, head) = reading.positions().await?;
    let (cabled_at, cabling) = reading.cabling_at(Time(i64::MAX)).await?;
    let (routed_at, routes) = reading.routes_at(Time(i64::MAX)).await?;
    let since = |from: Time| Span::new(from, Time(i64::MAX));
    let horizon = reading.earliest_that_fits(CACHE_LIMITS, now - HISTORY_LENGTH).await?.min(now - MEMORY);
    let past = Past { horizon, seen: Arc::new(reading.observations(since(horizon)).await?) };
    let mut seen = cut(&past.seen, since(now - MEMORY));
    reading.load_processes(&mut seen, since(now - MEMORY)).await?;
    Ok(Live {
        position: checkpoint,
        loaded_through: head,
        checkpoint,
        horizon: now - MEMORY,
        seen: Arc::new(seen),
        past,
        latest: reading.latest_values().await?.into_iter().collect(),
        cabling: Arc::new(cabling),
        cabled_at,
        expectations: Arc::new(reading.expectations().await?),
        cable_findings: reading.cable_findings_at(Time(i64::MAX)).await?,
        failed_tests: reading.failed_tests_at(Time(i64::MAX)).await?,
        routes: Arc::new(routes),
        routed_at,
        ..Live::default()
    })
}
