//! Reduces each backtrace in a log to the communication call and the user's own frame, and notes which libraries the
//! log names on the way.
//!
//! `select` skips to the lines of backtraces and banners, `formats` reads a frame, `gather` sorts frames by process, and
//! `owner` tells a library's frames from the user's.

mod formats;
mod gather;
mod owner;
mod select;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::gather::Gatherer;
pub use self::owner::call_and_caller;
pub use self::select::{ranges, words};
use super::Place;
use crate::model::StackFrame;

/// Where a process was. At least one of `call` and `frame` is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct CallSite {
    /// An MPI function by its C name, or a collective of NCCL or PyTorch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The user's frame that made the call, or the innermost one if there is no call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<StackFrame>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// Where the backtrace begins in the log.
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Backtrace {
    pub site: CallSite,
    /// A process id or, from UCX, a thread id.
    pub task: Option<u32>,
    pub last_line: u64,
    /// Printed because the process was asked to stop, so it shows no failure of its own.
    pub is_bystander: bool,
}
