//! A process's job, step and rank, from what its launchers left in its environment and its cgroup.

use std::collections::HashMap;
use std::io::BufRead;

/// The first that is set counts.
const JOB: [&str; 5] = ["SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"];
const STEP: [&str; 2] = ["SLURM_STEP_ID", "SLURM_STEPID"];
const RANK: [&str; 10] = [
    "TORCHELASTIC_RUN_ID",
    "RANK",
    "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK",
    "PMI_SIZE",
    "PMIX_RANK",
    "SLURM_PROCID",
    "SLURM_NTASKS",
];
/// Launchers may open a device to learn the topology, and they inherit a task number, but they are not ranks.
const LAUNCHERS: [&str; 9] =
    ["mpirun", "mpiexec", "mpiexec.hydra", "hydra_pmi_proxy", "orted", "orterun", "prted", "prterun", "srun"];
/// In a heterogeneous job it is the id of the first component, which is the job's.
const LEADER: &str = "SLURM_JOB_ID_HET_GROUP_0";
const COMPONENT_PREFIX: &str = "SLURM_JOB_ID_HET_GROUP_";
/// Slurm's own limit.
const MAX_COMPONENTS: u32 = 128;
const MAX_VALUE_BYTES: usize = 255;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub job: Option<String>,
    pub step: Option<String>,
    pub rank: Option<u32>,
    /// The UID of its pod, unless Slurm runs within that and started it.
    pub pod: Option<String>,
}

impl Identity {
    /// `stepd_job` gives the job of the `slurmstepd` above the process. It is asked only if the cgroup names no job.
    pub fn of(
        environ: impl BufRead,
        cgroups: &str,
        program: Option<&str>,
        stepd_job: impl FnOnce() -> Option<u32>,
    ) -> Identity {
        let variables = Variables::pick(environ);
        let (claimed_job, claimed_step) = (variables.first(&JOB), variables.first(&STEP));
        let claimed_job =
            claimed_job.map(|job| job.parse().ok().and_then(|job| variables.leader_of(job)).unwrap_or(job));
        // A user can set any variable, but cannot leave the cgroup that Slurm made.
        let (job, step) = match slurm_cgroup(cgroups) {
            Some((job, step)) => {
                let job =
                    job.or_else(stepd_job).map(|job| variables.leader_of(job).map_or(job.to_string(), String::from));
                let job = job.or(claimed_job.map(String::from));
                let step = step.or(claimed_step.filter(|_| claimed_job == job.as_deref()));
                (job, step)
            }
            None => (claimed_job.map(String::from), claimed_step.filter(|_| claimed_job.is_some())),
        };
        let is_launcher = program.is_some_and(|program| LAUNCHERS.contains(&program));
        let rank = variables.rank().filter(|_| !is_launcher);
        let pod = fabricwatch_core::model::pod_of_cgroup(cgroups).filter(|_| slurm_cgroup(cgroups).is_none());
        // The ids of Kubernetes's jobs hold a colon, and only the cgroup may give one.
        Identity { job: job.filter(|job| !job.contains(':')), step: step.map(String::from), rank, pod }
    }
}

/// Only the variables named above are kept: an environment is full of secrets.
struct Variables(HashMap<String, String>);

