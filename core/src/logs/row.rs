//! A message that we recognise, as a row of data.

use std::sync::{LazyLock, OnceLock};

use super::pattern::Pattern;
use super::{Advice, Fault, Library, Reason, Step, Topic, families};
use crate::model::{AsyncEvent, WcStatus};

/// How many lines a message may run on after its anchor, when it is wrapped or other ranks come between.
pub const SHORT_REACH: usize = 6;
/// The same for a block of several paragraphs.
pub const LONG_REACH: usize = 48;

pub struct Family {
    pub library: Library,
    /// What the library prints before its messages, with the blank that follows. A row matches without it too.
    pub prefix: &'static str,
    /// Where two rows match the same text, the earlier wins.
    pub rows: &'static [Row],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Whole,
    /// Says again what another message says, if that one is in the log.
    Echo,
    /// The first part of a message whose other parts come in later writes. The name ties the parts together.
    Head(&'static str),
    Middle(&'static str),
    Tail(&'static str),
    /// An exception of any class, which `exception` classifies. It matches only a line that no earlier row explains.
    Exception,
    /// The same for another form of failure.
    Form,
    /// The same for any line that a logger marks as fatal or critical.
    FatalLevel,
    /// Not an error: it only causes the lines around it to be read, for `traceback`.
    Context,
    /// Not an error: it only shows where a rank runs.
    Layout,
    /// Not an error, although a later row would take it for one.
    Harmless,
    /// Not an error: it only shows that the job sends from GPU memory.
    GpuBuffers,
    /// A link is down, which is an error only if it was in use. The next two tell whether it was.
    LinkLoss,
    LinkUp,
    DriverStart,
}

impl Role {
    pub fn is_generic(self) -> bool {
        matches!(self, Role::Exception | Role::Form | Role::FatalLevel)
    }
}

/// Word parts that mark a line as a failure. The first letter is left off, so that either case matches.
pub const FAILURE_WORDS: &[&str] = &["rror", "ERR", "ail", "FAIL", "atal", "FATAL", "imeout", "imed out", "exceeded"];

/// What a line tells of the ranks' places in their collectives. `positions` reads such lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// How far some ranks got.
    Position,
    /// That the rank which prints it was waiting for others.
    Wait,
    /// It is part of a report of NCCL's RAS.
    Ras,
    /// That torchrun saw a rank fail.
    Launcher,
    /// That torchrun starts the ranks again.
    Restart,
}

pub struct Row {
    pub fault: Fault,
    pub meaning: &'static str,
    /// Literal text, one of which is in every match. The pattern is only tried where an anchor is.
    pub anchors: &'static [&'static str],
    /// If there are any, one of these is on the anchor's line too. It keeps a common anchor cheap.
    pub beside: &'static [&'static str],
    /// None of these is on the anchor's line. They mark a healthy message that begins as this one does.
    pub unless: &'static [&'static str],
    /// If not empty, a plain regular expression that the anchor's line matches too, prefixes and all. It keeps healthy
    /// lines out of the excerpts.
    pub only_if: &'static str,
    /// In the notation of [`Pattern`].
    pub pattern: &'static str,
    /// Patterns that are each sought in the rest of the block.
    pub details: &'static [&'static str],
    pub role: Role,
    pub status: Option<WcStatus>,
    pub event: Option<AsyncEvent>,
    pub reason: Option<&'static Reason>,
    pub setting: Option<&'static str>,
    pub advice: Advice,
    /// Overrides the family's library.
    pub library: Option<Library>,
    pub subject: Option<Subject>,
    /// A real message, and the facts that it states as `key=value` words.
    #[cfg(test)]
    pub sample: (&'static str, &'static str),
}

pub const fn row(fault: Fault, meaning: &'static str) -> Row {
    Row {
        fault,
        meaning,
        anchors: &[],
        beside: &[],
        unless: &[],
        only_if: "",
        pattern: "",
        details: &[],
        role: Role::Whole,
        status: None,
        event: None,
        reason: None,
        setting: None,
        advice: Advice { why: None, steps: &[], topic: None },
        library: None,
        subject: None,
        #[cfg(test)]
        sample: ("", ""),
    }
}

