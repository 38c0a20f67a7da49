//! Feeds files, folders and standard input to the log reader.

use super::dumps;
use fabricwatch_core::audit::{AmongLogs, MAX_FILE_BYTES, ToolOutput};
use fabricwatch_core::collectives::LineUp;
use std::fs::{File, Metadata};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, bail};
use fabricwatch_core::logs::{Excerpter, Excerpts, Place, Reader, Scope};
use fabricwatch_core::model::Time;
use fabricwatch_core::text::{Chunks, Content, IS_BINARY};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::cli::output;
use crate::services::jobs::loose_log::MAX_EXCERPT_BYTES;

const CHUNKS_AHEAD: usize = 2;
/// Input that is read sooner gets no progress bar.
const PATIENCE: Duration = Duration::from_millis(400);
const MAX_NOTES: usize = 3;

#[derive(Default)]
pub struct Reading {
    /// When the newest file was last written. Unknown for a pipe.
    pub written: Option<Time>,
    /// What could not be read, in sentences.
    pub unread: Vec<String>,
    /// The known messages, if they were asked for.
    pub excerpts: Excerpts,
    /// From the flight recorder's dumps, if there were any.
    pub line_up: Option<LineUp>,
    /// From the files that a fabric tool wrote.
    pub tools: ToolOutput,
}

struct Source {
    /// `None` is standard input.
    path: Option<PathBuf>,
    /// Whether the user named the file, as opposed to its folder.
    is_named: bool,
    /// Present only for a regular file.
    metadata: Option<Metadata>,
}

/// Fails if a named file cannot be opened, or if nothing holds any text.
pub fn read(paths: &[PathBuf], reader: &mut Reader, wants_excerpts: bool) -> anyhow::Result<Reading> {
    let mut problems = Vec::new();
    let sources = list(paths, &mut problems)?;
    let progress = progress_bar(sources.iter().map(|source| Some(source.metadata.as_ref()?.len())).sum());
    let (mut reading, mut has_text) = (Reading::default(), false);
    let (recorded, logs): (Vec<&Source>, Vec<&Source>) = sources.iter().partition(|source| source.is_dump());
    let files = Vec::from_iter(recorded.iter().filter_map(|source| Some((source.path.as_deref()?, source.written()))));
    let dumps = dumps::read(&files, &progress, || show_if_slow(&progress));
    let refusal = dumps.refusal();
    reading.line_up = dumps.line_up();
    let mut tools = AmongLogs::new(MAX_FILE_BYTES);
    for source in logs {
        let (name, mut content) = (source.name(), Content::Blank);
        let file = source.path.as_ref().map(|_| name.clone()).unwrap_or_default();
        reader.start(Place { file: file.clone(), line: 1 });
        let mut excerpter = wants_excerpts.then(|| Excerpter::new(Scope::Messages));
        let outcome = source.feed(&progress, &mut content, |chunk| {
            if tools.feed(chunk) {
                reader.feed(chunk);
                excerpter.iter_mut().for_each(|excerpter| excerpter.feed(chunk));
            }
        });
        tools.end_file(&name);
        if let Some(excerpter) = excerpter {
            reading.excerpts.add(&file, excerpter.finish(), MAX_EXCERPT_BYTES);
        }
        match (outcome, content) {
            (Err(error), Content::Text) => problems.push(format!("{name} could be read only in part: {error}")),
            (Err(error), _) if source.is_named => return Err(error).context(format!("cannot read {name}")),
            (Err(error), _) => problems.push(format!("{name} could not be read: {error}")),
            (Ok(()), Content::Binary) => problems.push(format!("{name} {IS_BINARY}")),
            (Ok(()), _) => {}
        }
        if content == Content::Text {
            has_text = true;
            reading.written = reading.written.max(source.written());
        }
    }
    reading.tools = tools.finish();
    if problems.len() > MAX_NOTES + 1 {
        let others = problems.drain(MAX_NOTES..).count();
        problems.push(format!("{others} more files could not be read"));
    }
    if !has_text {
        refusal.map_or(Ok(()), |refusal| Err(anyhow::Error::msg(refusal)))?;
        reading.written = recorded.iter().filter_map(|source| source.written()).max();
    }
    match &sources[..] {
        _ if has_text || reading.line_up.is_some() => {
            reading.unread = problems.into_iter().map(|problem| problem + ".").collect()
        }
        _ if !problems.is_empty() => bail!("{}", problems.join("; ")),
        [] => bail!("there are no files in {}", paths[0].display()),
        [only] => bail!("{} is empty", only.name()),
        all => bail!("all {} files are empty", all.len()),
    }
    Ok(reading)
}

