//! What kind of question a job's first error leaves open.

use crate::logs::{Fault, LogError};
use crate::model::{AsyncEvent, WcStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// Nothing is known to have failed.
    None,
    /// Traffic went unanswered: a dead peer, a wrong setting and a bad link all look so.
    Unanswered,
    /// A connection could not be made.
    NotConnected,
    /// The log says that a link fell.
    LinkDown,
    /// The job stopped, and its log gives only the aftermath, or nothing.
    Unexplained,
    /// A peer or the host's own adapter refused a request, so the wire was not at fault unless it fell just then.
    Refused,
    /// The log says that a host or its hardware failed.
    HostFailed,
    /// A process crashed or aborted, which is seldom the network's doing.
    Died,
    /// The log gives a cause that has nothing to do with the network.
    Explained,
}

impl Symptom {
    pub fn of(error: &LogError) -> Symptom {
        match (error.fault, error.wc_status, error.async_event) {
            (Fault::Completion, Some(WcStatus::RETRY_EXCEEDED), _) | (Fault::TransportTimeout, ..) => {
                Symptom::Unanswered
            }
            (Fault::Completion, Some(status), _) if status.is_reply() || status.is_local() => Symptom::Refused,
            (Fault::AsyncEvent, _, Some(event)) => Symptom::of_event(event),
            (Fault::LinkDown | Fault::PortInactive, ..) => Symptom::LinkDown,
            (Fault::ConnectionSetup, ..) => Symptom::NotConnected,
            (Fault::Hardware | Fault::HostSoftware | Fault::HostLost, ..) => Symptom::HostFailed,
            (Fault::Crash | Fault::Abort, ..) => Symptom::Died,
            (Fault::OutOfMemory | Fault::TimeLimit | Fault::ResourceRefused | Fault::Misconfigured, ..) => {
                Symptom::Explained
            }
            _ => Symptom::Unexplained,
        }
    }

    fn of_event(event: AsyncEvent) -> Symptom {
        match event {
            AsyncEvent::PORT_ERR => Symptom::LinkDown,
            AsyncEvent::DEVICE_FATAL => Symptom::HostFailed,
            AsyncEvent::PKEY_CHANGE => Symptom::Unanswered,
            AsyncEvent::CQ_ERR | AsyncEvent::QP_REQ_ERR | AsyncEvent::QP_ACCESS_ERR => Symptom::Refused,
            _ => Symptom::Unexplained,
        }
    }

    /// Whether the cause may lie outside the job's own processes.
    pub fn is_open(self) -> bool {
        !matches!(self, Symptom::None | Symptom::Refused | Symptom::Died | Symptom::Explained)
    }
}
