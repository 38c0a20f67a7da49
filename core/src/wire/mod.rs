//! What an agent sends to `POST /api/v1/ingest`, and what it gets back.
//!
//! A batch stands alone: each change carries both absolute readings and the span between them. So batches may
//! arrive late, out of order and at any server. Readers ignore fields and counters that they do not know.

pub mod check;
pub mod link_tests;
mod recorder;
mod split;

use crate::collectives::LineUp;
use crate::logs::Attempt;
use crate::physical::Measurement;
use crate::physical::Module;
pub use recorder::Recorder;
use serde::{Deserialize, Serialize};
pub use split::{PartLimits, PortRange, json_bytes};
use utoipa::ToSchema;

use crate::logs::Output;
use crate::model::{
    Change, Counter, CounterMap, Event, Gauge, GaugeReading, Health, HostInfo, JobReport, KernelLine, Millis, PortInfo,
    PortName, Process, Span, Time,
};
use crate::topology::Discovery;

/// Raised only for a change that older servers would misread.
pub const VERSION: u32 = 1;
pub const PATH: &str = "/api/v1/ingest";
/// Gives the [`NodeStatus`] of `?host=`.
pub const NODE_STATUS_PATH: &str = "/api/v1/standing";
/// Takes a [`PodQuery`], and gives [`PodJobs`].
pub const POD_JOBS_PATH: &str = "/api/v1/pod-jobs";
/// The `Priority` header of an upload that can wait. If it is deferred (503), `Retry-After` applies only to such
/// uploads.
pub const BACKLOG_PRIORITY: &str = "u=7";
/// The most that a server takes in one upload, after decompression.
pub const MAX_UPLOAD_BYTES: usize = 64 << 20;

/// `B` lets an agent pass on spooled batches without parsing them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upload<B = Batch> {
    pub version: u32,
    /// The stream's id. It is random and new with each spool, since diskless nodes restart and images are cloned.
    pub stream: String,
    pub host: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    /// The agent's clock as it sends, from which the server measures that clock's error.
    pub sent: Time,
    /// No batch numbered below this will be sent again, so the server can forget gaps below it.
    #[serde(default)]
    pub oldest_seq: u64,
    pub batches: Vec<B>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// Counts from 1 within the stream. A number is never used for two different batches.
    pub seq: u64,
    pub time: Time,
    /// The counters were watched from then until `time`, and those that the batch leaves out did not change.
    /// Absent from the first reading after a start, and from a batch that only carries events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// Sent at the start, on a change and on request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostInfo>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<PortReading>,
    /// Set on each part of a reading that was split. The batch then says nothing of the ports outside this range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port_range: Option<Box<PortRange>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gauges: Vec<GaugeReading>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub measurements: Vec<PortMeasurement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// Each is sent when it is first seen, when it changes or exits, and on request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<Process>,
    /// `processes` lists every living process, so any other has ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lists_all_processes: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_lines: Vec<KernelLine>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<JobReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<Output>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub line_ups: Vec<JobLineUp>,
    /// From a sweeper: sent at the start, on a change and on request. Such batches are delivered in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub discovery: Option<Box<Discovery>>,
    /// A full spool took this batch's traffic and congestion changes out, so their absence does not mean idle.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub thinned: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<Loss>,
}

/// A port's module, and any error rates that its counters do not give. These are read seldom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortMeasurement {
    #[serde(flatten)]
    pub name: PortName,
    #[serde(flatten)]
    pub measurement: Measurement,
}

/// A job's ranks, lined up from its dumps or by NCCL's RAS. `line_up` has its origin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobLineUp {
    pub job: String,
    pub known_by: KnownBy,
    pub line_up: LineUp,
}

/// What tells a job from others with its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KnownBy {
    Scheduler(Attempt),
    /// The dumps lie beside this followed file.
    File {
        path: String,
        inode: u64,
    },
    /// It was running on the agent's host.
    Processes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortReading {
    pub device: String,
    pub port: u32,
    /// When the changes' earlier readings were taken, if not at the batch's `since`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    #[serde(default, skip_serializing_if = "CounterMap::is_empty")]
    pub changes: CounterMap<Change>,
    /// Sent at the start, on request, and when the port's attributes or its readable or saturated counters change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Box<Snapshot>>,
}

