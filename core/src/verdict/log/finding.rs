//! The verdict table: what each kind of first error means, and whom it points at.

use super::Case;
use super::cause::Cause;
use super::launched;
use super::phrases::{describe, quote, sentence};
use crate::logs::{Fatality, Fault, Library, LogError, Reason};
use crate::model::Confidence::{High, Low, Medium};
use crate::model::Verdict::{Application, Configuration, Fabric, Inconclusive, Node};
use crate::model::{Confidence, End, Suspect, Verdict, WcStatus};
use crate::verdict::Diagnosis;

pub fn diagnose(case: &Case) -> Diagnosis {
    let (verdict, confidence, meaning) = finding(case);
    let meaning = case.first.advice.why.filter(|_| case.cause != Cause::PerhapsOutlived).unwrap_or(meaning);
    let confidence = match (follows_unrecognised(case), rival(case)) {
        (true, _) => Low,
        (false, Some(_)) => confidence.min(Medium),
        (false, None) => confidence,
    };
    let mut diagnosis =
        Diagnosis::new(verdict, confidence, sentence(case.first, &format!("{}: {meaning}", what_happened(case))));
    diagnosis.suspects = suspects(case, verdict);
    diagnosis
}

fn what_happened(case: &Case) -> String {
    if matches!(case.cause, Cause::Failure | Cause::PerhapsOutlived) {
        return quote(case.first);
    }
    if case.cause != Cause::OutOfMemory {
        return describe(&launched::identified(case));
    }
    // Slurm first says that some task was killed, and then which.
    let later = &case.facts.errors[case.index..];
    let named = later.iter().find(|error| error.fault == Fault::OutOfMemory && error.host.is_some());
    let was_missed = later.iter().any(|error| error.wc_status == Some(WcStatus::RETRY_EXCEEDED));
    let order = if was_missed { " before its peers' retries ran out" } else { "" };
    format!("{}{order}", describe(named.unwrap_or(case.first)))
}

/// The program is blamed only if no network error came first, and an unrecognised earlier line may be one.
fn follows_unrecognised(case: &Case) -> bool {
    matches!(case.cause, Cause::Crash | Cause::Abort)
        && case.facts.errors[..case.index].iter().any(|error| error.fault == Fault::Unrecognised)
}

fn uses_gpu_buffers(case: &Case) -> bool {
    case.facts.gpu_buffers || case.facts.errors.iter().any(|error| error.library == Library::Nccl)
}

fn was_interrupted(case: &Case) -> bool {
    case.facts.errors.iter().any(|error| error.reason.as_deref() == Some("Interrupted system call"))
}

/// Another error that, on its own, would give a different party to blame.
pub fn rival<'a>(case: &Case<'a>) -> Option<&'a LogError> {
    let own = finding(case).0;
    case.facts.errors.iter().enumerate().find_map(|(index, error)| {
        // A job that fails for any reason goes on to crash, abort and lose its connections.
        let follows =
            |cause: &Cause| matches!(cause, Cause::Crash | Cause::Abort | Cause::ConnectionSetup) && index > case.index;
        let cause = Cause::of(error).filter(|cause| !follows(cause))?;
        let verdict = finding(&Case { cause, first: error, index, facts: case.facts }).0;
        (verdict != own && verdict != Inconclusive).then_some(error)
    })
}

