//! Next steps in the commands of the job's own scheduler.

use super::shell;
use crate::logs::{LogFacts, Package};
use crate::model::{NextStep, short_name};

/// Stands in a command for an id that the log does not give.
const JOB_ID: &str = "JOB_ID";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Slurm,
    Pbs,
    Lsf,
    Flux,
    Kubernetes,
}

impl Scheduler {
    /// A batch system that runs in pods still owns the job, so Kubernetes comes last.
    pub fn shown_by(facts: &LogFacts) -> Option<Scheduler> {
        if !facts.pods.is_empty() {
            return Some(Scheduler::Kubernetes);
        }
        let signs = [
            (Package::Flux, Scheduler::Flux),
            (Package::Slurm, Scheduler::Slurm),
            (Package::Pbs, Scheduler::Pbs),
            (Package::Lsf, Scheduler::Lsf),
            (Package::Kubernetes, Scheduler::Kubernetes),
        ];
        signs.into_iter().find(|(package, _)| facts.software.names(*package)).map(|(_, scheduler)| scheduler)
    }

    /// Slurm, unless the log shows another.
    pub fn of(facts: &LogFacts) -> Scheduler {
        Scheduler::shown_by(facts).unwrap_or(Scheduler::Slurm)
    }

    /// PBS and Kubernetes have no option for this.
    pub fn exclude(self, host: &str) -> Option<NextStep> {
        let node = node_name(host);
        let command = match self {
            // sbatch has no variable for --exclude.
            Scheduler::Slurm => format!("sbatch --exclude={} JOB_SCRIPT", shell::word(node)),
            Scheduler::Lsf => format!("bsub -R {} < JOB_SCRIPT", shell::word(&format!("select[hname!='{node}']"))),
            Scheduler::Flux => format!("flux batch --requires=-host:{} JOB_SCRIPT", shell::word(node)),
            Scheduler::Pbs | Scheduler::Kubernetes => return None,
        };
        Some(NextStep::run(format!("Submit the job again without {node}."), command))
    }

    pub fn drain(self, host: &str) -> NextStep {
        let node = shell::word(node_name(host));
        let command = match self {
            Scheduler::Slurm => format!("scontrol update NodeName={node} State=DRAIN Reason=fabricwatch"),
            Scheduler::Pbs => format!("pbsnodes -o {node}"),
            Scheduler::Lsf => format!("badmin hclose {node}"),
            Scheduler::Flux => format!("flux resource drain {node} fabricwatch"),
            Scheduler::Kubernetes => format!("kubectl cordon {}", shell::word(host)),
        };
        NextStep::run(format!("As an administrator, keep new jobs off {host} until it is fixed."), command).for_admin()
    }

    pub fn avoid(self, host: &str) -> impl Iterator<Item = NextStep> + use<> {
        self.exclude(host).into_iter().chain([self.drain(host)])
    }

    pub fn lost_hosts(self) -> NextStep {
        let command = match self {
            Scheduler::Slurm => "sinfo -R",
            Scheduler::Pbs => "pbsnodes -l",
            Scheduler::Lsf => "bhosts -w",
            Scheduler::Flux => "flux resource status",
            Scheduler::Kubernetes => "kubectl get nodes",
        };
        NextStep::run("See which hosts the scheduler has taken out of service.", command).for_admin()
    }

    /// The step that shows the scheduler's record of the job. `columns` are the `sacct` columns that answer `text`.
    pub fn record(self, text: &str, id: Option<&str>, columns: &str) -> NextStep {
        let id = id.map_or(JOB_ID.to_owned(), shell::word);
        let command = match self {
            // The default width cuts "CANCELLED by UID".
            Scheduler::Slurm => format!("sacct -j {id} -o JobID,State%30,{columns}"),
            Scheduler::Pbs => format!("qstat -xf {id}"),
            Scheduler::Lsf => format!("bhist -l {id}"),
            Scheduler::Flux => format!("flux job eventlog {id}"),
            Scheduler::Kubernetes => "kubectl describe pod POD".to_owned(),
        };
        NextStep::run(text, command)
    }

