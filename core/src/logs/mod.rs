//! Reads job output into the errors that it states.
//!
//! `select` skips to the lines that hold a row's anchor (`triggers`), and `quiet` spares it the search of most lines of a long
//! log. `clean` takes launchers' prefixes, colours and quoting off those lines and their neighbours. `passage` matches the rows
//! of `families` against them, or in a flood its `templates`. `collect` joins the parts of split messages and keeps a bounded
//! number. `traceback` and `exception` read exceptions, and `ending` tells which errors the job outlived.

mod advice;
mod backtrace;
mod clean;
mod collect;
mod dump;
mod ending;
mod error;
mod exception;
mod excerpt;
mod excerpt_lines;
mod families;
mod fields;
mod file_name;
mod kept;
mod links;
mod mail;
mod output;
mod passage;
mod pattern;
mod positions;
mod progress;
mod quiet;
mod quota;
mod reader;
mod reading;
mod reason;
mod row;
mod scan;
mod select;
mod settle;
#[cfg(test)]
mod shortcut_tests;
mod software;
mod templates;
#[cfg(test)]
mod tests;
mod traceback;
mod triggers;
mod view;
pub(crate) mod words;

pub use self::output::{Attempt, LogExcerpts, LogPiece, Output, Pass};
pub use advice::{Action, Advice, Step, Tool, Topic};
pub use backtrace::{Backtrace, CallSite, call_and_caller};
pub use collect::MAX_ERRORS;
pub use error::{Fatality, Fault, Library, LogError, LogFacts, Place};
pub use exception::is_always_a_bug;
pub use excerpt::{Excerpter, excerpts};
pub use kept::Excerpts;
pub use mail::Quotation;
pub use progress::{Progress, Scope};
pub use quota::within_quota;
pub use reader::Reader;
pub use reason::Reason;
pub use software::{Package, Software, Version};
