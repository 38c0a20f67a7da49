//! Suspects, evidence, next steps and what was missing.

use askama::Template;
use fabricwatch_core::model::{End, Evidence, Job, Stance, Suspect, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::verdict::account::Account;

use crate::{Frame, words};

#[derive(Template)]
#[template(path = "job/reasons.html")]
pub(super) struct Reasons<'a> {
    pub frame: &'a Frame,
    pub diagnosis: &'a Diagnosis,
    /// Absent for a pasted log, whose hosts may be of another site.
    pub of_job: Option<(&'a Job, &'a Account)>,
}

struct SuspectRow {
    kind: &'static str,
    name: String,
    url: Option<String>,
}

impl Reasons<'_> {
    const MOST_SUSPECTS: usize = 20;
    const CONTEXT: &'static str = "context";

    fn evidence_groups(&self) -> Vec<(&'static str, &'static str, Vec<&Evidence>)> {
        let groups = [
            (Stance::For, "for", "For this verdict"),
            (Stance::Against, "against", "Against it"),
            (Stance::Context, Self::CONTEXT, "Also seen"),
        ];
        let with = |stance| self.diagnosis.evidence.iter().filter(|item| item.stance == stance).collect::<Vec<_>>();
        let filled = groups.into_iter().map(|(stance, class, title)| (class, title, with(stance)));
        filled.filter(|group| !group.2.is_empty()).collect()
    }

    /// What only was also seen is folded away on a job's page, unless it is all that there is to go by.
    fn is_folded(&self, class: &str) -> bool {
        let is_settled = !matches!(self.diagnosis.verdict, Verdict::Inconclusive | Verdict::NoFaultFound);
        class == Self::CONTEXT && is_settled && self.of_job.is_some()
    }

    fn suspects(&self) -> Vec<SuspectRow> {
        let row = |suspect: &Suspect| {
            let (kind, name) = match suspect {
                Suspect::Link { ends } => ("link", End::join(ends)),
                Suspect::Switch { name } => ("switch", name.clone()),
                Suspect::Host { name } => ("host", name.clone()),
                Suspect::Rank { name } => ("rank", format!("rank {name}")),
                Suspect::Pod { name } => ("pod", name.clone()),
                Suspect::Program { name } => ("program", name.clone()),
                Suspect::Setting { name } => ("setting", name.clone()),
            };
            SuspectRow { kind, name, url: self.url_of(suspect) }
        };
        self.diagnosis.suspects.iter().take(Self::MOST_SUSPECTS).map(row).collect()
    }

    fn url_of(&self, suspect: &Suspect) -> Option<String> {
        let ((job, account), frame) = (self.of_job?, self.frame);
        match suspect {
            Suspect::Link { .. } => account.link_of(suspect).map(|id| frame.link_url(id)),
            Suspect::Switch { name } => Some(frame.switch_url(name)),
            Suspect::Host { name } => Some(frame.host_url(name)),
            Suspect::Program { .. } if !job.run.name.is_empty() => {
                Some(frame.url("/jobs", &[("program", &job.run.name), ("range", "30d")]))
            }
            _ => None,
        }
    }
}
