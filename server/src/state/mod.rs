//! The recent state of the whole fabric, in memory. It is a cache: it changes only by following the journal.

mod cache;
mod changes;
mod clock_step;
mod fabric;
mod past;
pub mod ranking;
mod replaced;
mod series;
pub mod window;

use fabricwatch_core::links::CableFindings;
use fabricwatch_core::links::FailedTests;
use fabricwatch_core::telemetry::PauseStorms;
use fabricwatch_core::wire::PortMeasurement;
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use fabricwatch_core::alerts::LoggedErrors;
use fabricwatch_core::links::{Expectations, Fabric, HEALTH_WINDOW};
use fabricwatch_core::model::{AsyncEvent, Counter, HOUR, MINUTE, Millis, Signal, Span, Time};
use fabricwatch_core::telemetry::{Generation, Latest, Observations, PortId, PortMap, PortSet};
use fabricwatch_core::topology::{Cabling, Routes};
use fabricwatch_core::wire::Batch;
use fabricwatch_store::{Entry, Holds};
use past::Past;

pub use cache::Cache;
pub use past::cut;
pub use series::{Series, Traffic};

/// How far back the cache holds everything. [`Past`] reaches further.
const MEMORY: Millis = 2 * HEALTH_WINDOW;

/// Checkpoint early beyond this many pending minutes for each port: a backlog can fill memory long before the next
/// checkpoint is due.
const MINUTES_PER_CHECKPOINT: usize = 10;
/// The least and the most pending flows that this may come to.
const FLOWS_PER_CHECKPOINT: (usize, usize) = (50_000, 750_000);
const MOST_FLOWS: usize = 1_250_000;

#[derive(Default)]
pub struct Live {
    /// The last commit that was applied.
    pub position: i64,
    /// The last commit whose rows were loaded with the cache, and so must not be added again.
    loaded_through: i64,
    /// The last commit that a checkpoint covers.
    pub checkpoint: i64,
    /// `seen` is complete from this time on.
    pub horizon: Time,
    /// Readers share it. It is copied only if it must change while one of them holds it.
    pub seen: Arc<Observations>,
    pub past: Past,
    pub pause_storms: PauseStorms,
    pub latest: PortMap<Latest>,
    pub cabling: Arc<Cabling>,
    pub cabled_at: Time,
    pub expectations: Arc<Expectations>,
    pub cable_findings: CableFindings,
    pub failed_tests: FailedTests,
    pub routes: Arc<Routes>,
    pub routed_at: Time,
    adaptive_routing: Option<bool>,
    /// Each with its job's id, and whether that is simulated.
    pub logged_errors: Vec<(LoggedErrors, String, bool)>,
    /// Verbs events by host and kind, counted since this server started.
    pub event_counts: BTreeMap<(String, AsyncEvent), u64>,
    /// The time range covered by evidence that has arrived since jobs were last reviewed.
    pub new_evidence: Option<Span>,
    /// Absent until the alert rules have looked at everything once.
    pub changes: parking_lot::Mutex<Option<changes::Changes>>,
    pub last_ranking: parking_lot::Mutex<Option<ranking::Ranking>>,
    steps: clock_step::Steps,
    open: Generation,
    sealed: Vec<(i64, Arc<Generation>)>,
    fabric: OnceLock<Arc<Fabric>>,
    /// These two concern only a large fabric.
    is_fabric_outdated: bool,
    fabric_built: Time,
}

impl Live {
    pub fn retired_hosts(&self, now: Time) -> HashSet<String> {
        if self.expectations.retirements.is_empty() {
            return HashSet::new();
        }
        self.expectations.retired_hosts(&self.fabric(now)).into_iter().map(String::from).collect()
    }

    /// Those of `ports` that have an unsaturated counter of a wanted signal.
    pub fn counting(&self, ports: impl IntoIterator<Item = PortId>, is_wanted: impl Fn(Signal) -> bool) -> PortSet {
        let wanted: Vec<Counter> = Counter::all().filter(|counter| is_wanted(counter.signal())).collect();
        let counts = |port: &PortId| {
            let mut values = self.latest.get(port).into_iter().flat_map(Latest::values);
            values.any(|(counter, value)| wanted.contains(&counter) && !counter.is_saturated(value))
        };
        ports.into_iter().take_while(|_| !wanted.is_empty()).filter(counts).collect()
    }

    /// The generations that are not in a checkpoint yet.
    pub fn generations(&self) -> impl Iterator<Item = &Generation> {
        self.sealed.iter().map(|(_, generation)| &**generation).chain([&self.open])
    }

    fn pending_flows(&self) -> usize {
        self.generations().map(Generation::weight).sum()
    }

    pub fn needs_checkpoint(&self) -> bool {
        let (least, most) = FLOWS_PER_CHECKPOINT;
        self.pending_flows() > (MINUTES_PER_CHECKPOINT * self.seen.ports.len()).clamp(least, most)
    }

    /// Whether backlog uploads must be deferred until the next checkpoint.
    pub fn has_too_many_pending_flows(&self) -> bool {
        self.pending_flows() > MOST_FLOWS
    }