fn finding(case: &Case) -> (Verdict, Confidence, &'static str) {
    let first = case.first;
    match case.cause {
        Cause::LinkDown if case.find(Cause::RetryExceeded).is_some() => {
            (Fabric, High, "the link was in use, and traffic in the job then went unanswered")
        }
        Cause::LinkDown => (Fabric, Medium, "this points to its cable, its switch port or its switch"),
        Cause::NoActivePort => {
            (Fabric, Medium, "the job then failed to connect, so its link or the subnet manager is down")
        }
        Cause::PartitionChanged => {
            (Configuration, Medium, "traffic then went unanswered, as when a P_Key in use is removed")
        }
        Cause::Hardware => (Node, High, "this is a fault of that host's hardware or firmware"),
        Cause::HostLost if first.peer_host.is_some() => (Node, Low, "it crashed, hung or lost its management network"),
        Cause::HostLost => (Node, High, "the job lost every process on it"),
        Cause::LocalRequest if first.wc_status == Some(WcStatus::LOCAL_PROTECTION) && uses_gpu_buffers(case) => (
            Configuration,
            Medium,
            "the adapter could not reach a GPU buffer, as with ACS, an IOMMU or no peer-memory driver",
        ),
        Cause::LocalRequest | Cause::RemoteRefusal => of_status(case),
        Cause::RemoteOperation => {
            (Configuration, Low, "the peer accepted the request but could not reach the memory, as with IOMMU or ACS")
        }
        Cause::QueueEvent => (Application, Medium, "this points to the application or MPI library, not the network"),
        Cause::Crash if first.fatality == Fatality::Possible && case.find(Cause::Aftermath).is_none() => {
            (Application, Low, "the program caught it or lost only a thread, and the log shows no progress after that")
        }
        Cause::Crash => {
            (Application, Medium, "no network error came before it, so this points to the program or its libraries")
        }
        Cause::Abort if first.reason.is_some() => {
            (Application, High, "this is a mistake in the program's use of the library")
        }
        Cause::Abort => (Application, Medium, "the program chose to stop, and no network error came before it"),
        Cause::OutOfMemory => (Application, High, "the job needs more memory than it was given"),
        Cause::TimeLimit => (Configuration, High, "the job needs more time than it was given"),
        Cause::Refused | Cause::ConnectionSetup if was_interrupted(case) => {
            (Inconclusive, Low, "a signal, such as a profiler's, interrupted a set-up call")
        }
        Cause::ConnectionSetup if first.reason.as_deref() == Some("Connection refused") => {
            (Inconclusive, Low, "the peer's host answered, so its process had ended or a firewall is in the way")
        }
        Cause::Refused if first.reason == Some(Reason::LowMemlock) => {
            // Libraries often fall back to another transport, and the job runs.
            let job_died = case.find(Cause::Aftermath).is_some();
            let is_only_cause = case.find(Cause::Crash).or(case.find(Cause::Abort)).is_none();
            (
                Configuration,
                if job_died && is_only_cause { High } else { Medium },
                "the job needs a higher limit on locked memory",
            )
        }
        Cause::Refused if lacks_memory(first) => {
            (Configuration, Medium, "the usual cause is a low limit on locked memory")
        }
        Cause::Refused => {
            (Configuration, Low, "a limit or setting of the adapter or its driver does not fit the request")
        }
        Cause::ConnectionSetup => {
            (Configuration, Low, "connection setup failed, and the log does not determine the cause")
        }
        Cause::Misconfigured => (Configuration, Medium, "the message itself says what is missing or wrong"),
        Cause::HostSoftware => (Node, Medium, "a driver or service of that host is stopped or does not match"),
        Cause::FileSystem => (Inconclusive, Low, "this points to the file system or the way to it, not to the program"),
        Cause::NoAnswer => (
            Inconclusive,
            Low,
            "the other side had ended, was slow or could not be reached, and the log does not say which",
        ),
        Cause::Failure => (Inconclusive, Low, "this is a failure, and the log does not say whose fault it is"),
        Cause::PerhapsOutlived => {
            (Inconclusive, Low, "progress follows it, so either the job outlived it or that output had been buffered")
        }
        Cause::Cancelled => (Inconclusive, Low, "no error came before that, and a log cannot show whether it had hung"),
        Cause::Killed if first.reason.is_some() => {
            (Configuration, Medium, "this is the scheduler's policy, not a fault")
        }
        Cause::Killed => (Inconclusive, Low, "the log does not say by what; lack of memory is the usual cause"),
        Cause::RetryExceeded => {
            (Inconclusive, Low, "no answer came, and a bad link, a dead peer and a wrong setting all look like this")
        }
        Cause::Unexplained => (Inconclusive, Low, "the log does not say why"),
        Cause::Watchdog => (Inconclusive, Low, "it was left waiting for another rank, and the log does not say why"),
        Cause::Flush => (Inconclusive, Low, "a flush only follows an earlier error, which is not in this log"),
        Cause::Unrecognised => (Inconclusive, Low, "it may be a network error, so the network is not cleared"),
        Cause::Aftermath => (Inconclusive, Low, "the cause is not in this log"),
    }
}

