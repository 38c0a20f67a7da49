//! Finds the error that a failure begins with.

use crate::logs::{Fatality, Fault, Library, LogError, LogFacts, Reason, is_always_a_bug};
use crate::model::{AsyncEvent, Outcome, WcStatus, short_name};

/// If more lines than this follow an exception, and something else ended the job, the exception was not fatal.
const LAST_LINES: u64 = 10;

/// A row of the verdict table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    LinkDown,
    NoActivePort,
    PartitionChanged,
    Hardware,
    HostLost,
    /// The adapter refused a request or buffer of its own host.
    LocalRequest,
    /// The peer answered, and refused.
    RemoteRefusal,
    /// The peer accepted the request and could not carry it out.
    RemoteOperation,
    /// An event on a queue of the process that reports it.
    QueueEvent,
    Crash,
    Abort,
    OutOfMemory,
    TimeLimit,
    Refused,
    ConnectionSetup,
    Misconfigured,
    HostSoftware,
    Killed,
    FileSystem,
    NoAnswer,
    /// The line looks like a failure, and nothing more is known.
    Failure,
    Cancelled,
    /// A fatal error that is followed by progress. Either the job survived it, or that output had been buffered.
    PerhapsOutlived,
    RetryExceeded,
    /// A transport error with no further detail.
    Unexplained,
    Watchdog,
    Flush,
    /// It looks like an RDMA error, and we do not know what it means.
    Unrecognised,
    /// Only a consequence of something that the log does not show.
    Aftermath,
}

impl Cause {
    /// `None` for what healthy jobs print too, and for errors that this job survived.
    pub fn of(error: &LogError) -> Option<Cause> {
        Some(match error.fault {
            _ if error.outlived || error.is_set_aside => return None,
            Fault::Completion => error.wc_status.map_or(Cause::Unexplained, Cause::of_status),
            Fault::AsyncEvent => return error.async_event.map_or(Some(Cause::Unexplained), Cause::of_event),
            Fault::TransportTimeout => Cause::Unexplained,
            Fault::Watchdog => Cause::Watchdog,
            Fault::LinkDown => Cause::LinkDown,
            Fault::Hardware => Cause::Hardware,
            Fault::HostLost => Cause::HostLost,
            Fault::Crash => Cause::Crash,
            Fault::Abort => Cause::Abort,
            Fault::OutOfMemory => Cause::OutOfMemory,
            Fault::Killed => Cause::Killed,
            Fault::TimeLimit => Cause::TimeLimit,
            Fault::ResourceRefused => Cause::Refused,
            Fault::ConnectionSetup if error.reason == Some(Reason::NoActivePort) => Cause::NoActivePort,
            Fault::ConnectionSetup => Cause::ConnectionSetup,
            Fault::Misconfigured => Cause::Misconfigured,
            Fault::HostSoftware => Cause::HostSoftware,
            Fault::FileSystem => Cause::FileSystem,
            Fault::NoAnswer => Cause::NoAnswer,
            Fault::Cancelled => Cause::Cancelled,
            Fault::Failure => Cause::Failure,
            Fault::Unrecognised => Cause::Unrecognised,
            Fault::Consequence => Cause::Aftermath,
            Fault::PortInactive | Fault::Notice => return None,
        })
    }

    fn of_status(status: WcStatus) -> Cause {
        match status {
            WcStatus::FLUSHED => Cause::Flush,
            WcStatus::RETRY_EXCEEDED => Cause::RetryExceeded,
            WcStatus::REMOTE_OPERATION => Cause::RemoteOperation,
            status if status.is_reply() => Cause::RemoteRefusal,
            status if status.is_local() => Cause::LocalRequest,
            _ => Cause::Unexplained,
        }
    }

    fn of_event(event: AsyncEvent) -> Option<Cause> {
        match event {
            AsyncEvent::PORT_ERR => Some(Cause::LinkDown),
            AsyncEvent::DEVICE_FATAL => Some(Cause::Hardware),
            AsyncEvent::CQ_ERR | AsyncEvent::QP_REQ_ERR | AsyncEvent::QP_ACCESS_ERR => Some(Cause::QueueEvent),
            AsyncEvent::PATH_MIG_ERR => Some(Cause::Unexplained),
            event if event.is_queue_error() => Some(Cause::Unexplained),
            _ => None,
        }
    }

