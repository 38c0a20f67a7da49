//! Finds the flight recorder dumps that a job left, and lines its ranks up from them. The caller takes the user's rights.
//!
//! Nothing in a dump names its job. So a dump counts only if it was written as the job ended, and has no entry from
//! before the job began.

use fabricwatch_core::model::JobUpdate;
use fabricwatch_core::slurm::{Listed, paths};
use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, DirEntry};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fabricwatch_core::collectives::{LineUp, Origin, Source};
use fabricwatch_core::flight_recorder::{self, Dumps, HEAD_BYTES};
use fabricwatch_core::model::{MINUTE, Millis, SECOND, Span, Time};
use serde::{Deserialize, Serialize};

use crate::open::open;

/// A job can outlast its dumps by this long: PyTorch waits for them to be written, and launchers for ranks to end.
const LAST_MINUTES: Millis = 15 * MINUTE;
/// How far the clocks of a job's hosts, its scheduler and its file server may differ.
const CLOCK_ERROR: Millis = 5 * SECOND;
/// Frameworks write to folders such as `outputs/comm_traces/iteration_90`.
const DEPTH: usize = 3;
const MOST_FOLDERS: usize = 64;
/// A folder's listing ends after this many names, or looks at files, that gave no dump.
const MOST_OTHER_NAMES: usize = 20_000;
const MOST_OTHER_LOOKS: usize = 512;
/// A folder with one of these in its name is searched even if no file was added to it, since dumps are overwritten.
const FOLDER_WORDS: [&str; 6] = ["trace", "dump", "flight", "nccl", "output", "log"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub job: String,
    pub run: Span,
    /// Those of its output, and its working folder.
    pub folders: BTreeSet<PathBuf>,
}

/// The dumps in one folder, each with when it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Folder {
    path: PathBuf,
    files: Vec<(PathBuf, Time)>,
}

