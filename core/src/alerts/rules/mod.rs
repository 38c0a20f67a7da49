//! The alert rules, one per file. Each is a pure function of the observations, and has a settings table in `[rules]`.

/// Defines a rule's `Settings`: those that every rule has, and its own.
macro_rules! settings {
    ($severity:ident, quiet: $quiet:expr $(, $(#[$doc:meta])* $field:ident: $kind:ty = $default:expr)* $(,)?) => {
        #[derive(Clone, Debug, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Settings {
            pub enabled: bool,
            pub severity: crate::alerts::Severity,
            pub quiet: crate::model::Length,
            $($(#[$doc])* pub $field: $kind,)*
        }

        impl Default for Settings {
            fn default() -> Settings {
                let (severity, quiet) = (crate::alerts::Severity::$severity, crate::model::Length($quiet));
                Settings { enabled: true, severity, quiet, $($field: $default,)* }
            }
        }

        impl Settings {
            pub fn policy(&self) -> super::Policy {
                super::Policy { is_enabled: self.enabled, severity: self.severity, quiet: self.quiet.0 }
            }
        }
    };
}

mod adapter_fatal;
mod agents_silent;
mod burst;
mod cable_at_risk;
mod high_bit_error_rate;
mod job;
mod job_failed;
mod job_hung;
mod job_stalled;
mod link;
mod link_damaged;
mod link_down;
mod link_flapping;
mod link_slow;
mod link_test_failed;
mod lossless_drops;
mod name_shared;
mod pause_storm;
mod sweep_failing;

use std::collections::{BTreeSet, HashSet};

pub use job::{DiagnosisBrief, TroubledJob};

pub use name_shared::Runs;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Severity, Stage};
use crate::links::{Fabric, HEALTH_WINDOW, Link, Thresholds};
use crate::model::{Length, MINUTE, Millis, SECOND, Span, Time};
use crate::telemetry::{Observations, PauseStorms, Reporter};

/// A fault that ended longer ago than this came in a backlog, and opens no incident.
const MAX_EVENT_AGE: Millis = MINUTE;

/// Makes `Rule` and the `[rules]` settings from one row for each rule.
macro_rules! rules {
    ($($name:ident { $table:ident: $file:ident, $kind:ident, affects_jobs: $affects_jobs:literal, $several:literal })*) => {
        /// An incident is named after the first of its rules in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Rule {
            $($name,)*
        }

        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Rules {
            $(pub $table: $file::Settings,)*
        }

        impl Rule {
            pub const ALL: &[Rule] = &[$(Rule::$name),*];

            pub fn descriptor(self) -> Descriptor {
                match self {
                    $(Rule::$name => Descriptor { kind: Kind::$kind, affects_jobs: $affects_jobs, several: $several },)*
                }
            }
        }

        impl Rules {
            pub fn policy(&self, rule: Rule) -> Policy {
                match rule {
                    $(Rule::$name => self.$table.policy(),)*
                }
            }
        }
    };
}

// Causes come before their effects. To add a rule, give it a file and a row, and call it from `AlertContext` below.
rules! {
    AdapterFatal { adapter_fatal: adapter_fatal, Cause, affects_jobs: true, "Adapters of {count} hosts failed" }
    LinkFlapping { link_flapping: link_flapping, Cause, affects_jobs: true, "{count} links are flapping" }
    LinkDown { link_down: link_down, Cause, affects_jobs: true, "{count} links went down together" }
    LinkDamaged { link_damaged: link_damaged, Cause, affects_jobs: true, "{count} links have errors" }
    PauseStorm { pause_storm: pause_storm, Cause, affects_jobs: true, "{count} links are in a pause storm" }
    LosslessDrops { lossless_drops: lossless_drops, Cause, affects_jobs: true, "{count} links drop lossless traffic" }
    LinkTestFailed { link_test_failed: link_test_failed, Standalone, affects_jobs: true, "{count} links failed a link test" }
    LinkSlow { link_slow: link_slow, Standalone, affects_jobs: true, "{count} links are slow" }
    HighBitErrorRate { high_bit_error_rate: high_bit_error_rate, Standalone, affects_jobs: true, "{count} links have a high bit error rate" }
    CableAtRisk { cable_at_risk: cable_at_risk, Standalone, affects_jobs: false, "{count} cables are at risk" }
    AgentsSilent { agents_silent: agents_silent, Monitoring, affects_jobs: false, "{count} agents are silent" }
    SweepFailing { sweep_failing: sweep_failing, Monitoring, affects_jobs: false, "{count} sweepers are failing" }
    NameShared { name_shared: name_shared, Standalone, affects_jobs: false, "{count} names are each used by several agents" }
    JobFailed { job_failed: job_failed, Job, affects_jobs: true, "{count} jobs failed because of the fabric or a node" }
    JobStalled { job_stalled: job_stalled, Job, affects_jobs: true, "{count} jobs have stalled" }
    JobHung { job_hung: job_hung, Job, affects_jobs: true, "{count} jobs seem to have hung" }
    QpErrorBurst { qp_error_burst: burst, Job, affects_jobs: true, "Bursts of QP errors on {count} hosts" }
}

pub struct Descriptor {
    pub kind: Kind,
    /// Whether its incidents list the jobs on their hosts.
    pub affects_jobs: bool,
    /// The summary of an incident with several of its findings.
    pub several: &'static str,
}

/// How a rule's findings are grouped with those of other rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A hardware fault that can break connections.
    Cause,
    /// An agent or sweeper stopped reporting.
    Monitoring,
    /// Trouble with a job, which joins the incident of its cause.
    Job,
    /// It explains nothing else, and nothing else explains it.
    Standalone,
}

