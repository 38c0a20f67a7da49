//! NVSHMEM, and DeepEP above it. NVSHMEM prints a "non-zero status" at each level that a failure passes through.

use crate::logs::Fault::{ConnectionSetup, Failure, Misconfigured, Notice, ResourceRefused, Watchdog};
use crate::logs::row::{Family, completion, row};
use crate::logs::{Library, Step};

const SAY_MORE: Step =
    Step::run("See which transports and adapters NVSHMEM tries, in the next run.", "export NVSHMEM_DEBUG=INFO");
const PEER_MEMORY: Step =
    Step::on_host("See whether the driver for GPU memory is loaded", "lsmod | grep -E 'nvidia_peermem|nv_peer_mem'");

macro_rules! status {
    () => {
        r"[\w./-]+:\d+: (non-zero status: -?\d+|NULL value)"
    };
}

pub static FAMILY: Family = Family {
    library: Library::Nvshmem,
    prefix: concat!("(", status!(), "|", exception!(), ") "),
    rows: &[
        // NVSHMEM tries each transport, and fails later only if it needs one that is missing.
        row(Notice, "left one of NVSHMEM's transports unused")
            .on(
                &["failed for transport:", "failed for remote transport", "Skipping", "fallback path", "CPU fallback"],
                concat!(
                    r"init failed for (remote )?transport:|neither nv_peer_mem[^\n]*|^WARN: [^\n]*(Skipping|fallback path)[^\n]*",
                    r"|Unable to dlopen libibverbs\. Skipping"
                ),
            )
            .beside(&["transport", "WARN: "])
            .sample("src/host/transport/transport.cpp:nvshmemi_transport_init:275: init failed for transport: IBGDA", ""),
        completion()
            .on(&["ibv_poll_cq"], r"ibv_poll_cq failed, status: {status}")
            .sample("src/modules/transport/ibrc/ibrc.cpp:962: non-zero status: 12 ibv_poll_cq failed, status: 12", "wc_status=12"),
        row(ConnectionSetup, "could not bring a queue pair up")
            .on(
                &["ibv_modify_qp", "mlx5dv_devx_obj_modify", "Unable to create ah"],
                concat!(status!(), r" ibv_modify_qp failed|Error in mlx5dv_devx_obj_modify for \w+_QP|Unable to create ah\."),
            )
            .why("the usual cause is an adapter or GID from which the peer cannot be reached")
            .then(&[Step::say("Set NVSHMEM_HCA_LIST to the adapters of the compute fabric and, on RoCE, NVSHMEM_IB_GID_INDEX.").naming(&["NVSHMEM_HCA_LIST", "NVSHMEM_IB_GID_INDEX"])])
            .sample("src/modules/transport/ibrc/ibrc.cpp:418: non-zero status: 110 ibv_modify_qp failed", ""),
        row(ResourceRefused, "could not register memory or create a queue")
            .on(
                &["mem registration failed", "creation failed", "mlx5dv_devx_uar", "mlx5dv_devx_umem_reg"],
                r"mem registration failed(\. Reason: {errno})?|\b(cq|srq|qp) creation failed|cannot allocate mlx5dv_devx_uar|mlx5dv_devx_umem_reg failed",
            )
            .beside(&[".cpp:"])
            .then(&[PEER_MEMORY])
            .sample("transport_ib_common.cpp:97: NULL value mem registration failed. Reason: Bad address", "reason=Bad_address"),
        row(Misconfigured, "has no transport that reaches another GPU")
            .on(
                &["is not accessible, exiting", "initialize any transports"],
                r"Peer GPU {peer_rank} is not accessible, exiting|Unable to initialize any transports",
            )
            .why("NVSHMEM found no adapter that it can use, or no driver that lets one reach GPU memory")
            .then(&[PEER_MEMORY, SAY_MORE])
            .sample("[GPU 0] Peer GPU 8 is not accessible, exiting ...", "peer_rank=8"),
        row(Misconfigured, "used up its symmetric heap")
            .on(&["nvshmem malloc failed"], "nvshmem malloc failed")
            .setting("NVSHMEM_SYMMETRIC_SIZE")
            .then(&[Step::say("Raise NVSHMEM_SYMMETRIC_SIZE above what each rank allocates.").naming(&["NVSHMEM_SYMMETRIC_SIZE"])])
            .sample("nvshmem malloc failed (hint: check if total allocation has exceeded", "setting=NVSHMEM_SYMMETRIC_SIZE"),
        row(Misconfigured, "could not load NVSHMEM's bootstrap plugin")
            .on(&["Bootstrap unable to load", "Bootstrap library dlopen"], "Bootstrap (unable to load|library dlopen failed)")
            .setting("NVSHMEM_BOOTSTRAP")
            .then(&[Step::say("Put NVSHMEM's lib directory in LD_LIBRARY_PATH, and set NVSHMEM_BOOTSTRAP to what the launcher offers.").naming(&["LD_LIBRARY_PATH", "NVSHMEM_BOOTSTRAP"])])
            .sample("Bootstrap unable to load 'nvshmem_bootstrap_uid.so.3'", "setting=NVSHMEM_BOOTSTRAP"),
        // NVSHMEM has a copy of NCCL's bootstrap, whose advice does not fit it.
        row(Failure, "received a message that it did not expect as NVSHMEM started")
            .on(&["bootstrap_net_recv"], r"bootstrap_net_recv:\d+: Message truncated")
            .why("another rank had already left the start-up, often for want of an adapter")
            .then(&[SAY_MORE])
            .sample("bootstrap_uid.cpp:bootstrap_net_recv:99: Message truncated : received 58 bytes instead of 8", ""),
        row(Failure, "had an NVSHMEM call fail")
            .on(&["non-zero status:", "nvshmem initialization failed"], concat!(status!(), r"[^\n]*|nvshmem initialization failed"))
            .then(&[SAY_MORE])
            .sample("src/host/init/init.cu:1007: non-zero status: 7 nvshmem setup connections failed", ""),
        row(Watchdog, "timed out waiting for another rank in DeepEP")
            .on(&["DeepEP "], r"DeepEP (timeout (check failed: rank = {rank}|for (dispatch|combine))|error: (CPU recv )?timeout|(dispatch|combine|notify|hybrid|RDMA|NVLink|Gin|PP)[\w\x20\(\)-]{0,50}?timeout(,|\x20\())")
            .beside(&["timeout"])
            .sample("DeepEP timeout check failed: rank = 3, thread = 0, value = 1024)", "rank=3"),
    ],
};