impl Variables {
    fn pick(environ: impl BufRead) -> Variables {
        let mut picked = HashMap::new();
        for entry in environ.split(0).map_while(Result::ok) {
            let Some((name, value)) = str::from_utf8(&entry).ok().and_then(|entry| entry.split_once('=')) else {
                continue;
            };
            let value = value.trim();
            let is_plain = (1..=MAX_VALUE_BYTES).contains(&value.len()) && !value.contains(char::is_control);
            let component = name.strip_prefix(COMPONENT_PREFIX).filter(|number| number.len() <= 3);
            let is_component =
                component.and_then(|number| number.parse::<u32>().ok()).is_some_and(|it| it < MAX_COMPONENTS);
            if is_plain && (is_component || JOB.iter().chain(&STEP).chain(&RANK).any(|wanted| *wanted == name)) {
                picked.entry(name.to_owned()).or_insert_with(|| value.to_owned());
            }
        }
        Variables(picked)
    }

    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.0.get(*name)).map(String::as_str)
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.0.get(name)?.parse().ok()
    }

    /// The heterogeneous job of which this is a component. Components are numbered on from their leader.
    fn leader_of(&self, job: u32) -> Option<&str> {
        let offset = job.checked_sub(self.number(LEADER)?)?;
        self.first(&[LEADER]).filter(|_| self.number(&format!("{COMPONENT_PREFIX}{offset}")) == Some(job))
    }

    /// Launchers nest and each one's variables are inherited, so the innermost must be found.
    fn rank(&self) -> Option<u32> {
        let task = self.number("SLURM_PROCID");
        // srun sets one of these to its task number. One that differs was set by a launcher within.
        let managed = ["PMI_RANK", "PMIX_RANK"].into_iter().filter_map(|name| self.number(name));
        let outer = self.number("OMPI_COMM_WORLD_RANK").or(managed.into_iter().find(|rank| Some(*rank) != task));
        let outer = outer.or(task);
        // A batch script may export a RANK that all of its tasks inherit. A launcher within makes a larger world.
        let outer_size = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"].iter().find_map(|name| self.number(name));
        let is_larger = |size| outer.is_none() || size > outer_size.unwrap_or(1);
        let is_torch = self.0.contains_key("TORCHELASTIC_RUN_ID") || self.number("WORLD_SIZE").is_some_and(is_larger);
        self.number("RANK").filter(|_| is_torch).or(outer)
    }
}

/// From a path such as `/slurm/uid_1000/job_88/step_0` or `/system.slice/slurmstepd.scope/job_88/step_batch/user`.
/// From 26.05 the job's folder is named by its SLUID, such as `s5K1KKYAYG5D00`, which holds no id.
fn slurm_cgroup(cgroups: &str) -> Option<(Option<u32>, Option<&str>)> {
    let is_sluid = |name: &str| {
        let digits = name.strip_prefix('s').unwrap_or_default();
        digits.len() == 13 && digits.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
    };
    cgroups.lines().filter(|line| !line.contains("/user.slice/")).find_map(|line| {
        let mut folders = line.split_once("slurm")?.1.split('/');
        let name = folders.find(|name| name.starts_with("job_") || is_sluid(name))?;
        let job = name.strip_prefix("job_").map(str::parse).transpose().ok()?;
        Some((job, folders.next().and_then(|name| name.strip_prefix("step_"))))
    })
}

