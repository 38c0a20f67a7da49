//! Slurm, and the limits of other schedulers. The host in a CANCELLED line prints it, and is not the one that failed.

use crate::logs::Fault::{Cancelled, Consequence, HostLost, Killed, OutOfMemory, TimeLimit};
use crate::logs::Library;
use crate::logs::row::{Family, harmless, row};

macro_rules! tasks {
    () => {
        r"srun: error: ({host}|\S+): (task {rank}|tasks [\d,-]+):"
    };
}

macro_rules! cancelled {
    () => {
        r"\*\*\* (STEP|JOB) \S+ (ON {host} )?(CANCELLED|KILLED|FAILED \([\w\s-]+\)) AT( \d\S+)?"
    };
}

pub static FAMILY: Family = Family {
    library: Library::Scheduler,
    prefix: r"slurmstepd(-{host}|\[{host}\])?: (error: )?",
    rows: &[
        row(OutOfMemory, "was killed for lack of memory")
            .on(&["Out Of Memory", "srun:"], concat!(tasks!(), " Out Of Memory"))
            .sample("srun: error: n1: task 2: Out Of Memory", "host=n1 rank=2"),
        row(Consequence, "exited with an error")
            .on(&["srun:"], concat!(tasks!(), r"( Exited with exit code {shell_status}| {signal_words}( \(core dumped\))?)?"))
            .sample("srun: error: n1: task 30: Segmentation fault (core dumped)", "host=n1 rank=30 signal=11"),
        row(HostLost, "failed, says the scheduler")
            .on(&["Node failure on"], r"Node failure on ((?<reason>[\w.-]+[\[,]\S+)|{host})")
            .sample("srun: error: Node failure on n29", "host=n29"),
        row(TimeLimit, "reached the job's time limit")
            .on(&["DUE TO TIME LIMIT"], concat!("(", cancelled!(), " )?DUE TO TIME LIMIT"))
            .sample("slurmstepd: error: *** STEP 18850412.0 ON n7 CANCELLED AT 2020-08-12T14:20:56 DUE TO TIME LIMIT ***", "host=n7"),
        row(Killed, "was ended by the scheduler")
            .on(&["DUE TO PREEMPTION", "DUE TO JOB REQUEUE"], concat!(cancelled!(), " DUE TO (?<reason>PREEMPTION|JOB REQUEUE)"))
            .sample("slurmstepd: error: *** JOB 7 ON n7 CANCELLED AT 2020-08-12T14:20:56 DUE TO PREEMPTION ***", "host=n7 reason=PREEMPTION"),
        // A step is also cancelled when one of its tasks fails.
        row(Cancelled, "was cancelled")
            .on(&["CANCELLED"], r"\*\*\* JOB \S+ (ON {host} )?CANCELLED AT \d\S+( DUE (to|TO) SIGNAL \w+)? \*\*\*")
            .sample("slurmstepd: error: *** JOB 31400518 ON n13 CANCELLED AT 2025-05-22T11:40:09 ***", "host=n13"),
        row(Cancelled, "was cancelled")
            .on(&["TERM_OWNER", "TERM_ADMIN", "TERM_FORCE_"], r"TERM_(FORCE_)?(OWNER|ADMIN): job killed by")
            .sample("TERM_OWNER: job killed by owner.", ""),
        row(Consequence, "was cancelled")
            .on(&["CANCELLED", "*** STEP"], cancelled!())
            .sample("slurmstepd: error: *** STEP 31400518.1 ON n88 CANCELLED AT 2023-05-22T11:40:09 ***", "host=n88"),
        row(HostLost, "failed, says the scheduler")
            .on(&["DUE TO NODE FAILURE"], "DUE TO NODE FAILURE")
            .sample("DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***", ""),
        row(OutOfMemory, "was killed for lack of memory")
            .on(&["oom-kill", "oom_kill"], r"Detected \d+ oom[-_]kill event")
            .sample("slurmstepd-n1: error: Detected 1 oom_kill event in StepId=7.0. Some of the step tasks have been OOM Killed.", "host=n1"),
        // The page cache counts too, so jobs that succeed print this.
        harmless()
            .on(&["limit at some point"], "Exceeded (step|job) memory limit at some point")
            .sample("slurmstepd: error: Exceeded step memory limit at some point.", ""),
        row(OutOfMemory, "was killed for lack of memory")
            .on(
                &["exceeded memory limit", "Exceeded job memory", "TERM_MEMLIMIT", "job killed:", "OOM killer terminated"],
                r"(Job|Step|StepId=) \S+ exceeded memory limit|Exceeded job memory limit|TERM_MEMLIMIT|PBS: job killed: [pv]*mem|OOM killer terminated this process",
            )
            .sample("slurmstepd: error: Job 4411 exceeded memory limit (2100 > 2048), being killed", ""),
        row(TimeLimit, "reached the job's time limit")
            .on(&["job killed: walltime", "TERM_RUNLIMIT"], "PBS: job killed: walltime|TERM_RUNLIMIT")
            .sample("=>> PBS: job killed: walltime 3642 exceeded limit 3600", ""),
        row(Consequence, "was stopped by its launcher")
            .on(&["Job step aborted", "Force Terminated", "flux-job:"], r"srun: (Job step aborted|Force Terminated)|flux-job: task\(s\)")
            .sample("srun: Job step aborted: Waiting up to 32 seconds for job step to finish.", ""),
        row(Consequence, "could not be launched, or failed")
            .on(
                &["execve()", "launch failed", "Task launch for", "Unable to create", "Unable to allocate resources", "FAILED (non-zero"],
                concat!(
                    r"execve\(\):|error: (task {rank}|Application) launch failed|Task launch for \S+ failed( on node {host})?",
                    r"|error: Unable to (create (job )?step|allocate resources)|\*\*\* (STEP|JOB) \S+ ON {host} FAILED \(non-zero"
                ),
            )
            .sample("srun: error: Task launch for StepId=7.0 failed on node n4: Communication connection failure", "host=n4"),
    ],
};
