//! The help blocks of Open MPI's openib transport. Their rules can be missing, so they are found by their opening words.

use crate::logs::Fault::{ConnectionSetup, Consequence, Notice, PortInactive, ResourceRefused};
use crate::logs::row::{Family, Role, async_event, completion, row};
use crate::logs::{Library, Reason};
use crate::model::WcStatus;

/// The host can be garbage, which must not pass for a name.
const HOST: &str = r"(Local host|Hostname|Host): {host}(\s|$)";
const DEVICE: &str = r"(Local device|Local adapter|Device): {device}";
const PEER: &str = r"Peer host: {peer}(\s|$)";
const ERROR: &str = r"Error: {errno}";

pub static FAMILY: Family = Family {
    library: Library::Openib,
    prefix: "",
    rows: &[
        completion()
            .on(&["InfiniBand retry count"], "The InfiniBand retry count between")
            .details(&[HOST, DEVICE, PEER])
            .status(WcStatus::RETRY_EXCEEDED)
            .role(Role::Echo)
            .sample(
                "The InfiniBand retry count between two MPI processes has been\nexceeded.\n\n  Local host:   n1\n  \
                 Local device: mthca0\n  Peer host:    n2",
                "host=n1 device=mthca0 peer_host=n2 wc_status=12",
            ),
        completion()
            .on(&["receiver not ready"], r"The OpenFabrics \S{1,6}receiver not ready\S{1,6} retry count")
            .details(&[HOST, DEVICE, PEER])
            .status(WcStatus::RECEIVER_NOT_READY)
            .role(Role::Echo)
            .sample(
                "The OpenFabrics \"receiver not ready\" retry count on a per-peer\n\n  Local host:   n1\n  Peer host:    n2",
                "host=n1 peer_host=n2 wc_status=13",
            ),
        async_event()
            .on(&["stack has reported"], "The OpenFabrics stack has reported an? (unknown )?network error event")
            .details(&[HOST, "MPI process PID: {pid}", "Error number: {event}"])
            .sample(
                "The OpenFabrics stack has reported a network error event.  Open MPI\n\n  Local host:        b'\"\n  \
                 MPI process PID:   31188\n  Error number:      3 (IBV_EVENT_QP_ACCESS_ERR)",
                "pid=31188 async_event=IBV_EVENT_QP_ACCESS_ERR",
            ),
        row(ResourceRefused, "could not allocate locked memory")
            .on(&["some locked memory"], r"(The (OpenFabrics \(openib\)|OpenIB) BTL failed to initialize while trying to )?allocate some locked memory")
            .details(&[HOST, DEVICE])
            .reason(&Reason::LowMemlock)
            .sample(
                "The OpenFabrics (openib) BTL failed to initialize while trying to\nallocate some locked memory.\n\n  \
                 Local host:    n1\n  Device:        mlx4_0\n  Memlock limit: 65536",
                "host=n1 device=mlx4_0 reason=the_memlock_limit_is_too_low",
            ),
        row(ResourceRefused, "could not create a queue")
            .on(&["an internal queue"], r"BTL failed to initialize while trying to create an internal queue")
            .details(&[HOST, DEVICE, ERROR])
            .sample(
                "The OpenFabrics (openib) BTL failed to initialize while trying to\ncreate an internal queue.\n\n  \
                 Local host:  n1\n  Error:       Invalid argument (errno=22)\n  Device:      mlx4_0",
                "host=n1 device=mlx4_0 reason=Invalid_argument",
            ),
        row(ResourceRefused, "could not create a queue pair")
            .on(&["create a queue pair"], "(A process f|F)ailed to create a queue pair")
            .details(&[HOST, DEVICE, ERROR])
            .sample(
                "A process failed to create a queue pair. This usually means either\n\nLocal host:             n1\n\
                 Local device:           qib0",
                "host=n1 device=qib0",
            ),
        row(ResourceRefused, "could not create a completion queue")
            .on(&["a completion queue"], r"Failed to create a completion queue \(CQ\)")
            .details(&[HOST, ERROR])
            .sample(
                "Failed to create a completion queue (CQ):\n\nHostname: n1\nRequested CQE: 16384\nError:    Cannot allocate memory",
                "host=n1 reason=Cannot_allocate_memory",
            ),
        row(ResourceRefused, "could not register memory")
            .on(&["register memory region"], r"Failed to register memory region \(MR\)")
            .details(&[HOST, ERROR])
            .sample(
                "Failed to register memory region (MR):\n\nHostname: n1\nAddress:  1c58000\nError:    Cannot allocate memory",
                "host=n1 reason=Cannot_allocate_memory",
            ),
        row(ConnectionSetup, "could not bring a queue pair up")
            .on(&["modify the attributes"], "Failed to modify the attributes of a queue pair")
            .details(&[HOST, ERROR])
            .sample(
                "Failed to modify the attributes of a queue pair (QP):\n\nHostname: n1\nError:    Invalid argument",
                "host=n1 reason=Invalid_argument",
            ),
        // The host on this line is mpirun's. The blocks that it hides can be of other hosts and other events.
        row(Consequence, "reported an error that mpirun merged with others")
            .on(
                &["sent help message"],
                r"sent help message help-mpi-btl-openib\.txt / (of (error|unknown) event|(pp|srq) (rnr )?retry exceeded)",
            )
            .sample("[n1:20411] 7 more processes have sent help message help-mpi-btl-openib.txt / of error event", ""),
        row(Notice, "found no network for a transport")
            .on(&["relevant network interfaces"], "was unable to find any relevant network interfaces")
            .details(&[HOST])
            .sample("was unable to find any relevant network interfaces:\n\nModule: OpenFabrics (openib)\n  Host: n1", "host=n1"),
        row(Notice, "can register only part of its memory")
            .on(&["your OpenFabrics subsystem"], "It appears that your OpenFabrics subsystem")
            .details(&[HOST])
            .sample("WARNING: It appears that your OpenFabrics subsystem is configured to only\n\n  Local host: n1", "host=n1"),
        row(PortInactive, "has no active port")
            .on(&["active ports detected"], "there are no active ports detected")
            .details(&[HOST])
            .sample(
                "WARNING: There is at least non-excluded one OpenFabrics device found,\nbut there are no active ports \
                 detected (or Open MPI was unable to use\nthem).\n\n  Local host: n1",
                "host=n1",
            ),
        row(Notice, "could not use an adapter with the openib transport")
            .on(&["an error initializing"], "There was an error initializing an OpenFabrics device")
            .details(&[HOST, DEVICE])
            .sample(
                "WARNING: There was an error initializing an OpenFabrics device.\n\n  Local host:   n1\n  Local device: mlx5_0",
                "host=n1 device=mlx5_0",
            ),
        row(Notice, "left an InfiniBand port to UCX")
            .on(&["MPI 4.0 and later"], r"By default, for Open MPI 4\.0 and later")
            .details(&[HOST, DEVICE, "Local port: {port}"])
            .sample(
                "By default, for Open MPI 4.0 and later, infiniband ports on a device\n\n  Local host: n1\n  \
                 Local adapter: mlx5_0\n  Local port: 1",
                "host=n1 device=mlx5_0 port=1",
            ),
        row(Notice, "had no way to set up connections on a port")
            .on(&["connection schemes"], "No OpenFabrics connection schemes reported")
            .details(&[HOST, DEVICE, "Local port: {port}"])
            .sample(
                "No OpenFabrics connection schemes reported that they were able to be\n\n  Local host: n1\n  \
                 Local device: mlx4_0\n  Local port: 2",
                "host=n1 device=mlx4_0 port=2",
            ),
        row(ConnectionSetup, "had no transport that reaches its peer")
            .on(&["pair of MPI processes"], "At least one pair of MPI processes are unable to reach")
            .details(&[r"Process 1 \(\[\[\d+,\d+\],{rank}\]\) is on host: {host}", r"Process 2 \(\[\[\d+,\d+\],{peer_rank}\]\) is on host: {peer}"])
            .sample(
                "At least one pair of MPI processes are unable to reach each other for\n\n  Process 1 ([[81,1],0]) is on \
                 host: n1\n  Process 2 ([[81,1],8]) is on host: unknown!",
                "host=n1 rank=0 peer_rank=8",
            ),
    ],
};
