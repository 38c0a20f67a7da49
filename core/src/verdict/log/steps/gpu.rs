//! Steps for an error of a GPU or its driver.

use super::hosts::on;
use super::{job, program};
use crate::logs::Package;
use crate::model::NextStep;
use crate::verdict::log::Case;
use crate::verdict::log::cause::Cause;

/// One vendor's commands.
struct Tools {
    kernel_log: &'static str,
    health: &'static str,
    driver: &'static str,
    processes: &'static str,
    synchronous: &'static str,
}

const NVIDIA: Tools = Tools {
    kernel_log: "dmesg -T | grep -E \"NVRM|Xid\"",
    health: "nvidia-smi -q -d ECC,ROW_REMAPPER",
    driver: "nvidia-smi; systemctl status nvidia-fabricmanager",
    processes: "nvidia-smi",
    synchronous: "export CUDA_LAUNCH_BLOCKING=1",
};

const AMD: Tools = Tools {
    kernel_log: "dmesg -T | grep amdgpu",
    health: "rocm-smi --showrasinfo all",
    driver: "rocm-smi --showdriverversion",
    processes: "rocm-smi --showpids",
    synchronous: "export AMD_SERIALIZE_KERNEL=3",
};

pub fn steps(case: &Case) -> Vec<NextStep> {
    let tools = if case.facts.software.names(Package::Rocm) { AMD } else { NVIDIA };
    let on_host = |text, command| on(case, case.host(), text, command);
    let kernel_log = on_host("Read what the GPU's driver reported", tools.kernel_log);
    match case.cause {
        Cause::OutOfMemory => vec![
            NextStep::advice(
                "Use a smaller batch or model, or more GPUs. Asking the scheduler for more memory does not help a GPU.",
            ),
            on_host("See whether another process holds memory on that GPU", tools.processes).for_user(),
        ],
        Cause::Hardware => {
            let health = match case.first.text.to_lowercase().contains("nvlink") {
                true => on_host("Read the error counters of the GPUs' NVLinks", "nvidia-smi nvlink -e"),
                false => on_host("See that every GPU answers, and read its memory errors", tools.health),
            };
            [kernel_log, health].into_iter().chain(job::avoid_host(case)).collect()
        }
        Cause::HostSoftware => {
            let driver = on_host("See whether the driver and its services run, and their versions", tools.driver);
            [driver, kernel_log].into_iter().chain(job::avoid_host(case)).collect()
        }
        _ => {
            let text = "A GPU reports errors late, at some other call. Run again with synchronous kernel launches.";
            let other_hosts = NextStep::advice("Run on other hosts: if only one GPU fails, that GPU is at fault.");
            let steps = [NextStep::run(text, tools.synchronous)].into_iter().chain(program::start_at(case));
            steps.chain([kernel_log, other_hosts]).collect()
        }
    }
}
