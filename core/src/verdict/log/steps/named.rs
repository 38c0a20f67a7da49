//! The setting that the first error's own line names.

use std::sync::LazyLock;

use regex::Regex;

use super::advised::deals_with;
use super::hosts::on;
use super::storage;
use super::subsystem::pattern;
use crate::model::NextStep;
use crate::verdict::log::Case;
use crate::verdict::scheduler::Scheduler;
use crate::verdict::shell;

/// Only libraries' variables, and no path as a value: a log must not get `LD_PRELOAD` into an administrator's shell.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<urged>(?i:\b(?:set|setting|export|try|use|with|passing|increase|increasing|raise|check|variable)) [`'\x22]?)?",
        r"\b(?<name>(?:NCCL|RCCL|UCX|FI|OFI_NCCL|OMPI_MCA|PMIX_MCA|PRTE_MCA|I_MPI|MPICH|MPIR_CVAR|MV2|MVP|VIADEV|PSM[23]",
        r"|NVSHMEM|CCL|GLOO|TORCH|PYTORCH|VLLM|SGLANG|NIXL|MC|GASNET|JAX|XLA|CUDA|HIP|AMD)_\w+)",
        r"(?:=[\[<'\x22]?(?<value>[\w^][\w.,:=-]*)(?<path>/)?)?(?<required>[\w|\]>'\x22]* is required)?",
    ))
});

/// Error codes and macros are spelt like variables. A log level fixes nothing, and has a later step of its own.
static NO_CURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"_ERR|_CHECK|_ASSERT|_SUCCESS|^FI_E[A-Z]+$|^TORCH_USE_|_DEBUG$|_LOG_LEVEL$"));

/// `None` where one of the `earlier` steps already deals with it.
pub fn step(case: &Case, earlier: &[NextStep]) -> Option<NextStep> {
    let (text, setting) = (&case.first.text, case.first.setting.as_deref());
    let found = VARIABLE.captures_iter(text).find(|found| match setting {
        Some(setting) => &found["name"] == setting,
        None => {
            ["urged", "value", "required"].iter().any(|part| found.name(part).is_some())
                && !NO_CURE.is_match(&found["name"])
        }
    });
    let name = setting.or_else(|| Some(found.as_ref()?.name("name")?.as_str()))?;
    if deals_with(case, earlier, name) {
        return None;
    }
    // Unless the message recommends or requires the value, it is the value that was wrong.
    let advised = found.filter(|it| it.name("urged").or(it.name("required")).is_some() && it.name("path").is_none());
    let value =
        advised.and_then(|found| found.name("value")).map(|value| value.as_str().trim_end_matches(['.', ',', ':']));
    let is_variable = name.contains('_') && name.starts_with(|first: char| first.is_ascii_uppercase());
    Some(match value {
        Some(value) => NextStep::run(
            "Run again with the setting that the message names.",
            format!("export {}={}", shell::word(name), shell::word(value)),
        ),
        None if is_variable => NextStep::run(
            format!("The message is about {name}. See what the job's environment has for it, and correct that."),
            format!("printenv {}", shell::word(name)),
        ),
        None if earlier.is_empty() => limit(case, name),
        None => return None,
    })
}

/// The step for a setting that is not an environment variable.
fn limit(case: &Case, name: &str) -> NextStep {
    let (host, scheduler) = (case.host(), Scheduler::of(case.facts));
    match name {
        "/dev/shm" => {
            let cure = match scheduler {
                Scheduler::Kubernetes => "Mount an emptyDir with medium: Memory there.",
                _ => "A Docker container needs --shm-size or --ipc=host.",
            };
            NextStep::run(
                format!("See how large and how full /dev/shm is in a job. {cure}"),
                scheduler.in_job("df -h /dev/shm"),
            )
        }
        "disk space" => {
            let folder = storage::folder(case).unwrap_or_else(|| "FOLDER".to_owned());
            let text = "See whether the file system is out of space or inodes";
            on(case, host, text, &format!("df -h {folder}; df -i {folder}")).for_user()
        }
        "disk quota" => NextStep::run(
            "See which quota is used up, of space or of files. Lustre has lfs quota for this, and GPFS mmlsquota.",
            "quota -s",
        ),
        "open files (ulimit -n)" => NextStep::run(
            "Read a job's soft and hard limits. Raise the first with ulimit -n, or look for files that stay open.",
            scheduler.in_job("ulimit -Sn; ulimit -Hn"),
        ),
        "TCP port" => {
            on(case, host, "Give each job its own port, or see which process holds this one", "ss -ltnp").for_user()
        }
        _ => NextStep::advice(format!("Correct the setting that the message is about: {name}.")),
    }
}
