//! Shares out the time of failed jobs among the links that are suspected of it.

use std::collections::HashMap;

use crate::links::{Fabric, LinkIndex};
use crate::model::{End, ExaminedState, HOUR, Job, Outcome, Suspect, Time};
use crate::verdict::Diagnosis;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = LostTime)]
pub struct Lost {
    pub job_hours: f64,
    pub node_hours: f64,
    /// How many jobs have a share in those.
    pub jobs: usize,
    /// How many of them have other suspects too.
    pub shared_jobs: usize,
    #[serde(skip)]
    pub first: Option<Time>,
    #[serde(skip)]
    pub is_simulated: bool,
}

impl Lost {
    fn charge(&mut self, job: &Job, share: f64) {
        let run = job.run.span(job.run.started);
        let hours = share * run.length() as f64 / HOUR as f64;
        self.job_hours += hours;
        self.node_hours += hours * job.run.nodes.len() as f64;
        self.jobs += 1;
        self.shared_jobs += usize::from(share < 1.0);
        self.first = Some(self.first.map_or(run.to, |first| first.min(run.to)));
        self.is_simulated |= job.run.simulated;
    }
}

#[derive(Default)]
pub struct Blame {
    pub of_links: HashMap<LinkIndex, Lost>,
    /// Time lost to the fabric but to no current link: a switch, a removed link, or no named suspect.
    pub elsewhere: Lost,
}

pub fn share_out(fabric: &Fabric, jobs: &[(Job, Option<Diagnosis>)]) -> Blame {
    let links = || fabric.links.iter().enumerate();
    let by_end: HashMap<&End, LinkIndex> =
        links().flat_map(|(index, link)| link.ends.iter().map(move |end| (&end.end, index))).collect();
    let by_id: HashMap<u64, LinkIndex> =
        links().flat_map(|(index, link)| link.ids().map(move |id| (id.0, index))).collect();
    // Match by id, which survives a rename, and then by end, which survives an import that changes the id.
    let find = |diagnosis: &Diagnosis, ends: &[End]| {
        let examined = diagnosis.links_examined.iter().find(|examined| examined.ends == ends);
        let known = examined.and_then(|examined| by_id.get(&u64::from_str_radix(&examined.id, 16).ok()?));
        known.or_else(|| ends.iter().find_map(|end| by_end.get(end))).copied()
    };
    let mut blame = Blame::default();
    for (job, diagnosis) in jobs.iter().filter(|(job, _)| job.run.outcome() != Outcome::Succeeded) {
        let of_diagnosis = |diagnosis: &Diagnosis| {
            suspects(diagnosis).into_iter().map(|ends| find(diagnosis, ends?)).collect::<Vec<_>>()
        };
        let suspects = diagnosis.as_ref().map(of_diagnosis).unwrap_or_default();
        let share = 1.0 / suspects.len().max(1) as f64;
        let mut shares: HashMap<Option<LinkIndex>, f64> = HashMap::new();
        suspects.iter().for_each(|link| *shares.entry(*link).or_default() += share);
        if shares.is_empty() {
            shares.insert(None, 1.0);
        }
        for (link, share) in shares {
            link.map_or(&mut blame.elsewhere, |link| blame.of_links.entry(link).or_default()).charge(job, share);
        }
    }
    blame
}

/// The ends of each suspect that is a link, and `None` for each other suspect.
fn suspects(diagnosis: &Diagnosis) -> Vec<Option<&[End]>> {
    fn ends_of(suspect: &Suspect) -> Option<&[End]> {
        if let Suspect::Link { ends } = suspect { Some(ends) } else { None }
    }
    let faulty = || {
        let links = diagnosis.links_examined.iter();
        links
            .filter(|link| matches!(link.state, ExaminedState::Down | ExaminedState::Damaged))
            .map(|link| &link.ends[..])
    };
    let mut named: Vec<_> = diagnosis.suspects.iter().map(ends_of).collect();
    let is_faulty = |ends: &Option<&[End]>| ends.is_some_and(|ends| faulty().any(|seen| seen == ends));
    // If the first suspect was seen to fail, the healthy links listed after it are only its route and share no blame.
    if named.first().is_some_and(is_faulty) {
        named.retain(|ends| ends.is_none() || is_faulty(ends));
    }
    match diagnosis.suspects.first() {
        // A suspect switch's links are listed as affected, not as causes.
        Some(Suspect::Switch { .. }) => Vec::new(),
        _ if named.iter().any(Option::is_some) => named,
        // No link is a suspect, as after an admin's ruling: blame the links that were down or had errors.
        _ => faulty().map(Some).collect(),
    }
}