fn of_status(case: &Case) -> (Verdict, Confidence, &'static str) {
    let meaning = match case.first.wc_status.unwrap_or(WcStatus(0)) {
        WcStatus::LOCAL_LENGTH => "a message did not fit, which points to the application or MPI library",
        WcStatus::LOCAL_QP_OPERATION => {
            "its own adapter refused the request, which points to the application or MPI library"
        }
        WcStatus::LOCAL_PROTECTION => {
            "its buffer had no valid registration, which points to the application or MPI library"
        }
        WcStatus::REMOTE_INVALID_REQUEST => {
            "the peer answered and refused, which points to the application or MPI library"
        }
        WcStatus::REMOTE_ACCESS => {
            "the peer refused a stale key or address, which points to the application or MPI library"
        }
        WcStatus::RECEIVER_NOT_READY => {
            "the peer had posted no receive, which points to the application or MPI library"
        }
        _ => "this points to the application or MPI library",
    };
    (Application, Medium, meaning)
}

/// A refusal with no reason given is nearly always for lack of locked memory too.
pub fn lacks_memory(error: &LogError) -> bool {
    let errnos = ["Cannot allocate memory", "Out of memory", "Resource temporarily unavailable"];
    error.fault == Fault::ResourceRefused
        && error.library != Library::Kernel
        && error.reason.as_ref().is_none_or(|reason| *reason == Reason::LowMemlock || errnos.contains(&&**reason))
}

fn suspects(case: &Case, verdict: Verdict) -> Vec<Suspect> {
    let first = case.first;
    let host = |name: Option<&str>| name.map(|name| Suspect::Host { name: name.to_owned() });
    let rank = |rank: Option<u32>| rank.map(|rank| Suspect::Rank { name: rank.to_string() });
    let setting = |name: &str| Some(Suspect::Setting { name: name.to_owned() });
    let suspects = match case.cause {
        Cause::LinkDown | Cause::NoActivePort => match (case.host(), &first.device, first.port) {
            (Some(node), Some(device), Some(port)) => {
                vec![Some(Suspect::Link {
                    ends: vec![End { node: node.to_owned(), device: Some(device.clone()), port, ..End::default() }],
                })]
            }
            (node, ..) => vec![host(node)],
        },
        Cause::HostLost => vec![host(case.peer().or(case.host()))],
        Cause::Hardware | Cause::HostSoftware => vec![host(case.host())],
        Cause::Misconfigured => vec![first.setting.as_deref().and_then(setting), host(case.host())],
        Cause::PartitionChanged => vec![setting("P_Key")],
        Cause::TimeLimit => vec![Some(Suspect::time_limit())],
        Cause::Refused if lacks_memory(first) => vec![setting("memlock"), host(case.host())],
        Cause::LocalRequest if verdict == Configuration => vec![setting("IOMMU or ACS"), host(case.host())],
        Cause::RemoteOperation => vec![setting("IOMMU or ACS"), host(case.peer())],
        // The rank that prints a refusal is often not the one at fault, so it is never the only suspect.
        Cause::RemoteRefusal if first.peer_rank.is_none() => Vec::new(),
        Cause::RemoteRefusal => vec![rank(first.peer_rank), rank(first.rank)],
        Cause::RetryExceeded => vec![host(case.peer())],
        _ if verdict == Application || case.cause == Cause::Killed => {
            vec![rank(case.rank())]
        }
        _ if verdict == Configuration => vec![host(case.host())],
        _ => Vec::new(),
    };
    suspects.into_iter().flatten().collect()
}
