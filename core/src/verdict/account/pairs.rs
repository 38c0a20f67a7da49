//! How many transport errors each host reported about each peer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::logs::{Fault, LogError};
use crate::model::WcStatus;
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::pairs::Resolver;

/// A lookup can visit every error, so after this many names stay as printed.
const MOST_LOOKUPS: usize = 256;

type Hosts = (Option<String>, Option<String>);

/// Error counts by reporting host and peer. `None` is an unknown host. Flushes and repeats are not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<(Hosts, u64)>", into = "Vec<(Hosts, u64)>")]
pub struct PairCounts(pub BTreeMap<Hosts, u64>);

// JSON's keys are strings, so it is stored as a list.
impl From<Vec<(Hosts, u64)>> for PairCounts {
    fn from(counts: Vec<(Hosts, u64)>) -> PairCounts {
        PairCounts(counts.into_iter().collect())
    }
}

impl From<PairCounts> for Vec<(Hosts, u64)> {
    fn from(counts: PairCounts) -> Self {
        counts.0.into_iter().collect()
    }
}

impl PairCounts {
    /// For a log alone, where a rank, LID or address has to stand for its host.
    pub fn as_printed(errors: &[LogError]) -> PairCounts {
        PairCounts::by(errors, printed)
    }

    fn by<'a>(errors: &'a [LogError], mut hosts: impl FnMut(&'a LogError) -> Hosts) -> PairCounts {
        let mut counts = BTreeMap::new();
        errors
            .iter()
            .filter(|error| is_between_two(error))
            .for_each(|error| *counts.entry(hosts(error)).or_default() += 1);
        PairCounts(counts)
    }
}

fn is_between_two(error: &LogError) -> bool {
    matches!(error.fault, Fault::Completion | Fault::AsyncEvent | Fault::TransportTimeout | Fault::ConnectionSetup)
        && !error.repeats
        && error.wc_status != Some(WcStatus::FLUSHED)
}

fn printed(error: &LogError) -> Hosts {
    let rank = |rank: Option<u32>| rank.map(|rank| format!("rank {rank}"));
    let lid = || error.peer_lid.filter(|lid| *lid != 0).map(|lid| format!("LID {lid}"));
    let peer = error.peer_host.clone().or_else(|| error.peer_addr.clone()).or_else(lid);
    (error.host.clone().or_else(|| rank(error.rank)), peer.or_else(|| rank(error.peer_rank)))
}

pub(super) fn of(context: &RuleContext) -> PairCounts {
    let (resolver, mut known) = (Resolver::new(context.case, context.timing.run), BTreeMap::<_, Hosts>::new());
    let spelt = |name: String| context.case.fabric.hosts.resolve(&name).map(String::from).unwrap_or(name);
    PairCounts::by(&context.case.log.errors, |error| {
        let names = printed(error);
        // Lines with no host or rank may each come from a different sender.
        let key = (names.clone(), names.0.is_none().then_some(error.place.line));
        if known.len() >= MOST_LOOKUPS && !known.contains_key(&key) {
            return (names.0.map(spelt), names.1.map(spelt));
        }
        let resolve = || {
            let pair = resolver.pair(error);
            (pair.own.host.or(names.0), pair.peer.host.or(names.1))
        };
        known.entry(key).or_insert_with(resolve).clone()
    })
}
