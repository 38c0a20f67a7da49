//! The lines in which PyTorch says how far a rank got. A rank in them counts within its process group.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::collectives::{Call, bounded};
use crate::logs::clean::compile;

pub enum Statement {
    /// The watchdog gave up on a collective. A send or receive has no number that other ranks share.
    Timeout {
        local: u32,
        sequence: Option<u64>,
        call: Option<Call>,
        group_size: Option<u32>,
    },
    Status(Status),
    /// From a desync report: these ranks entered this collective, and are still in it or have finished it.
    Desync {
        ranks: Vec<u32>,
        sequence: u64,
        has_finished: bool,
    },
    /// What the printing rank called, and what the first rank that differs from it did.
    Fingerprints {
        own: (u32, Call),
        other: Option<(u32, Call)>,
    },
    /// These did not come to a monitored barrier.
    Barrier(Vec<u32>),
}

#[derive(Clone, PartialEq)]
pub struct Status {
    /// Empty for the default group.
    pub group: String,
    pub local: u32,
    pub entered: u64,
    pub completed: u64,
}

static GLOBAL: LazyLock<Regex> = LazyLock::new(|| compile(r"\[rank(?<rank>\d+)\]:\x20?\[[EW]"));
static STAMP: LazyLock<Regex> =
    LazyLock::new(|| compile(r"[EW](?<month>\d\d)(?<day>\d\d)\x20(?<hour>\d\d):(?<minute>\d\d):(?<second>\d\d)"));

static TIMEOUT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"Rank\x20(?<local>\d+)\]\x20(?:Watchdog\x20c|C)aught\x20collective\x20operation\x20timeout
          (?::\x20WorkNCCL\((?:SeqNum=(?<sequence>\d+),\x20)?OpType=(?<operation>\w+),\x20
             (?:NumelIn=(?<in>\d+),\x20NumelOut=(?<out>\d+))?)?
        | due\x20to\x20timeout\x20on\x20rank\x20(?<new>\d+)",
    )
});
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"\[(?:PG\x20(?:ID\x20\d+\x20PG\x20GUID\x20)?(?<group>\w+)\x20?(?:\((?<description>[^)]*)\))?\x20?)?Rank\x20(?<local>\d+)\]
          .*?[Ll]ast\x20enqueued\x20(?:NCCL\x20)?work:\x20(?<entered>-?\d+),
          .*?last\x20completed\x20(?:NCCL\x20)?work:\x20(?<completed>-?\d+)",
    )
});
/// A line that begins with one rank in brackets has lost it: that looks like a launcher's label.
static DESYNC: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:\[(?<ranks>[\d,\x20]+)\]\x20|^\x20?)
          (?: (?:Timeout\x20at\x20collective:\x20\w+, | joined\x20but\x20didn't\x20finish\x20collective)\x20\#(?<in>\d+)
            | finished\x20collective\x20\#(?<past>\d+)
            | are\x20the\x20lagging\x20ranks )",
    )
});
static FINGERPRINT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"Rank\x20(?<rank>\d+)\x20is\x20running\x20(?:inconsistent\x20)?collective:\x20CollectiveFingerPrint\(
          (?:SequenceNumber=(?<sequence>\d+),?\x20?)?OpType=(?<operation>\w+)
          (?:,\x20TensorShape=(?<shape>\[[\d,\x20]*\]),\x20TensorDtypes=(?<type>\w+))?",
    )
});
static BARRIER: LazyLock<Regex> =
    LazyLock::new(|| compile(r"Ranks?\x20(?<ranks>\d[\d,\x20]*)\x20failed\x20to\x20pass\x20monitoredBarrier"));

fn text<'a>(found: &Captures<'a>, name: &str) -> Option<&'a str> {
    str::from_utf8(found.name(name)?.as_bytes()).ok()
}

fn number<T: std::str::FromStr>(found: &Captures, name: &str) -> Option<T> {
    text(found, name)?.parse().ok()
}

fn list(found: &Captures) -> Option<Vec<u32>> {
    Some(text(found, "ranks")?.split(',').filter_map(|rank| rank.trim().parse().ok()).collect())
}