    /// It says that something stopped answering, and not why.
    pub fn is_symptom(self) -> bool {
        self.vagueness() > 0
    }

    fn vagueness(self) -> u8 {
        match self {
            Cause::Cancelled | Cause::PerhapsOutlived => 9,
            Cause::Aftermath => 8,
            Cause::Failure => 7,
            Cause::Unrecognised => 6,
            Cause::NoAnswer => 5,
            Cause::Flush => 4,
            Cause::Watchdog => 3,
            Cause::Unexplained => 2,
            Cause::RetryExceeded => 1,
            _ => 0,
        }
    }

    /// Whether `later` explains this, although it was printed after it. Ranks' lines reach a log in no fixed order, and
    /// schedulers and kernels report late. A death explains a transport's silence only if it came first.
    fn yields_to(self, later: Cause) -> bool {
        use Cause::*;
        match (self, later) {
            // What follows a cancellation is the job being torn down, unless it is an error that had been buffered.
            (Cancelled, later) => !matches!(later, Cancelled | Aftermath | Killed | Failure | NoAnswer | Flush),
            (Aftermath, later) => later != Aftermath,
            // The other ranks time out because one has failed.
            (Failure, NoAnswer | Watchdog | Flush) => false,
            (symptom, later) if symptom.is_symptom() && later.is_symptom() => later.vagueness() < symptom.vagueness(),
            (Unrecognised | Failure, later) => later != Killed,
            (Watchdog | Flush | Unexplained | NoAnswer, OutOfMemory | FileSystem)
            | (Unexplained | NoAnswer, Refused | ConnectionSetup | NoActivePort | Misconfigured | HostSoftware) => true,
            (symptom, later) if symptom.is_symptom() => {
                matches!(
                    later,
                    LinkDown | Hardware | HostLost | LocalRequest | RemoteRefusal | RemoteOperation | QueueEvent
                )
            }
            // A launcher kills the other ranks when one fails.
            (Killed, later) => !later.is_symptom() && !matches!(later, Killed | ConnectionSetup),
            (
                Crash | Abort,
                Refused | OutOfMemory | LinkDown | Hardware | LocalRequest | RemoteRefusal | RemoteOperation
                | Misconfigured | HostSoftware,
            ) => true,
            (Refused | ConnectionSetup, OutOfMemory | Hardware) | (HostSoftware, Hardware) => true,
            (FileSystem, LinkDown | Hardware) => true,
            (ConnectionSetup, Refused | Misconfigured | HostSoftware | LinkDown | NoActivePort) => true,
            (QueueEvent, LocalRequest | RemoteRefusal | RemoteOperation) => true,
            (RemoteOperation, LocalRequest) => true,
            (HostLost, OutOfMemory | TimeLimit) => true,
            _ => false,
        }
    }
}

/// The error that picks the verdict, if anything failed.
pub fn first(facts: &LogFacts, outcome: Outcome) -> Option<(usize, Cause)> {
    let errors = &facts.errors;
    let may_have_died = matches!(outcome, Outcome::Failed | Outcome::Requeued | Outcome::Unknown);
    let is_last = |error: &LogError| {
        facts
            .last_line
            .as_ref()
            .is_none_or(|(last, _)| last.file != error.place.file || last.line <= error.place.line + LAST_LINES)
    };
    let was_survived = |error: &LogError| match error.fatality {
        _ if may_have_died => false,
        Fatality::Possible => error.reason.is_none() || !is_last(error),
        _ => outcome == Outcome::Succeeded && error.is_before_progress() && error.signal.is_none(),
    };
    let causes = errors.iter().enumerate().filter(|(_, error)| !error.repeats && !was_survived(error));
    let causes = causes.filter_map(|(index, error)| Some((index, Cause::of(error)?)));
    let found = causes.reduce(|first, later| {
        if is_explained((&errors[first.0], first.1), (&errors[later.0], later.1)) { later } else { first }
    });
    let Some((index, cause)) = found else {
        let is_doubtful = |error: &LogError| error.outlived && error.fatality == Fatality::Likely && may_have_died;
        return errors.iter().rposition(is_doubtful).map(|index| (index, Cause::PerhapsOutlived));
    };

    let partition_change = errors[..index].iter().position(|error| error.async_event == Some(AsyncEvent::PKEY_CHANGE));
    let inactive_port = errors.iter().position(|error| error.fault == Fault::PortInactive);
    Some(match (cause, partition_change, inactive_port) {
        (Cause::RetryExceeded, Some(change), _) => (change, Cause::PartitionChanged),
        (Cause::ConnectionSetup, _, Some(port)) => (port, Cause::NoActivePort),
        _ => (index, cause),
    })
}