impl Search {
    pub fn beside<'a>(job: &str, run: Span, output: impl IntoIterator<Item = &'a Path>) -> Search {
        Search {
            job: job.to_owned(),
            run,
            folders: output.into_iter().filter_map(Path::parent).map(PathBuf::from).collect(),
        }
    }

    /// `None` for a job with no files of output, and for an array's task that succeeded: thousands may share a folder.
    pub fn of_slurm(job: &Listed, run: &JobUpdate, ended: Time) -> Option<Search> {
        let output = paths::of(job);
        let mut search =
            Search::beside(&job.id, Span::new(run.started, ended.max(run.started)), output.iter().map(Path::new));
        search.folders.extend(Some(PathBuf::from(&job.work_dir)).filter(|folder| folder.is_absolute()));
        let is_routine = job.array.is_some() && job.wait_status == Some(0) && !run.failed();
        (!output.is_empty() && !is_routine).then_some(search)
    }

    /// The folders with dumps that were written as the job ended. PyTorch's default is under the user's `home`.
    pub fn find(&self, home: Option<&Path>) -> Vec<Folder> {
        let default = home.map(|home| (home.join(".cache/torch"), DEPTH));
        let mut queue: VecDeque<_> = self.folders.iter().map(|folder| (folder.clone(), 0)).chain(default).collect();
        let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
        while let Some((path, depth)) = queue.pop_front().filter(|_| seen.len() < MOST_FOLDERS) {
            if fs::metadata(&path).is_ok_and(|folder| seen.insert((folder.dev(), folder.ino()))) {
                let (files, mut below) = self.list(&path);
                below.sort_by_key(|(_, changed)| std::cmp::Reverse(*changed));
                queue.extend(below.into_iter().filter(|_| depth < DEPTH).map(|(folder, _)| (folder, depth + 1)));
                found.extend((!files.is_empty()).then_some(Folder { path, files }));
            }
        }
        found
    }

    /// A folder's dumps, and its folders that may hold some. Most names are passed over without a look at the file,
    /// which costs a request on a parallel file system.
    #[expect(clippy::type_complexity, reason = "two lists of paths with their times")]
    fn list(&self, folder: &Path) -> (Vec<(PathBuf, Time)>, Vec<(PathBuf, Time)>) {
        let ending = Span::new(self.run.from.max(self.run.to - LAST_MINUTES), self.run.to).widened(CLOCK_ERROR, MINUTE);
        let changed = |entry: &DirEntry| {
            Some(Time::from(jiff::Timestamp::try_from(entry.metadata().ok()?.modified().ok()?).ok()?))
        };
        let (mut files, mut below, mut looks) = (Vec::new(), Vec::new(), 0);
        for (count, entry) in fs::read_dir(folder).into_iter().flatten().flatten().enumerate() {
            if count - files.len() >= MOST_OTHER_NAMES || looks - files.len() >= MOST_OTHER_LOOKS {
                break;
            }
            let name = entry.file_name().to_string_lossy().to_lowercase();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && !name.starts_with('.') => {
                    let is_telling = name.contains(&self.job) || FOLDER_WORDS.iter().any(|word| name.contains(word));
                    let changed = changed(&entry).filter(|time| is_telling || *time >= self.run.from - CLOCK_ERROR);
                    below.extend(changed.map(|time| (entry.path(), time)));
                }
                Ok(kind) if kind.is_file() && has_a_dumps_name(&name) => {
                    let written = changed(&entry).filter(|time| ending.contains(*time) && is_dump(&entry.path()));
                    files.extend(written.map(|time| (entry.path(), time)));
                }
                _ => continue,
            }
            looks += 1;
        }
        files.sort();
        (files, below)
    }

    /// `None` if no dump is this job's. Folders whose dumps differ are of several jobs, unless one has the job's id.
    pub fn read(&self, folders: &[Folder]) -> Option<LineUp> {
        let has_id = |folder: &&Folder| {
            folder.path.to_string_lossy().split(|c: char| !c.is_alphanumeric()).any(|it| it == self.job)
        };
        let is_any_named = folders.iter().any(|folder| has_id(&folder));
        let mut latest: Vec<&Folder> = folders.iter().filter(|folder| !is_any_named || has_id(folder)).collect();
        latest.sort_by_key(|folder| std::cmp::Reverse(folder.written()));
        let mut read =
            latest.into_iter().map(|folder| (folder, self.read_folder(folder))).filter(|(_, it)| !it.is_empty());
        let (mut folder, mut dumps) = read.next()?;
        for (other, others) in read {
            let ends = dumps.span().zip(others.span()).map(|(own, others)| (own, others.to));
            match ends {
                Some((own, end)) if (own.to - end).abs() <= SECOND => {
                    if others.has_sites() && !dumps.has_sites() {
                        (folder, dumps) = (other, others);
                    }
                }
                // The launcher started the ranks again.
                Some((own, end)) if end < own.from => {}
                None if dumps.span().is_some() => {}
                None => (folder, dumps) = (other, others),
                Some(_) => {
                    let (one, other) = (folder.path.display(), other.path.display());
                    let note =
                        format!("Which flight recorder dumps are this job's: those in {one} or those in {other}.");
                    return Some(LineUp {
                        source: Source::Dumps,
                        missing: vec![note],
                        origin: folder.origin(),
                        ..LineUp::default()
                    });
                }
            }
        }
        Some(LineUp { origin: folder.origin(), ..dumps.line_up()? })
    }

    fn read_folder(&self, folder: &Folder) -> Dumps {
        let (mut dumps, mut buffer) = (Dumps::default(), Vec::new());
        for (path, written) in &folder.files {
            let name = path.to_string_lossy();
            let file = open(path, true).map_err(|error| error.to_string());
            let dump = file.and_then(|opened| flight_recorder::read(&name, Some(*written), opened.file, &mut buffer));
            let span = dump.as_ref().ok().and_then(|dump| dump.span());
            if span.is_none_or(|span| span.from >= self.run.from - CLOCK_ERROR && span.to <= self.run.to + CLOCK_ERROR)
            {
                dumps.add(&name, dump);
            }
        }
        dumps
    }
}

impl Folder {
    fn written(&self) -> Option<Time> {
        self.files.iter().map(|(_, written)| *written).max()
    }

    fn origin(&self) -> Option<Origin> {
        Some(Origin { place: self.path.to_string_lossy().into_owned(), time: self.written()? })
    }
}

/// A prefix and the rank, with no extension or that of its format.
fn has_a_dumps_name(name: &str) -> bool {
    let stem = [".json", ".pkl", ".pickle"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    // PBS and Grid Engine end the names of their output in the job's id.
    let prefix = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    prefix.len() < stem.len()
        && !prefix.ends_with(".o")
        && !prefix.ends_with(".e")
        && flight_recorder::rank_of(name).is_some()
}

fn is_dump(path: &Path) -> bool {
    let mut head = Vec::new();
    let read = open(path, true).and_then(|opened| opened.file.take(HEAD_BYTES as u64).read_to_end(&mut head));
    read.is_ok() && flight_recorder::is_dump(&head)
}
