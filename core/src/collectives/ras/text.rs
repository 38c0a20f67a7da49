//! What `ncclras` prints by default, a line at a time.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Communicator, KEPT_REPORTS, Process, Report, Share};
use crate::collectives::{Ranks, bounded};

const MOST_LINES: usize = 2 * Ranks::MOST as usize;

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let lines = [
        r"(?<start>Job summary$|Nodes Processes GPUs)",
        r"(?<table>Group Comms Nodes Ranks)",
        r"(?<group>\d+) (?<count>\d+) \d+ [\d-]+ (?<size>\d+) \d+ [A-Z]+ [A-Z,]+$",
        r"(?:\d+ \d+ )?\d+ \d+ (?<gpus>\d+)$",
        r"#?(?<in_group>\d+)-\d+ \((?<hash>[0-9a-f]+)\) (?<state>[A-Z]+)$",
        r"Process (?<lost>\d+) on node (?<lost_on>\S+) managing",
        r"The missing ranks?: (?<missing>[\d, -]+)$",
        r"Communicator ranks have different (?:(?<status>status)|(?:collective|(?<operation>\w+)) operation counts)",
        r"(?<share>\d+) ranks have (?:launched up to operation (?<up_to>\d+)|not launched any)",
        concat!(
            r"Rank (?<rank>\d+)(?<alone> has launched up to operation (?<own>\d+)| has not launched any operations)? -- ",
            r"(?:GPU \S+(?: \(NVML \d+\))? managed by process (?<pid>\d+) on node (?<node>\S+))?"
        ),
    ];
    Regex::new(&format!("^(?:{})", lines.join("|"))).expect("a constant pattern")
});

#[derive(Default)]
pub struct TextReader {
    reports: Vec<Report>,
    lines: usize,
    /// From the table: each group's number of communicators, and their size.
    groups: BTreeMap<u32, (u32, u32)>,
    has_table: bool,
    is_in_summary: bool,
    /// The communicator whose block is being read, by its index.
    current: Option<usize>,
    listing: Listing,
}

/// What the next lines that name a rank are a list of.
#[derive(Default)]
enum Listing {
    #[default]
    Other,
    Missing,
    /// An operation, and the count of the share that was announced last.
    Launched(String, u64),
}

fn number<T: std::str::FromStr>(found: &Captures, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

fn process(found: &Captures, pid: &str, address: &str) -> Option<Process> {
    Some(Process { pid: number(found, pid)?, address: bounded(found.name(address)?.as_str()) })
}

impl TextReader {
    /// Takes a line with single spaces, and none at its ends. Lines that are no part of a report are ignored.
    pub fn read(&mut self, line: &str) {
        let Some(found) = LINE.captures(line) else { return };
        let has = |name| found.name(name).is_some();
        // A report that was pasted in part begins at its table, or at a communicator.
        if has("start") && !self.is_in_summary || has("table") && self.has_table || self.reports.is_empty() {
            let mut reports = std::mem::take(&mut self.reports);
            reports.push(Report::default());
            reports.drain(..reports.len().saturating_sub(KEPT_REPORTS));
            *self = TextReader { reports, ..TextReader::default() };
        }
        self.lines += 1;
        self.is_in_summary = has("start") || self.is_in_summary && has("gpus");
        self.has_table |= has("table");
        if self.lines <= MOST_LINES {
            self.take(&found);
        }
    }

    /// The reports that say anything of communicators.
    pub fn finish(mut self) -> Vec<Report> {
        self.reports.pop_if(|last| !self.has_table && last.communicators.is_empty() && last.unresponsive.is_empty());
        self.reports
    }

    fn take(&mut self, found: &Captures) -> Option<()> {
        let report = self.reports.last_mut()?;
        if let Some(gpus) = number(found, "gpus").filter(|_| self.is_in_summary) {
            report.size = Some(gpus);
        } else if let Some(group) = number(found, "group") {
            self.groups.insert(group, (number(found, "count")?, number(found, "size")?));
        } else if let Some(lost) = process(found, "lost", "lost_on") {
            report.unresponsive.insert(lost);
        } else if let Some(group) = number::<u32>(found, "in_group") {
            let (hash, largest) = (bounded(&found["hash"]), self.groups.values().map(|(_, size)| *size).max());
            let is_world = match self.groups.get(&group) {
                Some((_, size)) if report.size.is_some() => report.size == Some(*size),
                Some((count, size)) => *count == 1 && Some(*size) == largest,
                None => false,
            };
            report.size = report.size.or(largest.filter(|_| is_world));
            // A communicator can have a block among the errors, and another among the warnings.
            let recent = report.communicators.iter().take(1000).position(|it| it.hash == hash);
            self.current = Some(recent.unwrap_or(report.communicators.len()));
            report.communicators.extend(recent.is_none().then(|| Communicator {
                hash,
                is_world,
                ..Default::default()
            }));
            self.listing = if &found["state"] == "INCOMPLETE" { Listing::Missing } else { Listing::Other };
        } else {
            self.listing.take(found, report.communicators.get_mut(self.current?)?);
        }
        Some(())
    }
}

impl Listing {
    fn take(&mut self, found: &Captures, communicator: &mut Communicator) {
        if let Some(ranks) = found.name("missing") {
            let ranks = Ranks::try_from(ranks.as_str().replace(' ', "")).unwrap_or_default();
            communicator.missing.extend(ranks.iter().take(Ranks::MOST as usize / 64));
        } else if found.name("status").is_some() {
            *self = Listing::Other;
        } else if found[0].starts_with("Communicator") {
            *self = Listing::Launched(found.name("operation").map(|it| bounded(it.as_str())).unwrap_or_default(), 0);
        } else if let (Some(count), Listing::Launched(operation, launched)) =
            (number::<u32>(found, "share"), &mut *self)
        {
            *launched = number(found, "up_to").unwrap_or(0);
            let share = Share { count: count as usize, ranks: Vec::new() };
            communicator.launched.entry(operation.clone()).or_default().insert(*launched, share);
        } else if let Some(rank) = number(found, "rank") {
            communicator.members.insert(rank, process(found, "pid", "node"));
            match self {
                Listing::Missing => _ = communicator.missing.insert(rank),
                Listing::Launched(operation, launched) => {
                    let own = found.name("alone").map(|_| number(found, "own").unwrap_or(0));
                    let shares = communicator.launched.entry(operation.clone()).or_default();
                    let share = shares.entry(own.unwrap_or(*launched)).or_default();
                    share.ranks.push(rank);
                    share.count = share.count.max(share.ranks.len());
                }
                Listing::Other => {}
            }
        }
    }
}