/// [`Cause::yields_to`], except where the details of the two errors decide otherwise.
fn is_explained((first, cause): (&LogError, Cause), (later, later_cause): (&LogError, Cause)) -> bool {
    let short = |host: &Option<String>| host.as_deref().map(short_name);
    let is_exception = later_cause == Cause::Crash && later.reason.is_some();
    match (cause, later_cause) {
        // The job kept working between the two errors, and then failed in a way that no earlier error causes.
        _ if first.is_before_progress() && !later.is_before_progress() && first.signal.is_none() && is_exception => {
            true
        }
        (_, Cause::Crash)
            if first.fatality == Fatality::Possible
                && first.reason.is_some()
                && later.fatality != Fatality::Possible
                && is_exception =>
        {
            true
        }
        // Java prints an exception's cause after it.
        (Cause::Crash, Cause::FileSystem | Cause::NoAnswer) => later.text.starts_with("Caused by"),
        // An adapter that dies takes its link with it.
        (Cause::LinkDown, Cause::Hardware) => short(&first.host) == short(&later.host),
        (Cause::HostLost, Cause::HostLost) => first.host.is_none() && first.peer_host.is_none(),
        // A launcher also loses its daemons as a failed job is torn down.
        (cause, Cause::HostLost) if cause.is_symptom() && cause != Cause::Aftermath && later.peer_host.is_some() => {
            short(&first.peer_host) == short(&later.peer_host)
        }
        // Scripts print old kernel lines, and a device fault cannot cause a bug such as a `KeyError`.
        (Cause::Hardware | Cause::LinkDown, Cause::Crash) => {
            first.library == Library::Kernel && later.reason.as_deref().is_some_and(is_always_a_bug)
        }
        // A library aborts its process after an error of its own.
        (Cause::Unrecognised | Cause::Failure, Cause::Crash) => {
            later.signal.map_or(later.reason.is_some(), |signal| signal != LogError::SIGABRT)
        }
        // A process that dies of its own bug stops answering, and ranks' lines reach a log in no fixed order.
        (Cause::NoAnswer, Cause::Crash) => {
            let is_another =
                first.rank.zip(later.rank).is_some_and(|(a, b)| a != b) || first.place.file != later.place.file;
            is_another && later.signal != Some(LogError::SIGABRT)
        }
        // An exception that the program caught gives way to whatever then ended the job.
        (Cause::Crash, _) if first.fatality == Fatality::Possible && later.fatality != Fatality::Possible => {
            let went_on = first.steps_after > later.steps_after && later_cause != Cause::Aftermath;
            went_on || matches!(later_cause, Cause::TimeLimit | Cause::HostLost) || cause.yields_to(later_cause)
        }
        // PyTorch's "unhandled cuda error" is followed by CUDA's own words.
        (Cause::Failure, Cause::Failure) => first.library == Library::PyTorch && later.library == Library::Gpu,
        // Gloo throws from its own thread when a peer has gone, and that aborts the process.
        (Cause::Aftermath, Cause::Crash) if first.library == Library::Gloo => later.signal != Some(LogError::SIGABRT),
        (Cause::Unrecognised, Cause::Abort) => later.reason.is_some(),
        _ => cause.yields_to(later_cause),
    }
}