impl Rule {
    /// The rule's `alertname` label.
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn is_cause(self) -> bool {
        self.descriptor().kind == Kind::Cause
    }

    pub fn is_of_a_job(self) -> bool {
        self.descriptor().kind == Kind::Job
    }

    pub fn key(self, subject: &str) -> String {
        format!("{self:?} {subject}")
    }
}

/// The time over which a rule counts. Rules look back an hour at most.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Length")]
pub struct Within(pub Millis);

impl TryFrom<Length> for Within {
    type Error = &'static str;

    fn try_from(Length(length): Length) -> Result<Within, Self::Error> {
        let fits = (SECOND..=HEALTH_WINDOW).contains(&length);
        fits.then_some(Within(length)).ok_or("`within` must be from \"1s\" to \"1h\"")
    }
}

/// QP errors that a job's log showed on one host at one time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedErrors {
    /// The host name as the log spells it.
    pub host: String,
    pub time: Time,
    pub count: u64,
}

pub struct Policy {
    pub is_enabled: bool,
    pub severity: Severity,
    pub quiet: Millis,
}

/// A shorter time with no server running is not noted.
pub const SHORTEST_OUTAGE: Millis = 2 * MINUTE;

/// Everything that the rules may read.
pub struct AlertContext<'a> {
    pub now: Time,
    /// When this server began to evaluate the rules. Agents may still be reconnecting for a while after that.
    pub listening_since: Time,
    /// The end of the last time in which no server ran. Silence before then says nothing of an agent.
    pub served_since: Time,
    pub rules: &'a Rules,
    pub thresholds: &'a Thresholds,
    pub fabric: &'a Fabric,
    pub seen: &'a Observations,
    pub pause_storms: &'a PauseStorms,
    pub logged_errors: &'a [(LoggedErrors, String, bool)],
    pub runs: &'a Runs,
    pub retired_hosts: &'a HashSet<String>,
    /// The ids of retired links.
    pub retired_links: &'a HashSet<String>,
}

impl AlertContext<'_> {
    pub fn of_link(&self, link: &Link) -> Vec<Finding> {
        if link.remarks.retired {
            return Vec::new();
        }
        let state = link::LinkState::of(self, link);
        let faults =
            [link_flapping::find, link_down::find, link_damaged::find, pause_storm::find, lossless_drops::find]
                .map(|find| find(self, &state));
        let mut findings = self.that_count(faults.into_iter().flatten().chain(link_test_failed::find(self, &state)));
        for find in [link_slow::find, high_bit_error_rate::find, cable_at_risk::find] {
            findings.extend(self.that_count(find(self, &state, !findings.is_empty())));
        }
        findings
    }

    /// The findings on these hosts, and on any host that job logs name.
    pub fn of_hosts(&self, hosts: &BTreeSet<String>) -> Vec<Finding> {
        let agents = hosts.iter().filter_map(|host| Some((&**host, self.seen.reporters.get(&**host)?)));
        let fatal = agents.filter(|(_, agent)| !agent.sweeps()).filter_map(|it| adapter_fatal::find(self, it));
        self.that_count(fatal.chain(burst::find(self, hosts)))
    }

    /// The findings about agents and sweepers.
    pub fn of_watchers(&self) -> Vec<Finding> {
        self.that_count(
            agents_silent::find(self).into_iter().chain(sweep_failing::find(self)).chain(name_shared::find(self)),
        )
    }

    pub fn of_jobs(&self, jobs: &[TroubledJob]) -> Vec<Finding> {
        self.that_count(jobs.iter().filter_map(|job| {
            job_stalled::find(self, job).or(job_hung::find(self, job)).or(job_failed::find(self, job))
        }))
    }

    fn that_count(&self, findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
        let counts = |finding: &Finding| {
            let (policy, hosts) = (self.rules.policy(finding.rule), &finding.scope.hosts);
            let is_retired = !hosts.is_empty() && hosts.iter().all(|host| self.retired_hosts.contains(host));
            // Even with a very short quiet time, a new finding must last long enough to be notified.
            let lasts =
                if finding.stage == Stage::KeepOpen { policy.quiet } else { policy.quiet.max(MAX_EVENT_AGE / 4) };
            let since = finding.noticed.map_or(finding.last_seen, |noticed| noticed.max(finding.last_seen));
            policy.is_enabled && !is_retired && self.now - since <= lasts
        };
        findings.into_iter().filter(counts).collect()
    }

    /// Confirms a fault after `wait`, once the agents have reported again: a host's shutdown also takes its ports
    /// down.
    fn stage_after(&self, onset: Span, wait: Millis, agents: &[&Reporter]) -> Stage {
        let has_outlived = |agent: &&Reporter| agent.last_heard().is_some_and(|at| at - onset.from >= wait * 3 / 4);
        match agents.iter().all(has_outlived) {
            true if self.now - onset.from >= wait => Stage::Confirmed,
            _ if agents.iter().all(|agent| agent.is_reporting(self.now)) => Stage::Waiting,
            _ => Stage::KeepOpen,
        }
    }

    /// Whether `span` is recent and precise enough to alert on. `interval` is its reporter's; after a longer gap, its
    /// age is unknown.
    fn is_news(&self, span: Span, interval: Millis) -> bool {
        self.now - span.to <= MAX_EVENT_AGE && span.length() <= MAX_EVENT_AGE + interval
    }
}

fn interval(reporter: &Reporter) -> Millis {
    reporter.versions.last().map_or(0, |version| version.1.interval_ms)
}
