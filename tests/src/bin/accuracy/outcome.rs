//! Plays one site, and sets what was said of each job beside the truth.

use anyhow::{Context, Result};
use fabricwatch_core::model::{Confidence, End, Span, Suspect, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_sim::trial::{ROUND, ROUNDS, Routing, START, Trial, Truth};

use crate::baselines;
use crate::pages::{self, Incidents};
use crate::server::Server;

pub const JUDGES: [&str; 3] = ["fabricwatch", "the log alone", "the worst host link"];

pub struct Outcome {
    pub truth: Truth,
    pub site: [&'static str; 5],
    pub has_known_routes: bool,
    pub output: String,
    pub diagnosis: Diagnosis,
    /// A critical alert fired on its account. Known only for jobs that died of their own bugs.
    pub has_paged: bool,
    /// In the order of [`JUDGES`].
    pub answers: [Answer; 3],
}

#[derive(Clone)]
pub struct Answer {
    pub verdict: Verdict,
    pub confidence: Confidence,
    pub first_suspect: Option<Suspect>,
}

impl From<&Diagnosis> for Answer {
    fn from(diagnosis: &Diagnosis) -> Answer {
        let Diagnosis { verdict, confidence, .. } = *diagnosis;
        Answer { verdict, confidence, first_suspect: diagnosis.suspects.first().cloned() }
    }
}

/// No two simulated links join the same two devices, and an Ethernet switch's ports have names and not numbers.
pub fn is_same_link(one: &[End], other: &[End]) -> bool {
    let is_in_other = |end: &End| other.iter().any(|its| (&its.node, &its.device) == (&end.node, &end.device));
    one.len() == other.len() && one.iter().all(is_in_other)
}

impl Outcome {
    pub fn has_failed(&self) -> bool {
        self.truth.cause.is_some()
    }

    pub fn is_traced(&self) -> bool {
        self.truth.cause.as_ref().is_some_and(|cause| cause.left_a_trace)
    }

    pub fn culprit(&self) -> Option<&Suspect> {
        self.truth.cause.as_ref()?.culprit.as_ref()
    }

    pub fn is_right(&self, judge: usize) -> bool {
        self.answers[judge].verdict == self.truth.verdict()
    }

    /// It sends the wrong person to work.
    pub fn is_misblamed(&self, judge: usize) -> bool {
        !self.is_right(judge) && !matches!(self.answers[judge].verdict, Verdict::Inconclusive | Verdict::NoFaultFound)
    }

    pub fn is_high(&self, judge: usize) -> bool {
        self.answers[judge].confidence == Confidence::High
    }

    pub fn names_culprit(&self, judge: usize) -> bool {
        match (self.culprit(), &self.answers[judge].first_suspect) {
            (Some(Suspect::Link { ends: real }), Some(Suspect::Link { ends })) => is_same_link(real, ends),
            (real, named) => real.is_some() && real == named.as_ref(),
        }
    }
}

/// Each job is diagnosed at the end of its round, so its history is that of the rounds so far.
pub async fn play(Trial { site, cluster, truths }: Trial) -> Result<Vec<Outcome>> {
    let mut server = Server::start(cluster, site.routing).await?;
    let mut outcomes = Vec::new();
    for round in 1..=ROUNDS {
        let round = Span::new(START + (round - 1) * ROUND, START + round * ROUND);
        let mut steps = Vec::new();
        for time in pages::times_to_look(&truths, round) {
            steps.push(server.live_until(time).await?);
        }
        let incidents = Incidents::during(&server, round).await?;
        for job in steps.iter().flat_map(|step| &step.ended) {
            let is_its = |truth: &&Truth| truth.id == job.id && truth.run.from == job.record.started;
            let truth = truths.iter().find(is_its).context("a job has no truth")?.clone();
            let diagnosis: Diagnosis = server.get(&format!("/api/v1/jobs/{}/diagnosis", job.id)).await?;
            let from_log = baselines::log_alone(&job.output);
            let worst_link = baselines::worst_link(&server.cluster, &steps, &truth).unwrap_or_else(|| from_log.clone());
            outcomes.push(Outcome {
                has_paged: incidents.page_for(&job.id, truth.run.from, &diagnosis),
                truth,
                site: site.traits(),
                has_known_routes: site.routing == Routing::Known,
                output: job.output.clone(),
                answers: [Answer::from(&diagnosis), from_log, worst_link],
                diagnosis,
            });
        }
    }
    Ok(outcomes)
}
