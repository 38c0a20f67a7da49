//! Open MPI's error handler, signal handler and transports other than openib. In `[host:N]` the number is a pid.

use crate::logs::Fault::{Abort, ConnectionSetup, Consequence, Crash, Notice, TransportTimeout};
use crate::logs::row::{Family, Role, layout, row};
use crate::logs::{Library, Topic};

pub static FAMILY: Family = Family {
    library: Library::OpenMpi,
    prefix: r"\[{host}:{pid}\] ",
    rows: &[
        // In another communicator the number is not the job's rank.
        row(Abort, "called MPI_Abort")
            .on(&["MPI_ABORT was invoked"], r"MPI_ABORT was invoked on rank ({rank} in communicator MPI_COMM_WORLD|\d+)")
            .details(&[r"Proc: \[\[\d+,\d+\],{rank}\]"])
            .sample("MPI_ABORT was invoked on rank 4 in communicator MPI_COMM_WORLD\nwith errorcode 1.", "rank=4"),
        row(Consequence, "had an MPI call fail")
            .on(&["An error occurred in"], r"\*\*\* An error occurred in \w+")
            .role(Role::Head("handler"))
            .sample("[n1:88410] *** An error occurred in MPI_Recv", "host=n1 pid=88410"),
        // Some builds print junk in both numbers.
        row(Consequence, "had an MPI call fail")
            .on(&["reported by process"], r"\*\*\* reported by process \[(\d{1,10},{rank}|\d+,\d+)\]")
            .role(Role::Middle("handler"))
            .sample("[n1:88410] *** reported by process [2635268097,7]", "host=n1 pid=88410 rank=7"),
        // Open MPI gives these when its transport has failed, whatever the cause.
        row(Consequence, "had an MPI call fail")
            .on(&["MPI_ERR_"], r"\*\*\* (?<reason>MPI_ERR_(OTHER|INTERN|UNKNOWN|IN_STATUS|PROC_FAILED|REVOKED|SPAWN)):")
            .role(Role::Tail("handler"))
            .sample("[n1:50371] *** MPI_ERR_OTHER: known error not in list", "host=n1 pid=50371 reason=MPI_ERR_OTHER"),
        row(Abort, "made an MPI call that the library refused")
            .on(&["MPI_ERR_"], r"\*\*\* (?<reason>MPI_ERR_[A-Z_]+):")
            .role(Role::Tail("handler"))
            .sample("[n1:88410] *** MPI_ERR_TRUNCATE: message truncated", "host=n1 pid=88410 reason=MPI_ERR_TRUNCATE"),
        row(Abort, "called MPI outside MPI_Init and MPI_Finalize")
            .on(&["function was called"], r"\*\*\* The MPI_\w+\(\) function was called (before MPI_INIT|after MPI_FINALIZE)")
            .sample("*** The MPI_Comm_rank() function was called before MPI_INIT was invoked.", ""),
        row(Crash, "freed a buffer that MPI was still using")
            .on(&["Attempt to free memory"], "Attempt to free memory that is still in use")
            .sample("[n1:15986] Attempt to free memory that is still in use by an ongoing MPI communication", "host=n1 pid=15986"),
        row(TransportTimeout, "had a libfabric request fail")
            .on(&["returned from fi_cq_read"], r"Error returned from fi_cq_read(err)?:( {errno})?")
            .sample("mtl_ofi.h:101: Error returned from fi_cq_readerr: Invalid argument(-22).", "reason=Invalid_argument"),
        row(Crash, "crashed")
            .on(&["Signal:"], r"\[{host}:{pid}\] Signal: [A-Z][\w\s/]{3,30}\({signal}\)")
            .sample("[n1:00397] Signal: Segmentation fault (11)", "host=n1 pid=397 signal=11"),
        row(ConnectionSetup, "could not connect over TCP")
            .about(Topic::Tcp)
            .on(&["connect()"], r"\[{host}\] \[\[\d+,\d+\],{rank}\] \[[\w./:-]+\] connect\(\) to (?<peer_addr>[\d.]+|[0-9a-f:]+)(:\d+)? failed:( {errno})?")
            .sample(
                "[n1][[36201,1],5][btl_tcp_endpoint.c:638:mca_btl_tcp_endpoint_complete_connect] connect() to 192.0.2.47 \
                 failed: No route to host (113)",
                "host=n1 rank=5 peer_addr=192.0.2.47 reason=No_route_to_host",
            ),
        row(ConnectionSetup, "could not connect over TCP")
            .about(Topic::Tcp)
            .on(&["failed to TCP connect"], "Open MPI failed to TCP connect to a peer")
            .details(&[r"Local host: {host}", "PID: {pid}", r"connect\(\) to (?<peer_addr>[\d.]+)", "Error: {errno}"])
            .sample(
                "WARNING: Open MPI failed to TCP connect to a peer MPI process.\n\n  Local host: n1\n  PID:        41\n  \
                 Message:    connect() to 192.0.2.7:1024 failed\n  Error:      No route to host (113)",
                "host=n1 pid=41 peer_addr=192.0.2.7 reason=No_route_to_host",
            ),
        row(Consequence, "lost a TCP connection")
            .about(Topic::Tcp)
            .on(&["btl_tcp_frag_", "recv_blocking]"], r"(\[{host}\] )?\[(\[\d+,\d+\]|\d+,\d+),{rank}\] \[[\w./:-]*btl_tcp[\w./:-]+\] [^\[\]\n]*?failed:( {errno})?")
            .sample(
                "[n1][[36201,1],5][btl_tcp_frag.c:216:mca_btl_tcp_frag_recv] mca_btl_tcp_frag_recv: readv failed: \
                 Connection reset by peer (104)",
                "host=n1 rank=5 reason=Connection_reset_by_peer",
            ),
        row(Consequence, "had a UCX call fail")
            .on(&["pml_ucx.c:", "osc_ucx_", "common_ucx."], r"[\w./-]*_ucx\w*\.[ch]:\d+ (Error|ERROR):( ucp_ep_create\(proc={peer_rank}\))?")
            .sample(
                "[n1:7308] pml_ucx.c:296 Error: ucp_ep_create(proc=3172) failed: Input/output error",
                "host=n1 pid=7308 peer_rank=3172",
            ),
        row(ConnectionSetup, "had a libfabric call fail")
            .on(&["failed an OFI Libfabric"], "Open MPI failed an OFI Libfabric library call")
            .details(&["Local host: {host}", "Error: {errno}"])
            .sample(
                "Open MPI failed an OFI Libfabric library call (fi_endpoint).  This is highly\n\n  Local host: n1\n  \
                 Location: mtl_ofi_component.c:513\n  Error: Invalid argument (22)",
                "host=n1 reason=Invalid_argument",
            ),
        row(Consequence, "could not start MPI")
            .on(&["looks like MPI_INIT failed"], "It looks like MPI_INIT failed")
            .sample("It looks like MPI_INIT failed for some reason; your parallel process is", ""),
        // A backtrace's tail states no signal, but shows that something failed.
        row(Consequence, "printed a backtrace")
            .on(&["End of error message"], r"\*\*\* End of error message")
            .sample("[n1:00397] *** End of error message ***", "host=n1 pid=397"),
        row(Notice, "logged an error of its runtime")
            .on(&["_ERROR_LOG:"], r"(\[\[\d+,(0\],\d+|\d+\],{rank})\] )?(ORTE|OPAL|PRTE)_ERROR_LOG:")
            .sample("[n1:7308] [[44120,1],832] ORTE_ERROR_LOG: Error in file comm.c at line 1664", "host=n1 pid=7308 rank=832"),
        row(Notice, "logged an error of its runtime")
            .on(&["PMIX ERROR:", "in file server/", "in file client/"], "PMIX ERROR:")
            .sample("[n1:7308] PMIX ERROR: UNREACHABLE in file server/pmix_server.c at line 2193", "host=n1 pid=7308"),
        layout()
            .on(&["MCW rank "], "MCW rank {rank} (bound|is not)")
            .sample("[n1:2201] MCW rank 3 bound to socket 0[core 3[hwt 0]]", "3=n1"),
        layout()
            .on(&[" pid ", " Pid "], r"\b[Rr]ank {rank} (Group \d+ )?[Pp]id {pid} on\x20{host}")
            .sample("rank 1 pid 202 on n2", "1=n2"),
    ],
};
