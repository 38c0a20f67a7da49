//! The main loop: asks each source for its part of a batch, and spools the batch.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use fabricwatch_core::model::{AsyncEvent, Event, HostInfo, SourceStatus};
use fabricwatch_core::wire::Batch;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::clock::Clock;
use crate::host;
use crate::settings::Settings;
use crate::sources::{READINGS_PER_RESCAN, Source, Turn};
use crate::spool::{Owner, Relocation, Spool, States, relocate};
use crate::uplink::{Client, Uplink};

/// The least time between readings, even in a storm of events.
const LEAST_GAP: Duration = Duration::from_millis(100);
/// A reading this long after a port or adapter fails shows the server that the host is not merely shutting down.
const FOLLOW_UP_DELAY: Duration = Duration::from_secs(2);
const TIME_TO_DRAIN: Duration = Duration::from_secs(1);

pub struct Runner {
    sources: Vec<Box<dyn Source>>,
    uplink: Uplink,
    clock: Clock,
    interval: Duration,
    host: HostInfo,
    readings: u64,
    stopping: Arc<AtomicBool>,
}

impl Runner {
    pub fn start(settings: &Settings, client: Client, mut sources: Vec<Box<dyn Source>>) -> anyhow::Result<Runner> {
        let stopping = stop_on_signal()?;
        let mut host = host::describe(settings);
        let owner = Owner { host: settings.host.clone(), boot_id: host.boot_id.clone() };
        // Send no boot id for a sweeper: a restart of its host does not explain a link down in its subnet.
        host.boot_id.take_if(|_| settings.sweeps);
        let spool_dir = spool_dir(settings);
        let (mut spool, past) = Spool::open(&spool_dir, settings.spool_limit, owner)
            .with_context(|| format!("cannot use the spool in {}", spool_dir.display()))?;
        host.spool_id = Some(spool.id());
        spool.keeps_order = settings.sweeps;
        if let Some(past) = past {
            sources.iter_mut().for_each(|source| source.resume(&past));
        }
        spool.begin_segment(states(&sources));
        let clock = spool.clock();
        tracing::info!("reporting as {} to {} every {:?}", settings.host, client.server, settings.interval);
        let uplink = Uplink::start(spool, client)?;
        Ok(Runner { sources, uplink, clock, interval: settings.interval, host, readings: 0, stopping })
    }

    /// Returns after SIGTERM or SIGINT. A source with news unparks the thread that calls this.
    pub fn run(mut self) {
        let mut due = Instant::now();
        while !self.stopping.load(Ordering::Relaxed) {
            let news = self.pass_on_news();
            let now = Instant::now();
            if now >= due {
                due += self.interval;
                if due <= now {
                    due = now + self.interval;
                }
            } else if news.is_none() {
                thread::park_timeout(due - now);
                continue;
            }
            let is_failure = |event: &Event| matches!(event.kind, AsyncEvent::PORT_ERR | AsyncEvent::DEVICE_FATAL);
            if news.as_ref().is_some_and(|news| news.events.iter().any(is_failure) || !news.kernel_lines.is_empty()) {
                due = now + FOLLOW_UP_DELAY.min(self.interval);
            }
            self.read(news.as_ref());
            if news.is_some() {
                thread::sleep(LEAST_GAP);
            }
        }
        self.pass_on_news();
        self.uplink.drain(TIME_TO_DRAIN);
    }

    /// Sends events ahead of the reading that they cause, which may have to wait for a device.
    fn pass_on_news(&mut self) -> Option<Batch> {
        let mut batch = Batch::default();
        self.sources.iter_mut().for_each(|source| source.take_news(&mut batch));
        (batch != Batch::default()).then(|| {
            batch.time = self.clock.now();
            self.uplink.send(batch.clone(), || states(&self.sources));
            batch
        })
    }

    fn read(&mut self, news: Option<&Batch>) {
        let events = news.map_or(&[][..], |batch| &batch.events);
        let turn = Turn { clock: self.clock, events, wants_snapshot: self.uplink.take_snapshot_request() };
        let mut batch = Batch { time: self.clock.now(), ..Batch::default() };
        self.sources.iter_mut().for_each(|source| source.read(&turn, &mut batch));
        let has_changed = self.update_host(!events.is_empty());
        batch.host = (has_changed || turn.wants_snapshot).then(|| self.host.clone());
        self.uplink.send(batch, || states(&self.sources));
        self.readings += 1;
    }

    fn update_host(&mut self, after_event: bool) -> bool {
        let mut statuses: Vec<SourceStatus> = self.sources.iter().map(|source| source.status()).collect();
        statuses.push(self.uplink.spool_status());
        for status in statuses.iter().filter(|status| !self.host.sources.contains(status)) {
            let reason = status.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            tracing::info!("{}: {}{reason}", status.name, status.state.as_str());
        }
        let mut has_changed = statuses != self.host.sources;
        self.host.sources = statuses;
        if !self.host.sweeps && (after_event || self.readings.is_multiple_of(READINGS_PER_RESCAN)) {
            match host::addresses() {
                Ok(addresses) => {
                    has_changed |= addresses != self.host.addresses;
                    self.host.addresses = addresses;
                }
                Err(error) => tracing::warn!("cannot list the host's addresses: {error}"),
            }
        }
        has_changed
    }
}

/// Where the spool is, after moving one from the old state folder.
fn spool_dir(settings: &Settings) -> PathBuf {
    let new = settings.state_dir.join("spool");
    let Some(old) = settings.old_state_dir.as_ref().map(|dir| dir.join("spool")) else { return new };
    let (from, to) = (old.display(), new.display());
    match relocate(&old, &new) {
        Ok(Relocation::NotNeeded) => {}
        Ok(Relocation::Done) => tracing::info!("moved the spool from {from} to {to}"),
        Ok(Relocation::NotWritten(error)) => {
            tracing::warn!("the spool stays in {from} until the next start, since {to} cannot take it: {error}");
            return old;
        }
        Err(error) => tracing::warn!("cannot move the spool from {from} to {to}: {error}"),
    }
    new
}

fn states(sources: &[Box<dyn Source>]) -> States {
    sources.iter().filter_map(|source| Some((source.status().name, source.save()?))).collect()
}

fn stop_on_signal() -> std::io::Result<Arc<AtomicBool>> {
    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    let stopping = Arc::new(AtomicBool::new(false));
    let (flag, runner) = (Arc::clone(&stopping), thread::current());
    thread::Builder::new().name("signals".into()).spawn(move || {
        for _ in signals.forever() {
            flag.store(true, Ordering::Relaxed);
            runner.unpark();
        }
    })?;
    Ok(stopping)
}
