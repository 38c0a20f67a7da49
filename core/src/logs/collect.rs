//! Joins the parts of split messages, and keeps a bounded number of errors.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::ending::Ending;
use super::links::Links;
use super::mail::Copies;
use super::positions::Positions;
use super::row::{Role, Subject};
use super::settle::Processes;
use super::view::Entry;
use super::{Fatality, Fault, Library, LogError, LogFacts, Place, settle};

/// The first errors, up to this many, are always kept.
const KEPT_IN_ANY_CASE: usize = 1000;
/// Up to this many, an error is kept if it is the first of its kind between its two hosts. Past it, only the first of a
/// kind is.
pub const MAX_ERRORS: usize = 5000;
const MAX_RANKS: usize = 100_000;
/// A whole help block can come between the parts of a message.
const MAX_LINES_APART: u64 = 100;
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub struct Collector {
    file: String,
    /// The rank whose output the file holds, if its name shows that.
    file_rank: Option<u32>,
    /// The latest errors, each with the name of the parts that it may still get.
    waiting: VecDeque<(Option<&'static str>, LogError)>,
    /// Hashes of the kinds, and of the kinds with their hosts, that have been kept.
    kept: HashSet<u64>,
    processes: Processes,
    links: Links,
    copies: Copies,
    /// For a kept error that a mail repeats, the line of its last copy.
    last_copies: HashMap<usize, u64>,
    /// The last survivable error past the limit. A job can survive thousands of exceptions, and die of the last.
    last_survivable: Option<LogError>,
    /// How each file ends, by its name.
    endings: BTreeMap<String, Ending>,
    /// The ranks whose host only a scheduler gave, which numbers tasks and not ranks.
    tasks: HashSet<u32>,
    pub positions: Positions,
    facts: LogFacts,
}

impl Collector {
    pub fn enter(&mut self, file: String) {
        if file != self.file {
            self.flush();
            self.file_rank = super::file_name::rank(&file);
            self.file = file;
        }
    }

    /// The ending of the file that is being read.
    pub fn ending(&mut self) -> &mut Ending {
        if !self.endings.contains_key(&self.file) {
            self.endings.insert(self.file.clone(), Ending::default());
        }
        self.endings.get_mut(&self.file).expect("it was just added")
    }

    /// Reads a line for advice on the error that it states or follows.
    pub fn note_advice(&mut self, line: u64, text: &[u8]) {
        if let Some((_, error)) = self.waiting.back_mut().filter(|(_, error)| line <= error.place.line + 1) {
            super::exception::take_advice(error, text);
        }
    }

    pub fn note_position(&mut self, entry: &Entry, subject: Option<Subject>) {
        self.positions.read(&self.file, entry, subject);
    }

    pub fn add(&mut self, role: Role, mut error: LogError) {
        let awaits = match role {
            Role::Layout => return self.place_ranks(&error),
            Role::Harmless | Role::Context => return,
            Role::GpuBuffers => return self.facts.gpu_buffers = true,
            Role::DriverStart => return self.links.driver_started(&error),
            Role::LinkUp => return self.links.came_up(&error),
            Role::LinkLoss => {
                if !self.links.was_in_use(&error) {
                    (error.fault, error.meaning) = (Fault::Notice, "had a port with no link as it started".to_owned());
                }
                None
            }
            Role::Middle(name) | Role::Tail(name) => match self.head_of(name, &error) {
                Some((awaits, head)) => {
                    *awaits = awaits.filter(|_| role != Role::Tail(name));
                    return merge(head, error);
                }
                None => Some(name).filter(|_| role == Role::Middle(name)),
            },
            Role::Head(name) => Some(name),
            Role::Whole | Role::Echo | Role::Exception | Role::Form | Role::FatalLevel => None,
        };
        error.repeats = role == Role::Echo;
        self.waiting.push_back((awaits, error));
        if self.waiting.len() > MAX_WAITING {
            self.keep_oldest();
        }
    }

    pub fn finish(mut self) -> (LogFacts, Positions) {
        let (last_file, mut endings) = (self.file.clone(), std::mem::take(&mut self.endings));
        let complaints: Vec<_> =
            endings.iter_mut().filter_map(|(file, end)| Some((file.clone(), end.finish()?))).collect();
        self.flush();
        if let Some(last) = self.last_survivable.take() {
            self.facts.errors.push(last);
            self.facts.errors_omitted -= 1;
        }
        for (index, error) in self.facts.errors.iter_mut().enumerate() {
            // The steps before a later copy of an error did not follow the error.
            let line = self.last_copies.get(&index).copied().unwrap_or(error.place.line);
            error.steps_after = endings.get(&error.place.file).map_or(0, |end| end.progress.steps_after(line));
            error.outlived |= error.is_before_progress() && error.fatality != Fatality::Certain;
        }
        // Fall back on each file's last error line only if no row found a real error.
        if self.facts.errors.iter().all(|error| error.outlived || error.fault == Fault::Notice) {
            for (file, complaint) in complaints {
                self.enter(file);
                self.add(Role::Whole, complaint);
            }
            self.flush();
        }
        let last = endings.get(&last_file).and_then(Ending::last_line);
        self.facts.last_line = last.map(|(line, text)| (Place { file: last_file, line }, text));
        settle::settle(&mut self.facts.errors, &self.processes);
        self.facts.rank_hosts.retain(|rank, _| !self.positions.has_torchrun || !self.tasks.contains(rank));
        (self.facts, self.positions)
    }

    /// A part that names its process continues that process's latest message; nameless parts come in turn.
    fn head_of(&mut self, name: &str, part: &LogError) -> Option<&mut (Option<&'static str>, LogError)> {
        let mut heads = self.waiting.iter_mut().filter(|(awaits, head)| {
            *awaits == Some(name)
                && head.place.line.abs_diff(part.place.line) <= MAX_LINES_APART
                && agree(&head.host, &part.host)
                && agree(&head.pid, &part.pid)
                && agree(&head.rank, &part.rank)
        });
        if part.host.is_some() { heads.next_back() } else { heads.next() }
    }

    fn flush(&mut self) {
        while !self.waiting.is_empty() {
            self.keep_oldest();
        }
    }

    fn keep_oldest(&mut self) {
        let Some((_, mut error)) = self.waiting.pop_front() else { return };
        // A scheduler writes these into a rank's file, but they are not about that rank.
        if !matches!(error.fault, Fault::HostLost | Fault::TimeLimit) {
            error.rank = error.rank.or(self.file_rank);
        }
        self.place_ranks(&error);
        error.place.file.clone_from(&self.file);
        let kind = (error.fault, error.wc_status, error.async_event, error.repeats);
        let pair = || hash((kind, &error.host, &error.peer_host, &error.peer_addr, error.peer_lid, &error.device));
        let count = self.facts.errors.len();
        let is_kept =
            self.kept.insert(hash(kind)) | (count < MAX_ERRORS && self.kept.insert(pair())) || count < KEPT_IN_ANY_CASE;
        if let Some(original) = self.copies.original_of(&error, is_kept.then_some(count)) {
            self.last_copies.insert(original, error.place.line);
        } else if is_kept {
            self.facts.errors.push(error);
        } else {
            self.last_survivable =
                Some(error).filter(|error| error.fatality != Fatality::Certain).or(self.last_survivable.take());
            self.facts.errors_omitted += 1;
        }
    }

    /// The first name wins: a launcher, which prints last, may know a host by another alias.
    fn place_ranks(&mut self, error: &LogError) {
        if self.processes.len() < MAX_RANKS {
            self.processes.extend(settle::process(error).zip(error.rank));
        }
        for (rank, host) in [(error.rank, &error.host), (error.peer_rank, &error.peer_host)] {
            if let (Some(rank), Some(host), true) = (rank, host, self.facts.rank_hosts.len() < MAX_RANKS) {
                if error.library == Library::PyTorch && self.tasks.remove(&rank) {
                    self.facts.rank_hosts.remove(&rank);
                }
                self.facts.rank_hosts.entry(rank).or_insert_with(|| {
                    self.tasks.extend((error.library == Library::Scheduler).then_some(rank));
                    host.clone()
                });
            }
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_none() || b.is_none() || a == b
}

fn merge(head: &mut LogError, part: LogError) {
    if head.fault == Fault::Consequence && part.fault != Fault::Consequence {
        (head.fault, head.meaning, head.advice, head.setting) = (part.fault, part.meaning, part.advice, part.setting);
    }
    macro_rules! fill {
        ($($field:ident),*) => { $(head.$field = head.$field.take().or(part.$field);)* };
    }
    fill!(host, rank, pid, peer_host, peer_rank, peer_addr, peer_lid, device, port, wc_status, vendor_err, reason);
    // Bound the text: a message that stays open can get any number of parts.
    if head.text.len() < 400 {
        head.text = format!("{} {}", head.text, part.text);
    }
}
