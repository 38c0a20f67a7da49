//! MVAPICH 1 and 2. In `[host:N]` the number is a rank, and a peer is usually known by its rank alone.

use crate::logs::Fault::{ConnectionSetup, Consequence, Crash, Killed, Notice, ResourceRefused};
use crate::logs::row::{Family, Role, async_event, completion, row};
use crate::logs::{Library, Reason};

macro_rules! destination {
    () => {
        r"(,? dest rank = (\[({peer}|\(null\)):{peer_rank}\]|{peer_rank}))?"
    };
}

/// What comes before every message that ends a process.
pub const ABORT: &str = r"\[{host}:mpi_rank_{rank}\] \[\w+\] [\w./-]+\.c: \d+:|\[Rank {rank}\] \[[\w.]+: line \d+\]|Abort: \[{host}:{rank}\]";

const PREFIX: &str = concat!(
    r"(\[{host}:(mpi_rank_{rank}|mpispawn_\d+|mpirun_rsh)\] \[\w+\]( [\w./-]+: ?\d+:)?( \[\])?",
    r"|\[Rank {rank}\] \[[\w.]+: line \d+\]|(\[{rank}\] )?Abort:( \[\]| \[{host}:{rank}\])?|\[{host}:{rank}\]|\[\]) "
);

pub static FAMILY: Family = Family {
    library: Library::Mvapich,
    prefix: PREFIX,
    rows: &[
        row(Notice, "had a work request fail, and began to recover")
            .on(
                &["Starting Network Recovery"],
                concat!(r"Got completion with error \w+, code={status}", destination!(), r"[\s.,]*Starting Network Recovery"),
            )
            .sample(
                "[n1:3] Got completion with error IBV_WC_RETRY_EXC_ERR, code=12, dest rank=40. Starting Network Recovery process",
                "host=n1 rank=3 peer_rank=40 wc_status=12",
            ),
        completion()
            .on(
                &["Got completion with"],
                concat!(r"Got completion with error {status}\b( \([\w\s]+\))?(, vendor code=(0x)?{vendor_hex})?", destination!()),
            )
            .sample(
                "[n1:mpi_rank_10][handle_cqe] src/mpid/ch3/channels/mrail/src/gen2/ibv_channel_manager.c:586: [] Got \
                 completion with error 12, vendor code=0x81, dest rank=17",
                "host=n1 rank=10 peer_rank=17 wc_status=12 vendor_err=129",
            ),
        completion()
            .on(&["Got completion with"], concat!(r"Got completion with error (IBV_WC_)?{status_name}(, code={status})?", destination!()))
            .sample(
                "[n1:3] Got completion with error IBV_WC_RETRY_EXC_ERR, code=12, dest rank=40",
                "host=n1 rank=3 peer_rank=40 wc_status=12",
            ),
        completion()
            .on(
                &["Got completion with"],
                concat!(r"Got completion with error, code=(VAPI_{status_name}|{status})(, vendor code={vendor_hex})?", destination!()),
            )
            .sample(
                "[204] Abort: [n1:204] Got completion with error, code=VAPI_RETRY_EXC_ERR, vendor code=81 dest rank=[n2:0]",
                "host=n1 rank=204 peer_host=n2 peer_rank=0 wc_status=12 vendor_err=129",
            ),
        completion()
            .on(&["wc.status="], r"(\[\d+(->|<-){peer_rank}\] |Msg from {peer_rank}: )?wc\.status={status}\b")
            .role(Role::Echo)
            .sample(
                "[n1:mpi_rank_4][handle_cqe] Msg from 9: wc.status=12, wc.wr_id=0x18cc840, wc.opcode=0",
                "host=n1 rank=4 peer_rank=9 wc_status=12",
            ),
        row(Consequence, "could not complete a request")
            .on(&["end desc error", "ecv desc error"], r"(\[\d+(->|<-){peer_rank}\] )?([Ss]end|[Rr]ecv) desc error( in msg (to|from) {peer_rank})?")
            .sample("[n1:mpi_rank_4][handle_cqe] Send desc error in msg to 9, wc_opcode=0", "host=n1 rank=4 peer_rank=9"),
        async_event()
            .on(&["Got FATAL event"], r"Got FATAL event ({event}\b|{event_words}( on port {port})?|IBV_EVENT_{event_name})")
            .sample(
                "[n1:mpi_rank_2][async_thread] src/gen2/ibv_channel_manager.c:1002: Got FATAL event port error on port 1",
                "host=n1 rank=2 port=1 async_event=IBV_EVENT_PORT_ERR",
            ),
        async_event().on(&["an asynchronous event"], "Got an asynchronous event: VAPI_{event_name}").sample(
            "[175] Abort: [n1:175] Got an asynchronous event: VAPI_PORT_ERROR (VAPI_EV_SYNDROME_NONE) dest rank = [(null):512]",
            "host=n1 rank=175 async_event=IBV_EVENT_PORT_ERR",
        ),
        row(ConnectionSetup, "could not bring a queue pair up")
            .on(&["Failed to modify QP"], "Failed to modify QP to (RT[RS]|INIT)")
            .sample("[Rank 33][cm.c: line 398]Failed to modify QP to RTR", "rank=33"),
        row(ConnectionSetup, "could not bring a queue pair up")
            .on(&["cm_enable_qp_init"], "cm_enable_qp_init_to_rtr failed")
            .role(Role::Echo)
            .sample("[Rank 33][cm.c: line 582]cm_enable_qp_init_to_rtr failed", "rank=33"),
        row(ResourceRefused, "could not create a completion queue")
            .on(&["cannot create cq", "Couldn't create CQ"], "cannot create cq|Couldn't create CQ")
            .sample("rdma_iba_hca_init(1636)..: cannot create cq", ""),
        row(ResourceRefused, "could not register memory")
            .on(&["register vbuf region"], "Cannot (re)?register vbuf region")
            .sample("[n1:mpi_rank_7][allocate_vbuf_region] Cannot register vbuf region", "host=n1 rank=7"),
        row(ResourceRefused, "could not create a queue")
            .on(
                &["Failed to create QP", "Couldn't create UD QP", "Error creating SRQ", "create XRC rcv QP"],
                "Failed to create (XRC rcv )?QP|Couldn't create UD QP|Error creating SRQ",
            )
            .sample("[n1:mpi_rank_7][cm_qp_conn_create] src/cm/cm.c:1207: Failed to create QP.", "host=n1 rank=7"),
        row(ConnectionSetup, "could not open an adapter")
            .on(&["No active HCAs found"], "No active HCAs found")
            .reason(&Reason::NoActivePort)
            .sample(
                "[n1:mpi_rank_0][rdma_open_hca] No active HCAs found on the system!!!",
                "host=n1 rank=0 reason=no_port_is_active",
            ),
        row(ConnectionSetup, "could not open an adapter")
            .on(&["Failed to open HCA", "No HCAs found on"], "Failed to open HCA|No HCAs found on the system")
            .sample("[n1:mpi_rank_0][rdma_open_hca] No HCAs found on the system.", "host=n1 rank=0"),
        row(ConnectionSetup, "is not in the requested partition")
            .on(&["find PKEY INDEX"], "Can't find PKEY INDEX")
            .sample("[n1:mpi_rank_0][set_pkey_index] Can't find PKEY INDEX according to given PKEY", "host=n1 rank=0"),
        row(Crash, "crashed").on(&["error_sighandler"], r"Caught error: [\w\s]+\(signal {signal}\)").sample(
            "[n1:mpi_rank_5][error_sighandler] Caught error: Segmentation fault (signal 11)",
            "host=n1 rank=5 signal=11",
        ),
        row(Killed, "was killed")
            .on(&["MPI process (rank"], r"MPI process \(rank: {rank}, pid: {pid}\) terminated with signal {signal}")
            .sample(
                "[n1:mpispawn_0][child_handler] MPI process (rank: 6, pid: 40228) terminated with signal 9 -> abort job",
                "host=n1 rank=6 pid=40228 signal=9",
            ),
        row(Consequence, "exited with an error")
            .on(&["MPI process (rank"], r"MPI process \(rank: {rank}, pid: {pid}\) exited with status \d+")
            .sample(
                "[n1:mpispawn_0][child_handler] MPI process (rank: 6, pid: 40228) exited with status 252",
                "host=n1 rank=6 pid=40228",
            ),
        row(Consequence, "lost touch with a process")
            .on(&["MPI process died?"], r"(Unexpected End-Of-File on file descriptor \d+|Error while reading PMI socket)\. MPI process died\?")
            .sample("[n1:mpispawn_0][mtpmi_processops] Error while reading PMI socket. MPI process died?", "host=n1"),
    ],
};