/// Named files stay in the order given. A folder's come in natural order: rank 2 before rank 10.
fn list(paths: &[PathBuf], problems: &mut Vec<String>) -> anyhow::Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            let metadata = stdin().and_then(|file| file.metadata()).ok().filter(Metadata::is_file);
            sources.push(Source { path: None, is_named: true, metadata });
            continue;
        }
        let metadata = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        if !metadata.is_dir() {
            let metadata = Some(metadata).filter(Metadata::is_file);
            sources.push(Source { path: Some(path.clone()), is_named: true, metadata });
            continue;
        }
        let name = |entry: &walkdir::DirEntry| entry.file_name().to_string_lossy().into_owned();
        let walk = walkdir::WalkDir::new(path).sort_by(move |a, b| natord::compare(&name(a), &name(b)));
        // Skip hidden files: editors and version control keep old copies in them.
        for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !name(entry).starts_with('.')) {
            match entry.map(walkdir::DirEntry::into_path).map(|path| (path.metadata(), path)) {
                Ok((Ok(metadata), path)) if metadata.is_file() => {
                    sources.push(Source { path: Some(path), is_named: false, metadata: Some(metadata) });
                }
                Ok((Ok(_), _)) => {}
                Ok((Err(error), path)) => problems.push(format!("{} could not be read: {error}", path.display())),
                Err(error) => problems.push(error.to_string()),
            }
        }
    }
    Ok(sources)
}

/// Opens standard input as a file, to get its length and modification time when it is redirected from one.
fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

fn progress_bar(total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "Reading {wide_bar} {bytes} of {total_bytes}, {eta} left",
        None => "Reading {spinner} {bytes}, {bytes_per_sec}",
    };
    ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
        .with_style(ProgressStyle::with_template(template).expect("a constant template"))
        .with_finish(ProgressFinish::AndClear)
}

fn show_if_slow(progress: &ProgressBar) {
    if progress.is_hidden() && progress.elapsed() > PATIENCE && io::stderr().is_terminal() {
        progress.set_draw_target(ProgressDrawTarget::stderr());
    }
}

impl Source {
    /// Only a file can be one, since its name gives its rank.
    fn is_dump(&self) -> bool {
        self.metadata.is_some() && self.path.as_deref().is_some_and(dumps::is_dump)
    }

    fn name(&self) -> String {
        self.path.as_ref().map_or_else(|| "standard input".to_owned(), |path| path.display().to_string())
    }

    fn written(&self) -> Option<Time> {
        Some(jiff::Timestamp::try_from(self.metadata.as_ref()?.modified().ok()?).ok()?.into())
    }

    /// Sets `content` from the first part that is not blank. What came before an error has been fed.
    fn feed(&self, progress: &ProgressBar, content: &mut Content, mut take: impl FnMut(&[u8])) -> io::Result<()> {
        let file = self.path.as_ref().map_or_else(stdin, File::open)?;
        let is_typed = file.is_terminal();
        if is_typed {
            output::complain("paste a job's output, then press Ctrl-D on a line of its own");
        }
        // Read and decompress on another thread, since that takes about as long as the search.
        let ((sender, received), input) = (mpsc::sync_channel(CHUNKS_AHEAD), progress.wrap_read(file));
        let reading = std::thread::spawn(move || {
            // Nothing is held or stored, and the user can stop it, so no size is too large.
            let mut chunks = Chunks::new(input, u64::MAX);
            _ = chunks.try_for_each(|chunk| sender.send(chunk));
            (chunks.content, chunks.error)
        });
        for chunk in received {
            take(&chunk);
            if !is_typed {
                show_if_slow(progress);
            }
        }
        let error;
        (*content, error) = reading.join().expect("reading does not panic");
        error.map_or(Ok(()), Err)
    }
}