impl PortReading {
    pub fn name(&self) -> PortName {
        PortName::new(&self.device, self.port)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub info: PortInfo,
    /// Every counter that could be read.
    pub counters: CounterMap<u64>,
}

/// What an agent could not keep.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Loss {
    pub what: Lost,
    /// Events, lines or readings.
    pub count: u64,
    pub span: Span,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Lost {
    /// Traffic and congestion only: errors and events of that span were kept.
    Traffic,
    Events,
    /// Lines of the kernel's log, in a storm.
    KernelLines,
    /// Whole batches, to a full or corrupt spool.
    #[serde(other)]
    Readings,
}

impl Lost {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Sent once every batch of the upload is durable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Receipt {
    pub stored: usize,
    /// Batches that the server had already.
    pub repeated: usize,
    /// The server does not know this host's ports, as after a change of database: send snapshots.
    pub wants_snapshot: bool,
    /// What was not stored because it is past a limit, in sentences. The rest of its batch was.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

/// The pods of a node whose jobs its agent does not know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PodQuery {
    /// Their UIDs, up to 200.
    pub pods: Vec<String>,
}

impl PodQuery {
    pub const MOST_PODS: usize = 200;
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PodJobs {
    /// By UID, the id of each pod's job. A pod that is part of no job is left out.
    pub jobs: std::collections::BTreeMap<String, String>,
}

/// What the server makes of one host. Nothing in it comes from a job's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = Standing)]
pub struct NodeStatus {
    /// The server gets reports from its agent.
    pub reporting: bool,
    /// Those that have been up, or that a topology shows as cabled.
    pub ports: Vec<PortStatus>,
    /// The adapters that failed in the last hour and since the host booted, or that have vanished.
    #[serde(default)]
    pub failed_adapters: Vec<FailedAdapter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FailedAdapter {
    /// An RDMA device or a PCI address.
    pub adapter: String,
    pub reason: String,
}

/// The health of the link at a port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = PortStanding)]
pub struct PortStatus {
    #[serde(flatten)]
    pub name: PortName,
    pub health: Health,
    pub reasons: Vec<String>,
    /// It is degraded so badly that no job should use it.
    #[serde(default)]
    pub unfit: bool,
}

impl Batch {
    /// The readings of the gauges that this release knows, and whose values it can store.
    pub fn known_gauges(&self) -> impl Iterator<Item = (&'static Gauge, &GaugeReading)> {
        let finite = self.gauges.iter().filter(|reading| (reading.value as f32).is_finite());
        finite.filter_map(|reading| Some((Gauge::named(&reading.name)?, reading)))
    }

    /// Drops what is broken in the measurements, and adds the gauges that keep their history.
    pub fn take_in_measurements(&mut self) {
        for PortMeasurement { name, measurement } in &mut self.measurements {
            *measurement = std::mem::take(measurement).checked();
            let of_module =
                |level: fn(&Module) -> Option<(usize, f32)>| Some(f64::from(level(measurement.module.as_ref()?)?.1));
            let values = [
                (Gauge::RAW_BER, measurement.ber.raw),
                (Gauge::RX_POWER, of_module(|module| module.rx_power.lowest())),
                (Gauge::MODULE_TEMPERATURE, of_module(|module| module.temperature.highest())),
            ];
            let reading = |(gauge, value): (Gauge, Option<f64>)| {
                Some(GaugeReading {
                    device: name.device.clone(),
                    port: name.port,
                    name: gauge.name.into(),
                    value: value?,
                })
            };
            self.gauges.extend(values.into_iter().filter_map(reading));
        }
    }

    /// Whether it holds nothing but its times and changes of counters, as most do.
    pub fn has_only_changes(&self) -> bool {
        let Batch {
            seq: _,
            time: _,
            since: _,
            ports,
            host: None,
            port_range: None,
            discovery: None,
            thinned: false,
            lists_all_processes: false,
            gauges,
            measurements,
            events,
            processes,
            kernel_lines,
            jobs,
            output,
            line_ups,
            losses,
        } = self
        else {
            return false;
        };
        let others = [
            gauges.len(),
            measurements.len(),
            events.len(),
            processes.len(),
            kernel_lines.len(),
            jobs.len(),
            output.len(),
            line_ups.len(),
            losses.len(),
        ];
        others == [0; 9] && ports.iter().all(|port| port.snapshot.is_none())
    }

    /// When this batch shows its agent to have been watching.
    pub fn coverage(&self) -> Option<Span> {
        let is_reading = self.since.is_some() || self.host.is_some() || !self.ports.is_empty();
        is_reading.then(|| Span::new(self.since.unwrap_or(self.time), self.time))
    }

    /// When the changes in one of this batch's port readings happened.
    pub fn span_of(&self, reading: &PortReading) -> Span {
        Span::new(reading.since.or(self.since).unwrap_or(self.time), self.time)
    }

    /// The changes that are kept one by one: those of error counters, and a reset of the traffic count.
    pub fn error_changes<'a>(
        &self,
        reading: &'a PortReading,
    ) -> impl Iterator<Item = (Counter, Span, Change)> + use<'a> {
        let span = self.span_of(reading);
        let errors = reading
            .changes
            .iter()
            .filter(|(counter, change)| !counter.signal().is_flow() || counter.shows_reset(**change));
        errors.map(move |(counter, change)| (counter, span, *change))
    }

    /// Moves every time in the batch, to correct its agent's clock.
    pub fn shift(&mut self, by: Millis) {
        let since = self.since.iter_mut().chain(self.ports.iter_mut().filter_map(|port| port.since.as_mut()));
        let events = self.events.iter_mut().map(|event| &mut event.time);
        let losses = self.losses.iter_mut().flat_map(|loss| [&mut loss.span.from, &mut loss.span.to]);
        let lines = self.kernel_lines.iter_mut().map(|line| &mut line.time);
        // A dump's time is its file server's.
        let asked = self.line_ups.iter_mut().filter(|it| it.line_up.asked().is_some());
        let lives = self.processes.iter_mut().flat_map(|process| {
            let exit = process.exit.iter_mut().flat_map(|exit| [&mut exit.span.from, &mut exit.span.to]);
            exit.chain([&mut process.started])
        });
        since
            .chain(events)
            .chain(losses)
            .chain(lines)
            .chain(lives)
            .chain(self.output.iter_mut().map(|output| &mut output.written))
            .chain(asked.filter_map(|it| Some(&mut it.line_up.origin.as_mut()?.time)))
            .chain([&mut self.time])
            .for_each(|time| *time = *time + by);
    }
}
