//! What the first error is about. InfiniBand's counters say nothing of a TCP connection, a GPU or a file system.

use std::sync::LazyLock;

use regex::Regex;

use crate::logs::{Library, LogError, Package, Topic};
use crate::verdict::log::Case;
use crate::verdict::log::cause::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subsystem {
    /// InfiniBand or RoCE, and whatever shows no sign of the others.
    Verbs,
    Tcp,
    Efa,
    Slingshot,
    /// libfabric with no provider named: at start-up, or where it is seldom run over verbs.
    Libfabric,
    Gpu,
    Storage,
    SubnetManager,
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("a constant pattern")
}

static GPU: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bGPU\b|CUDA|Cuda|\bHIP\b|NVRM|\bXid\b|NVL[Si]|amdgpu|[Ff]abric [Mm]anager"));
static VERBS: LazyLock<Regex> = LazyLock::new(|| pattern(r"NET/IB|ibv_modify_qp|\bmlx\d"));
static TCP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\bTCP|NET/Socket|misc/socket|\bsocket[A-Z]|btl_tcp|\btcp_(ep|iface|sockcm)|\bsock\.c|:tcp:|[Gg]loo|gRPC")
});
/// Verbs and libfabric return some of these errors too.
static SOCKET_ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)connect|socket|no route to host|unreachable|broken pipe|name resolution"));

/// Only an RDMA adapter gives a completion status or an event.
pub fn is_from_verbs(error: &LogError) -> bool {
    error.wc_status.is_some() || error.async_event.is_some()
}

impl Subsystem {
    pub fn of(case: &Case) -> Subsystem {
        use Cause::*;
        let (first, software) = (case.first, &case.facts.software);
        // A network error may mention the GPU whose memory it was sending.
        let may_be_gpu = matches!(case.cause, Hardware | HostSoftware | Crash | OutOfMemory | Failure);
        let is_seldom_verbs = |error: &LogError| error.text.contains("NET/OFI") || error.text.contains("MPICH ERROR [");
        let is_about = |topic, words: &Regex| first.advice.topic == Some(topic) || words.is_match(&first.text);
        match first.library {
            Library::Gpu => Subsystem::Gpu,
            Library::Lustre | Library::Gpfs => Subsystem::Storage,
            Library::OpenSm => Subsystem::SubnetManager,
            Library::Efa => Subsystem::Efa,
            Library::Slingshot => Subsystem::Slingshot,
            Library::Gloo => Subsystem::Tcp,
            _ if case.cause == FileSystem => Subsystem::Storage,
            _ if is_from_verbs(first) => Subsystem::Verbs,
            _ if may_be_gpu && is_about(Topic::Gpu, &GPU) => Subsystem::Gpu,
            _ if is_about(Topic::Tcp, &TCP) || case.cause == NoAnswer && SOCKET_ERROR.is_match(&first.text) => {
                Subsystem::Tcp
            }
            _ if case.cause == NoAnswer => Subsystem::Verbs,
            // Containers set up EFA's plugin on any network.
            _ if first.library == Library::Kernel || VERBS.is_match(&first.text) => Subsystem::Verbs,
            _ if software.names(Package::Efa) => Subsystem::Efa,
            _ if software.names(Package::Slingshot) => Subsystem::Slingshot,
            _ if case.cause == ConnectionSetup && first.text.contains("OFI") => Subsystem::Libfabric,
            _ if case.facts.errors.iter().any(is_seldom_verbs) && !software.names(Package::VerbsProvider) => {
                Subsystem::Libfabric
            }
            _ => Subsystem::Verbs,
        }
    }
}
