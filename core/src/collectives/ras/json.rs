//! What `ncclras -f json` prints.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

use super::{Communicator, KEPT_REPORTS, Process, Report};
use crate::collectives::bounded;

static START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\{\s*"nccl_version"\s*:\s*"[^"]*"\s*,\s*"cuda_runtime_version""#).expect("a constant pattern")
});

#[derive(Deserialize)]
struct Answer {
    communicators: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    hash: String,
    #[serde(default)]
    secondary_hash: String,
    size: usize,
    ranks: Vec<Member>,
    #[serde(default)]
    missing_ranks: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    rank: u32,
    host: String,
    pid: u32,
    #[serde(default)]
    nvml_dev: i32,
    #[serde(default)]
    status: Status,
    #[serde(default)]
    collective_counts: BTreeMap<String, u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    unresponsive: bool,
    considered_dead: bool,
}

/// Whether a report begins within the first bytes of a file.
pub fn is_json(head: &[u8]) -> bool {
    START.is_match(head)
}

/// The last reports of a text, which may hold other lines around them.
pub fn read_json(text: &[u8]) -> Result<Vec<Report>, String> {
    let starts: Vec<usize> = START.find_iter(text).map(|found| found.start()).collect();
    let read = |start: &usize| {
        let answer = Answer::deserialize(&mut serde_json::Deserializer::from_slice(&text[*start..]));
        answer.map(report).map_err(|error| format!("it is not a whole RAS report ({error})"))
    };
    starts[starts.len().saturating_sub(KEPT_REPORTS)..].iter().map(read).collect()
}

impl Member {
    fn process(&self) -> Process {
        Process { address: bounded(&self.host), pid: self.pid }
    }
}

fn report(Answer { communicators }: Answer) -> Report {
    let members = || communicators.iter().flat_map(|it| it.ranks.iter().chain(&it.missing_ranks));
    let gpus = std::collections::BTreeSet::from_iter(members().map(|it| (&it.host, it.pid, it.nvml_dev))).len();
    // A rank that answered, and is only not in the communicator yet or any more, is missing too.
    let is_silent = |it: &&Member| it.status.unresponsive || it.status.considered_dead;
    let communicator = |listed: &Listed| {
        let all = listed.ranks.iter().chain(&listed.missing_ranks);
        let mut communicator = Communicator {
            hash: bounded(format!("{} {}", listed.hash, listed.secondary_hash).trim_end()),
            is_world: listed.size == gpus,
            members: all.map(|it| (it.rank, Some(it.process()))).collect(),
            missing: listed.missing_ranks.iter().filter(is_silent).map(|it| it.rank).collect(),
            ..Communicator::default()
        };
        for member in &listed.ranks {
            for (operation, count) in &member.collective_counts {
                let share = communicator.launched.entry(bounded(operation)).or_default().entry(*count).or_default();
                share.count += 1;
                share.ranks.push(member.rank);
            }
        }
        communicator
    };
    Report {
        size: u32::try_from(gpus).ok(),
        unresponsive: members().filter(is_silent).map(Member::process).collect(),
        communicators: communicators.iter().map(communicator).collect(),
    }
}
