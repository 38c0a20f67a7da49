//! MPICH and its derivatives, with their launchers: Hydra, mpd and Cray's. "On node N" is a rank.

use super::open_mpi_start::{FIND_PROGRAM, PMI_STEPS, PMI_WHY};
use crate::logs::Fault::{Abort, ConnectionSetup, Consequence, Crash, HostLost, Killed, Misconfigured, OutOfMemory};
use crate::logs::Library;
use crate::logs::row::{Family, Role, row};

/// The rank in a communicator other than the first is not the job's.
macro_rules! aborting {
    () => {
        concat!(
            r"(MPICH ERROR \[Rank {rank}\] \[job id [^\[\]]*\] \[[^\[\]]*\] \[{host}\] - )?",
            r"Abort\(-?\d+\)( on node {rank})?( \(rank ({rank} in comm 0|\d+ in comm -?\d+)\))?"
        )
    };
}

pub static FAMILY: Family = Family {
    library: Library::Mpich,
    prefix: concat!("(", aborting!(), r":|Rank {rank} \[[^\[\]]*\] \[{host}\]) "),
    rows: &[
        row(Abort, "called MPI_Abort")
            .on(&["application called MPI_Abort"], r"application called MPI_Abort(\((MPI_COMM_WORLD, -?\d+\) - process {rank})?)?")
            .sample("Abort(1) on node 3 (rank 3 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 1) - process 3", "rank=3"),
        row(Abort, "made an MPI call that the library refused")
            .on(
                &["Fatal error in"],
                concat!(
                    r"Fatal error in \w+: (?<reason>Message truncated|Wrong synchronization of RMA calls",
                    r"|Invalid (rank|group|tag|count|buffer pointer|datatype|communicator|root|topology|dimension argument|argument|MPI_\w+))"
                ),
            )
            .sample("Abort(5) on node 2 (rank 2 in comm 0): Fatal error in PMPI_Send: Invalid rank, error stack:", "rank=2 reason=Invalid_rank"),
        row(Abort, "called MPI outside MPI_Init and MPI_Finalize")
            .on(&["to use an MPI routine"], r"Attempting to use an MPI routine")
            .sample("Attempting to use an MPI routine before initializing MPICH", ""),
        // The cause is the last line of the stack, which another row reads.
        row(Consequence, "had an MPI call fail")
            .on(&["Fatal error in"], r"Fatal error in (P?MPI_|internal_)\w+")
            .role(Role::Head("stack"))
            .sample(
                "MPICH ERROR [Rank 519] [job id 330871.0] [Tue Jun 11 15:11:42 2024] [n1] - Abort(539602063) (rank 519 in comm 0): \
                 Fatal error in PMPI_Iprobe: Other MPI error, error stack:",
                "host=n1 rank=519",
            ),
        row(Abort, "received a message that did not fit its buffer")
            .on(&["truncated;"], r"Message from rank {peer_rank} and tag -?\d+ (?<reason>truncated);")
            .role(Role::Tail("stack"))
            .sample("do_cts(568): Message from rank 4 and tag 7 truncated; 80 bytes received but buffer size is 8", "peer_rank=4 reason=truncated"),
        row(OutOfMemory, "could not allocate memory")
            .on(&["Unable to allocate "], r"\): Unable to allocate \d+ bytes of memory")
            .role(Role::Tail("stack"))
            .sample("MPIR_Alltoall(88): Unable to allocate 4096 bytes of memory for tmp_buf", ""),
        row(Misconfigured, "could not reach its launcher's PMI")
            .on(&["PMI_Init", "PMI2_Init", "PMIx_Init", "PMI2_Job_GetId"], r"\b(PMI[2x]?_Init|PMI2_Job_GetId) returned -?[1-9]\d*")
            .role(Role::Tail("stack"))
            .setting("--mpi")
            .why(PMI_WHY)
            .then(PMI_STEPS)
            .sample("MPIR_pmi_init(167): PMI2_Job_GetId returned 14", "setting=--mpi"),
        row(Misconfigured, "could not start the program")
            .on(&["execvp error on"], r"execvp error on file (?<reason>\S+)")
            .why("the program is missing on that host, or may not be run")
            .then(&[FIND_PROGRAM])
            .sample("HYDU_create_process (launch.c:75): execvp error on file ./solver (No such file or directory)", "reason=./solver"),
        row(Consequence, "aborted")
            .on(&["Abort(", "internal ABORT"], concat!(aborting!(), r" (:|$)|internal ABORT - process {rank}"))
            .sample("internal ABORT - process 1", "rank=1"),
        // This is how the network modules give up when a connection fails, so it is no evidence against the program.
        row(Consequence, "gave up in the MPI library's network code")
            .on(&["Assertion failed in file"], r"Assertion failed in file \S*(netmod|dapl|ofa_|socksm)\S* at line")
            .sample("Assertion failed in file ../../dapl_module_poll.c at line 3973: 0", ""),
        row(Crash, "failed an assertion in the MPI library")
            .on(&["Assertion failed in file"], r"Assertion failed in file \S+ at line")
            .sample("Assertion failed in file src/mpi/datatype/type_free.c at line 73: ref_count >= 0", ""),
        row(Consequence, "exited with an error")
            .on(
                &["RUNNING AT", "EXIT CODE:", "KILLED BY SIGNAL"],
                concat!(
                    r"(RANK {rank} [=\s]*)?PID {pid} RUNNING AT (\w+@)?{host}([=\s]*(EXIT (CODE|STATUS): {wait_status}|KILLED BY SIGNAL: {signal}))?",
                    r"|= (EXIT CODE: {wait_status}|KILLED BY SIGNAL: {signal})"
                ),
            )
            .sample("=   RANK 4 PID 41736 RUNNING AT n1\n=   EXIT CODE: 139", "host=n1 rank=4 pid=41736 signal=11"),
        row(Consequence, "ended badly")
            .on(
                &["BAD TERMINATION OF", "WITH THE EXIT STRING"],
                r"BAD TERMINATION OF ONE OF YOUR|TERMINATED WITH THE EXIT STRING: [\w\s]+\(signal {signal}\)",
            )
            .sample("YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Segmentation fault (signal 11)", "signal=11"),
        row(Consequence, "lost touch with the launcher")
            .on(&["(!closed)"], r"\[(proxy:[\d:]+|mpiexec)@{host}\] \w+ \([^\(\)]*\): assert \(!closed\) failed")
            .sample("[proxy:0:1@n2] HYD_pmcd_pmip_control_cmd_cb (pmip_cb.c:878): assert (!closed) failed", "host=n2"),
        // The host in this line is not the rank's.
        row(Consequence, "ended the job")
            .on(
                &["caused collective abort"],
                r"rank {rank} in job \d+ \S+ caused collective abort( of all ranks exit status of rank \d+: killed by signal {signal})?",
            )
            .sample("rank 1 in job 17  n0_41877   caused collective abort of all ranks\n  exit status of rank 1: killed by signal 9", "rank=1 signal=9"),
        row(HostLost, "stopped answering the launcher")
            .on(
                &["ping failed on", "ping RPC timeout"],
                r"ping failed on {host}: (No reply from|Couldn't (forward|send) RPC \S+ to child) {peer}|ping RPC timeout from {peer}",
            )
            .sample("ping failed on x1c5s2b0n0: No reply from x1c6s3b0n0.example.org after 87s", "host=x1c5s2b0n0 peer_host=x1c6s3b0n0.example.org"),
        row(Killed, "was killed")
            .on(&["died from signal"], r"(\brank {rank}|shepherd) died from signal {signal}")
            .sample("x1c5s2b0n0: rank 7 died from signal 11 and dumped core", "host=x1c5s2b0n0 rank=7 signal=11"),
        row(Consequence, "exited with an error")
            .on(&["exited with code"], r"\brank {rank} exited with code (?<shell_status>[1-9]\d*)")
            .sample("x1c5s2b0n0: rank 7 exited with code 255", "host=x1c5s2b0n0 rank=7"),
        row(ConnectionSetup, "could not connect to the launcher")
            .on(&["unable to connect from"], r#"unable to connect from "{host}" to "{peer}"( \({errno})?"#)
            .sample(
                "[proxy:0:1@n2] HYDU_sock_connect (sock.c:174): unable to connect from \"n2\" to \"n1\" (No route to host)",
                "host=n2 peer_host=n1 reason=No_route_to_host",
            ),
        row(Consequence, "was stopped by its launcher")
            .on(
                &["terminated badly", "bstrap_proxy", "error waiting for"],
                r"processes terminated badly|[Uu]nable to run bstrap_proxy|(engine|manager|returned) error waiting for",
            )
            .sample("[mpiexec@n1] HYDT_bscu_wait_for_completion (bscu_wait.c:151): one of the processes terminated badly; aborting", ""),
    ],
};
