//! Mechanism: can a fault of this kind produce the job's symptom?

use super::{Answer, PLAUSIBLE, PROBABLE, UNLIKELY, fails, holds, unknown};
use crate::logs::{Fault, Library, LogError};
use crate::model::{ExitKind, Signal, WcStatus};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::slowing::SLOWING_ERRORS;
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::symptom::Symptom::*;
use crate::verdict::facts::timing::RETRY_LAG;
use crate::verdict::facts::{RuleContext, bonds};
use crate::verdict::log::lacks_memory;

const CERTAIN: f64 = 1.0;
const NEVER: f64 = 0.0;

pub fn test(context: &RuleContext, candidate: &Candidate) -> Answer {
    if let (Kind::LinkDown, Place::Link(member)) = (candidate.kind, candidate.place)
        && bonds::was_covered_by_bond(context, member.link)
    {
        return fails("It is one member of a bond, which stayed up on another.");
    }
    let (fault, symptom) = (noun(candidate), context.symptom.noun());
    let is_what_the_log_reports = matches!(
        (candidate.kind, context.symptom),
        (Kind::ProcessEnded(_), Aborted | Crashed) | (Kind::OutOfMemory, Explained) | (_, HostFailed)
    );
    match support(context, candidate) {
        CERTAIN if is_what_the_log_reports => holds("It matches the way in which the job is reported to have failed."),
        NEVER if context.symptom == TimeLimit && matches!(candidate.kind, Kind::LinkErrors { .. }) => {
            fails("So few errors do not slow a job enough to make it run out of time.")
        }
        CERTAIN => holds(format!("{fault} causes {symptom}.")),
        NEVER => fails(format!("{fault} does not cause {symptom}.")),
        UNLIKELY => {
            unknown(UNLIKELY, format!("{fault} seldom causes {symptom}, and nothing else ties the two together."))
        }
        support => unknown(support, format!("{fault} can cause {symptom}, but so can other things.")),
    }
}

fn support(context: &RuleContext, candidate: &Candidate) -> f64 {
    let symptom = context.symptom;
    match candidate.kind {
        Kind::LinkDown => of_link_down(context, candidate),
        Kind::LinkErrors { level }
            if symptom == TimeLimit
                && level >= SLOWING_ERRORS
                && has_lasted(context, candidate)
                && has_resent(context) =>
        {
            PLAUSIBLE
        }
        Kind::LinkErrors { .. } | Kind::Congestion => match symptom {
            Unanswered => CERTAIN,
            Hung if was_noticed(context) => PLAUSIBLE,
            IoError if candidate.kind != Kind::Congestion => PLAUSIBLE,
            Hung | TransportError | NotConnected => UNLIKELY,
            TimeLimit if matches!(candidate.kind, Kind::LinkErrors { level: SLOWING_ERRORS.. }) => UNLIKELY,
            _ => NEVER,
        },
        Kind::SlowLink { was_full } => only(symptom == TimeLimit, if was_full { PLAUSIBLE } else { UNLIKELY }),
        Kind::PathLoss => only(symptom == Unanswered, CERTAIN),
        Kind::HostDown => match symptom {
            Unanswered | TransportError | NotConnected | Hung | Unexplained | HostFailed => CERTAIN,
            Aborted if context.first.is_some_and(|error| error.signal.is_none()) => UNLIKELY,
            Aborted | TimeLimit | Interrupted => PLAUSIBLE,
            _ => NEVER,
        },
        Kind::AdapterFailed | Kind::DeviceFailed => match symptom {
            Unanswered | TransportError | NotConnected | Hung | Unexplained | HostFailed => CERTAIN,
            IoError => only(candidate.kind == Kind::AdapterFailed, CERTAIN),
            Refused | Aborted | Crashed => PROBABLE,
            TimeLimit | Interrupted => PLAUSIBLE,
            Explained | Symptom::None => NEVER,
        },
        Kind::ProcessEnded(manner) => of_exit(context, manner),
        Kind::OutOfMemory if context.first.is_some_and(|error| error.fault == Fault::OutOfMemory) => CERTAIN,
        Kind::OutOfMemory => only(symptom.is_open() && !matches!(symptom, IoError | TimeLimit), CERTAIN),
        // CAP_IPC_LOCK lifts the limit, so a low one explains only a refusal for lack of memory.
        Kind::LowMemlock => only(context.first.is_some_and(lacks_memory), CERTAIN),
        Kind::SettingMismatch => match symptom {
            Unanswered | NotConnected => CERTAIN,
            Hung => PLAUSIBLE,
            _ => NEVER,
        },
        Kind::QueueMisuse { is_access } => of_misuse(context, candidate, is_access),
        Kind::SchedulerState => only(symptom.is_open(), CERTAIN),
        Kind::Pattern => CERTAIN,
    }
}

fn only(condition: bool, support: f64) -> f64 {
    if condition { support } else { NEVER }
}

