//! Finds the links that need a visit, in what other tools printed.
//!
//! `formats` reads each file into snapshots. `runs` puts those in order and joins them by port, `links` pairs the ports,
//! and `rules` judges each link. `among_logs` picks such files out of what `diagnose` is given.

mod among_logs;
mod changes;
mod counters;
mod diagnosis;
mod formats;
mod links;
mod report;
mod rules;
mod runs;
mod snapshot;
#[cfg(test)]
mod tests;
mod unseen;

pub use self::among_logs::{AmongLogs, ToolOutput};
pub use self::formats::{HEAD_BYTES, Refusal, check_head};
pub use self::report::{Audit, Change, ChangeKind, FileRead, Finding, PortDetails, Severity};
use self::runs::Site;
use self::snapshot::Snapshot;
use crate::links::Thresholds;

/// A `db_csv` of this size describes about 250,000 ports.
pub const MAX_FILE_BYTES: usize = 512 << 20;
/// Over all files. Each of ibdiagnet's files has one for each port.
const MOST_READINGS: usize = 2_000_000;

/// The files of one audit. Those that state no time are taken to be in order, the oldest first.
#[derive(Default)]
pub struct Inputs {
    snapshots: Vec<Snapshot>,
    files: Vec<FileRead>,
    readings: usize,
    /// What could not be read, in sentences.
    unread: Vec<String>,
    has_gaps: bool,
}

impl Inputs {
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), Refusal> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Refusal::TooLarge(MAX_FILE_BYTES >> 20));
        }
        let mut snapshots = formats::read(name, &crate::text::plain(bytes))?;
        let readings = snapshots.iter().map(|it| it.ports.len().max(it.cables.len())).sum::<usize>();
        if self.readings + readings > MOST_READINGS {
            return Err(Refusal::TooManyPorts(MOST_READINGS));
        }
        self.readings += readings;
        let mut formats = Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.format.name()));
        formats.dedup();
        self.files.push(FileRead { name: name.to_owned(), format: formats.join(", "), time: snapshots[0].time });
        self.has_gaps |= snapshots.iter().any(|snapshot| !snapshot.gaps.is_empty());
        let gaps = snapshots.iter_mut().flat_map(|snapshot| snapshot.gaps.drain(..));
        self.unread.extend(gaps.map(|gap| format!("{name} {gap}.")));
        self.snapshots.append(&mut snapshots);
        Ok(())
    }

    /// Has the audit say that a file was not read.
    pub fn note_unread(&mut self, sentence: String) {
        self.unread.push(sentence);
    }

    /// `None` if no file was read.
    pub fn audit(self, thresholds: &Thresholds) -> Option<Audit> {
        self.files.first()?;
        let (has_gaps, mut unseen) = (self.has_gaps, self.unread);
        unseen.extend(unseen::of_files(&self.snapshots));
        let site = Site::of(self.snapshots);
        let links = links::of(&site);
        let judged = rules::judge(&links, thresholds);
        unseen.extend(unseen::of_links(&site, &links));
        let cables = || links.iter().filter(|link| link.is_cable_in_use());
        let observed = cables().filter(|link| link.is_observed()).count();
        Some(Audit {
            links: links.iter().filter(|link| link.is_in_use()).count(),
            observed,
            unobserved: cables().count() - observed,
            unlisted_ports: site.unlisted_ports,
            is_partial: has_gaps || cables().any(|link| link.has_old_counts(&site)),
            findings: judged.findings,
            changes: changes::of(&site, &links),
            minor: judged.minor,
            explained: judged.explained,
            unseen,
            ports: links.iter().flat_map(|link| &link.ends).filter_map(PortDetails::of).collect(),
            files: self.files,
        })
    }
}
