//! Links that are gone, and ports that are not active.

use std::collections::{HashMap, HashSet};

use super::{Assessment, Problem};
use crate::audit::links::{AuditedEnd, AuditedLink};
use crate::audit::report::Severity;
use crate::model::PortState;
use crate::text::letters;

const NO_PARTNER: &str =
    "Check that the far end is powered and its port is enabled. Then reseat the cable, and else replace it.";
const NO_SWITCH: &str =
    "Check the switch's power and fans, and then its links to the other switches. Its other cables need no visit.";
/// Fewer links that are lost together do not point to their switch.
const LINKS_OF_A_SWITCH: usize = 3;
const NO_MANAGER: &str =
    "The cable works. Check that a subnet manager runs (sminfo) and can reach this port, and read its log.";

pub(super) fn assess(links: &[AuditedLink<'_>], assessments: &mut [Assessment]) {
    let is_lost = |link: &AuditedLink<'_>| link.is_gone || link.ends.iter().any(|end| logical(end) == PortState::Down);
    // For each host: how many links it has, and how many of them are lost.
    let mut hosts = HashMap::<&str, (usize, usize)>::new();
    for (host, link) in links.iter().filter_map(|link| Some((link.ends[0].host()?, link))) {
        let (all, lost) = hosts.entry(host).or_default();
        (*all, *lost) = (*all + 1, *lost + usize::from(is_lost(link)));
    }
    let live = links.iter().filter(|link| !is_lost(link));
    let live_nodes: HashSet<_> =
        live.clone().filter(|link| !link.is_internal()).flat_map(|link| &link.ends).map(AuditedEnd::node).collect();
    let mut lost_switches = HashMap::<_, usize>::new();
    let cabled = links.iter().filter(|link| link.ends.len() == 2 && !link.is_internal()).flat_map(|link| &link.ends);
    for switch in cabled.filter(|end| end.is_switch()).map(AuditedEnd::node).filter(|it| !live_nodes.contains(it)) {
        *lost_switches.entry(switch).or_default() += 1;
    }
    lost_switches.retain(|_, links| *links >= LINKS_OF_A_SWITCH);
    let live_devices: HashSet<_> = live.map(|link| (&link.ends[0].end.device, link.ends[0].end.port)).collect();
    for (link, assessment) in links.iter().zip(assessments).filter(|(link, _)| !link.is_internal()) {
        if let Some(at) = link.ends.iter().position(|end| lost_switches.contains_key(&end.node())) {
            // Its first link stands for all of them.
            let count = lost_switches.insert(link.ends[at].node(), 0).unwrap_or(0);
            let problem = Problem::new(Severity::Down, at, format!("all {count} of its links are down or gone"))
                .advising(NO_SWITCH);
            assessment.problems.extend((count > 0).then_some(Problem {
                is_of_switch: true,
                is_recent: true,
                level: count as f64,
                ..problem
            }));
            continue;
        }
        let (all, lost) = link.ends[0].host().map_or((0, 0), |host| hosts[host]);
        if let [near, far] = &link.ends[..]
            && is_lost(link)
        {
            let text = match () {
                _ if all > 1
                    && all == lost
                    && live_nodes.contains(&far.node())
                    && near.state.is_none_or(|it| it.logical.is_up()) =>
                {
                    assessment
                        .minor
                        .push("it is gone with all of its host's links, so the host is probably off".into());
                    continue;
                }
                _ if link.is_gone => "it was up in the earlier run, and is gone",
                _ => "the cabling has it, but its port is down",
            };
            assessment.problems.push(Problem::new(Severity::Down, 0, text.to_owned()).advising(NO_PARTNER));
            continue;
        }
        let Some((at, end, state)) = link
            .ends
            .iter()
            .enumerate()
            .find_map(|(at, end)| Some((at, end, end.state.filter(|state| state.logical.is_down())?)))
        else {
            continue;
        };
        let text = format!("{} is {} ({})", end.name, state.logical.as_str(), state.physical);
        let physical = letters(&state.physical);
        let is_idle = physical.is_empty() || ["poll", "dis", "sleep"].iter().any(|it| physical.starts_with(it));
        let is_used_elsewhere = live_devices.is_empty() || live_devices.contains(&(&end.end.device, end.end.port));
        let is_meant_to_be_up = match end.host() {
            _ if !is_idle || end.port.is_some_and(|port| port.was_up) => true,
            // An adapter with no cable is disabled, and one with a cable to nothing polls.
            Some(_) if hosts.len() > 1 => is_used_elsewhere,
            Some(_) => all == lost || physical.starts_with("poll"),
            None => !end.is_switch(),
        };
        match state.logical {
            PortState::Down if is_meant_to_be_up => {
                assessment.problems.push(Problem::new(Severity::Down, at, text).advising(NO_PARTNER));
            }
            PortState::Down if end.is_switch() && !physical.starts_with("dis") => {}
            PortState::Down => assessment.minor.push(format!("it is down ({}), and looks unused", state.physical)),
            _ => assessment.problems.push(Problem::new(Severity::Down, at, text).advising(NO_MANAGER)),
        }
    }
}

fn logical(end: &AuditedEnd<'_>) -> PortState {
    end.state.map(|state| state.logical).unwrap_or_default()
}
