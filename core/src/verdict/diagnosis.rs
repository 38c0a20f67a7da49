//! The result of diagnosing one job.

use crate::collectives::LineUp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::logs::{CallSite, LogError};
use crate::model::{
    Activity, ChainTest, Confidence, Evidence, EvidenceKind, ExaminedLink, ExaminedState, FailureRecord, NearbyFault,
    NextStep, Overruled, Ruling, Slowdown, Span, Stance, Suspect, Time, Verdict,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    pub verdict: Verdict,
    pub confidence: Confidence,
    /// One or two sentences.
    pub summary: String,
    /// Most likely first.
    pub suspects: Vec<Suspect>,
    pub evidence: Vec<Evidence>,
    /// The tests of reach, time and mechanism for the cause. Absent where the log alone gives the verdict, or nothing does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chain: Option<Vec<ChainTest>>,
    /// What kind of fault the cause is. Present with `chain`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause_kind: Option<CauseKind>,
    /// Faults that were seen near the job, each with the test that it failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nearby: Vec<NearbyFault>,
    /// The cause was found by ruling out the others, and nothing saw it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_elimination: bool,
    /// What could not be seen.
    pub missing: Vec<String>,
    pub next_steps: Vec<NextStep>,
    /// The recognised errors, consequences too, in log order.
    pub errors: Vec<LogError>,
    /// Where in `errors` the failure begins.
    #[serde(default)]
    pub first_error: Option<usize>,
    /// Where the program was at the first error, if the log has a backtrace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_site: Option<CallSite>,
    /// Who waited for whom, where the log, flight recorder dumps or NCCL's RAS show that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_up: Option<LineUp>,
    /// Recognised errors past the limit on those kept.
    #[serde(default)]
    pub errors_omitted: u64,
    /// The links that the failing traffic may have crossed, the likeliest first, up to a limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links_examined: Vec<ExaminedLink>,
    /// The period that was searched for the cause, if something failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause_span: Option<Span>,
    /// For the diagnoses of other jobs.
    #[serde(skip)]
    pub failure_record: Option<FailureRecord>,
    /// Absent once the job has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    /// Present if a link or adapter slowed the job, whatever else happened to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slowdown: Option<Slowdown>,
    #[serde(skip)]
    pub look_back: Option<LookBack>,
    /// Present where an admin has replaced the verdict and the summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overruled: Option<Overruled>,
    /// Some of its evidence is simulated.
    #[serde(default)]
    pub simulated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    LinkDown,
    LinkErrors,
    Congestion,
    SlowLink,
    PathLoss,
    HostDown,
    AdapterFailed,
    DeviceFailed,
    ProcessCrashed,
    /// A process exited, or was killed from outside.
    ProcessEnded,
    OutOfMemory,
    LowMemlock,
    SettingMismatch,
    QueueMisuse,
    SchedulerState,
    /// Other jobs or connections failed in the same way at the same place.
    Pattern,
    /// The job was slowed, as `slowdown` says.
    Slowdown,
}

/// The readings that a diagnosis needs, to tell a hang or a slowdown from the job's habit.
#[derive(Clone, Debug, PartialEq)]
pub struct LookBack {
    pub from: Time,
    /// Hosts whose traffic is needed by the minute, however large the job.
    pub hosts: Vec<String>,
}

impl Diagnosis {
    /// Whether the verdict is of a slowdown, and not of a failure.
    pub fn is_of_a_slowdown(&self) -> bool {
        self.cause_kind == Some(CauseKind::Slowdown)
    }

    /// The error that the failure begins with.
    pub fn first(&self) -> Option<&LogError> {
        self.errors.get(self.first_error?)
    }

    /// Whether an agent, a sweep or the scheduler saw the cause. Logs do not count, since users write them, and
    /// neither does history, which may rest on logs alone.
    pub fn is_witnessed(&self) -> bool {
        use EvidenceKind::{Counters, Events, Processes, Settings};
        let is_seen =
            |it: &Evidence| it.stance == Stance::For && matches!(it.kind, Counters | Events | Processes | Settings);
        let is_faulty_suspect = |link: &ExaminedLink| {
            matches!(link.state, ExaminedState::Down | ExaminedState::Damaged)
                && matches!(self.suspects.first(), Some(Suspect::Link { ends }) if *ends == link.ends)
        };
        !self.by_elimination && (self.evidence.iter().any(is_seen) || self.links_examined.iter().any(is_faulty_suspect))
    }

    pub fn new(verdict: Verdict, confidence: Confidence, summary: impl Into<String>) -> Diagnosis {
        Diagnosis {
            verdict,
            confidence,
            summary: summary.into(),
            suspects: Vec::new(),
            evidence: Vec::new(),
            chain: None,
            cause_kind: None,
            by_elimination: false,
            nearby: Vec::new(),
            missing: Vec::new(),
            next_steps: Vec::new(),
            errors: Vec::new(),
            first_error: None,
            call_site: None,
            line_up: None,
            errors_omitted: 0,
            links_examined: Vec::new(),
            cause_span: None,
            failure_record: None,
            activity: None,
            slowdown: None,
            look_back: None,
            overruled: None,
            simulated: false,
        }
    }
}

impl Ruling {
    /// Replaces the verdict and the summary. The rest stays as computed.
    pub fn apply_to(&self, diagnosis: &mut Diagnosis) {
        diagnosis.overruled = Some(Overruled {
            ruling: self.clone(),
            computed_verdict: Some(std::mem::replace(&mut diagnosis.verdict, self.verdict)),
            computed_summary: Some(std::mem::replace(&mut diagnosis.summary, self.summary())),
        });
    }
}
