//! Shares out the time of failed jobs, and the time that slowed jobs lost, among the links that are suspected of it.

use std::cell::LazyCell;
use std::collections::HashMap;

use crate::links::{Fabric, LinkIndex};
use crate::model::{End, ExaminedState, HOUR, Job, Outcome, SECOND, Slowdown, Suspect, Time, Verdict};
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
    /// How many of them were only slowed. Of those, only the time that they lost is counted.
    pub slowed_jobs: usize,
    #[serde(skip)]
    pub first: Option<Time>,
    #[serde(skip)]
    pub is_simulated: bool,
}

impl Lost {
    fn charge_slowdown(&mut self, job: &Job, slowdown: &Slowdown) {
        let hours = (slowdown.lost_seconds.unwrap_or(0) * SECOND) as f64 / HOUR as f64;
        self.job_hours += hours;
        self.node_hours += hours * job.run.nodes.len() as f64;
        self.jobs += 1;
        self.slowed_jobs += 1;
        self.first = Some(self.first.map_or(slowdown.since, |first| first.min(slowdown.since)));
        self.is_simulated |= job.run.simulated;
    }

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
    // These take a second for a million links, and are seldom both needed.
    let by_end: LazyCell<foldhash::HashMap<&End, LinkIndex>, _> = LazyCell::new(|| {
        links().flat_map(|(index, link)| link.ends.iter().map(move |end| (&end.end, index))).collect()
    });
    let by_id: LazyCell<foldhash::HashMap<u64, LinkIndex>, _> =
        LazyCell::new(|| links().flat_map(|(index, link)| link.ids().map(move |id| (id.0, index))).collect());
    // Match by id, which survives a rename, and then by end, which survives an import that changes the id.
    let find = |diagnosis: &Diagnosis, ends: &[End]| {
        let examined = diagnosis.links_examined.iter().find(|examined| examined.ends == ends);
        let known = examined.and_then(|examined| by_id.get(&u64::from_str_radix(&examined.id, 16).ok()?));
        known.or_else(|| ends.iter().find_map(|end| by_end.get(end))).copied()
    };
    let mut blame = Blame::default();
    for (job, diagnosis) in jobs {
        // A job that the fabric made fail has lost its whole run, its slow part included.
        let is_only_slowed = |it: &&Diagnosis| {
            it.verdict != Verdict::Fabric || job.run.ended.is_none() || it.is_of_a_slowdown() && !job.run.failed()
        };
        if let Some(diagnosis) = diagnosis.as_ref().filter(is_only_slowed)
            && let Some(slowdown) = &diagnosis.slowdown
        {
            let is_of_a_switch =
                diagnosis.is_of_a_slowdown() && matches!(diagnosis.suspects.first(), Some(Suspect::Switch { .. }));
            let by_own_id = u64::from_str_radix(&slowdown.link, 16).ok().and_then(|id| by_id.get(&id).copied());
            let link = by_own_id.or_else(|| find(diagnosis, &slowdown.ends)).filter(|_| !is_of_a_switch);
            link.map_or(&mut blame.elsewhere, |link| blame.of_links.entry(link).or_default())
                .charge_slowdown(job, slowdown);
            continue;
        }
        if job.run.outcome() == Outcome::Succeeded {
            continue;
        }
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
pub fn suspects(diagnosis: &Diagnosis) -> Vec<Option<&[End]>> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::testing::Site;
    use crate::model::{Confidence, ExaminedLink, JobUpdate, Verdict};

    /// Two hours on four hosts.
    fn failure(suspects: Vec<Suspect>, links_examined: Vec<ExaminedLink>) -> (Job, Option<Diagnosis>) {
        let (nodes, ended) = ("n[1-4]".parse().unwrap(), Some(Time(2 * HOUR)));
        let run = JobUpdate { nodes, ended, exit_code: Some(1), ..JobUpdate::default() };
        let diagnosis = Diagnosis { suspects, links_examined, ..Diagnosis::new(Verdict::Fabric, Confidence::High, "") };
        (Job { cluster: String::new(), id: "7".into(), attempt: 1, run }, Some(diagnosis))
    }

    fn suspect(fabric: &Fabric, link: LinkIndex) -> Suspect {
        Suspect::Link { ends: fabric.links[link].public_ends() }
    }

    fn examined(fabric: &Fabric, link: LinkIndex, state: ExaminedState) -> ExaminedLink {
        let link = &fabric.links[link];
        ExaminedLink { id: link.id.to_string(), ends: link.public_ends(), chance: 1.0, state }
    }

    /// The node-hours of each link, and those lost elsewhere.
    fn node_hours(fabric: &Fabric, jobs: &[(Job, Option<Diagnosis>)]) -> (Vec<(LinkIndex, f64)>, f64) {
        let blame = share_out(fabric, jobs);
        let mut of_links = Vec::from_iter(blame.of_links.iter().map(|(link, lost)| (*link, lost.node_hours)));
        of_links.sort_by_key(|(link, _)| *link);
        (of_links, blame.elsewhere.node_hours)
    }

    #[test]
    fn suspects_share_a_jobs_time_equally_and_jobs_add_up() {
        let fabric = &Site::new(6, 1).fabric();
        let jobs = [
            failure(vec![suspect(fabric, 0), suspect(fabric, 1)], vec![]),
            failure(vec![suspect(fabric, 0)], vec![]),
            failure(vec![suspect(fabric, 2), Suspect::Host { name: "n1".into() }], vec![]),
        ];
        assert_eq!(node_hours(fabric, &jobs), (vec![(0, 12.0), (1, 4.0), (2, 4.0)], 4.0));
        let blame = share_out(fabric, &jobs);
        let Lost { job_hours, jobs, shared_jobs, first, .. } = blame.of_links[&0];
        assert_eq!((job_hours, jobs, shared_jobs, first), (3.0, 2, 1, Some(Time(2 * HOUR))));
    }

    #[test]
    fn a_link_that_was_seen_to_fail_takes_all_of_the_time_even_if_it_is_no_suspect() {
        let fabric = &Site::new(6, 1).fabric();
        let seen = vec![examined(fabric, 0, ExaminedState::Down), examined(fabric, 1, ExaminedState::Clean)];
        for suspects in [vec![suspect(fabric, 0), suspect(fabric, 1)], vec![]] {
            assert_eq!(node_hours(fabric, &[failure(suspects, seen.clone())]), (vec![(0, 8.0)], 0.0));
        }
    }

    #[test]
    fn time_lost_to_a_switch_a_removed_link_or_an_unknown_cause_is_charged_to_no_link() {
        let fabric = &Site::new(6, 1).fabric();
        let switch = vec![Suspect::Switch { name: "leaf1".into() }, suspect(fabric, 0)];
        let removed = End { node: "gone".into(), device: None, port: 1, ..End::default() };
        let jobs = [
            failure(switch, vec![examined(fabric, 0, ExaminedState::Down)]),
            failure(vec![Suspect::Link { ends: vec![removed] }], vec![]),
            (failure(vec![], vec![]).0, None),
        ];
        assert_eq!(node_hours(fabric, &jobs), (vec![], 24.0));
    }

    #[test]
    fn a_renamed_link_keeps_its_time_and_a_job_that_succeeded_lost_none() {
        let fabric = &Site::new(6, 1).fabric();
        let ends = vec![End { node: "old-name".into(), device: None, port: 1, ..End::default() }];
        let renamed = ExaminedLink { ends: ends.clone(), ..examined(fabric, 3, ExaminedState::Down) };
        let mut jobs = [failure(vec![Suspect::Link { ends }], vec![renamed])];
        assert_eq!(node_hours(fabric, &jobs), (vec![(3, 8.0)], 0.0));
        jobs[0].0.run.exit_code = Some(0);
        assert_eq!(node_hours(fabric, &jobs), (vec![], 0.0));
    }
}
