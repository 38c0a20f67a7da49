//! The reports of NCCL's RAS service, as text and as JSON. The formats are those of NCCL 2.24 to 2.30.

mod json;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};

pub use self::json::{is_json, read_json};
pub use self::text::TextReader;
use super::{Call, Culprit, Lapse, LineUp, Ranks, Source, Wait};

const MOST_CULPRITS: usize = 8;
/// Only the last two reports are compared.
const KEPT_REPORTS: usize = 2;

/// One answer of RAS.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// How many ranks the job has, if the report says.
    size: Option<u32>,
    /// The processes that did not answer, or that RAS considers dead.
    unresponsive: BTreeSet<Process>,
    communicators: Vec<Communicator>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Process {
    address: String,
    pid: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Communicator {
    hash: String,
    /// It has every rank of the job, so its ranks are the job's.
    is_world: bool,
    /// Its ranks that the report names, with their processes where those are given.
    members: BTreeMap<u32, Option<Process>>,
    missing: BTreeSet<u32>,
    /// For each operation, the ranks by how many of it they have launched.
    launched: BTreeMap<String, BTreeMap<u64, Share>>,
}

/// Some of a communicator's ranks. A text report counts a large share without naming its ranks.
#[derive(Clone, Debug, Default, PartialEq)]
struct Share {
    count: usize,
    ranks: Vec<u32>,
}

/// The ranks of one communicator that have launched fewer of an operation than the others.
struct Lag<'a> {
    communicator: &'a Communicator,
    operation: &'a str,
    behind: Vec<u32>,
    ahead: Vec<u32>,
    sequence: u64,
}

impl Communicator {
    fn lag(&self) -> Option<Lag<'_>> {
        let lags = self.launched.iter().filter(|(_, shares)| shares.len() > 1).filter_map(|(operation, shares)| {
            let (count, lowest) = shares.first_key_value()?;
            let ahead = shares.values().skip(1).flat_map(|share| share.ranks.iter().copied()).collect();
            let is_minority = 2 * lowest.count <= shares.values().map(|share| share.count).sum();
            let behind = if is_minority { lowest.ranks.clone() } else { Vec::new() };
            Some(Lag { communicator: self, operation, behind, ahead, sequence: count.saturating_add(1) })
        });
        lags.min_by_key(|lag| (lag.behind.is_empty(), lag.behind.len()))
    }

    fn process(&self, rank: u32) -> Option<&Process> {
        self.members.get(&rank)?.as_ref()
    }
}

impl Report {
    /// The job's rank of each process that a communicator of the whole job names.
    fn ranks(&self) -> BTreeMap<&Process, u32> {
        let members = self.communicators.iter().filter(|it| it.is_world).flat_map(|it| &it.members);
        members.filter_map(|(rank, process)| Some((process.as_ref()?, *rank))).collect()
    }

    /// Whether any count differs from that of an `earlier` report, so that the job is making progress.
    fn has_moved_since(&self, earlier: &Report) -> bool {
        let before: BTreeMap<&str, &Communicator> = earlier.communicators.iter().map(|it| (&*it.hash, it)).collect();
        let highest =
            |it: &Communicator| Vec::from_iter(it.launched.values().filter_map(|by| by.keys().last().copied()));
        let has_moved = |now: &Communicator| before.get(&*now.hash).is_some_and(|then| highest(then) != highest(now));
        self.communicators.iter().any(has_moved)
    }

    fn silent(&self) -> Vec<Culprit> {
        let ranks = self.ranks();
        let mut culprits: Vec<Culprit> =
            self.unresponsive.iter().map(|it| culprit(Lapse::Unresponsive, ranks.get(it).copied(), Some(it))).collect();
        // An older report names the missing ranks and the missing processes apart.
        let world = self.communicators.iter().find(|it| it.is_world && !it.missing.is_empty());
        if let Some(world) = world.filter(|_| culprits.iter().all(|it| it.ranks.is_empty())) {
            let hosts: BTreeSet<String> = self.unresponsive.iter().map(|it| it.address.clone()).collect();
            let pid = self.unresponsive.first().filter(|_| self.unresponsive.len() == 1).map(|it| it.pid);
            let (ranks, hosts) =
                (world.missing.iter().copied().collect(), hosts.into_iter().take(MOST_CULPRITS).collect());
            culprits = vec![Culprit { lapse: Lapse::Unresponsive, ranks, hosts, pid, ..Culprit::default() }];
        }
        culprits
    }

