//! Adds history from before there were agents. It is too old to raise an alert, and fills only what is not yet known.

use std::collections::{BTreeSet, HashMap, HashSet};

use fabricwatch_core::backfill::{
    self, Covered, JobsAdded, LEAST_AGE_OF_JOBS, LEAST_AGE_OF_READINGS, NodeHistory, Readings, ReadingsAdded,
};
use fabricwatch_core::model::{HostNames, Job, JobReport, MINUTE, Span, Spans, Time};
use fabricwatch_core::telemetry::{Observations, PortId};
use fabricwatch_core::topology::formats::Import;
use fabricwatch_core::topology::{Cable, Cabling, NodeKind};
use fabricwatch_core::wire::check;
use fabricwatch_store::{Entry, ReadingRows, WriteTransaction};

use crate::services::{App, ServiceError, ServiceResult, topology};

/// On SQLite, agents' uploads wait while these are stored.
const MOST_PORT_READINGS: usize = 500_000;
const MOST_CABLES: usize = 500_000;
pub const MOST_JOBS: usize = 200;

pub async fn add_readings(app: &App, Readings { cables, nodes }: Readings) -> ServiceResult<ReadingsAdded> {
    nodes.iter().try_for_each(NodeHistory::check).map_err(ServiceError::Invalid)?;
    if nodes.iter().map(NodeHistory::size).fold(0, usize::saturating_add) > MOST_PORT_READINGS
        || cables.len() > MOST_CABLES
    {
        return Err(ServiceError::invalid(format!(
            "one upload holds at most {MOST_PORT_READINGS} readings of ports and {MOST_CABLES} cables"
        )));
    }
    if nodes.iter().map(|history| &history.node).collect::<HashSet<_>>().len() < nodes.len() {
        return Err(ServiceError::invalid("a node is listed twice"));
    }
    // Writers take turns, so the coverage that is read here stays whole until the commit.
    let (mut writing, now) = (app.store.write().await?, app.clock.now());
    app.cache.catch_up().await?;
    let mut added = ReadingsAdded { cables: add_cables(&mut writing, cables, now).await?, ..ReadingsAdded::default() };
    let allowed = Span::new(app.store.read().await?.horizons().await?.readings, now - LEAST_AGE_OF_READINGS);
    let watchers = live_watchers(&nodes, &app.cache.read().seen);
    let own = nodes.iter().map(|history| backfill::reporter_of(&history.node));
    let window = nodes.iter().filter_map(NodeHistory::span).reduce(Span::hull).unwrap_or_default().widened(0, 1);
    let coverage = coverage(app, own.chain(watchers.iter().flatten().cloned()).collect(), window).await?;
    let (mut rows, mut entries) = (ReadingRows::default(), Vec::new());
    for (history, watchers) in nodes.iter().zip(watchers) {
        let host = backfill::reporter_of(&history.node);
        let live = watchers.iter().flat_map(|name| coverage[name].iter()).collect();
        let made = history.batches(&Covered { own: coverage[&host].clone(), live, allowed });
        added.readings += made.added;
        added.skipped += made.skipped;
        added.open.extend(made.is_open.then(|| history.node.clone()));
        if !made.batches.is_empty() {
            rows.add_host(&host, false);
            made.batches.iter().try_for_each(|batch| rows.add_batch(&host, batch))?;
            entries.push(Entry::Readings {
                host,
                simulated: false,
                holds: fabricwatch_store::Holds::All,
                batches: made.batches,
            });
        }
    }
    writing.add_readings(rows).await?;
    writing.journal(&entries)?;
    writing.commit().await?;
    app.cache.catch_up().await?;
    Ok(added)
}

/// For each node, its agent or the sweepers that read its ports.
fn live_watchers(nodes: &[NodeHistory], seen: &Observations) -> Vec<Vec<String>> {
    let live = || seen.reporters.iter().filter(|(_, it)| !it.is_backfilled() && !it.simulated);
    let agents: HostNames = live().filter(|(_, it)| !it.sweeps()).map(|(name, _)| &**name).collect();
    let sweepers: Vec<&str> = live().filter(|(_, it)| it.sweeps()).map(|(name, _)| &**name).collect();
    let of_node = |history: &NodeHistory| {
        let reads_it = |name: &&str| {
            history.port_names().any(|it| seen.ports.contains_key(&PortId::of(name, &it.device, it.port)))
        };
        sweepers.iter().copied().filter(reads_it).chain(agents.resolve(&history.node)).map(String::from).collect()
    };
    nodes.iter().map(of_node).collect()
}

