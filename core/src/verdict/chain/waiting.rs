//! Reach, where the ranks have been lined up: a fault explains a wait only if it touched the rank that was waited for.

use super::{Answer, POSSIBLE, PROBABLE, UNLIKELY, fails, unknown};
use crate::collectives::Lapse;
use crate::model::short_name;
use crate::verdict::candidate::{Candidate, Kind, Place};
use crate::verdict::facts::RuleContext;
use crate::verdict::ranks::words;

/// An upper limit on the candidate's reach, if the line-up sets one.
pub fn limit(context: &RuleContext, candidate: &Candidate) -> Option<Answer> {
    let line_up = context.stuck.as_ref()?;
    if line_up.is_misuse() && line_up.waits.first().is_some_and(|wait| wait.sequence.is_some()) {
        return Some(fails("The ranks' calls did not match, so they could not have completed anyway."));
    }
    if let Place::Process(member) = candidate.place
        && member.process.rank.is_some_and(|rank| line_up.waiting.contains(rank))
    {
        return Some(unknown(UNLIKELY, format!("That was {}, which was waiting for others.", member.name())));
    }
    let culprit = line_up.culprits.first().filter(|culprit| culprit.lapse != Lapse::NeverFinished)?;
    if matches!(candidate.place, Place::Job) && candidate.kind != Kind::PathLoss {
        return None;
    }
    let hosts: Vec<String> = line_up.culprits.iter().flat_map(|it| &it.hosts).map(|host| short_name(host)).collect();
    let who = words::who(culprit);
    match candidate.host() {
        Some(host) if hosts.contains(&short_name(host)) => None,
        Some(_) if hosts.is_empty() => {
            {
                // A rank that never came to a collective was not held up within it.
                let support = if culprit.lapse == Lapse::NeverArrived { POSSIBLE } else { PROBABLE };
                Some(unknown(support, format!("The others waited for {who}, whose host is not known.")))
            }
        }
        // A rank that is only silent may have been waiting like the others.
        _ if culprit.lapse == Lapse::Silent => {
            Some(unknown(POSSIBLE, format!("The others may have waited for {who}, elsewhere.")))
        }
        _ => Some(unknown(UNLIKELY, format!("The others only waited for {who}, and this was elsewhere."))),
    }
}
