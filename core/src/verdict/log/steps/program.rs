//! Steps for a failure that points to the program or its libraries.

use super::hosts::on;
use super::settings::{self, SettingPurpose};
use super::verbs;
use crate::logs::{Library, Package};
use crate::model::{NextStep, WcStatus};
use crate::verdict::commands::KERNEL_LOG;
use crate::verdict::log::{Case, site};
use crate::verdict::shell;

const OVERWRITTEN: &str = "Look for memory that is overwritten, or for MPI calls from several threads.";

/// For a request that an adapter refused.
pub fn refused_request(case: &Case) -> Vec<NextStep> {
    if case.first.library == Library::Kernel {
        return vec![
            on(case, case.peer(), "Read what the other end's kernel reported", KERNEL_LOG),
            NextStep::advice("The request was a kernel driver's own. Compare both hosts' kernels and firmware.")
                .for_admin(),
        ];
    }
    let status = case.first.wc_status;
    let (advice, aims): (_, &[SettingPurpose]) = match status {
        Some(WcStatus::LOCAL_LENGTH) => {
            ("Look for a message above 1 GiB, or for MPI calls from several threads at once.", &[])
        }
        Some(WcStatus::RECEIVER_NOT_READY) => {
            ("Look for a rank that many others send to while it makes no MPI calls.", &[])
        }
        Some(WcStatus::LOCAL_QP_OPERATION) => (OVERWRITTEN, &[SettingPurpose::NoCache]),
        Some(WcStatus::REMOTE_INVALID_REQUEST) => (OVERWRITTEN, &[SettingPurpose::NoCache, SettingPurpose::NoXrc]),
        _ => (
            "Look for a buffer that is freed, reused or overrun while a transfer is still using it.",
            &[SettingPurpose::NoCache],
        ),
    };
    let mut steps: Vec<_> = without_gpu_direct(case).into_iter().collect();
    steps.push(NextStep::advice(advice));
    steps.extend(locate(case));
    if status == Some(WcStatus::LOCAL_QP_OPERATION) {
        steps.push(verbs::rule_out_registered_memory(case));
    }
    steps.extend(aims.iter().filter_map(|aim| settings::step(case, *aim)));
    steps.extend(verbs::refusals(case));
    steps.push(NextStep::advice("Run on other hosts: if it fails there too, the network is not the cause."));
    steps
}

pub fn without_gpu_direct(case: &Case) -> Option<NextStep> {
    let uses_gpu = case.facts.gpu_buffers || case.first.library == Library::Nccl;
    settings::step(case, SettingPurpose::NoGpuDirect).filter(|_| uses_gpu)
}

/// What the program is written in. Only compiled code needs `-g` for its lines.
#[derive(Clone, Copy, PartialEq)]
enum Language {
    Compiled,
    Python,
    Java,
    Rust,
    Go,
}

fn language(case: &Case) -> Language {
    // Python often starts programs in the other languages, so it comes last.
    let signs = [
        (Package::Rust, Language::Rust),
        (Package::Go, Language::Go),
        (Package::Java, Language::Java),
        (Package::Python, Language::Python),
    ];
    let shown = signs.into_iter().find(|(package, _)| case.facts.software.names(*package));
    match case.first.library {
        Library::Python => Language::Python,
        _ => shown.map_or(Language::Compiled, |(_, language)| language),
    }
}

/// The way from the log's own backtrace to a line of the user's source.
pub fn start_at(case: &Case) -> Option<NextStep> {
    let frame = site::call_site(case)?.frame?;
    let is_compiled = language(case) == Language::Compiled;
    Some(match (&frame.object, &frame.offset) {
        (Some(object), Some(offset)) => NextStep::run(
            match is_compiled {
                true => "Find the line of source, if the program was built with -g.",
                false => "Find the function at that address.",
            },
            format!("addr2line -Cfie {} {}", shell::word(object), shell::word(offset)),
        ),
        _ if frame.line.is_some() || !is_compiled => NextStep::advice(format!("Start at {frame}.")),
        _ => NextStep::advice(format!("Start at {frame}. Build with -g for its line.")),
    })
}

/// [`start_at`], or else how to get a backtrace.
fn locate(case: &Case) -> Option<NextStep> {
    let first = case.first;
    let is_exception = first.signal.is_none()
        && (first.library == Library::Python || first.reason.as_ref().is_some_and(|class| class.ends_with("Error")));
    start_at(case).or_else(|| match language(case) {
        Language::Compiled => settings::step(case, SettingPurpose::CallStack),
        Language::Python if is_exception => {
            Some(NextStep::advice("Read the traceback upwards from the exception, to the first file of your own."))
        }
        Language::Python => {
            let torch = if case.facts.software.names(Package::PyTorch) { " TORCH_SHOW_CPP_STACKTRACES=1" } else { "" };
            let text = "Run again with Python's call stack at a crash.";
            Some(NextStep::run(text, format!("export PYTHONFAULTHANDLER=1{torch}")))
        }
        Language::Java => Some(NextStep::advice(
            "Read the last \"Caused by\" of the stack trace, or the hs_err_pid file if the JVM itself crashed.",
        )),
        Language::Rust => Some(NextStep::run("Run again with a call stack at a panic.", "export RUST_BACKTRACE=1")),
        Language::Go => Some(NextStep::run("Run again with every goroutine's call stack.", "export GOTRACEBACK=all")),
    })
}

pub fn crash(case: &Case) -> Vec<NextStep> {
    if case.first.text.contains("loading shared libraries") {
        let text =
            "From inside a job, list the libraries that are not found. Load their module, or set LD_LIBRARY_PATH.";
        return vec![NextStep::run(text, "ldd PROGRAM | grep \"not found\"")];
    }
    let cores = || match case.first.reason.as_deref().is_some_and(|class| class.ends_with("Error")) {
        true => {
            NextStep::advice("Start at the first frame of the program's own in the stack that the exception prints.")
        }
        false => NextStep::run("Rebuild with -g, and run again with core files on.", "ulimit -c unlimited"),
    };
    vec![locate(case).unwrap_or_else(cores)]
}

pub fn stopped(case: &Case) -> Vec<NextStep> {
    let read = NextStep::advice("Read what the program printed just before it stopped.");
    [read].into_iter().chain(locate(case)).collect()
}

pub fn read_every_rank() -> NextStep {
    NextStep::advice("Diagnose the output of every rank together, both stdout and stderr.")
}

/// For a process that gave up waiting for another.
pub fn left_waiting(case: &Case) -> Vec<NextStep> {
    let mut steps = vec![read_every_rank()];
    steps.extend(settings::step(case, SettingPurpose::FindAbsentRank));
    if language(case) == Language::Python {
        let text = "If it hangs again, see where each rank is. The one that differs holds up the others.";
        steps.push(NextStep::run(text, "py-spy dump --pid PID"));
    }
    steps
}
