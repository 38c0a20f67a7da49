//! The overview: what needs someone now.

use askama::Template;
use fabricwatch_core::model::{Activity, Confidence, Health, Hostlist, Job, JobSummary, Verdict};
use fabricwatch_core::wire::{Loss, Lost};

use crate::{Frame, Heatmap, IncidentRow, words};

#[derive(Template)]
#[template(path = "overview.html")]
pub struct OverviewPage {
    pub frame: Frame,
    pub coverage: Coverage,
    pub links: LinkCounts,
    pub has_topology: bool,
    /// How many switches have no known forwarding table.
    pub unrouted_switches: usize,
    /// The newest of the `firing` incidents.
    pub incidents: Vec<IncidentRow>,
    pub firing: usize,
    /// The jobs that are stalled or hung, or have failed or been slowed in the last day.
    pub jobs: Vec<JobRow>,
    pub stalled_jobs: usize,
    pub hung_jobs: usize,
    /// How many of the last day's jobs have each verdict, or none yet.
    pub verdicts: Vec<(Option<Verdict>, i64)>,
    pub worst_links: Heatmap,
    pub losses: Vec<LossRow>,
}

impl OverviewPage {
    pub const FAULTS: [Verdict; 5] =
        [Verdict::Fabric, Verdict::Node, Verdict::Configuration, Verdict::Application, Verdict::Inconclusive];

    fn job_count(&self) -> i64 {
        self.verdicts.iter().map(|(_, count)| count).sum()
    }

    fn faults(&self) -> [(Verdict, i64); 5] {
        let count = |verdict| self.verdicts.iter().find(|(held, _)| *held == Some(verdict)).map_or(0, |held| held.1);
        Self::FAULTS.map(|verdict| (verdict, count(verdict)))
    }

    /// The page title, with the number of firing incidents, so that it shows in a background tab.
    fn title(&self) -> String {
        match self.firing {
            0 => "Overview".into(),
            firing => format!("({firing} firing) Overview"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub reporting: usize,
    /// The hosts whose agent has stopped reporting.
    pub silent: Vec<String>,
    /// The hosts that only the topology names.
    pub no_agent: Vec<String>,
}

impl Coverage {
    fn known(&self) -> usize {
        self.reporting + self.silent.len() + self.no_agent.len()
    }

    fn no_agent_hostlist(&self) -> String {
        Hostlist::fold(&self.no_agent)
    }

    fn silent_hostlist(&self) -> String {
        Hostlist::fold(&self.silent)
    }
}

/// How many links have each health.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkCounts([usize; Health::ALL.len()]);

impl LinkCounts {
    pub(crate) fn of(&self, health: Health) -> usize {
        self.0[health as usize]
    }

    pub(crate) fn total(&self) -> usize {
        self.0.iter().sum()
    }

    fn each(&self) -> [(Health, usize); Health::ALL.len()] {
        Health::ALL.map(|health| (health, self.of(health)))
    }
}

impl FromIterator<Health> for LinkCounts {
    fn from_iter<I: IntoIterator<Item = Health>>(links: I) -> Self {
        let mut counts = LinkCounts::default();
        links.into_iter().for_each(|health| counts.0[health as usize] += 1);
        counts
    }
}

#[derive(Clone, Debug)]
pub struct JobRow {
    pub job: Job,
    pub activity: Option<Activity>,
    pub overruled: Option<fabricwatch_core::model::Overruled>,
    /// The verdict, its confidence and its sentence, once the job has been judged.
    pub finding: Option<(Verdict, Confidence, String)>,
}

impl From<JobSummary> for JobRow {
    fn from(listed: JobSummary) -> JobRow {
        let judged = listed.verdict.zip(listed.confidence).zip(listed.summary);
        let finding = judged.map(|((verdict, confidence), text)| (verdict, confidence, text));
        JobRow { job: listed.job, activity: listed.activity, overruled: listed.overruled, finding }
    }
}

#[derive(Clone, Debug)]
pub struct LossRow {
    pub host: String,
    pub loss: Loss,
}

impl LossRow {
    fn what(&self) -> String {
        let count = self.loss.count;
        match self.loss.what {
            Lost::Traffic => format!("the traffic detail of {}", words::counted(count, "reading")),
            Lost::Events => words::counted(count, "event"),
            Lost::KernelLines => words::counted(count, "kernel log line"),
            Lost::Readings => words::counted(count, "reading"),
        }
    }
}
