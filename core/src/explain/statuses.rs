//! Completion statuses.

use super::{Explanation, Kind, Row};
use crate::logs::words;
use crate::model::Verdict::*;
use crate::model::WcStatus;

const DATAGRAM_ONLY: Row = Row(
    Inconclusive,
    "It belongs to the reliable datagram transport, which MPI libraries and NCCL do not use.",
    "Check that the number is an ibv_wc_status, and not an errno or a library's own code.",
);

/// In the order of their numbers.
#[rustfmt::skip]
const ROWS: [Row; 24] = [
    Row(NoFaultFound, "The work request completed.", "Nothing."),
    Row(Application,
        "A message was longer than the port allows, or than the buffer that was posted to receive it. The host's own adapter raises it, not the wire.",
        "Compare the message's size with max_msg_sz in `ibv_devinfo -v`, and the two sides' buffer sizes and MTUs. Check that threads use MPI at the level that they asked for."),
    Row(Application,
        "The host's own adapter found a work request malformed. A bug in the library, or memory that the program overwrote, does this; the wire cannot. Too little registered memory is an unlikely cause, since that fails the registration instead.",
        "Run the program under a memory checker, and try another version of the library. If many programs fail so on one host, check its firmware."),
    DATAGRAM_ONLY,
    Row(Application,
        "The host's own adapter could not use a buffer: no valid registration covers it. With GPU buffers the usual cause is instead the host's PCIe ACS or IOMMU setting.",
        "Look for a buffer that is freed while in use, and try without the registration cache. With GPU buffers, have the sysadmin check ACS and the IOMMU."),
    Row(Inconclusive,
        "The queue pair had already failed, and this request was thrown away with the rest. It is never the cause.",
        "Find the first error, on this host or its peer: `fabricwatch diagnose` on all of the job's output."),
    Row(Application,
        "A memory window could not be bound: its range or access rights do not fit the registration.",
        "Report it to the library's authors, or check the program's own verbs calls."),
    Row(Inconclusive,
        "A reply came, of a type that does not fit the request. It is rare: connections were crossed, or firmware is at fault.",
        "Compare both hosts' firmware, and see whether it follows one host or one program."),
    Row(Application,
        "An incoming write with immediate data used a key or range that this host had not granted. The sender gets status 10. The packet arrived, so the path worked.",
        "Look for a buffer that was freed or deregistered on this host while a peer still wrote to it."),
    Row(Application,
        "The peer answered and refused the request as invalid, so the path worked. Often its receive buffer was too small; it may log status 1, or event 2 or 3.",
        "Read the peer's output, and compare library versions and MTUs. If it follows one host from program to program, suspect that host."),
    Row(Application,
        "The peer answered and refused access to its memory, so the path worked. The key was stale or wrong: the buffer was freed, or the peer was shutting down. The peer gets event 3.",
        "Look at the peer, not at the rank that prints it: for a buffer freed before its transfer completed. Try without the registration cache."),
    Row(Configuration,
        "The peer accepted the request and could not carry it out. It answered, so the path worked. Its own error is the cause; if it has none, its adapter probably could not reach the memory.",
        "Read the peer's output and kernel log, and check its IOMMU and PCIe ACS settings."),
    Row(Inconclusive,
        "No acknowledgement came, after every retry. A bad cable, congestion, a dead host, a dead process and a wrong P_Key all give this same status. The host that prints it is usually the victim.",
        "Ask what came first: did the peer's process or host die, or did a link on the path go down or count errors? `fabricwatch diagnose --server URL` checks both ends' counters."),
    Row(Application,
        "The peer kept answering that it had no receive buffer posted. It answered, so the path worked, whatever the library's text says of the fabric.",
        "Find why the receiving rank stalled, or whether many ranks send to it at once."),
    DATAGRAM_ONLY,
    DATAGRAM_ONLY,
    Row(Inconclusive,
        "The operation was abandoned part of the way through. It usually follows another error.",
        "Look for an earlier error on either host."),
    DATAGRAM_ONLY,
    DATAGRAM_ONLY,
    Row(Node,
        "The host's own adapter or its driver failed. Peers get status 12.",
        "Read that host's kernel log for adapter and PCIe errors."),
    Row(Inconclusive,
        "A request got no response in time. It is mostly management traffic that ends so.",
        "Check that the subnet manager answers (`sminfo`) and that the target is up."),
    Row(Inconclusive,
        "The driver had no better status for what the adapter reported.",
        "Keep the vendor code that came with it, and read that host's kernel log."),
    Row(Application,
        "The adapter's tag matching offload failed an operation.",
        "Try without hardware tag matching, and report it to the library's authors."),
    Row(NoFaultFound,
        "The adapter matched a tag, and leaves the rest of the transfer to software.",
        "Nothing: the library handles it."),
];

pub fn all() -> impl Iterator<Item = Explanation> {
    WcStatus::all().map(of)
}

pub fn of(status: WcStatus) -> Explanation {
    let (printed, row) = (words::STATUSES[usize::from(status.0)], &ROWS[usize::from(status.0)]);
    let name = format!("IBV_WC_{}", status.name().unwrap_or_default());
    let spellings = vec![printed.to_owned(), status.words().to_owned()];
    Explanation { spellings, ..Explanation::new(Kind::Status, name, Some(status.0.into()), row) }
}
