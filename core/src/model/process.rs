//! A process that holds an RDMA device, and what its host's kernel logged.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Span, Time};

/// Identified by host, `pid` and `fingerprint`. With no exit it counts as alive while its agent watches processes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    pub started: Time,
    /// Distinguishes processes with the same PID. `started` cannot: it moves when the agent's clock is corrected.
    pub fingerprint: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// The UID of the pod that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    /// In bytes, or [`Process::UNLIMITED`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memlock_limit: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinned_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<Exit>,
}

impl Process {
    pub const UNLIMITED: u64 = u64::MAX;
    /// The name of the agent's source that watches processes.
    pub const SOURCE: &str = "processes";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// From when it was last known to be alive to when it was known to be dead.
    pub span: Span,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "super::newer::if_known")]
    pub manner: Option<ExitKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitKind {
    Code(i32),
    Signal(u8),
    OutOfMemory,
}

impl ExitKind {
    /// Out of memory, SIGILL, SIGBUS, SIGFPE or SIGSEGV. No library or launcher ends a process in these ways.
    pub fn is_own_fault(self) -> bool {
        matches!(self, ExitKind::OutOfMemory | ExitKind::Signal(4 | 7 | 8 | 11))
    }
}

impl fmt::Display for ExitKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ExitKind::Code(code) => write!(f, "exited with code {code}"),
            ExitKind::Signal(signal) => write!(f, "was killed by signal {signal}"),
            ExitKind::OutOfMemory => f.write_str("was killed for lack of memory"),
        }
    }
}

/// A raw line that looks like an adapter, PCIe or GPU fault, or an OOM kill.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct KernelLine {
    pub time: Time,
    pub text: String,
}

impl KernelLine {
    /// The name of the agent's source that reads the kernel's log.
    pub const SOURCE: &str = "kernel_log";
}
