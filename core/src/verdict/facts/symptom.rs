//! What ended a job, as far as that tells which faults could have caused it.

use crate::logs::{Fault, Library, LogError, is_always_a_bug};
use crate::model::{AsyncEvent, WcStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// Nothing is known to have failed.
    None,
    /// RDMA traffic went unanswered: a dead peer, a wrong setting and a bad link all look like this.
    Unanswered,
    /// A flush, or another RDMA error that does not say what went wrong.
    TransportError,
    /// A connection could not be made.
    NotConnected,
    /// The job waited until a watchdog, a timeout or the scheduler ended it.
    Hung,
    /// A file system returned an I/O error.
    IoError,
    /// The job was still working when its time ran out.
    TimeLimit,
    /// A person or the scheduler stopped a job that was working.
    Interrupted,
    /// The job failed, and its log shows only follow-on errors, or nothing.
    Unexplained,
    /// A peer or the host's own adapter refused a request, so the wire was not at fault unless it went down just then.
    Refused,
    /// The log says that a host or its hardware failed.
    HostFailed,
    /// A process ended itself and gave no reason. Libraries do that after a transport error too.
    Aborted,
    /// A process crashed, or raised an exception that has more than one possible cause.
    Crashed,
    /// The log gives a cause that has nothing to do with hosts or links, such as a `KeyError` or a low limit.
    Explained,
}

impl Symptom {
    pub fn of(error: &LogError) -> Symptom {
        match error.fault {
            Fault::Completion => error.wc_status.map_or(Symptom::TransportError, Symptom::of_status),
            Fault::AsyncEvent => error.async_event.map_or(Symptom::TransportError, Symptom::of_event),
            Fault::TransportTimeout => Symptom::Unanswered,
            Fault::Unrecognised | Fault::LinkDown => Symptom::TransportError,
            Fault::ConnectionSetup | Fault::PortInactive => Symptom::NotConnected,
            Fault::Watchdog | Fault::NoAnswer => Symptom::Hung,
            Fault::FileSystem => Symptom::IoError,
            Fault::TimeLimit => Symptom::TimeLimit,
            Fault::Cancelled => Symptom::Interrupted,
            Fault::Killed if error.library == Library::Scheduler && error.reason.is_some() => Symptom::Interrupted,
            Fault::Hardware | Fault::HostSoftware | Fault::HostLost => Symptom::HostFailed,
            Fault::Crash if error.reason.as_deref().is_some_and(is_always_a_bug) => Symptom::Explained,
            Fault::Crash if error.signal == Some(LogError::SIGABRT) => Symptom::Aborted,
            Fault::Crash => Symptom::Crashed,
            Fault::Abort if error.reason.is_none() => Symptom::Aborted,
            Fault::Abort | Fault::OutOfMemory | Fault::ResourceRefused | Fault::Misconfigured => Symptom::Explained,
            Fault::Killed | Fault::Failure | Fault::Consequence | Fault::Notice => Symptom::Unexplained,
        }
    }

    fn of_status(status: WcStatus) -> Symptom {
        match status {
            WcStatus::RETRY_EXCEEDED => Symptom::Unanswered,
            status if status.is_reply() || status.is_local() => Symptom::Refused,
            _ => Symptom::TransportError,
        }
    }

    fn of_event(event: AsyncEvent) -> Symptom {
        match event {
            AsyncEvent::PKEY_CHANGE => Symptom::Unanswered,
            AsyncEvent::CQ_ERR | AsyncEvent::QP_REQ_ERR | AsyncEvent::QP_ACCESS_ERR => Symptom::Refused,
            _ => Symptom::TransportError,
        }
    }

    /// Whether the cause may lie outside the job's own processes.
    pub fn is_open(self) -> bool {
        use Symptom::*;
        !matches!(self, None | Interrupted | Refused | Aborted | Crashed | Explained)
    }

    /// Whether it is the failure of one connection, whose ends the log may name.
    pub fn is_of_a_connection(self) -> bool {
        matches!(self, Symptom::Unanswered | Symptom::TransportError | Symptom::NotConnected | Symptom::Refused)
    }

    /// For sentences: "A link that is down does not cause {…}".
    pub fn noun(self) -> &'static str {
        match self {
            Symptom::None => "a failure",
            Symptom::Unanswered => "traffic that goes unanswered",
            Symptom::TransportError => "a failed or flushed request",
            Symptom::NotConnected => "a connection that cannot be set up",
            Symptom::Hung => "a job that waits until it times out",
            Symptom::IoError => "an I/O error on a network file system",
            Symptom::TimeLimit => "a job that runs out of time",
            Symptom::Interrupted => "a job being cancelled or preempted",
            Symptom::Unexplained => "a failure with no transport error",
            Symptom::Refused => "a request that an adapter refuses",
            Symptom::HostFailed => "the failure of a host",
            Symptom::Aborted => "an abort",
            Symptom::Crashed => "a crash in the program",
            Symptom::Explained => "the error that ended this job",
        }
    }
}

/// Whether the line reports a fault of a link or host, and not what that did to the job. It is a candidate cause.
pub fn is_logged_fault(error: &LogError) -> bool {
    let is_kernels = error.library == Library::Kernel && matches!(error.fault, Fault::Hardware | Fault::HostSoftware);
    is_kernels
        || error.fault == Fault::LinkDown
        || matches!(error.async_event, Some(AsyncEvent::PORT_ERR | AsyncEvent::DEVICE_FATAL))
}
