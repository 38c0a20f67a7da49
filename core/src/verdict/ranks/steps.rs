//! What to do about a rank that held up the others.

use super::words;
use crate::collectives::{Lapse, LineUp, Source, Straggler};
use crate::model::NextStep;
use crate::verdict::commands::KERNEL_LOG;
use crate::verdict::shell;

const GPU_FAULTS: &str = "dmesg -T | grep -E \"Xid|amdgpu\"";

fn on(host: Option<&String>, text: &str, command: &str) -> NextStep {
    match host {
        Some(host) => NextStep::run(format!("{text}."), shell::on_host(host, command)),
        None => NextStep::run(format!("{text}, on its host."), command),
    }
    .for_admin()
}

pub fn after_a_wait(line_up: &LineUp) -> Vec<NextStep> {
    let culprit = line_up.culprits.first();
    let (host, who) = (culprit.and_then(|it| it.hosts.first()), culprit.map(words::who).unwrap_or_default());
    let mut steps = match culprit.map(|it| it.lapse) {
        lapse if line_up.is_misuse() || lapse == Some(Lapse::CameAlone) => {
            let site = culprit.and_then(|it| it.site.as_ref()).map(|site| format!("Start at {site}. "));
            let rule = "Every rank must call the same collectives in the same order, with the same sizes and types: look for \
                        a branch that depends on the rank or on its data.";
            let compare = "Run again, and have PyTorch compare the ranks' calls before each collective.";
            let compare = NextStep::run(compare, "export TORCH_DISTRIBUTED_DEBUG=DETAIL");
            let advice = NextStep::advice(site.unwrap_or_default() + rule);
            return [advice]
                .into_iter()
                .chain((line_up.source != Source::Log || !line_up.is_misuse()).then_some(compare))
                .collect();
        }
        Some(Lapse::NeverStarted | Lapse::NeverFinished) => vec![
            on(host, &format!("See whether the GPU of {who} reported a fault"), GPU_FAULTS),
            NextStep::advice(format!(
                "Run again without the host of {who}: if the job then works, that host is at fault."
            )),
        ],
        Some(_) => {
            let pid = culprit.and_then(|it| it.pid).map_or("PID".to_owned(), |pid| pid.to_string());
            vec![
                NextStep::advice(format!("Read what {who} printed last, in both stdout and stderr.")),
                NextStep::run(
                    format!("While the job hangs, see where {who} is, on its host."),
                    format!("py-spy dump --pid {pid}"),
                ),
                on(
                    host,
                    "See whether its kernel reported a GPU fault, a stuck file system or a lack of memory",
                    KERNEL_LOG,
                ),
            ]
        }
        None if line_up.waits.first().is_some_and(|wait| wait.absent.is_empty()) => vec![
            NextStep::run("See whether a GPU reported a fault, on each of the job's hosts.", GPU_FAULTS).for_admin(),
            NextStep::run(
                "Run again with NCCL's warnings, which name a peer that does not answer.",
                "export NCCL_DEBUG=WARN",
            ),
        ],
        None => Vec::new(),
    };
    if line_up.source != Source::Dumps {
        steps.push(NextStep::run(
            "Run again with PyTorch's flight recorder, and diagnose the folder of its dumps.",
            "export TORCH_NCCL_DUMP_ON_TIMEOUT=1 TORCH_NCCL_TRACE_BUFFER_SIZE=2000 TORCH_NCCL_DEBUG_INFO_TEMP_FILE=$PWD/trace_rank_",
        ));
    }
    steps
}

pub fn for_a_straggler(straggler: &Straggler) -> Vec<NextStep> {
    let name = words::name(straggler);
    vec![
        NextStep::advice(format!(
            "Run again on other hosts. If rank {} is still last, it has more work or slower input than the others.",
            straggler.rank
        )),
        on(
            straggler.host.as_ref(),
            &format!("See whether the GPU of {name} is throttled"),
            "nvidia-smi -q -d PERFORMANCE,CLOCK",
        ),
        on(straggler.host.as_ref(), "See whether something else keeps the CPUs busy", "top -b -n 1 | head -n 20"),
    ]
}
