//! Follows Python's tracebacks to their exception, whatever its class is called, and tells whether it was caught.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::clean::{Level, compile};
use super::view::Entry;
use super::{Fatality, Fault, Library, LogError, exception};

/// The limit on processes that are printing a traceback at once.
const MAX_PROCESSES: usize = 256;

static HEADER: LazyLock<Regex> = LazyLock::new(|| compile(r"Traceback\x20\(most\x20recent\x20call\x20last\)"));
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?<before>\S.*)?File\x20"[^"]*",\x20line\x20\d+(?:,\x20in\x20(?<function>\S+))?"#));
static CHAIN: LazyLock<Regex> =
    LazyLock::new(|| compile(r"During\x20handling\x20of\x20the\x20above | exception\x20was\x20the\x20direct\x20cause"));
static IGNORED: LazyLock<Regex> = LazyLock::new(|| compile(r"Exception\x20ignored\x20 | ---\x20Logging\x20error"));
static GOES_ON: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i)\b(?:retry|retrying|continuing|skipping|ignoring|falling\x20back|non-?fatal)\b"));
static WARNS: LazyLock<Regex> = LazyLock::new(|| compile(r"\bWARN(?:ING)?\b"));

/// Where the stack of an exception that nobody caught begins, for a module and for a process or thread.
const OUTERMOST: [&[u8]; 2] = [b"_run_module_as_main", b"_bootstrap"];

static ANY_CLASS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(?<class>(?:[\w<>]+\.)+\w+ | _?[A-Z]\w*[a-z]\w* | error)(?::\x20|:?$)"));
/// For lines that keep a prefix which we do not know.
static NAMED_CLASS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?:^|\x20)(?<class>[\w.]*(?:Error|Exception|Interrupt))(?::\x20|$)"));

#[derive(Default)]
pub struct Tracebacks {
    processes: VecDeque<Process>,
}

#[derive(Default)]
struct Process {
    rank: Option<u32>,
    /// Its last line and that line's level, which may say something of a traceback that follows.
    last_line: Vec<u8>,
    last_level: Option<Level>,
    open: Option<Box<Open>>,
    /// The fault of its last exception, which the next may be chained to.
    last_fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq)]
enum Before {
    Nothing,
    Chain,
    Ignored,
    Thread,
    Warning,
    GoesOn,
}

struct Open {
    /// Reported in place of the exception if that never comes.
    header: LogError,
    indent: usize,
    before: Before,
    /// Known from the first frame.
    fatality: Option<Fatality>,
    has_unknown_prefix: bool,
    follows_frame: bool,
}

impl Tracebacks {
    /// Takes each piece in turn, with the errors that rows found in it, which it may change or add to.
    pub fn read(&mut self, entry: &Entry, errors: &mut Vec<LogError>) {
        let (text, rank) = (entry.piece.text.trim_ascii(), entry.piece.label.rank);
        if text.is_empty() {
            return;
        }
        let at = self.processes.iter().position(|process| process.rank == rank).unwrap_or_else(|| {
            if self.processes.len() == MAX_PROCESSES {
                errors.extend(self.processes.pop_front().and_then(|oldest| oldest.open).map(|open| open.header));
            }
            self.processes.push_back(Process { rank, ..Process::default() });
            self.processes.len() - 1
        });
        let process = &mut self.processes[at];
        if HEADER.is_match(text) {
            process.open = Some(Box::new(Open::new(entry, Before::of(&process.last_line, process.last_level))));
        } else if let Some(open) = &mut process.open
            && let Some(class) = open.read(entry, text)
            && let Some(open) = process.open.take()
        {
            process.last_fault = open.end(entry, class, process.last_fault, errors);
        }
        text.clone_into(&mut process.last_line);
        process.last_level = entry.piece.label.level;
    }

