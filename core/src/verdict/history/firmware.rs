//! Failures are confined to one model of adapter, or one firmware.

use std::collections::BTreeSet;

use super::{History, LIKELY};
use crate::model::Confidence::Medium;
use crate::model::{EvidenceKind, Hostlist, NextStep, Suspect, Verdict};
use crate::verdict::finding::Finding;

/// The share of such failures that would involve the firmware, if it were faulty.
const INVOLVED: f64 = 0.95;

pub fn find(history: &History) -> Option<Finding> {
    let context = history.context;
    let adapters = |host: &str| -> BTreeSet<String> {
        let versions = context.case.seen.ports_of(host).filter_map(|(_, port)| port.version_at(context.timing.run.to));
        let infos = versions.map(|version| &version.info).filter(|info| !info.gone);
        infos
            .filter_map(|info| {
                Some(format!("{} firmware {}", info.model.as_deref().unwrap_or("adapter"), info.firmware.as_ref()?))
            })
            .collect()
    };
    let failures: Vec<_> = history.jobs.iter().filter_map(|job| Some((job, history.alike(job)?))).collect();
    let owners = history.other_owners(failures.iter().map(|(job, _)| *job));
    let candidates: BTreeSet<String> =
        history.own.parties.iter().filter(|_| owners >= 2).flat_map(|host| adapters(host)).collect();
    candidates.into_iter().find_map(|adapter| {
        let agents = context.case.seen.reporters.iter().filter(|(host, _)| !adapters(host).is_empty());
        let (having, lacking): (BTreeSet<&str>, BTreeSet<&str>) =
            agents.map(|(host, _)| &**host).partition(|host| adapters(host).contains(&adapter));
        let share = having.len() as f64 / (having.len() + lacking.len()) as f64;
        let (mut score, mut struck, mut hosts) = (0.0, 0, BTreeSet::new());
        let parties = failures.iter().map(|(_, failure)| &failure.parties).chain([&history.own.parties]);
        for parties in parties.filter(|parties| !parties.is_empty()) {
            let involved: Vec<&String> = parties.iter().filter(|party| having.contains(party.as_str())).collect();
            let chance = (share * parties.len() as f64).min(0.99);
            score +=
                if involved.is_empty() { ((1.0 - INVOLVED) / (1.0 - chance)).ln() } else { (INVOLVED / chance).ln() };
            struck += usize::from(!involved.is_empty());
            hosts.extend(involved);
        }
        (score >= LIKELY && hosts.len() >= 3).then(|| {
            let text = format!(
                "{struck} of {} such failures involved it, on {}, although only {} of {} hosts have it.",
                failures.len() + 1,
                Hostlist::fold(&hosts),
                having.len(),
                having.len() + lacking.len()
            );
            Finding::new(Verdict::Node, Medium, format!("such failures are confined to {adapter}"))
                .suspect(Suspect::Setting { name: adapter.clone() })
                .because_shareable(EvidenceKind::History, text)
                .then(
                    NextStep::advice(
                        "Bring those adapters to the firmware that the others run, and read its release notes.",
                    )
                    .for_admin(),
                )
        })
    })
}
