//! PyTorch, torchrun and Ray. `[Rank R]` counts within one process group, so `[rankG]:` beats it.

use super::nccl_setup::{MORE_SHARED_MEMORY, SHARED_MEMORY};
use crate::logs::Fault::{Abort, Consequence, Failure, Killed, Misconfigured, OutOfMemory, TransportTimeout, Watchdog};
use crate::logs::row::{Family, Subject, row, telling};
use crate::logs::{Library, Step};

macro_rules! rank {
    () => {
        r"\[(PG [^\[\]]*?)?Rank {group_rank}\]:?"
    };
}

pub static FAMILY: Family = Family {
    library: Library::PyTorch,
    // A progress bar can come before the label.
    prefix: concat!(r"(\[rank{rank}\]: )?(\[[EW][^\[\]]*\.cpp:\d+\] )?(", rank!(), " )?"),
    rows: &[
        row(Watchdog, "timed out in a collective")
            .on(
                &["Watchdog caught collective", "Timeout at NCCL work", "Caught collective operation"],
                r"(Watchdog c|C)aught collective operation timeout|Timeout at NCCL work",
            )
            .tells(Subject::Position)
            .sample(
                "[E1203 08:16:57.2 ProcessGroupNCCL.cpp:616] [Rank 5] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=2",
                "rank=5",
            ),
        row(Watchdog, "timed out in a collective")
            .on(
                &["detected operation timeout", "NCCL operation timed out"],
                concat!(
                    r"(due to timeout on rank {group_rank} - )?timeout watchdog detected operation timeout",
                    "|(", exception!(), ")?NCCL operation timed out"
                ),
            )
            .tells(Subject::Wait)
            .sample("[E ProcessGroupNCCLUtils.cpp:290] Aborting process due to timeout on rank 3 - timeout watchdog detected operation timeout", "rank=3"),
        row(Watchdog, "had a collective fail or time out")
            .on(
                &["an error or timeout", "failure detected by watchdog"],
                r"Exception \(either an error or timeout\)|failure detected by watchdog",
            )
            .tells(Subject::Position)
            .sample(
                "[rank4]:[E1203 08:16:57.2 ProcessGroupNCCL.cpp:1785] [PG ID 2 PG GUID 7 Rank 0] Exception (either an error or \
                 timeout) detected by watchdog at work: 28956",
                "rank=4",
            ),
        // This rank was not waiting for others: its own watchdog hung, as it does when a call to the GPU never returns.
        row(Watchdog, "had its watchdog get stuck")
            .on(
                &["watchdog got stuck", "Heartbeat monitor timed"],
                r"ProcessGroupNCCL's watchdog got stuck|Heartbeat monitor timed out",
            )
            .sample("[PG ID 0 PG GUID 0(default_pg) Rank 2] ProcessGroupNCCL's watchdog got stuck for 480 seconds", "rank=2"),
        telling(Subject::Position)
            .on(
                &["Timeout at collective", "finished collective #", "finish collective #", "are the lagging ranks"],
                "Timeout at collective|finish(ed)? collective #|are the lagging ranks",
            )
            .sample("\t   - [9] finished collective #6, but didn't join collective #7 (count from 1)", ""),
        row(Abort, "found that the ranks' collectives differ")
            .on(
                &["Detected mismatch between", "CollectiveFingerPrint"],
                concat!("(", exception!(), ")?Detected (?<reason>mismatch) between collectives"),
            )
            .tells(Subject::Position)
            .sample("[rank1]: RuntimeError: Detected mismatch between collectives on ranks.", "rank=1 reason=mismatch"),
        // These results of NCCL's are no network errors. What follows "Last error:" says what they are.
        row(Failure, "had an NCCL call fail")
            .on(
                &["NCCL error", "NCCL Error", "unhandled cuda error", "invalid usage (run", "internal error - please"],
                concat!(
                    "(", exception!(), r")?NCCL [Ee]rror( in: \S+,|( \d+)?:) ",
                    "(?<reason>unhandled cuda error|invalid usage|invalid argument|internal error)"
                ),
            )
            .then(&[Step::run("Have NCCL say why in the next run.", "export NCCL_DEBUG=WARN")])
            .sample("RuntimeError: NCCL error: unhandled cuda error (run with NCCL_DEBUG=INFO for details)", "reason=unhandled_cuda_error"),
        // This says only that NCCL failed. NCCL's own warning, if it was printed, says how.
        row(TransportTimeout, "had an NCCL call fail")
            .on(
                &["NCCL error", "following async exception", "communicator was aborted", "ncclRemoteError", "ncclSystemError", "NCCL Error"],
                concat!(
                    r"Collective WorkNCCL\([^\[\]]*?\) raised the following async exception(: NCCL error)?",
                    r"|(\w+Error: |[\w\s]{0,60}terminated with exception: )?(NCCL [Ee]rror( in)?( \d+)?:|NCCL communicator was aborted( on rank {group_rank})?)",
                    r"|nccl(Remote|System)Error:"
                ),
            )
            .sample(
                "[rank1]:[E0109 10:41:05.4 ProcessGroupNCCL.cpp:542] [Rank 12] Collective WorkNCCL(SeqNum=1, Timeout(ms)=1800000) \
                 raised the following async exception: NCCL error: remote process exited",
                "rank=1",
            ),
        // Its message, which another row reads, says what went wrong.
        row(Consequence, "had a collective fail")
            .on(&["DistBackendError"], r"(terminate called after throwing an instance of 'c10::)?\bDistBackendError\b")
            .sample("[rank3]: torch.distributed.DistBackendError: NCCL communicator is in a bad state", "rank=3"),
        row(Misconfigured, "had too little shared memory for its data loader")
            .on(
                &["insufficient shared memory", "out of shared memory", "unable to write to file </torch_"],
                concat!(
                    "(", exception!(), ")?",
                    r"(might be caused by insufficient shared memory|workers are out of shared memory|unable to write to file </torch_)"
                ),
            )
            .setting("/dev/shm")
            .why("/dev/shm is full or too small")
            .then(&[SHARED_MEMORY, MORE_SHARED_MEMORY])
            .sample("This might be caused by insufficient shared memory (shm).", "setting=/dev/shm"),
        telling(Subject::Position)
            .on(&["Last enqueued NCCL"], "Last enqueued NCCL work")
            .sample("Last enqueued NCCL work: 6, last completed NCCL work: 6.", ""),
        row(Consequence, "stopped after a failed collective")
            .on(
                &["NCCL operations have failed", "avoid data inconsistency", "watchdog thread terminated", "dump signal"],
                r"Some NCCL operations have failed|To avoid data inconsistency|(Process group|NCCL) watchdog thread terminated|(Received|Observed) [\w\s]{0,30}dump signal",
            )
            .sample("[E ProcessGroupNCCL.cpp:681] [Rank 1] Some NCCL operations have failed or timed out.", "rank=1"),
        row(Consequence, "exited with an error")
            .on(
                &["(local_rank:"],
                r"(\bhost : {host} )?\brank : {rank} \(local_rank: \d+\)( exitcode : (-{signal}|\d+)( \(pid: {pid}\))?)?",
            )
            .tells(Subject::Launcher)
            .sample(
                "  host      : n1.example.org\n  rank      : 2 (local_rank: 2)\n  exitcode  : -9 (pid: 77316)",
                "host=n1.example.org rank=2 pid=77316 signal=9",
            ),
        row(Consequence, "exited with an error")
            .on(&["(exitcode:"], r"failed \(exitcode: (-{signal}|\d+)\) local_rank: \d+ \(pid: {pid}\)")
            .tells(Subject::Launcher)
            .sample("E0519 12:30:45.3 77310 api.py:869] failed (exitcode: 1) local_rank: 0 (pid: 77314) of binary: python", "pid=77314"),
        telling(Subject::Restart)
            .on(&["restart worker group"], "will restart worker group")
            .sample("[default] Worker group FAILED. 2/3 attempts left; will restart worker group", ""),
        row(Consequence, "was notified that a worker had ended")
            .on(
                &["ChildFailedError", "SignalException", "ProcessExitedException", "ProcessRaisedException", "ActorDiedError", "RayActorError", "CalledProcessError"],
                r"(ChildFailedError|SignalException|Process(Exited|Raised)Exception|ActorDiedError|RayActorError|CalledProcessError):",
            )
            .sample("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:", ""),
        row(OutOfMemory, "was killed by Ray for lack of memory")
            .on(&["running low on memory", "due to memory pressure"], "killed due to (the node running low on memory|memory pressure)")
            .sample("Task was killed due to the node running low on memory.", ""),
        row(Killed, "died as a Ray worker")
            .on(&["worker died or was killed"], "A worker died or was killed")
            .sample("(raylet) A worker died or was killed while executing a task by an unexpected system error.", ""),
    ],
};