    /// The tracebacks that were cut before their exception.
    pub fn close(&mut self) -> impl Iterator<Item = LogError> {
        self.processes.drain(..).filter_map(|process| process.open).map(|mut open| {
            let mut header = std::mem::take(&mut open.header);
            open.judge(&mut header);
            header
        })
    }
}

impl Before {
    fn of(text: &[u8], level: Option<Level>) -> Before {
        match () {
            _ if CHAIN.is_match(text) => Before::Chain,
            _ if IGNORED.is_match(text) => Before::Ignored,
            _ if text.starts_with(b"Exception in thread") => Before::Thread,
            _ if GOES_ON.is_match(text) => Before::GoesOn,
            _ if level == Some(Level::Warning) || WARNS.is_match(text) => Before::Warning,
            _ => Before::Nothing,
        }
    }
}

impl Open {
    fn new(entry: &Entry, before: Before) -> Open {
        let header = LogError { library: Library::Python, ..entry.error(Fault::Failure, "printed a traceback") };
        // If a logger puts its level before every line, the level shows that a traceback is only a warning.
        let before = if entry.piece.label.level == Some(Level::Warning) { Before::Ignored } else { before };
        let indent = entry.piece.indent;
        Open { header, indent, before, fatality: None, has_unknown_prefix: false, follows_frame: false }
    }

    /// The exception's class, if this is its line.
    fn read(&mut self, entry: &Entry, text: &[u8]) -> Option<String> {
        if let Some(frame) = FRAME.captures(text) {
            let function = frame.name("function").map(|name| name.as_bytes());
            self.fatality.get_or_insert(match function {
                Some(name) if OUTERMOST.contains(&name) => Fatality::Certain,
                Some(b"<module>") | None => Fatality::Likely,
                Some(_) => Fatality::Possible,
            });
            // A header can follow a logger's own words, so the first frame's indent is the better guide.
            self.indent = self.indent.max(entry.piece.indent.saturating_sub(2));
            (self.has_unknown_prefix, self.follows_frame) = (frame.name("before").is_some(), true);
            return None;
        }
        let is_source = entry.piece.indent > self.indent;
        let follows_frame = std::mem::replace(&mut self.follows_frame, is_source);
        let named = NAMED_CLASS.captures(text).filter(|found| {
            let start = found.get_match().start();
            start == 0 || self.has_unknown_prefix && !text[..start].ends_with(b"raise")
        });
        let found = named.or_else(|| ANY_CLASS.captures(text).filter(|_| follows_frame)).filter(|_| !is_source)?;
        Some(String::from_utf8_lossy(&found["class"]).into_owned())
    }

    /// Returns the exception's fault.
    fn end(self, entry: &Entry, class: String, earlier: Option<Fault>, errors: &mut Vec<LogError>) -> Option<Fault> {
        errors.retain(|error| error.fault != Fault::Notice);
        if errors.is_empty() {
            let mut error = LogError { reason: Some(class.into()), ..entry.error(Fault::Crash, "") };
            exception::classify(&mut error);
            errors.push(error);
        }
        // A program often wraps a system error in an exception of its own.
        let wraps = earlier.filter(|fault| self.before == Before::Chain && *fault != Fault::Crash);
        for error in errors.iter_mut() {
            self.judge(error);
            if error.library == Library::Other {
                error.library = Library::Python;
            }
            if wraps.is_some() && error.fault == Fault::Crash {
                error.fault = Fault::Consequence;
            }
        }
        wraps.or(errors.first().map(|error| error.fault))
    }

    fn judge(&self, error: &mut LogError) {
        let fatality = self.fatality.unwrap_or(Fatality::Likely);
        let was_caught = fatality == Fatality::Possible;
        (error.fatality, error.outlived) = match self.before {
            Before::Ignored => (Fatality::Possible, true),
            Before::Warning | Before::GoesOn if was_caught => (Fatality::Possible, true),
            Before::Thread => (Fatality::Possible, false),
            _ => (fatality, false),
        };
    }
}
