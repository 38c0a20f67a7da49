//! The types that agents, the server and the pages share.

mod activity;
mod array;
mod ca_pin;
mod chain;
pub mod counters;
mod diagnosis;
mod dips;
mod event;
mod failure_record;
mod gauge;
mod host;
mod hostlist;
mod job;
mod job_summary;
mod length;
mod link;
pub(crate) mod newer;
mod pod;
mod port;
mod process;
mod role;
mod ruling;
mod schemas;
mod slowdown;
mod stack_frame;
mod time;
pub mod tls_advice;
pub mod token_file;
mod verbs;

pub use activity::{Activity, ActivityState, Idle};
pub use array::ArrayTask;
pub use ca_pin::CaPin;
pub use chain::{Chain, ChainTest, NearbyFault, TestName, TestResult};
pub use counters::{Change, Counter, CounterMap, Side, Signal};
pub use diagnosis::{
    Audience, Confidence, Evidence, EvidenceKind, ExaminedLink, ExaminedState, NextStep, Stance, Suspect, Verdict,
};
pub use dips::Dips;
pub use event::Event;
pub use failure_record::{FailureKind, FailureRecord, PastJob};
pub use gauge::{Gauge, GaugeReading, GaugeTotal};
pub use host::{HostInfo, HostNames, SourceState, SourceStatus, short_name};
pub use hostlist::{Hostlist, HostlistError};
pub use job::{Job, JobReport, JobUpdate, Outcome, Step};
pub use job_summary::JobSummary;
pub use length::Length;
pub use link::{End, Health};
pub use pod::{PodAddress, PodEnd, PodEnding, PodLog, PodRun, Workload, pod_of_cgroup};
pub use port::{BondMembership, Guid, LinkLayer, Pcie, PortInfo, PortName, PortState, Rate};
pub use process::{Exit, ExitKind, KernelLine, Process};
pub use role::Role;
pub use ruling::{Overruled, Ruling};
pub use slowdown::{Slowdown, SlowdownCause};
pub use stack_frame::StackFrame;
pub use time::{CLOCK_SLACK, DAY, HOUR, MINUTE, Millis, SECOND, Span, Spans, Time, describe_duration};
pub use verbs::{AsyncEvent, WcStatus};