/// From a command line such as `slurmstepd: [88.0]`.
pub fn job_in_stepd_title(title: &str) -> Option<u32> {
    title.strip_prefix("slurmstepd: [")?.split_once('.')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(variables: &str, cgroups: &str, program: &str) -> Identity {
        Identity::of(variables.replace(' ', "\0").as_bytes(), cgroups, Some(program), || None)
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        for (rank, variables) in [
            (Some(5), "SLURM_PROCID=5 SLURM_NTASKS=8"),
            (Some(5), "SLURM_PROCID=5 PMIX_RANK=5"),
            (Some(5), "PMIX_RANK=5"),
            (Some(5), "PMI_RANK=5"),
            (Some(9), "SLURM_PROCID=1 PMI_RANK=1 OMPI_COMM_WORLD_RANK=9 PMIX_RANK=9"),
            (Some(9), "SLURM_PROCID=1 PMIX_RANK=1 PMI_RANK=9"),
            (Some(9), "SLURM_PROCID=1 PMIX_RANK=9 PMI_RANK=1"),
            (Some(9), "SLURM_PROCID=1 SLURM_NTASKS=16 TORCHELASTIC_RUN_ID=none RANK=9 WORLD_SIZE=16"),
            (Some(9), "OMPI_COMM_WORLD_RANK=1 TORCHELASTIC_RUN_ID=a RANK=9"),
            (Some(9), "SLURM_PROCID=1 SLURM_NTASKS=2 RANK=9 WORLD_SIZE=16"),
            (Some(0), "RANK=0 WORLD_SIZE=1"),
            (Some(5), "SLURM_PROCID=5 SLURM_NTASKS=8 RANK=0 WORLD_SIZE=8"),
            (Some(5), "SLURM_PROCID=5 PMI_RANK=-1 OMPI_COMM_WORLD_RANK="),
            (None, "RANK=3"),
            (None, "MY_SLURM_PROCID=3 LOCAL_RANK=1"),
        ] {
            assert_eq!(identity(variables, "", "solver").rank, rank, "{variables}");
        }
        assert_eq!(identity("SLURM_PROCID=1", "", "orted").rank, None);
    }

    #[test]
    fn a_slurm_cgroup_outranks_the_environment() {
        let claimed = "SLURM_JOB_ID=7 SLURM_STEP_ID=2";
        for (cgroups, job, step) in [
            ("0::/", "7", Some("2")),
            ("0::/system.slice/slurmstepd.scope/job_88/step_batch/user/task_0", "88", Some("batch")),
            ("9:pids:/system.slice/slurmd.service\n4:memory:/slurm_n01/uid_1000/job_88/step_0", "88", Some("0")),
            ("4:freezer:/slurm/uid_1000/job_88", "88", None),
            ("4:freezer:/slurm/uid_1000/job_7", "7", Some("2")),
            ("0::/user.slice/user-1000.slice/user@1000.service/slurm/job_88", "7", Some("2")),
        ] {
            let found = identity(claimed, cgroups, "solver");
            assert_eq!((found.job.as_deref(), found.step.as_deref()), (Some(job), step), "{cgroups}");
        }
    }

    #[test]
    fn a_cgroup_that_is_named_by_a_sluid_takes_its_job_from_slurmstepd() {
        let cgroup = "0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_3/user/task_0";
        for (stepd_job, job) in [(Some(88), "88"), (None, "7")] {
            let found = Identity::of(&b"SLURM_JOB_ID=7\0SLURM_STEP_ID=2"[..], cgroup, None, || stepd_job);
            assert_eq!((found.job.as_deref(), found.step.as_deref()), (Some(job), Some("3")));
        }
        assert_eq!(job_in_stepd_title("slurmstepd: [88.extern stepmgr]\0\0"), Some(88));
        assert_eq!(job_in_stepd_title("/usr/sbin/slurmstepd\0infinity"), None);
    }

    #[test]
    fn a_process_of_any_component_belongs_to_the_heterogeneous_job() {
        let het = "SLURM_JOB_ID_HET_GROUP_0=20 SLURM_JOB_ID_HET_GROUP_1=21";
        for (claimed, cgroups, job) in [
            (20, "0::/system.slice/slurmstepd.scope/job_21/step_0/user/task_0", "20"),
            (21, "0::/", "20"),
            // A job that the heterogeneous one submitted inherits its variables.
            (22, "0::/system.slice/slurmstepd.scope/job_22/step_0/user/task_0", "22"),
        ] {
            let found = identity(&format!("{het} SLURM_JOB_ID={claimed}"), cgroups, "solver");
            assert_eq!(found.job.as_deref(), Some(job), "{cgroups}");
        }
    }

    #[test]
    fn only_known_names_with_plain_values_are_kept() {
        let environ =
            [b"HF_TOKEN=secret\0\xff=\xfe\0SLURM_JOB_ID=1\x1b[2J\0PBS_JOBID=12.head\0SLURM_STEP_ID=", &[b'9'; 300][..]];
        let picked = Variables::pick(&environ.concat()[..]).0;
        assert_eq!(picked, HashMap::from([("PBS_JOBID".to_owned(), "12.head".to_owned())]));
    }
}
