//! Asynchronous events.

use super::{Explanation, Kind, Row};
use crate::logs::words;
use crate::model::AsyncEvent;
use crate::model::Verdict::*;

const IF_MANY: &str = "Nothing, unless it comes often: then read the subnet manager's log.";
const READ_KERNEL_LOG: &str = "Look for an earlier error in that process, and read its host's kernel log.";

/// In the order of their numbers.
#[rustfmt::skip]
const ROWS: [Row; 21] = [
    Row(Application,
        "A completion queue overran: completions came faster than the process took them. Its peers get status 12 later.",
        "Make the library's completion queue larger, or have fewer requests outstanding."),
    Row(Inconclusive,
        "A queue pair failed in a way that no completion could report. It often follows a CQ error; otherwise the program or the adapter may be at fault.",
        READ_KERNEL_LOG),
    Row(Application,
        "A peer sent this process a request that was not valid, and gets status 9. The packet arrived, so the path worked.",
        "Compare library versions and MTUs on both hosts."),
    Row(Application,
        "A peer touched memory of this process that it had no right to, and gets status 10. The packet arrived, so the path worked, although Open MPI's text speaks of \"connectivity problems within the fabric\".",
        "Look in this process for a buffer that was freed before its transfer completed. Try without the registration cache."),
    Row(NoFaultFound, "The first packet of a new connection arrived.", "Nothing."),
    Row(NoFaultFound, "A send queue finished its work, as the library asked it to.", "Nothing."),
    Row(Fabric,
        "A connection moved to its alternate path and goes on. The first path probably failed.",
        "Look for a link that went down at that time between the two hosts."),
    Row(Inconclusive,
        "A peer asked to move a connection to its alternate path, and that was refused.",
        "Look for a link that went down at that time, and check the alternate path's settings on both hosts."),
    Row(Node,
        "The adapter failed: its firmware, its PCIe link or the card itself. Every process that uses it gets this event, and peers get status 12.",
        "Drain the host, and read its kernel log for adapter, temperature and PCIe errors."),
    Row(NoFaultFound,
        "The port's link became active. In the middle of a job it means that the link had been down.",
        "Look for a port error just before it: the two together are a flap."),
    Row(Fabric,
        "The port's link left the active state, on the very host that reports it. Every process that uses the adapter gets this event, so count hosts and not lines.",
        "Check that the job used this port, then its cable and the switch port at the other end."),
    Row(Fabric,
        "The subnet manager gave the port another LID. Connections to the old one end in status 12.",
        "Find in the subnet manager's log why it renumbered the port."),
    Row(Configuration,
        "The port's partition table changed. Connections whose key was removed end in status 12.",
        "Compare both hosts' pkeys/ in sysfs, and ask who changed the partitions."),
    Row(NoFaultFound, "Another subnet manager took over. That alone is harmless.", IF_MANY),
    Row(Inconclusive,
        "A shared receive queue failed, and with it every queue pair that uses it. The program or the adapter may be at fault.",
        READ_KERNEL_LOG),
    Row(NoFaultFound,
        "A shared receive queue reached its low-water mark, which tells the library to refill it.",
        "Nothing, unless senders then get status 13."),
    Row(NoFaultFound,
        "A queue pair that failed or is being closed will take no more from its shared receive queue.",
        "Nothing. If the job failed, the cause came earlier."),
    Row(NoFaultFound,
        "The subnet manager asked clients to register again, as it does when it restarts. That alone is harmless.",
        IF_MANY),
    Row(Inconclusive,
        "The port's address table changed. On RoCE an IP address came or went, as it also does when the link flaps.",
        "Read that host's kernel log for a link change, and check that the job's GID index still holds the same address."),
    Row(Inconclusive, "A work queue failed in a way that no completion could report.", READ_KERNEL_LOG),
    Row(Inconclusive, "The speed of the device's link changed.", "Compare the rate in `ibstat` with that of its peers."),
];

pub fn all() -> impl Iterator<Item = Explanation> {
    AsyncEvent::all().map(|event| {
        let row = &ROWS[event.0 as usize];
        let spellings = words::EVENTS.get(event.0 as usize).map(|printed| printed.to_string()).into_iter().collect();
        Explanation { spellings, ..Explanation::new(Kind::Event, event.to_string(), Some(event.0), row) }
    })
}