/// The journal's coverage is read first, since a checkpoint may move it to the database meanwhile.
async fn coverage(app: &App, reporters: BTreeSet<String>, window: Span) -> anyhow::Result<HashMap<String, Spans>> {
    let pending = |name: String| {
        let live = app.cache.read();
        let spans: Spans = live.generations().filter_map(|it| it.coverage.get(&name)).flat_map(Spans::iter).collect();
        (name, spans)
    };
    let mut coverage: HashMap<String, Spans> = reporters.into_iter().map(pending).collect();
    for (name, spans) in &mut coverage {
        spans.extend(app.store.coverage_of(name, window).await?);
    }
    Ok(coverage)
}

/// A sweep or an import knows a subnet better, so one with any known switch is left alone.
async fn add_cables(writing: &mut WriteTransaction, cables: Vec<Cable>, now: Time) -> anyhow::Result<usize> {
    if cables.is_empty() {
        return Ok(0);
    }
    let known: Cabling = writing.latest_version().await?;
    let (known_nodes, offered) = (known.subnets(), Cabling { cables });
    let subnets = offered.subnets();
    let switches = offered.cables.iter().flat_map(|cable| &cable.ends).filter(|end| end.kind == NodeKind::Switch);
    let known_subnets: HashSet<usize> =
        switches.filter(|end| known_nodes.contains_key(&end.node)).map(|end| subnets[&end.node]).collect();
    let is_new = |cable: &Cable| {
        cable
            .ends
            .iter()
            .all(|end| !known_subnets.contains(&subnets[&end.node]) && !known_nodes.contains_key(&end.node))
    };
    let cables = offered.cables.into_iter().filter(is_new).map(|cable| Cable::new(cable.ends, None)).collect();
    Ok(topology::write(writing, Import { cables, ..Import::default() }, &Default::default(), now).await?.links)
}

pub async fn add_jobs(app: &App, mut reports: Vec<JobReport>) -> ServiceResult<JobsAdded> {
    if reports.len() > MOST_JOBS {
        return Err(ServiceError::invalid(format!("one upload holds at most {MOST_JOBS} jobs")));
    }
    reports.iter().try_for_each(|it| check::job(&it.cluster, &it.id, &it.run)).map_err(ServiceError::Invalid)?;
    // An earlier attempt would renumber the later ones that are already in the answer.
    reports.sort_by_key(|report| report.run.started);
    let oldest = app.store.read().await?.horizons().await?.diagnoses;
    let (mut writing, now, mut added) = (app.store.write().await?, app.clock.now(), JobsAdded::default());
    for JobReport { cluster, id, run } in reports {
        if !run.ended.is_some_and(|ended| (oldest..=now - LEAST_AGE_OF_JOBS).contains(&ended)) {
            added.skipped += 1;
            continue;
        }
        // A script reports a job with no cluster, and with a start by its own clock.
        let is_same = |job: &Job| match job.cluster.is_empty() {
            true => (job.run.started - run.started).abs() <= MINUTE,
            false => job.cluster == cluster && job.run.started == run.started,
        };
        let attempts = writing.attempts(&id).await?;
        let known =
            attempts.into_iter().find(|it| it.job.id == id && !it.job.is_unreported_by_scheduler() && is_same(&it.job));
        let stored = match known {
            Some(known) if known.job.cluster != cluster || known.job.run.state.is_some() => {
                added.known += 1;
                known
            }
            _ => {
                added.added += 1;
                let stored = writing.put_job(&cluster, &id, &run, now).await?;
                writing.mark_backfilled(stored.key).await?;
                stored
            }
        };
        added.without_output.extend((stored.log_bytes_kept == 0).then_some(stored.job));
    }
    writing.commit().await?;
    Ok(added)
}
