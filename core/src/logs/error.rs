//! What a log states.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Advice, Quotation, Reason};
use crate::model::{AsyncEvent, HOUR, Millis, Time, WcStatus};

/// What kind of thing went wrong, whichever library said so. Stored diagnoses hold these names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// A work request failed; `wc_status` says how, where the log tells.
    Completion,
    /// `async_event` says which.
    AsyncEvent,
    /// The transport gave up and names no status: an OFI input/output error, a UD timeout.
    TransportTimeout,
    /// A collective did not finish in time.
    Watchdog,
    /// A link went down while in use, or its cable reported an error.
    LinkDown,
    /// An adapter, its PCIe link or a GPU failed.
    Hardware,
    /// The scheduler or launcher lost a host.
    HostLost,
    /// A segfault, heap corruption or an uncaught exception.
    Crash,
    /// `MPI_Abort`, or an MPI call that was used wrongly.
    Abort,
    OutOfMemory,
    /// A process was ended from outside, with no cause stated.
    Killed,
    TimeLimit,
    /// Locked memory ran out, or a registration, CQ or QP was refused.
    ResourceRefused,
    /// A connection could not be set up.
    ConnectionSetup,
    /// The message says that a setting is wrong, a limit is reached or a component is missing.
    Misconfigured,
    /// A driver or service of the host is stopped or does not match, such as the GPU driver or NVIDIA's fabric manager.
    HostSoftware,
    /// A file system returned an I/O error or stopped answering.
    FileSystem,
    /// A TCP connection was refused or timed out, or a wait for another process or service ran out.
    NoAnswer,
    /// The scheduler says that the job was cancelled, and gives no reason.
    Cancelled,
    /// Known as a failure only by its form: a fatal log level, a failed check, an exception of no known kind.
    Failure,
    /// A host had no active port when the job started. Jobs often run on without it.
    PortInactive,
    /// A warning that healthy jobs print too.
    Notice,
    /// It looks like an RDMA error, and matches no message that we know.
    Unrecognised,
    /// Only says that something else went wrong before it.
    #[default]
    #[serde(other)]
    Consequence,
}

/// Whose message it is. Next steps depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Library {
    /// Open MPI's openib transport.
    Openib,
    /// The rest of Open MPI, and its launchers.
    OpenMpi,
    Mvapich,
    Ucx,
    /// An adapter's provider library in rdma-core.
    Provider,
    IntelMpi,
    /// MPICH, and what Cray's and Intel's libraries and launchers have kept of it.
    Mpich,
    Libfabric,
    Psm,
    Nccl,
    #[serde(rename = "pytorch")]
    PyTorch,
    /// Gloo, and PyTorch's TCP store and rendezvous. All use TCP.
    Gloo,
    /// NVSHMEM, and DeepEP above it.
    Nvshmem,
    #[serde(rename = "oneccl")]
    OneCcl,
    Jax,
    Vllm,
    Sglang,
    Nixl,
    Mooncake,
    Gasnet,
    Charm,
    /// Amazon's adapter, in libfabric or NCCL's plugin.
    Efa,
    /// HPE's network, in libfabric's cxi provider or Cray MPICH.
    Slingshot,
    /// Lustre and its LNet.
    Lustre,
    Gpfs,
    #[serde(rename = "opensm")]
    OpenSm,
    /// CUDA or ROCm.
    Gpu,
    Python,
    Kernel,
    Scheduler,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Place {
    /// Empty where the text came with no name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub file: String,
    /// Counts from 1.
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file.as_str() {
            "" => write!(f, "line {}", self.line),
            file => write!(f, "{file}:{}", self.line),
        }
    }
}

/// How surely an error ends its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fatality {
    /// Output that follows it is other ranks', or had been buffered.
    #[default]
    Certain,
    /// A fatal line, or an exception that seems to have reached the top of its program.
    Likely,
    /// An exception that the program caught, or a line that healthy jobs print too.
    Possible,
}

/// One error. A field that the log does not state is `None`, and hosts are as printed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct LogError {
    pub fault: Fault,
    pub library: Library,
    /// What happened, in words that follow the name of a process or host: "could not register memory".
    #[serde(skip_serializing_if = "String::is_empty")]
    pub meaning: String,
    /// The cause that the message itself gives, such as an errno's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_rank: Option<u32>,
    /// An IP address or a GID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_addr: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_lid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wc_status: Option<WcStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor_err: Option<u32>,
    /// The local queue pair, from a provider's dump.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qp: Option<u32>,
    /// What kind of request failed, from a provider's dump: "RDMA write".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub async_event: Option<AsyncEvent>,
    /// Only where the line has a time whose zone is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// Seconds since the host started, where a kernel's line tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uptime: Option<u32>,
    /// It says again what another error says, as a help block does after its completion line. Count it once.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repeats: bool,
    /// The setting that the message names or that cures it: `FI_CXI_RX_MATCH_MODE`, `/dev/shm`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
    /// The job went on working after it, so it is not what ended the job.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outlived: bool,
    /// The time that its line shows with no zone, as if it were UTC.
    #[serde(skip)]
    pub local_time: Option<Time>,
    /// It is judged as a candidate cause, and not as the job's own error.
    #[serde(skip)]
    pub is_set_aside: bool,
    /// How many more steps of the job follow it in its file, counted only as far as shows progress.
    #[serde(skip)]
    pub steps_after: usize,
    #[serde(skip)]
    pub fatality: Fatality,
    #[serde(skip)]
    pub advice: Advice,
    #[serde(skip)]
    pub quotation: Quotation,
    #[serde(flatten)]
    pub place: Place,
    /// The message, on one line and cut to a bounded length.
    pub text: String,
}

impl LogError {
    pub const SIGABRT: u8 = 6;
    pub const SIGTERM: u8 = 15;

    pub fn is_before_progress(&self) -> bool {
        self.steps_after >= super::ending::STEPS_OF_PROGRESS
    }

    /// Whether its line shows a time from before `start`, whatever its zone. Scripts print old kernel logs.
    pub fn predates(&self, start: Time) -> bool {
        const WIDEST_ZONE: Millis = 14 * HOUR;
        self.local_time.is_some_and(|shown| shown + WIDEST_ZONE < start)
    }

    /// A queue pair failed in its own right: what a burst of QP errors counts.
    pub fn is_qp_error(&self) -> bool {
        let failed_request = self.wc_status.is_some_and(|status| status != WcStatus::FLUSHED);
        !self.repeats && (failed_request || self.async_event.is_some_and(AsyncEvent::is_queue_error))
    }
}

/// All that was read from a job's output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogFacts {
    /// In log order.
    pub errors: Vec<LogError>,
    /// Recognised errors past the limit on those kept.
    pub errors_omitted: u64,
    /// The log shows that messages are sent from GPU memory.
    pub gpu_buffers: bool,
    /// The last line of the last file, for a job that failed without a message that we know.
    pub last_line: Option<(Place, String)>,
    pub backtraces: Vec<super::Backtrace>,
    pub software: super::Software,
    /// Where each rank ran, as far as the log tells.
    pub rank_hosts: std::collections::BTreeMap<u32, String>,
    /// Who waited for whom, by each source that says: the log itself, RAS reports, and flight recorder dumps.
    pub line_ups: Vec<crate::collectives::LineUp>,
    /// The runs of the job's pods, where Kubernetes ran it and the server knows them.
    pub pods: Vec<crate::model::PodRun>,
    /// Other jobs' pods that its errors name as peers.
    pub peer_pods: Vec<crate::model::PodRun>,
}
