//! What launchers and Slurm say of a job that dies.

use fabricwatch_core::model::{ExitKind, SECOND, Time};

use super::{Library, Output, RULE};
use crate::cluster::Rank;

fn signal_name(signal: u8) -> &'static str {
    match signal {
        6 => "Aborted",
        9 => "Killed",
        11 => "Segmentation fault",
        _ => "Terminated",
    }
}

impl Output {
    /// `srun` reports each death as it happens, and the other launchers only the first.
    pub(in crate::cluster) fn end_badly(
        &mut self,
        broke: Time,
        end: Time,
        first: &Rank,
        deaths: &[(Time, &Rank, ExitKind)],
    ) {
        if broke - self.started > 30 * SECOND {
            self.progress_until(broke);
        }
        for &(time, rank, manner) in deaths.iter().take(if self.program.uses_srun { usize::MAX } else { 1 }) {
            let (time, text) = match self.program.uses_srun {
                true => (time + 50, self.srun(rank, manner)),
                false => (end, self.own_launcher(rank, manner)),
            };
            let shows_cause =
                manner == ExitKind::Signal(11) || (manner == ExitKind::OutOfMemory && self.program.uses_srun);
            self.launcher_says(time, text, shows_cause);
        }
        if self.program.uses_srun && !deaths.is_empty() {
            self.launcher_says(end, self.cancelled(end, first, ""), false);
        }
    }

    pub fn time_limit(&mut self, time: Time, first: &Rank) {
        self.launcher_says(time, self.cancelled(time, first, " DUE TO TIME LIMIT"), false);
    }

    /// Slurm ends the step, from its first host. `why` is empty, or such as ` DUE TO TIME LIMIT`.
    fn cancelled(&self, time: Time, first: &Rank, why: &str) -> String {
        let at = self.local_time(time, first, "%FT%T");
        format!("slurmstepd: error: *** STEP {}.0 ON {} CANCELLED AT {at}{why} ***", self.job, first.host_name)
    }

    /// The launcher finds that a whole host is gone. Hydra and mpirun_rsh just wait.
    pub fn host_lost(&mut self, time: Time, first: &Rank, lost: &Rank) {
        let (family, here, there) = (self.family, &first.host_name, &lost.host_name);
        let text = match self.program.library {
            _ if self.program.uses_srun => format!(
                "srun: error: Node failure on {there}\n{}",
                self.cancelled(time, first, " DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS")
            ),
            Library::Openib | Library::Ucx => format!(
                "{RULE}\nORTE has lost communication with a remote daemon.\n\n  HNP daemon   : [[{family},0],0] on node {here}\n  \
                 Remote daemon: [[{family},0],1] on node {there}\n{RULE}"
            ),
            _ => return,
        };
        self.launcher_says(time, text, true);
    }

    fn srun(&self, rank: &Rank, manner: ExitKind) -> String {
        let task = format!("srun: error: {}: task {}", rank.host_name, rank.number);
        match manner {
            ExitKind::Code(code) => format!("{task}: Exited with exit code {code}"),
            ExitKind::Signal(signal) => format!("{task}: {}", signal_name(signal)),
            ExitKind::OutOfMemory => format!(
                "slurmstepd: error: Detected 1 oom_kill event in StepId={}.0. Some of the step tasks have been OOM Killed.\n\
                 {task}: Out Of Memory",
                self.job
            ),
        }
    }

    fn own_launcher(&self, rank: &Rank, manner: ExitKind) -> String {
        let Rank { host_name: host, number, pid, .. } = rank;
        let (signal, code) = match manner {
            ExitKind::Code(code) => (None, code),
            ExitKind::Signal(signal) => (Some(signal), signal.into()),
            ExitKind::OutOfMemory => (Some(9), 9),
        };
        match (self.program.library, signal) {
            (Library::Mvapich, _) => format!(
                "[{host}.cluster:mpispawn_1][readline] Unexpected End-Of-File on file descriptor 6. MPI process died?\n\
                 [{host}.cluster:mpispawn_1][child_handler] MPI process (rank: {number}, pid: {pid}) {} {code}",
                if signal.is_some() { "terminated with signal" } else { "exited with status" }
            ),
            (Library::Libfabric, _) => format!(
                "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   PID {pid} RUNNING AT {host}\n\
                 =   EXIT CODE: {code}\n=   CLEANING UP REMAINING PROCESSES"
            ),
            (_, Some(signal)) => format!(
                "{RULE}\nmpirun noticed that process rank {number} with PID {pid} on node {host} exited on signal {signal} ({}).\n{RULE}",
                signal_name(signal)
            ),
            (_, None) => format!(
                "{RULE}\nmpirun has exited due to process rank {number} with PID {pid} on\nnode {host} exiting improperly.\n{RULE}"
            ),
        }
    }
}
