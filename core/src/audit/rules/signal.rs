//! Bit error rates and modules, as [`crate::physical`] judges them.

use std::collections::HashMap;

use super::{Assessment, Problem, cables};
use crate::audit::links::AuditedLink;
use crate::audit::report::Severity;
use crate::physical::{LinkSignal, Medium, Peers};

pub(super) fn assess(links: &[AuditedLink<'_>], assessments: &mut [Assessment]) {
    let class = |signal: &LinkSignal<'_>| (signal.rate.map(|rate| rate.mbps), signal.medium());
    let mut rates = HashMap::<(Option<u32>, Medium), Vec<f64>>::new();
    for link in links.iter().filter(|link| link.is_cable_in_use() && link.has_rates()) {
        rates.entry(class(&link.signal())).or_default().extend(link.readings().filter_map(|it| it.measurement.ber.raw));
    }
    let peers: HashMap<_, _> =
        rates.into_iter().filter_map(|(class, rates)| Some((class, Peers::of(rates)?))).collect();
    for (link, assessment) in cables(links, assessments) {
        let mut signal = link.signal();
        signal.peers = peers.get(&class(&signal)).copied();
        if let Some(finding) = signal.judge() {
            for symptom in finding.symptoms {
                let severity = if symptom.kind.is_past_a_limit() { Severity::Degraded } else { Severity::AtRisk };
                let problem = Problem::new(severity, symptom.end, symptom.text);
                assessment.problems.push(Problem { level: finding.share_of_limit, ..problem });
            }
        }
        for (at, end) in link.ends.iter().enumerate() {
            let Some(reading) = end.reading() else { continue };
            let advised = reading.report.as_ref().and_then(|report| report.recommendation.as_ref());
            let advised = advised.map(|text| format!("mlxlink says \"{}\"", text.trim_end_matches('.')));
            assessment
                .problems
                .extend(advised.map(|text| Problem { level: 0.0, ..Problem::new(Severity::AtRisk, at, text) }));
            let light = reading.measurement.module.as_ref().map(|module| &module.rx_power);
            // A port that is up receives light, so there a dark module was read while the link was down.
            if end.state.is_none()
                && link.ends.len() == 1
                && light.is_some_and(|it| !it.values.is_empty() && it.lowest().is_none())
            {
                assessment
                    .minor
                    .push("its module receives no light, which is a fault if the port is in use".to_owned());
            }
        }
    }
}