    /// The ranks that are behind in one communicator and ahead in none, and the waits, that communicator's first.
    fn lagging(&self) -> (Vec<Culprit>, Vec<Wait>) {
        let (ranks, lags) = (self.ranks(), Vec::from_iter(self.communicators.iter().filter_map(Communicator::lag)));
        let ahead = lags.iter().flat_map(|lag| lag.ahead.iter().filter_map(|rank| lag.communicator.process(*rank)));
        let ahead: BTreeSet<&Process> = ahead.collect();
        let job_rank = |it: &Communicator, rank: u32| match it.is_world {
            true => Some(rank),
            false => ranks.get(it.process(rank)?).copied(),
        };
        let describe = |Lag { communicator, operation, behind, ahead: waiting, sequence }: &Lag| {
            let idle = behind.iter().filter(|rank| communicator.process(**rank).is_none_or(|it| !ahead.contains(it)));
            let idle = idle
                .map(|rank| culprit(Lapse::NeverArrived, job_rank(communicator, *rank), communicator.process(*rank)));
            let of_job =
                |ranks: &[u32]| ranks.iter().filter_map(|rank| job_rank(communicator, *rank)).collect::<Ranks>();
            let absent = of_job(behind);
            // A text report does not name the majority.
            let is_unnamed = waiting.is_empty() && communicator.is_world && !absent.is_empty();
            let rest = (0..self.size.unwrap_or(0).min(Ranks::MOST)).filter(|rank| !absent.contains(*rank));
            let wait = Wait {
                group: if communicator.is_world { String::new() } else { communicator.hash.clone() },
                sequence: Some(*sequence),
                call: (!operation.is_empty())
                    .then(|| Call { operation: (*operation).to_owned(), input: String::new() }),
                waiting: if is_unnamed { rest.collect() } else { of_job(waiting) },
                absent,
                ..Wait::default()
            };
            (Vec::from_iter(idle.filter(|it| !it.ranks.is_empty() || it.pid.is_some())), wait)
        };
        let mut found: Vec<(Vec<Culprit>, Wait)> = lags.iter().map(describe).collect();
        found.sort_by_key(|(idle, _)| (idle.is_empty(), idle.len()));
        let culprits = found.first().map(|(idle, _)| idle.clone()).unwrap_or_default();
        (culprits, found.into_iter().map(|(_, wait)| wait).collect())
    }
}

fn culprit(lapse: Lapse, rank: Option<u32>, process: Option<&Process>) -> Culprit {
    let hosts = Vec::from_iter(process.map(|it| it.address.clone()));
    Culprit { lapse, ranks: rank.into_iter().collect(), hosts, pid: process.map(|it| it.pid), ..Culprit::default() }
}

/// What the last of these reports shows. Unequal counts are normal while they rise, so the one before is compared.
pub fn line_up(reports: &[Report]) -> Option<LineUp> {
    let (last, earlier) = reports.split_last()?;
    let has_moved = earlier.last().is_some_and(|earlier| last.has_moved_since(earlier));
    let (lagging, mut waits) = if has_moved { Default::default() } else { last.lagging() };
    let (silent, mut missing) = (last.silent(), Vec::new());
    if silent.is_empty() && earlier.is_empty() && !waits.is_empty() {
        missing
            .push("A second RAS report: unequal counts are normal in a working job, as long as they rise.".to_owned());
    }
    let mut culprits = [silent, lagging].concat();
    if culprits.len() > MOST_CULPRITS {
        // One culprit stands for many, without their pids.
        let hosts: BTreeSet<String> = culprits.iter().flat_map(|it| it.hosts.clone()).collect();
        let ranks = culprits.iter().flat_map(|it| it.ranks.iter()).collect();
        let hosts = hosts.into_iter().take(MOST_CULPRITS).collect();
        culprits = vec![Culprit { lapse: culprits[0].lapse, ranks, hosts, ..Culprit::default() }];
    }
    let (waiting, waits_omitted) = (Ranks::from_iter(waits.iter().flat_map(|it| it.waiting.iter())), waits.len());
    waits.truncate(MOST_CULPRITS);
    let mut line_up = LineUp {
        source: Source::Ras,
        ranks: (0..last.size.unwrap_or(0).min(Ranks::MOST)).collect(),
        is_size_known: last.size.is_some(),
        is_stuck: !culprits.is_empty(),
        waits_omitted: waits_omitted - waits.len(),
        culprits,
        waits,
        missing,
        ..LineUp::default()
    };
    line_up.waiting = waiting.without(&line_up.blamed());
    Some(line_up)
}
