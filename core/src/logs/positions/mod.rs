//! Gathers what a log says of each rank's place in the collectives, and lines the ranks up.

mod groups;
mod lines;
mod ras;

use std::collections::BTreeMap;

use self::lines::{Statement, Status};
use self::ras::RasReports;
use super::LogFacts;
use super::row::Subject;
use super::view::Entry;
use crate::collectives::{Call, LineUp, Ranks};

/// A rank can time out in several groups, and in several collectives of each.
const MOST_PER_RANK: usize = 8;
/// In seconds. A rank that times out again later than this has been started anew.
const OUTLIVES_A_TIMEOUT: u32 = 300;

#[derive(Default)]
pub struct Positions {
    /// By the job's own rank where the line gives it (`true`), and else by the rank within an unnamed group.
    ranks: BTreeMap<(bool, u32), Said>,
    /// By group, and by rank within it: the collective that a desync report gives, and whether it was finished.
    desync: BTreeMap<String, BTreeMap<u32, (u64, bool)>>,
    /// The group that a desync report would be about. `None` if its ranks cannot be told.
    latest_group: Option<String>,
    fingerprints: BTreeMap<u32, Call>,
    /// The ranks below this agree with rank 0, since a rank names the first that differs from it.
    agreeing: u32,
    missed_barrier: Ranks,
    files: BTreeMap<String, Run>,
    /// torchrun started the ranks, so a scheduler's task is a host's launcher and no rank.
    pub has_torchrun: bool,
    pub ras: RasReports,
}

/// Where in a file a line is. torchrun can start the ranks again after a failure.
#[derive(Clone, Copy, Default)]
struct Run {
    number: u32,
    launcher_reports: u32,
}

/// What one rank printed.
#[derive(Default)]
struct Said {
    file: String,
    run: Run,
    /// Of its first timeout, as [`lines::stamp`] gives it.
    stamp: Option<u32>,
    timeouts: Vec<Timeout>,
    statuses: Vec<Status>,
    /// It waited in a collective that has no number.
    has_waited: bool,
}

#[derive(PartialEq)]
struct Timeout {
    local: u32,
    sequence: u64,
    call: Option<Call>,
    group_size: Option<u32>,
}

impl Positions {
    /// `subject` is that of a row that is anchored in the line.
    pub fn read(&mut self, file: &str, entry: &Entry, subject: Option<Subject>) {
        let (text, label) = (&entry.piece.text[..], &entry.piece.label);
        self.ras.read_line(text, subject == Some(Subject::Ras));
        if subject == Some(Subject::Launcher) {
            self.has_torchrun = true;
            self.files.get_mut(file).into_iter().for_each(|run| run.launcher_reports += 1);
        }
        if subject == Some(Subject::Restart) {
            self.forget(|said| said.file == file);
        }
        if !matches!(subject, Some(Subject::Position | Subject::Wait)) {
            return;
        }
        for (index, text) in lines::by_rank(text).enumerate() {
            // The C++ runtime repeats a timeout without the rank's label.
            let is_echo = memchr::memmem::find(text, b"terminated with exception").is_some();
            let global = lines::global_rank(text).or(label.rank.filter(|_| label.is_global));
            match lines::read(text, label.rank).filter(|_| global.is_some() || !is_echo) {
                Some(statement) => _ = self.add(file, global, statement, lines::stamp(text)),
                None if subject == Some(Subject::Wait) && index == 0 => {
                    self.note_wait(file, global.map(|rank| (true, rank)))
                }
                None => {}
            }
        }
    }

    /// Drops what belongs to an earlier start of the ranks.
    fn forget(&mut self, is_earlier: impl Fn(&Said) -> bool) {
        self.ranks.retain(|_, said| !is_earlier(said));
        (self.desync, self.fingerprints, self.agreeing, self.missed_barrier) = Default::default();
    }

    pub fn finish(mut self, facts: &LogFacts) -> Vec<LineUp> {
        let ras = std::mem::take(&mut self.ras).finish();
        let last_run = self.ranks.values().map(|said| said.run.number).max().unwrap_or(0);
        let has_labels = self.ranks.keys().any(|(is_global, _)| *is_global);
        self.ranks.retain(|(is_global, _), said| said.run.number == last_run && *is_global == has_labels);
        groups::line_up(&self, facts).into_iter().chain(ras).collect()
    }

