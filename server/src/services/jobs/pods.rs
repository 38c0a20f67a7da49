//! What a diagnosis needs of a job's pods.

use std::collections::BTreeSet;
use std::net::IpAddr;

use fabricwatch_core::logs::LogFacts;
use fabricwatch_core::model::{PodLog, PodRun, Time, short_name};
use fabricwatch_core::verdict::pods::unread_logs;
use fabricwatch_store::{KeptPiece, Store, StoredJob};

const MOST_PEERS: usize = 16;
const MOST_JOBS_OF_A_PEER: u32 = 4;

/// Empty unless Kubernetes ran the job.
pub async fn of(store: &Store, job: &StoredJob) -> anyhow::Result<Vec<PodRun>> {
    if job.job.run.kubernetes.is_some() { store.pods(job.key).await } else { Ok(Vec::new()) }
}

/// Leaves out sidecars' logs, and puts the log of the pod that failed first at the end, where the last words are read.
pub fn arrange(log: &mut Vec<KeptPiece>, pods: &[PodRun], now: Time) {
    if pods.is_empty() {
        return;
    }
    let runs = BTreeSet::from_iter(pods.iter().map(PodRun::key));
    log.retain(|kept| PodLog::parse(&kept.source).is_none_or(|log| runs.contains(&log.key())));
    let first = PodRun::first_failure(pods, now).map(|(run, _)| run.key());
    log.sort_by_cached_key(|kept| (PodLog::parse(&kept.source).map(PodLog::key) == first, kept.source.clone()));
}

/// Says which pods' logs are missing.
pub async fn unread(store: &Store, job: &StoredJob, pods: &[PodRun]) -> anyhow::Result<Option<String>> {
    if pods.is_empty() {
        return Ok(None);
    }
    let paths = store.followed_paths(job.key).await?;
    let read = BTreeSet::from_iter(paths.iter().filter_map(|path| PodLog::parse(path)).map(PodLog::key));
    // A pod that an earlier attempt began has its first lines there.
    let is_unread = |run: &&PodRun| run.started >= job.job.run.started && !read.contains(&run.key());
    Ok(unread_logs(&Vec::from_iter(pods.iter().filter(is_unread))))
}

/// Other jobs' pods that the errors name as peers. Only those of its own namespace count, since users can write a
/// pod's addresses.
pub async fn peers(store: &Store, job: &StoredJob, facts: &LogFacts, now: Time) -> anyhow::Result<Vec<PodRun>> {
    let (run, mut peers) = (&job.job.run, Vec::new());
    if facts.pods.is_empty() {
        return Ok(peers);
    }
    let own = BTreeSet::from_iter(facts.pods.iter().flat_map(PodRun::aliases));
    let alias =
        |text: &String| text.parse::<IpAddr>().map_or_else(|_| short_name(text), |ip| ip.to_canonical().to_string());
    let named = facts.errors.iter().flat_map(|error| error.peer_addr.iter().chain(&error.peer_host)).map(alias);
    for alias in BTreeSet::from_iter(named).difference(&own).take(MOST_PEERS) {
        let others = store.jobs_with_pod(alias, run.span(now), MOST_JOBS_OF_A_PEER).await?;
        for other in others.iter().filter(|other| other.job.run.user == run.user) {
            let was_it = |pod: &PodRun| {
                pod.aliases().any(|it| it == *alias) && pod.end.as_ref().is_none_or(|end| end.time >= run.started)
            };
            peers.extend(store.pods(other.key).await?.into_iter().filter(was_it));
        }
    }
    Ok(peers)
}
