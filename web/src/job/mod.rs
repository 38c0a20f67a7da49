//! The pages of jobs. One job's has the verdict first, then its pictures, its reasons and the folded details.

mod array;
mod earlier;
mod errors;
mod list;
mod matrix;
mod own;
mod paste;
mod rails;
mod ranks;
mod reasons;
mod route;
mod ticket;
mod timeline;
mod traffic;

pub use array::{ArrayPage, CauseRow};
use askama::Template;
pub use earlier::EarlierAttempts;
use fabricwatch_core::model::Idle;
use fabricwatch_core::model::{ExaminedLink, ExaminedState, Job, Span, Step, Verdict, describe_duration};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::verdict::account::{Account, HopLink};
pub use list::JobsPage;
pub use own::OwnJobPage;
pub use paste::PastePage;
pub use ticket::{ticket, two_answers};

use crate::frame::encoded;
use crate::{Frame, Heatmap, words};

const MOST_EXAMINED_ROWS: usize = 60;
const MOST_POD_ROWS: usize = 20;
const MOST_STEP_ROWS: usize = 50;
const MOST_ATTEMPT_ROWS: usize = 20;

#[derive(Template)]
#[template(path = "job.html")]
pub struct JobPage {
    /// Its addresses carry the time around the run.
    pub frame: Frame,
    pub job: Job,
    pub diagnosis: Diagnosis,
    pub account: Account,
    /// Every job with this id, the latest first.
    pub attempts: Vec<Job>,
    pub earlier: EarlierAttempts,
    /// Empty unless Kubernetes ran it.
    pub pods: Vec<fabricwatch_core::model::PodRun>,
    /// The worst links of the job's hosts, around its run.
    pub heatmap: Heatmap,
    /// How many links its hosts have in all.
    pub host_links: usize,
}

impl JobPage {
    fn reasons(&self) -> reasons::Reasons<'_> {
        reasons::Reasons { frame: &self.frame, diagnosis: &self.diagnosis, of_job: Some((&self.job, &self.account)) }
    }

    fn timeline(&self) -> timeline::TimelineView<'_> {
        timeline::TimelineView {
            frame: &self.frame,
            timeline: &self.account.timeline,
            cause: self.diagnosis.cause_span,
        }
    }

    fn matrix(&self) -> Option<matrix::Matrix> {
        matrix::Matrix::of(&self.account.pairs, self.diagnosis.errors_omitted)
    }

    fn ranks(&self) -> Option<ranks::RanksView<'_>> {
        ranks::RanksView::of(&self.diagnosis)
    }

    fn routes(&self) -> route::Routes<'_> {
        route::Routes { frame: &self.frame, routes: &self.account.routes }
    }

    fn rails(&self) -> rails::Rails<'_> {
        rails::Rails { frame: &self.frame, rails: &self.account.rails }
    }

    fn traffic(&self) -> traffic::TrafficView<'_> {
        traffic::TrafficView::new(&self.frame, &self.account.traffic, &self.diagnosis)
    }

    fn idle(&self) -> Option<Idle> {
        self.diagnosis.activity.as_ref()?.idle
    }

    fn link_url(&self, id: &str) -> String {
        self.frame.url(&format!("/links/{}", encoded(id)), &[])
    }

    fn errors(&self) -> errors::Errors<'_> {
        errors::Errors { diagnosis: &self.diagnosis, json_url: Some(self.frame.diagnosis_url(&self.job)) }
    }

    /// Names the panels that are folded away.
    fn details(&self) -> String {
        let Diagnosis { errors, links_examined, .. } = &self.diagnosis;
        let parts = [
            Some(format!("{} in the log", words::counted(errors.len(), "error"))),
            self.matrix().map(|_| "host pairs".to_owned()),
            (!links_examined.is_empty()).then(|| format!("{} examined", words::counted(links_examined.len(), "link"))),
            (!self.job.run.steps.is_empty()).then(|| words::counted(self.job.run.steps.len(), "step")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }

    fn ticket(&self) -> String {
        ticket(Some((&self.job, &self.earlier)), &self.diagnosis, &self.account.timeline)
    }

    fn length(&self, span: Span) -> String {
        describe_duration(span.length())
    }

    fn step_length(&self, step: &Step) -> String {
        match (step.ended, self.job.run.ended) {
            (Some(ended), _) => self.length(Span::new(step.started, ended)),
            (None, None) => "running".into(),
            (None, Some(_)) => "end unknown".into(),
        }
    }

    /// Those that failed by themselves first, the earliest at the top.
    fn first_pods(&self) -> Vec<&fabricwatch_core::model::PodRun> {
        let mut runs = Vec::from_iter(&self.pods);
        runs.sort_by_key(|run| {
            (run.failure().is_none(), run.failure().map(|end| (end.cause.is_stop(), end.time)), &run.role, run.index)
        });
        runs.truncate(MOST_POD_ROWS);
        runs
    }

    fn last_steps(&self) -> &[Step] {
        &self.job.run.steps[self.job.run.steps.len().saturating_sub(MOST_STEP_ROWS)..]
    }

    fn latest_attempts(&self) -> &[Job] {
        &self.attempts[..self.attempts.len().min(MOST_ATTEMPT_ROWS)]
    }

    fn is_shown(&self, other: &Job) -> bool {
        (&other.cluster, &other.id, other.attempt) == (&self.job.cluster, &self.job.id, self.job.attempt)
    }

    fn examined_counts(&self) -> Vec<(ExaminedState, usize)> {
        let links = &self.diagnosis.links_examined;
        let count = |state| (state, links.iter().filter(|link| link.state == state).count());
        route::STATES.map(count).into_iter().filter(|(_, count)| *count > 0).collect()
    }

    fn worst_examined(&self) -> Vec<&ExaminedLink> {
        let mut links: Vec<_> = self.diagnosis.links_examined.iter().collect();
        links.sort_by_key(|link| HopLink::rank(link.state));
        links.truncate(MOST_EXAMINED_ROWS);
        links
    }

    fn examined_url(&self, link: &ExaminedLink) -> String {
        self.link_url(&link.id)
    }

    fn crossing(&self, link: &ExaminedLink) -> String {
        match link.chance {
            1.0.. => "on the route".into(),
            0.01.. => format!("candidate, {:.0}%", (100.0 * link.chance).min(99.0)),
            _ => "candidate, under 1%".into(),
        }
    }

    /// The address of something that belongs to this very attempt.
    fn own_url(&self, part: &str) -> String {
        self.frame.exact_job_url(&self.job, &format!("/{part}"))
    }

    fn attempt_url(&self, other: &Job) -> String {
        if other.id == self.job.id { self.frame.job_url(other) } else { self.frame.exact_job_url(other, "") }
    }

    fn fabric_url(&self) -> String {
        let attempt = self.job.attempt.to_string();
        self.frame.url("/fabric", &[("job", self.job.label()), ("cluster", &self.job.cluster), ("attempt", &attempt)])
    }

    fn list_url(&self, key: &str, value: &str) -> String {
        self.frame.url("/jobs", &[(key, value), ("range", "30d")])
    }
}
