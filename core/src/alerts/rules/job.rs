//! Code shared by the job rules.

use std::sync::Arc;

use super::{AlertContext, Finding, Rule};
use crate::alerts::AffectedJob;
use crate::alerts::finding::Blame;
use crate::model::{End, JobSummary, Span, Suspect, Time, Verdict};
use crate::verdict::Diagnosis;

pub struct TroubledJob {
    pub listed: JobSummary,
    pub brief: Arc<DiagnosisBrief>,
    /// When the rules first saw its failure, if the server had heard of that in time to alert.
    pub noticed: Option<Time>,
}

/// The parts of a diagnosis that the job rules need.
#[derive(Default)]
pub struct DiagnosisBrief {
    /// The first suspect, with its id if it is a link.
    suspect: Option<(Suspect, Option<String>)>,
    /// As [`Diagnosis::is_witnessed`].
    pub is_witnessed: bool,
    pub cause: Option<Span>,
    /// As [`Diagnosis::is_of_a_slowdown`].
    pub is_of_a_slowdown: bool,
    simulated: bool,
}

impl DiagnosisBrief {
    pub fn of(diagnosis: &Diagnosis) -> DiagnosisBrief {
        let with_id = |suspect: &Suspect| {
            let is_it = |ends: &Vec<End>| matches!(suspect, Suspect::Link { ends: its } if its == ends);
            (
                suspect.clone(),
                diagnosis.links_examined.iter().find(|link| is_it(&link.ends)).map(|link| link.id.clone()),
            )
        };
        DiagnosisBrief {
            suspect: diagnosis.suspects.first().map(with_id),
            is_witnessed: diagnosis.is_witnessed(),
            cause: diagnosis.cause_span,
            is_of_a_slowdown: diagnosis.is_of_a_slowdown(),
            simulated: diagnosis.simulated,
        }
    }
}

impl TroubledJob {
    /// The subject of its findings.
    pub fn subject(&self) -> String {
        let job = &self.listed.job;
        format!("{} {} {}", job.cluster, job.id, job.attempt)
    }

    /// The summary is "Job 88123" followed by `what`. `None` if the suspect is a retired link.
    pub(super) fn finding(&self, context: &AlertContext, rule: Rule, onset: Span, what: &str) -> Option<Finding> {
        let (job, verdict) = (&self.listed.job, self.listed.verdict);
        let mut finding = Finding::new(rule, &self.subject(), onset, format!("Job {} {what}", job.label()));
        let known = |host: &str| context.fabric.hosts.resolve(host).unwrap_or(host).to_owned();
        let scope = &mut finding.scope;
        match self.brief.suspect.clone().filter(|_| self.listed.overruled.is_none()) {
            Some((_, Some(id))) if context.retired_links.contains(&id) => return None,
            Some((Suspect::Link { ends }, id)) => {
                scope.hosts.extend(ends.iter().filter(|end| end.device.is_some()).map(|end| known(&end.node)));
                scope.switches.extend(ends.iter().filter(|end| end.device.is_none()).map(|end| end.node.clone()));
                scope.links.extend(id.clone().map(|id| (id, End::join(&ends))));
                finding.blame = id.map(Blame::Link);
            }
            Some((Suspect::Switch { name }, _)) => {
                scope.switches.insert(name.clone());
                finding.blame = Some(Blame::Switch(name));
            }
            Some((Suspect::Host { name }, _)) if verdict == Some(Verdict::Node) => {
                scope.hosts.insert(known(&name));
                scope.exclude.extend(self.brief.is_witnessed.then(|| known(&name)));
                finding.blame = Some(Blame::Host(known(&name)));
            }
            _ => scope.hosts.extend(job.run.nodes.iter().map(|host| known(&host))),
        }
        scope.jobs.insert(AffectedJob::from(job));
        scope.verdict = verdict;
        finding.labels.extend(AffectedJob::from(job).alert_labels());
        finding.labels.extend((!job.cluster.is_empty()).then(|| ("cluster", job.cluster.clone())));
        let detail = self.listed.summary.clone().unwrap_or_default();
        Some(Finding { detail, simulated: job.run.simulated || self.brief.simulated, ..finding })
    }
}
