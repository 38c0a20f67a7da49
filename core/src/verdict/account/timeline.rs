//! Everything that happened to a job, in order of time.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::links::LinkId;
use crate::model::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lane {
    Scheduler,
    Counters,
    Events,
    Log,
    Processes,
    /// Times at which a host's agent was not watching.
    Unwatched,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Dating {
    Known,
    /// A line with no time, dated by the counter that mirrors its error.
    ByCounter,
    /// The time is unknown, and the span is only used for sorting.
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub lane: Lane,
    pub span: Span,
    pub dating: Dating,
    pub text: String,
    /// The several observations that this one event was seen by, if they were folded into it.
    #[serde(default)]
    pub signs: Vec<String>,
    /// A port, a host or a hostlist.
    pub place: String,
    pub link: Option<LinkId>,
    pub host: Option<String>,
    /// How many events were merged into this entry.
    pub count: u64,
    pub is_first_error: bool,
    /// The kernel's line, which may name any user's process.
    pub kernel_line: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timeline {
    /// The time whose readings were looked at.
    pub window: Span,
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Entries past the limit, which are those furthest from the failure.
    pub omitted: usize,
    /// Whether agents saw the job's processes. If not, the lack of exits means nothing.
    pub has_processes: bool,
    /// When anything with a time happened, omitted or not.
    pub marks: BTreeSet<(Lane, Span)>,
}

impl Default for Timeline {
    fn default() -> Timeline {
        Timeline {
            window: Span::at(Time(0)),
            entries: Vec::new(),
            omitted: 0,
            has_processes: false,
            marks: BTreeSet::new(),
        }
    }
}