fn of_link_down(context: &RuleContext, candidate: &Candidate) -> f64 {
    let is_trunk = matches!(candidate.place, Place::Link(link) if link.link.host().is_none());
    let stayed_down = !candidate.when.is_passing();
    let was_unanswered = context.case.log.errors.iter().any(|error| Symptom::of(error) == Unanswered);
    match context.symptom {
        Unanswered | TransportError => CERTAIN,
        NotConnected if stayed_down => CERTAIN,
        // Traffic is routed round a link between switches, so one that no adapter noticed held nothing up.
        Hung | Unexplained if is_trunk && !was_noticed(context) => only(context.symptom == Hung, UNLIKELY),
        Hung | IoError if stayed_down => CERTAIN,
        Hung | IoError | NotConnected => PLAUSIBLE,
        // Connections outlive a short flap, and a job can fail for any reason beside one.
        Unexplained if is_only_a_warning(context, candidate) => UNLIKELY,
        Unexplained => only(stayed_down, PLAUSIBLE),
        // Some drivers give a local status, not a flush, to requests on a port that has just gone down.
        Refused => PLAUSIBLE,
        // No process takes a link down by dying, and ranks' lines reach a log in no fixed order.
        Aborted if was_unanswered => PLAUSIBLE,
        Crashed if was_unanswered && stayed_down => PLAUSIBLE,
        Aborted | TimeLimit | Interrupted => only(stayed_down && !is_trunk, UNLIKELY),
        Crashed | HostFailed | Explained | Symptom::None => NEVER,
    }
}

/// NCCL warns of every port error and carries on, so its line does not show that the link stayed down.
fn is_only_a_warning(context: &RuleContext, candidate: &Candidate) -> bool {
    let is_nccls = candidate.logged_at.is_some_and(|index| context.case.log.errors[index].library == Library::Nccl);
    is_nccls && matches!(candidate.when, When::Unknown { .. }) && context.case.job.failed()
}

fn of_exit(context: &RuleContext, manner: Option<ExitKind>) -> f64 {
    let is_own_doing = manner.is_some_and(ExitKind::is_own_fault);
    let is_by_choice = matches!(manner, Some(ExitKind::Signal(LogError::SIGABRT) | ExitKind::Code(_)));
    match context.symptom {
        Unanswered | Hung => CERTAIN,
        Aborted | Crashed if is_own_doing => CERTAIN,
        Unexplained | NotConnected | TransportError if is_own_doing => {
            if manner == Some(ExitKind::OutOfMemory) {
                CERTAIN
            } else {
                PROBABLE
            }
        }
        // A library also aborts or exits after a transport error, so an exit says little without the library's
        // message.
        Unexplained | NotConnected | Aborted | Crashed => only(is_by_choice && has_no_hidden_error(context), PROBABLE),
        _ => NEVER,
    }
}

fn of_misuse(context: &RuleContext, candidate: &Candidate, is_access: bool) -> f64 {
    let is_own = matches!(candidate.place, Place::Queue { is_own: true, .. });
    let got_access_error = context.first.is_some_and(|error| error.wc_status == Some(WcStatus::REMOTE_ACCESS));
    match context.symptom {
        Refused if got_access_error && is_access => CERTAIN,
        Unexplained | TransportError | Hung | Aborted => PLAUSIBLE,
        // A queue that has failed answers no more.
        Refused | Unanswered => only(is_own, PLAUSIBLE),
        _ => NEVER,
    }
}

/// Whether the job's adapters kept retrying at that time. Also true if that is unknown.
fn was_noticed(context: &RuleContext) -> bool {
    context.usage.ports.is_empty() || context.retries.are_sustained(context.timing.cause.widened(0, RETRY_LAG))
}

/// Whether a fault went on for enough of the job's run to have slowed it.
fn has_lasted(context: &RuleContext, candidate: &Candidate) -> bool {
    match candidate.when {
        When::Passing { began, until } => (until - began.from) * 3 >= context.timing.cause.length(),
        _ => true,
    }
}

/// Whether the job's adapters retransmitted packets. Also true if that is unknown.
fn has_resent(context: &RuleContext) -> bool {
    let mut rises = context.usage.ports.iter().flat_map(|port| port.history.rises_in(context.timing.cause));
    context.usage.ports.is_empty() || rises.any(|rise| matches!(rise.counter.signal(), Signal::Loss | Signal::Timeouts))
}

/// Whether the log is whole, and no adapter counted a failed request.
fn has_no_hidden_error(context: &RuleContext) -> bool {
    let has_lost_its_cause = !context.case.has_log || context.first.is_some() && context.symptom == Unexplained;
    !has_lost_its_cause && !context.retries.any(context.timing.cause, Signal::is_failed_request)
}

fn noun(candidate: &Candidate) -> &'static str {
    match candidate.kind {
        Kind::LinkDown if candidate.when.is_passing() => "A link that goes down for a moment",
        Kind::LinkDown => "A link that is down",
        Kind::LinkErrors { .. } => "A link that corrupts packets",
        Kind::Congestion => "A link that drops packets or is paused",
        Kind::SlowLink { .. } => "A slow link",
        Kind::PathLoss => "A path that loses packets",
        Kind::HostDown => "A host that goes down",
        Kind::AdapterFailed => "A failed adapter",
        Kind::DeviceFailed => "A failed GPU, PCIe link or driver",
        Kind::ProcessEnded(_) => "A process that ends early",
        Kind::OutOfMemory => "A process that is killed for lack of memory",
        Kind::LowMemlock => "A low limit on locked memory",
        Kind::SettingMismatch => "A setting that keeps two ports from talking",
        Kind::QueueMisuse { .. } => "A request that its receiver refuses",
        Kind::SchedulerState => "What the scheduler reports",
        Kind::Pattern => "A fault that made other jobs fail in the same way",
    }
}
