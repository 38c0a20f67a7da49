//! Links that run slower or narrower than their peers, than before, or than their ports allow.

use std::collections::HashMap;

use super::{Assessment, Problem, cables};
use crate::audit::links::AuditedLink;
use crate::audit::report::Severity;
use crate::links::is_usual;
use crate::model::LinkLayer;

const ADVICE: &str = "Reseat both ends and reset the port. If it stays slow, check that the cable is made for that speed, and else replace it.";

/// An adapter's model, whether it is on Ethernet, and its device's name if that counts.
type Class<'a> = (&'a str, bool, Option<&'a str>);

pub(super) fn assess(links: &[AuditedLink<'_>], assessments: &mut [Assessment]) {
    let (mut rates, mut hints) = (HashMap::<Class<'_>, HashMap<u32, usize>>::new(), HashMap::<&str, usize>::new());
    for link in links.iter().filter(|link| link.is_cable_in_use()) {
        for (class, rate) in classes(link).into_iter().flatten().zip(link.rate.iter().cycle()) {
            *rates.entry(class).or_default().entry(rate.mbps).or_default() += 1;
        }
        *hints.entry(could_be(link)).or_default() += usize::from(link.ends.len() == 2);
    }
    let total: usize = hints.values().sum();
    for (link, assessment) in cables(links, assessments) {
        let Some(rate) = &link.rate else { continue };
        let usual = |class: &Class<'_>, most_alike: usize| {
            let counts =
                rates.get(class).filter(|counts| counts.get(&rate.mbps).is_some_and(|alike| *alike <= most_alike))?;
            let (mbps, _) =
                counts.iter().find(|(mbps, count)| **mbps > rate.mbps && is_usual(**count, counts.values().sum()))?;
            Some(format!("it runs at {rate} where its peers run at {} Gb/s", f64::from(*mbps) / 1000.0))
        };
        let [same_device, same_model] = classes(link);
        let is_only_host =
            same_device.and_then(|class| rates.get(&class)).is_some_and(|it| it.values().sum::<usize>() == 1);
        let before = link.earlier_rate.as_ref().filter(|earlier| earlier.mbps > rate.mbps);
        let hint = could_be(link);
        // Where most links could be faster, the cables or the settings are meant to be so.
        let is_odd = !hint.is_empty() && (rate.lanes == Some(1) || hints[hint] * 2 <= total);
        let found = [
            (
                Severity::Degraded,
                before.map(|before| format!("it runs at {rate}, and ran at {before} in the earlier run")),
            ),
            (Severity::Degraded, link.slowness.clone().or_else(|| usual(&same_device?, usize::MAX))),
            // On one host, a slower pair of ports is often for storage.
            (Severity::AtRisk, same_model.filter(|_| is_only_host).and_then(|class| usual(&class, 1))),
            (Severity::AtRisk, is_odd.then(|| format!("it runs at {rate}, and both its ports allow {hint}"))),
        ];
        let problem = found.into_iter().find_map(|(severity, text)| Some(Problem::new(severity, 0, text?)));
        assessment.problems.extend(problem.map(|problem| problem.advising(ADVICE)));
    }
}

fn could_be<'a>(link: &AuditedLink<'a>) -> &'a str {
    link.ends.iter().filter_map(|end| end.state).map(|state| &*state.could_be).max().unwrap_or_default()
}

/// The peers of a port that no cabling has: the same device on other hosts, and then all adapters of its model.
fn classes<'a>(link: &'a AuditedLink<'_>) -> [Option<Class<'a>>; 2] {
    let [end] = &link.ends[..] else { return [None, None] };
    let Some(state) = end.state.filter(|state| !state.model.is_empty()) else { return [None, None] };
    [end.end.device.as_deref(), None].map(|device| Some((&*state.model, state.layer == LinkLayer::Ethernet, device)))
}