    fn memories(&mut self) -> impl Iterator<Item = &mut Observations> {
        [&mut self.seen, &mut self.past.seen].into_iter().map(Arc::make_mut)
    }

    fn apply(&mut self, position: i64, entry: Entry, now: Time) {
        match entry {
            Entry::Readings { host, holds: Holds::Summary, batches, .. } => {
                batches.iter().for_each(|batch| self.apply_values(&host, batch))
            }
            Entry::Readings { host, simulated, holds, batches } => {
                if self.seen.reporters.get(&*host).is_none_or(|known| known.simulated != simulated) {
                    self.memories().for_each(|seen| seen.reporter_mut(&host).simulated = simulated);
                }
                batches.iter().for_each(|batch| self.apply_batch(position, &host, batch, holds, now));
            }
            Entry::LogErrors { job, simulated, errors } => {
                self.logged_errors.extend(errors.into_iter().map(|errors| (errors, job.clone(), simulated)));
            }
            Entry::Recabled | Entry::FailedTestsChanged => self.note_evidence(Span::new(now - HOUR, now)),
            Entry::ExpectationsChanged | Entry::CableFindingsChanged => {}
            Entry::Sealed => self.sealed.push((position, Arc::new(std::mem::take(&mut self.open)))),
            Entry::Checkpointed { position } => {
                self.checkpoint = self.checkpoint.max(position);
                self.sealed.retain(|(sealed_at, _)| *sealed_at > position);
            }
        }
    }

    fn apply_values(&mut self, host: &str, batch: &Batch) {
        for reading in &batch.ports {
            let latest = self.latest.entry(PortId::of(host, &reading.device, reading.port)).or_default();
            latest.apply(reading, batch.time);
            latest.add_to_signal(reading, batch.span_of(reading));
        }
    }

    fn apply_batch(&mut self, position: i64, host: &str, batch: &Batch, holds: Holds, now: Time) {
        self.last_ranking.get_mut().iter_mut().for_each(|ranking| ranking.add_batch(host, batch, &self.seen));
        if position > self.loaded_through {
            Arc::make_mut(&mut self.seen).add_batch(host, batch);
            self.past.add_batch(host, batch, &self.seen);
            for event in &batch.events {
                *self.event_counts.entry((host.into(), event.kind)).or_default() += u64::from(event.count);
            }
        } else {
            self.memories().for_each(|seen| seen.reporter_mut(host).coverage.extend(batch.coverage()));
        }
        match holds {
            Holds::All => self.open.add_batch(host, batch, &self.seen),
            _ => self.open.add_coverage(host, batch),
        }
        let paused = self.pause_storms.add_batch(host, batch);
        if let Some(changes) = self.changes.get_mut() {
            changes.add_batch(host, batch);
            changes.ports.extend(paused);
        }
        self.apply_values(host, batch);
        for reading in &batch.ports {
            if reading.snapshot.is_some() || batch.error_changes(reading).next().is_some() {
                self.note_evidence(batch.span_of(reading));
            }
        }
        for PortMeasurement { name, measurement } in &batch.measurements {
            let port = self.latest.entry(PortId::of(host, &name.device, name.port));
            port.and_modify(|latest| latest.signal.get_or_insert_default().set_measured(batch.time, measurement));
        }
        for (gauge, reading) in batch.known_gauges().filter(|(gauge, _)| !gauge.is_seldom) {
            let port = self.latest.entry(PortId::of(host, &reading.device, reading.port));
            port.and_modify(|latest| latest.set_gauge(gauge, reading.value, batch.time));
        }
        if batch.host.is_some() || batch.ports.iter().any(|reading| reading.snapshot.is_some()) {
            self.outdate_fabric();
        }
        if batch.host.is_some() {
            // A new boot id explains a silence that began well before it.
            self.note_evidence(Span::new(batch.time - HOUR, batch.time));
        }
        batch.events.iter().for_each(|event| self.note_evidence(Span::at(event.time)));
        batch.kernel_lines.iter().for_each(|line| self.note_evidence(Span::at(line.time)));
        // Only exits with no job id count here: storing a process with a job id already schedules that job's review.
        let jobless = batch.processes.iter().filter(|process| process.job.is_none());
        jobless.filter_map(|process| process.exit.as_ref()).for_each(|exit| self.note_evidence(exit.span));
        if let Some(late) = batch.coverage().filter(|span| now - span.to > MINUTE) {
            self.note_evidence(late);
        }
    }

    pub fn note_evidence(&mut self, span: Span) {
        self.new_evidence = Some(self.new_evidence.map_or(span, |held| held.hull(span)));
    }

    pub fn evict_old(&mut self, now: Time) {
        self.horizon = self.horizon.max(now - MEMORY);
        Arc::make_mut(&mut self.seen).forget_before(self.horizon);
        self.past.evict_old(now, self.horizon, past::CACHE_LIMITS);
        self.pause_storms.forget_before(self.horizon);
        self.logged_errors.retain(|(errors, ..)| now - errors.time < 10 * MINUTE);
        self.outdate_fabric_by_age(now);
        self.last_ranking.get_mut().take();
    }
}