/// A failed work request. Its status gives the meaning.
pub const fn completion() -> Row {
    row(Fault::Completion, "had a work request fail")
}

pub const fn async_event() -> Row {
    row(Fault::AsyncEvent, "got an event from its adapter")
}

pub const fn layout() -> Row {
    row(Fault::Notice, "runs on this host").role(Role::Layout)
}

pub const fn harmless() -> Row {
    row(Fault::Notice, "").role(Role::Harmless)
}

/// A line that is no error, and that `positions` reads.
pub const fn telling(subject: Subject) -> Row {
    row(Fault::Notice, "").role(Role::Context).tells(subject)
}

/// The subject of the rows that are anchored in one line.
pub fn subject_of(rules: &[RuleId]) -> Option<Subject> {
    rules.iter().filter_map(|rule| RULES[*rule].row.subject).max()
}

impl Row {
    pub const fn beside(self, beside: &'static [&'static str]) -> Row {
        Row { beside, ..self }
    }

    pub const fn unless(self, unless: &'static [&'static str]) -> Row {
        Row { unless, ..self }
    }

    pub const fn only_if(self, only_if: &'static str) -> Row {
        Row { only_if, ..self }
    }

    pub const fn on(self, anchors: &'static [&'static str], pattern: &'static str) -> Row {
        Row { anchors, pattern, ..self }
    }

    pub const fn details(self, details: &'static [&'static str]) -> Row {
        Row { details, ..self }
    }

    pub const fn role(self, role: Role) -> Row {
        Row { role, ..self }
    }

    pub const fn status(self, status: WcStatus) -> Row {
        Row { status: Some(status), ..self }
    }

    pub const fn event(self, event: AsyncEvent) -> Row {
        Row { event: Some(event), ..self }
    }

    pub const fn reason(self, reason: &'static Reason) -> Row {
        Row { reason: Some(reason), ..self }
    }

    pub const fn setting(self, setting: &'static str) -> Row {
        Row { setting: Some(setting), ..self }
    }

    pub const fn why(self, why: &'static str) -> Row {
        Row { advice: Advice { why: Some(why), ..self.advice }, ..self }
    }

    pub const fn then(self, steps: &'static [Step]) -> Row {
        Row { advice: Advice { steps, ..self.advice }, ..self }
    }

    pub const fn about(self, topic: Topic) -> Row {
        Row { advice: Advice { topic: Some(topic), ..self.advice }, ..self }
    }

    pub const fn library(self, library: Library) -> Row {
        Row { library: Some(library), ..self }
    }

    pub const fn tells(self, subject: Subject) -> Row {
        Row { subject: Some(subject), ..self }
    }

    pub const fn sample(self, _text: &'static str, _facts: &'static str) -> Row {
        Row {
            #[cfg(test)]
            sample: (_text, _facts),
            ..self
        }
    }

    pub fn reach(&self) -> usize {
        if self.details.is_empty() { SHORT_REACH } else { LONG_REACH }
    }
}

/// A row in its family. Its patterns are compiled when a log first needs them.
pub struct Rule {
    pub family: &'static Family,
    pub row: &'static Row,
    pattern: OnceLock<Pattern>,
    details: OnceLock<Vec<Pattern>>,
}

/// An index into [`RULES`]. The lower wins.
pub type RuleId = usize;

pub static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |family, row| Rule { family, row, pattern: OnceLock::new(), details: OnceLock::new() };
    families::all().flat_map(|family| family.rows.iter().map(move |row| rule(family, row))).collect()
});

impl Rule {
    pub fn pattern(&self) -> &Pattern {
        self.pattern.get_or_init(|| match self.family.prefix {
            "" => Pattern::new(self.row.pattern),
            prefix if self.row.fault == Fault::Unrecognised => {
                Pattern::new(&format!("({prefix}) ({})", self.row.pattern))
            }
            prefix => Pattern::new(&format!("({prefix})?({})", self.row.pattern)),
        })
    }

    pub fn details(&self) -> &[Pattern] {
        self.details.get_or_init(|| self.row.details.iter().map(|detail| Pattern::new(detail)).collect())
    }
}