/// The job's own number for the printing rank, where a progress bar came before its label.
pub fn global_rank(line: &[u8]) -> Option<u32> {
    number(&GLOBAL.captures(line)?, "rank")
}

/// Cuts a line before each further rank's label: ranks write to one file, and a line's end can come late.
pub fn by_rank(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let cuts: Vec<usize> =
        [0].into_iter().chain(GLOBAL.find_iter(line).map(|found| found.start())).chain([line.len()]).collect();
    (1..cuts.len()).map(move |at| &line[cuts[at - 1]..cuts[at]])
}

/// The line's time in seconds, good only for comparing with that of the same rank's other lines.
pub fn stamp(line: &[u8]) -> Option<u32> {
    let found = STAMP.captures(line)?;
    let parts = [("month", 12), ("day", 31), ("hour", 24), ("minute", 60), ("second", 60)];
    parts.into_iter().try_fold(0, |sum, (name, scale)| Some(sum * scale + number::<u32>(&found, name)?))
}

/// `label` is the rank in a prefix that has been taken off the line.
pub fn read(line: &[u8], label: Option<u32>) -> Option<Statement> {
    if let Some(found) = TIMEOUT.captures(line) {
        return timeout(&found);
    }
    if let Some(found) = STATUS.captures(line) {
        let group = match (text(&found, "group"), text(&found, "description")) {
            (None | Some("0"), _) | (_, Some("default_pg")) => String::new(),
            (Some(name), None | Some("" | "undefined")) => bounded(name),
            (Some(name), Some(description)) => format!("{} ({})", bounded(name), bounded(description)),
        };
        // Before the first collective these are -1, which some releases print without its sign.
        let count = |name| number::<i64>(&found, name).map_or(0, |count| count.max(0) as u64);
        let (local, entered, completed) = (number(&found, "local")?, count("entered"), count("completed"));
        return Some(Statement::Status(Status { group, local, entered, completed }));
    }
    if let Some(found) = DESYNC.captures(line) {
        let (ranks, inside) = (list(&found).or(label.map(|rank| vec![rank]))?, number(&found, "in"));
        let sequence = inside.or(number(&found, "past")).unwrap_or(0);
        return Some(Statement::Desync { ranks, sequence, has_finished: inside.is_none() });
    }
    if let Some(found) = BARRIER.captures(line) {
        return list(&found).map(Statement::Barrier);
    }
    let mut calls = FINGERPRINT.captures_iter(line).filter_map(|found| fingerprint(&found));
    Some(Statement::Fingerprints { own: calls.next()?, other: calls.next() })
}

fn timeout(found: &Captures) -> Option<Statement> {
    let operation = text(found, "operation");
    let is_transfer = operation.is_some_and(|name| name.starts_with("RECV") || ["SEND", "COALESCED"].contains(&name));
    let (given, taken): (Option<u64>, Option<u64>) = (number(found, "in"), number(found, "out"));
    let call = operation.map(|name| Call {
        operation: bounded(name),
        input: given
            .filter(|_| Call::has_equal_inputs(name))
            .map(|count| format!("{count} elements"))
            .unwrap_or_default(),
    });
    // An all-gather's output is its input times the group's size, and a reduce-scatter's the other way round.
    let sizes = match operation {
        Some("_ALLGATHER_BASE") => taken.zip(given),
        Some("_REDUCE_SCATTER_BASE") => given.zip(taken),
        _ => None,
    };
    Some(Statement::Timeout {
        local: number(found, "local").or(number(found, "new"))?,
        sequence: number(found, "sequence").filter(|_| !is_transfer),
        call,
        group_size: sizes.and_then(|(all, each)| all.checked_div(each)?.try_into().ok()),
    })
}

fn fingerprint(found: &Captures) -> Option<(u32, Call)> {
    let tensor = text(found, "shape").zip(text(found, "type")).map(|(shape, kind)| format!("{shape} {kind}"));
    // The ranks may differ in nothing but how many collectives they have called.
    let sequence = text(found, "sequence").map(|sequence| format!("(#{sequence})"));
    let input = bounded(&Vec::from_iter(tensor.into_iter().chain(sequence)).join(" "));
    Some((number(found, "rank")?, Call { operation: bounded(text(found, "operation")?), input }))
}
