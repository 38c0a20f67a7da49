//! mpirun and prterun. The rank that they name is the first that they noticed, not always the culprit.
//! Reporters often mask the pid and the host, and the rest still holds.

use crate::logs::Fault::{ConnectionSetup, Consequence, HostLost, Killed};
use crate::logs::Library;
use crate::logs::row::{Family, row};

pub static FAMILY: Family = Family {
    library: Library::OpenMpi,
    prefix: "",
    rows: &[
        row(Killed, "was killed")
            .on(&["noticed that job rank", "noticed that process"], r"noticed that (job|process) rank {rank} with PID ({pid}|\S+) on node ({host}|\S+) exited on signal {signal}")
            .sample(
                "mpirun noticed that process rank 1 with PID 397 on node n2 exited on signal 11 (Segmentation fault).",
                "host=n2 rank=1 pid=397 signal=11",
            ),
        // This follows every fatal transport error, so it is no evidence of a mistake in the program.
        row(Consequence, "exited early")
            .on(&["has exited due to"], r"has exited due to process rank {rank} with PID ({pid}|\S+) on node ({host}|\S+)( (exiting|calling){seen})?")
            .sample(
                "mpirun has exited due to process rank 45 with PID 18804 on\nnode n1.local exiting improperly.",
                "host=n1.local rank=45 pid=18804",
            ),
        row(Consequence, "exited with an error")
            .on(&["or more processes exited"], "detected that one or more processes exited with non-zero status")
            .details(&[r"Process name: \[(\[\d+,\d+\]|[\w@.-]+),{rank}\]"])
            .sample(
                "mpirun detected that one or more processes exited with non-zero status, thus causing\n\n  \
                 Process name: [[4410,1],3]\n  Exit code:    1",
                "rank=3",
            ),
        row(HostLost, "stopped answering the launcher")
            .on(&["lost communication"], r"(ORTE|PRTE|PRRTE) has lost communication with (a remote|its) daemon")
            .details(&[r"HNP daemon : \S+ on node {host}", r"Remote daemon: \S+ on node {peer}", "hostname: {peer}"])
            .sample(
                "PRTE has lost communication with a remote daemon.\n\n  HNP daemon   : [prterun-n1-402215@0,0] on node n1\n  \
                 Remote daemon: [prterun-n1-402215@0,1] on node n2",
                "host=n1 peer_host=n2",
            ),
        row(Consequence, "exited with an error")
            .on(&["job  terminated normally", "job terminated normally"], r"job terminated normally, but \d+ process")
            .sample("Primary job  terminated normally, but 1 process returned\na non-zero exit code.", ""),
        row(ConnectionSetup, "could not start the launcher's daemons")
            .on(
                &["unable to reliably start", "daemon has unexpectedly failed"],
                "was unable to reliably start one or more daemons|(ORTE|PRR?TE) daemon has unexpectedly failed",
            )
            .sample("prterun was unable to reliably start one or more daemons.", ""),
        row(Consequence, "could not be launched")
            .on(
                &["unable to launch", "unable to start the specified"],
                "was unable to (launch|start) the specified application",
            )
            .sample("mpirun was unable to start the specified application as it encountered an error", ""),
    ],
};