    fn said(&mut self, file: &str, rank: (bool, u32)) -> Option<&mut Said> {
        if !self.files.contains_key(file) {
            self.files.insert(file.to_owned(), Run::default());
        }
        let run = self.files[file];
        let new = || Said { file: file.to_owned(), run, ..Said::default() };
        let said = self.ranks.entry(Some(rank).filter(|(_, rank)| *rank < Ranks::MOST)?).or_insert_with(new);
        if said.run.number < run.number {
            *said = new();
        }
        Some(said)
    }

    fn note_wait(&mut self, file: &str, rank: Option<(bool, u32)>) {
        rank.and_then(|rank| self.said(file, rank)).into_iter().for_each(|said| said.has_waited = true);
    }

    fn add(&mut self, file: &str, global: Option<u32>, statement: Statement, stamp: Option<u32>) -> Option<()> {
        let key = |local: u32| (global.is_some(), global.unwrap_or(local));
        match statement {
            Statement::Timeout { local, sequence: None, .. } => self.note_wait(file, Some(key(local))),
            Statement::Timeout { local, sequence: Some(sequence), call, group_size } => {
                self.latest_group = (key(local).1 == local).then(String::new);
                self.begin_run_if_restarted(file, key(local), sequence);
                let earlier = self.ranks.get(&key(local)).and_then(|said| said.stamp);
                if let Some((_, now)) = earlier.zip(stamp).filter(|(earlier, now)| *now > earlier + OUTLIVES_A_TIMEOUT)
                {
                    self.forget(|said| said.stamp.is_none_or(|stamp| stamp + OUTLIVES_A_TIMEOUT < now));
                }
                let said = self.said(file, key(local))?;
                said.stamp = said.stamp.or(stamp);
                add_once(&mut said.timeouts, Timeout { local, sequence, call, group_size });
            }
            Statement::Status(status) => {
                if status.entered > status.completed {
                    self.latest_group = Some(status.group.clone());
                }
                add_once(&mut self.said(file, key(status.local))?.statuses, status);
            }
            Statement::Desync { ranks, sequence, has_finished } => {
                let group = self.latest_group.clone().or(self.ranks.is_empty().then(String::new))?;
                let ranks = ranks.into_iter().filter(|rank| *rank < Ranks::MOST);
                if self.desync.len() < MOST_PER_RANK || self.desync.contains_key(&group) {
                    self.desync.entry(group).or_default().extend(ranks.map(|rank| (rank, (sequence, has_finished))));
                }
            }
            Statement::Fingerprints { own: (local, call), other } => {
                let rank = Some(key(local).1).filter(|rank| *rank < Ranks::MOST)?;
                self.fingerprints.insert(rank, call);
                // In a smaller group, the other rank's number is not the job's.
                let (other, call) = other.filter(|(other, _)| rank == local && *other < Ranks::MOST)?;
                self.fingerprints.entry(other).or_insert(call);
                if other > 0 {
                    self.agreeing = self.agreeing.max(other);
                    let own = self.fingerprints[&rank].clone();
                    self.fingerprints.entry(0).or_insert(own);
                }
            }
            Statement::Barrier(ranks) => {
                self.note_wait(file, Some(key(0)));
                // The group's first rank prints it, so any other rank of the job shows that the group is a smaller one.
                if key(0).1 == 0 && ranks.len() >= self.missed_barrier.len() {
                    self.missed_barrier = ranks.into_iter().collect();
                }
            }
        }
        Some(())
    }

    /// A rank that times out again, after its launcher has reported a failure, has been started anew.
    fn begin_run_if_restarted(&mut self, file: &str, rank: (bool, u32), sequence: u64) {
        if let Some((said, run)) = self.ranks.get(&rank).zip(self.files.get_mut(file))
            && run.launcher_reports > said.run.launcher_reports
            && run.number == said.run.number
            && said.timeouts.first().is_some_and(|earlier| earlier.sequence != sequence)
        {
            run.number += 1;
            self.desync.clear();
        }
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MOST_PER_RANK && !list.contains(&item) {
        list.push(item);
    }
}