    pub fn more_memory(self) -> NextStep {
        let option = match self {
            Scheduler::Slurm => " with --mem or --mem-per-cpu",
            Scheduler::Pbs => " with mem= in -l select",
            Scheduler::Lsf => " with -M and rusage[mem=]",
            Scheduler::Flux => "",
            Scheduler::Kubernetes => " in the pod's resources.limits.memory",
        };
        NextStep::advice(format!("Ask for more memory{option}, or run fewer ranks on each host."))
    }

    pub fn more_time(self) -> NextStep {
        let option = match self {
            Scheduler::Slurm => "--time",
            Scheduler::Pbs => "-l walltime",
            Scheduler::Lsf => "-W",
            Scheduler::Flux => "--time-limit",
            Scheduler::Kubernetes => "activeDeadlineSeconds",
        };
        NextStep::advice(format!(
            "Ask for more time with {option}. If the job had stopped making progress, look at its last output."
        ))
    }

    /// Runs `script` where the job's processes run, since a login shell has other limits.
    pub fn in_job(self, script: &str) -> String {
        let launcher = match self {
            Scheduler::Slurm => "srun",
            Scheduler::Pbs => "qsub -j oe -- /usr/bin/env",
            Scheduler::Lsf => "bsub -I",
            Scheduler::Flux => "flux run",
            Scheduler::Kubernetes => "kubectl exec POD --",
        };
        format!("{launcher} bash -c {}", shell::word(script))
    }

    pub fn raise_memlock(self) -> NextStep {
        NextStep::advice(match self {
            Scheduler::Slurm => {
                "Raise it where the job's processes start: LimitMEMLOCK=infinity in slurmd's unit, \
                 PropagateResourceLimitsExcept=MEMLOCK in slurm.conf, or --ulimit memlock=-1 for a container."
            }
            Scheduler::Pbs => {
                "Raise it where pbs_mom starts, with LimitMEMLOCK=infinity in its unit, and restart that."
            }
            Scheduler::Lsf => {
                "Raise it where sbatchd and res start, with LimitMEMLOCK=infinity in their unit, and restart them."
            }
            Scheduler::Flux => "Raise it with LimitMEMLOCK=infinity in Flux's unit, and restart that.",
            Scheduler::Kubernetes => {
                "Raise it with LimitMEMLOCK=infinity in the unit of containerd or CRI-O, or give the pod IPC_LOCK."
            }
        })
        .for_admin()
    }
}

/// A batch system knows a host without its domain, and tells upper from lower case.
fn node_name(host: &str) -> &str {
    &host[..short_name(host).len()]
}

/// Puts a scheduler's id into the commands for which the log gave none.
pub fn name_job(steps: &mut [NextStep], id: &str) {
    // A job that is named after its file has an id that no scheduler knows.
    if id.starts_with(|first: char| first.is_ascii_digit()) {
        let (blank, filled) = (format!(" {JOB_ID}"), format!(" {}", shell::word(id)));
        let commands = steps.iter_mut().filter_map(|step| step.command.as_mut());
        // A quote means that words from a log are in the command, and those must stay as they were quoted.
        for command in commands.filter(|command| !command.contains('\'')) {
            *command = command.replace(&blank, &filled);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_avoided_in_each_schedulers_own_commands() {
        let commands = |scheduler: Scheduler| Vec::from_iter(scheduler.avoid("N1.hpc").filter_map(|step| step.command));
        assert_eq!(
            commands(Scheduler::Slurm),
            ["sbatch --exclude=N1 JOB_SCRIPT", "scontrol update NodeName=N1 State=DRAIN Reason=fabricwatch"]
        );
        assert_eq!(commands(Scheduler::Pbs), ["pbsnodes -o N1"]);
        assert_eq!(commands(Scheduler::Lsf)[0], r"bsub -R 'select[hname!='\''N1'\'']' < JOB_SCRIPT");
        assert_eq!(commands(Scheduler::Kubernetes), ["kubectl cordon N1.hpc"]);
    }

    #[test]
    fn only_a_schedulers_id_fills_a_command() {
        for (id, expected) in [("5100_2", "bhist -l 5100_2"), ("7;x", "bhist -l '7;x'"), ("train", "bhist -l JOB_ID")] {
            let mut steps = [Scheduler::Lsf.record("", None, "")];
            name_job(&mut steps, id);
            assert_eq!(steps[0].command.as_deref(), Some(expected));
        }
    }
}
