//! A fault that a rule saw: what kind it is, where and when. The tests of `chain` decide whether it is the job's cause.

use super::CauseKind;
use super::facts::PathLink;
use super::facts::members::Member;
use super::finding::Finding;
use crate::model::{ExitKind, Span, Time};

pub struct Candidate<'c> {
    pub kind: Kind,
    pub place: Place<'c>,
    pub when: When,
    /// Its confidence is how sure the rule is of the fault itself.
    pub finding: Finding,
    /// The error that reports it, if the job's own log is the source.
    pub logged_at: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    LinkDown,
    /// `level` is a multiple of the link's threshold.
    LinkErrors {
        level: f64,
    },
    /// A link that was up dropped packets, or was paused.
    Congestion,
    /// The link is slower or narrower than its peers. `was_full` if the job's traffic used up the reduced rate.
    SlowLink {
        was_full: bool,
    },
    /// Packets were lost, and no counter shows where.
    PathLoss,
    HostDown,
    AdapterFailed,
    /// A GPU, or the PCIe link or driver of a device.
    DeviceFailed,
    ProcessEnded(Option<ExitKind>),
    /// The kernel killed a process for lack of memory.
    OutOfMemory,
    LowMemlock,
    /// Two ports were set up so that they could not talk.
    SettingMismatch,
    /// A receiver's adapter refused a request. `is_access` if that was for a stale key or address.
    QueueMisuse {
        is_access: bool,
    },
    /// The scheduler's own reason for ending the job.
    SchedulerState,
    /// Other jobs failed in the same way at the same place.
    Pattern,
}

#[derive(Clone, Copy)]
pub enum Place<'c> {
    Link(&'c PathLink<'c>),
    Adapter {
        host: &'c str,
        device: &'c str,
    },
    Host(&'c str),
    /// Something on a host that several jobs can share, such as a GPU or memory, with the process that the kernel named.
    SharedPart {
        host: &'c str,
        pid: Option<u32>,
    },
    /// A queue of a host's adapter. `is_own` if the event named this job.
    Queue {
        host: &'c str,
        device: &'c str,
        is_own: bool,
    },
    Process(Member<'c>),
    /// The failing connection or the job as a whole.
    Job,
    /// A host that the log names, and that is not one of the job's.
    OtherHost(&'c str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    /// It began somewhere in the span, and was over by `until`.
    Passing { began: Span, until: Time },
    /// It began somewhere in the span, and had not ended when the job failed.
    Lasting { began: Span },
    /// It was no worse then than it had been for a long time.
    Chronic,
    /// It is a state, which held while the job ran.
    Throughout,
    /// The time is unknown. `is_doubted` if an agent was watching, and should have seen the fault.
    Unknown { is_doubted: bool },
}

impl<'c> Candidate<'c> {
    pub fn new(kind: Kind, place: Place<'c>, when: When, finding: Finding) -> Candidate<'c> {
        Candidate { kind, place, when, finding, logged_at: None }
    }

    pub fn host(&self) -> Option<&'c str> {
        match self.place {
            Place::Link(link) => link.link.host(),
            Place::Adapter { host, .. } | Place::SharedPart { host, .. } | Place::Queue { host, .. } => Some(host),
            Place::Host(host) => Some(host),
            Place::Process(member) => Some(member.host),
            Place::Job | Place::OtherHost(_) => None,
        }
    }
}

impl From<Kind> for CauseKind {
    fn from(kind: Kind) -> CauseKind {
        match kind {
            Kind::LinkDown => CauseKind::LinkDown,
            Kind::LinkErrors { .. } => CauseKind::LinkErrors,
            Kind::Congestion => CauseKind::Congestion,
            Kind::SlowLink { .. } => CauseKind::SlowLink,
            Kind::PathLoss => CauseKind::PathLoss,
            Kind::HostDown => CauseKind::HostDown,
            Kind::AdapterFailed => CauseKind::AdapterFailed,
            Kind::DeviceFailed => CauseKind::DeviceFailed,
            Kind::OutOfMemory | Kind::ProcessEnded(Some(ExitKind::OutOfMemory)) => CauseKind::OutOfMemory,
            Kind::ProcessEnded(Some(manner)) if manner.is_own_fault() => CauseKind::ProcessCrashed,
            Kind::ProcessEnded(_) => CauseKind::ProcessEnded,
            Kind::LowMemlock => CauseKind::LowMemlock,
            Kind::SettingMismatch => CauseKind::SettingMismatch,
            Kind::QueueMisuse { .. } => CauseKind::QueueMisuse,
            Kind::SchedulerState => CauseKind::SchedulerState,
            Kind::Pattern => CauseKind::Pattern,
        }
    }
}

impl When {
    pub fn at(time: Time) -> When {
        When::Passing { began: Span::at(time), until: time }
    }

    pub fn began(self) -> Option<Span> {
        match self {
            When::Passing { began, .. } | When::Lasting { began } => Some(began),
            _ => None,
        }
    }

    pub fn is_passing(self) -> bool {
        matches!(self, When::Passing { .. })
    }
}
