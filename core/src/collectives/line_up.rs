//! What lining up a job's ranks shows. Agents send it, and the store keeps it as JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Ranks;
use crate::model::{Millis, Span, StackFrame, Time};

/// Who waited for whom.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct LineUp {
    pub source: Source,
    /// All the ranks that the job is known to have.
    pub ranks: Ranks,
    /// The job has no ranks besides `ranks`.
    pub is_size_known: bool,
    /// The ranks that only waited.
    pub waiting: Ranks,
    /// The ranks that the source says nothing of.
    pub unreported: Ranks,
    /// Where the waiting began. Empty if no rank is to blame, or none can be singled out.
    pub culprits: Vec<Culprit>,
    /// The collectives in which ranks waited, the one where it began first, up to a limit.
    pub waits: Vec<Wait>,
    pub waits_omitted: usize,
    /// The ranks had waited for long. Otherwise this may be a snapshot of a job that was working.
    pub is_stuck: bool,
    /// The worst first.
    pub stragglers: Vec<Straggler>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lateness: Option<Lateness>,
    /// What could not be read or judged, in sentences.
    pub missing: Vec<String>,
    /// Present if fabricwatch fetched it for a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// The folder of the dumps and when the last was written, or the host that asked RAS and when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = LineUpOrigin)]
pub struct Origin {
    pub place: String,
    pub time: Time,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = LineUpSource)]
pub enum Source {
    /// PyTorch's flight recorder.
    Dumps,
    #[default]
    Log,
    /// NCCL's RAS service.
    Ras,
}

/// Ranks that held up the others in the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Culprit {
    pub lapse: Lapse,
    /// Empty where RAS knows only the process.
    pub ranks: Ranks,
    /// Names, or addresses from RAS. Empty if unknown.
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The collective that it called instead, or else its last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    /// The program's own line that made that call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<StackFrame>,
}

/// How a rank held up the others. The most telling comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lapse {
    /// It called another collective, or the same with other sizes or types.
    OtherCollective,
    /// It waits in one group for ranks that wait for it in another.
    OtherOrder,
    /// It did not answer RAS.
    Unresponsive,
    NeverArrived,
    /// It queued the collective, and its GPU never started it.
    NeverStarted,
    /// It entered a collective that most of its group did not.
    CameAlone,
    /// It entered a collective and did not complete it, although the others did.
    NeverFinished,
    /// It reported no wait, or left no dump, where the other ranks did.
    #[default]
    #[serde(other)]
    Silent,
}

/// A collective that ranks did not get out of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Wait {
    /// The process group or communicator. Empty for the default group, or if unknown.
    pub group: String,
    /// The collective's number within its group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<u64>,
    /// What most of the waiting ranks called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<StackFrame>,
    pub waiting: Ranks,
    /// The ranks that they waited for.
    pub absent: Ranks,
    /// How many ranks completed it.
    pub completed: usize,
    /// The ranks' different calls, if they disagree and no call has a majority.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disputed: Vec<Call>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = CollectiveCall)]
pub struct Call {
    /// As the source spells it: `all_reduce`, `ALLREDUCE`.
    pub operation: String,
    /// Its tensors' sizes and types. Empty where ranks may rightly differ in them.
    pub input: String,
}

/// A rank that comes last to collective after collective.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Straggler {
    pub rank: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// How many collectives it was late for, and how many it took part in from the first of those on.
    pub late: usize,
    pub collectives: usize,
    /// The median of its delays behind its group's median rank.
    pub delay_ms: Millis,
    /// From when it was first late to its last collective.
    pub span: Span,
    /// The share of `span` in which others waited for it.
    pub percent_lost: u8,
    /// It was never on time, as also seems so of a host whose clock is ahead.
    pub may_be_clock: bool,
}

/// Who was late and who waited, by rank and time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Lateness {
    pub span: Span,
    /// This many cells at the end of each row are not of `span`, but show the wait that followed it.
    pub last_wait_cells: usize,
    /// In the order of their ranks. A culprit or a straggler has a row of its own.
    pub rows: Vec<LatenessRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct LatenessRow {
    pub ranks: Ranks,
    /// A character for each equal part of the span: `L` late, `w` waiting, `o` on time, `.` nothing recorded.
    pub cells: String,
}

impl LatenessRow {
    pub const LATE: char = 'L';
    pub const WAITING: char = 'w';
    pub const ON_TIME: char = 'o';
    pub const NOTHING: char = '.';
}

impl Source {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl LineUp {
    /// The ranks of all the culprits.
    pub fn blamed(&self) -> Ranks {
        self.culprits.iter().flat_map(|culprit| culprit.ranks.iter()).collect()
    }

    /// When an agent asked RAS for it.
    pub fn asked(&self) -> Option<Time> {
        self.origin.as_ref().filter(|_| self.source == Source::Ras).map(|origin| origin.time)
    }

    /// Leaves out the names of the user's files and functions.
    pub fn forget_sites(&mut self) {
        self.culprits.iter_mut().for_each(|culprit| culprit.site = None);
        self.waits.iter_mut().for_each(|wait| wait.site = None);
    }

    /// Whether the ranks' own calls could never have completed, whatever the network did.
    pub fn is_misuse(&self) -> bool {
        let is_wrong_call = |culprit: &Culprit| matches!(culprit.lapse, Lapse::OtherCollective | Lapse::OtherOrder);
        self.culprits.iter().any(is_wrong_call) || self.waits.first().is_some_and(|wait| !wait.disputed.is_empty())
    }
}

impl Wait {
    /// For a sentence: "all_reduce #7 of group tensor (3)".
    pub fn name(&self) -> String {
        let operation = self.call.as_ref().map_or("a collective", |call| &call.operation);
        let named = match self.sequence {
            Some(sequence) if self.call.is_none() => format!("collective #{sequence}"),
            Some(sequence) => format!("{operation} #{sequence}"),
            None => operation.to_owned(),
        };
        if self.group.is_empty() { named } else { format!("{named} of group {}", self.group) }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.input.as_str() {
            "" => f.write_str(&self.operation),
            input => write!(f, "{} of {input}", self.operation),
        }
    }
}

impl Call {
    /// Whether every rank must give this operation the same sizes and types. For others they may differ.
    pub fn has_equal_inputs(operation: &str) -> bool {
        let name = operation.replace('_', "").to_lowercase();
        let tensors = ["allgatherbase", "allgathersingle", "reducescatterbase", "reducescattersingle"];
        ["allreduce", "broadcast", "reduce"].contains(&&*name) || tensors.contains(&&*name)
    }
}
