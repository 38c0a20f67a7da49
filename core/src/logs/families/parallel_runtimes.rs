//! GASNet and Charm++. Both abort after a failed completion, which is no mistake of the program.

use crate::logs::Fault::{Abort, Consequence, Failure, Misconfigured, ResourceRefused, TransportTimeout};
use crate::logs::row::{Family, Role, completion, row};
use crate::logs::{Library, Step};
use crate::model::WcStatus;

macro_rules! fatal {
    () => {
        r"\*\*\* FATAL ERROR( \((proc {rank}|{host}:{pid})\))?: (in \w+\(\) at \S+ )?"
    };
}

pub static GASNET: Family = Family {
    library: Library::Gasnet,
    prefix: fatal!(),
    rows: &[
        completion()
            .on(&["status=TIMEOUT"], r"@ {rank}> snd status=TIMEOUT( opcode=-?\d+ dst_node={peer_rank})?")
            .status(WcStatus::RETRY_EXCEEDED)
            .sample("@ 3> snd status=TIMEOUT opcode=0 dst_node=9 dst_qp=0", "rank=3 peer_rank=9 wc_status=12"),
        completion()
            .on(
                &["dst_node=", "comp->status=", "(snd)", "(rcv)"],
                r"@ {rank}> (snd status|rcv comp->status)={status}( opcode=-?\d+ dst_node={peer_rank})?|failed to connect \((snd|rcv)\) status={status}",
            )
            .sample("@ 3> snd status=10 opcode=0 dst_node=9 dst_qp=0", "rank=3 peer_rank=9 wc_status=10"),
        row(TransportTimeout, "had a work request fail")
            .on(&["on reap of failed"], "aborting on reap of failed")
            .sample("*** FATAL ERROR (proc 3): aborting on reap of failed send", "rank=3"),
        row(ResourceRefused, "was refused memory or a queue")
            .on(&["FATAL ERROR"], r"\b(fi|ibv)_\w+(\(\))?[\w\x20]* failed[^\n]*?(?<reason>Cannot allocate memory|No space left on device|Bad address)")
            .beside(&["fi_", "ibv_"])
            .sample(
                "*** FATAL ERROR (proc 0): in gasnetc_rdma_put() at gasnet_ofi.c:2849: fi_write failed: 12(Cannot allocate memory)",
                "rank=0 reason=Cannot_allocate_memory",
            ),
        row(TransportTimeout, "had a libfabric request fail")
            .on(&["fi_cq_read for"], r"fi_cq_read for \w+ failed with error(: -?\d+\({errno})?")
            .sample("*** FATAL ERROR (proc 1): fi_cq_read for tx_poll failed with error: -5(Input/output error)", "rank=1 reason=Input/output_error"),
        row(Misconfigured, "found no adapter that GASNet can use")
            .on(&["open any HCA ports", "No IB ports found"], "unable to open any HCA ports|No IB ports found")
            .setting("GASNET_IBV_PORTS")
            .then(&[Step::say("Check that the host has an active InfiniBand port, and that GASNET_IBV_PORTS names it or is unset.").naming(&["GASNET_IBV_PORTS"])])
            .sample("reason: unable to open any HCA ports", "setting=GASNET_IBV_PORTS"),
        row(Failure, "crashed in GASNet")
            .on(&["a fatal signal"], r"\*\*\* Caught a fatal signal( \(proc {rank}\))?: SIG[A-Z]+\({signal}\)")
            .sample("*** Caught a fatal signal (proc 2): SIGSEGV(11)", "rank=2 signal=11"),
        row(Failure, "had a fatal error in GASNet")
            .on(&["ERROR (proc "], r"\*\*\* FATAL ERROR \(proc {rank}\):")
            .beside(&["FATAL"])
            .then(&[Step::run("Have GASNet print a backtrace in the next run.", "export GASNET_BACKTRACE=1")])
            .sample("*** FATAL ERROR (proc 2): Unknown handler", "rank=2"),
    ],
};

pub static CHARM: Family = Family {
    library: Library::Charm,
    prefix: r"Processor {rank} Exiting: Called CmiAbort -+ Reason: ",
    rows: &[
        // A provider's dump may say the same, with the host.
        completion()
            .on(&["wc[i].opcode"], r"wc\[\d+\] status {status} wc\[i\]\.opcode")
            .role(Role::Echo)
            .sample("wc[0] status 9 wc[i].opcode 0", "wc_status=9"),
        row(TransportTimeout, "had a work request fail")
            .on(&["completion error in sendCq", "completion error in recvCq"], "Work completion error in (send|recv)Cq")
            .sample("Work completion error in sendCq", ""),
        row(Failure, "was stopped by Charm++")
            .on(&["CmiAbort"], r"Processor {rank} Exiting: Called CmiAbort -+ Reason: [^\n]*(?i:ibv|ucx|ofi|lrts|qp\b|socket|pin|regist)")
            .beside(&["Exiting"])
            .sample("------------- Processor 4 Exiting: Called CmiAbort ------------\nReason: failed to change qp state to RTR", "rank=4"),
        row(Abort, "called CmiAbort")
            .on(&["CmiAbort"], "Processor {rank} Exiting: Called CmiAbort")
            .beside(&["Exiting"])
            .sample("------------- Processor 4 Exiting: Called CmiAbort ------------", "rank=4"),
        row(Consequence, "lost touch with one of its processes")
            .on(&["Charmrun>", "Charmrun:"], "Charmrun[>:] error (on request socket|attaching to node)")
            .beside(&["error"])
            .sample("Charmrun> error on request socket to node 0 '127.0.0.1'--", ""),
    ],
};
