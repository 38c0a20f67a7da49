//! A link on the failing path went down.

use std::collections::BTreeSet;

use super::{steps, switch};
use crate::fabric::{Condition, Link};
use crate::logs::Fault;
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::{Counters, Log, Topology};
use crate::model::{Signal, Span, Verdict};
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::{Examined, Inquiry};
use crate::verdict::symptom::Symptom;

const MAX_RIVALS: usize = 4;

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    if matches!(inquiry.symptom, Symptom::None | Symptom::Explained) {
        return None;
    }
    let findings = inquiry.examined.iter().filter_map(|examined| Some((of_link(inquiry, examined)?, examined.link)));
    let mut findings: Vec<_> = findings.collect();
    findings.sort_by_key(|(finding, _)| std::cmp::Reverse(finding.confidence));
    let mut findings = findings.into_iter();
    let (mut best, link) = findings.next()?;
    best.suspects.extend(findings.take(MAX_RIVALS).flat_map(|(rival, _)| rival.suspects));
    let fell_too = |link: &Link| !inquiry.condition(link, inquiry.moment.cause).falls.is_empty();
    Some(switch::fold(inquiry, best, link, "went down", fell_too))
}

fn of_link(inquiry: &Inquiry, examined: &Examined) -> Option<Finding> {
    let mut finding = match inquiry.symptom {
        Symptom::Refused => return at_the_refusal(inquiry, examined),
        Symptom::Died => return before_the_death(inquiry, examined),
        _ => fell(inquiry, examined, &examined.then)
            .or_else(|| stayed_down(inquiry, examined))
            .or_else(|| earlier(inquiry, examined))?,
    };
    let falls = &examined.then.falls;
    if !falls.is_empty() && falls.iter().all(|fall| inquiry.moment.follows_error(fall.span)) {
        finding = finding.although(Medium, Counters, "By the hosts' clocks it fell just after the error, not before.");
    }
    if !examined.is_on_path() {
        finding = finding.although(Medium, Topology, "The job may have been using that link, but is not known to.");
    }
    if inquiry.pairs.iter().all(|pair| pair.is_loopback()) {
        finding = finding.although(Low, Topology, "The failing traffic stayed inside one adapter.");
    }
    match inquiry.symptom {
        Symptom::Unexplained if inquiry.first.is_none_or(|error| error.wc_status.is_none()) => {
            // Connections outlive a short flap, and a job can fail for any reason beside one.
            let could_hang =
                !examined.then.down.is_empty() || inquiry.first.is_some_and(|error| error.fault == Fault::Watchdog);
            // Trouble between switches that no adapter noticed held nothing up.
            let mut ports = inquiry.hosts.iter().flat_map(|host| inquiry.case.seen.ports_of(host));
            let was_felt = examined.link.host().is_some()
                || ports.any(|(_, port)| {
                    port.rises_in(inquiry.moment.cause).any(|rise| rise.counter.signal() == Signal::Timeouts)
                });
            (could_hang && was_felt)
                .then(|| finding.although(Medium, Log, "The log holds no transport error to tie the failure to it."))
        }
        Symptom::HostFailed => Some(finding.although(Low, Log, "A host that fails takes its link with it.")),
        _ => Some(finding),
    }
}

/// Some drivers give a local status, not a flush, to requests on a port that has just gone down.
fn at_the_refusal(inquiry: &Inquiry, examined: &Examined) -> Option<Finding> {
    let is_local = inquiry.first?.wc_status.is_some_and(|status| status.is_local());
    let is_relevant =
        examined.is_on_path() && (!is_local || examined.link.host() == inquiry.pairs[0].own.host.as_deref());
    let instant = inquiry.moment.instant().intersection(inquiry.moment.run).filter(|_| is_relevant)?;
    let finding = fell(inquiry, examined, &inquiry.condition(examined.link, instant))?;
    Some(finding.although(Medium, Log, "Had the link not fallen just then, that status would point to the program."))
}

/// No process takes a link down by dying, and ranks' lines reach a log in no fixed order.
fn before_the_death(inquiry: &Inquiry, examined: &Examined) -> Option<Finding> {
    let finding = fell(inquiry, examined, &examined.then).filter(|_| examined.is_on_path())?;
    let was_unanswered = inquiry.case.facts.errors.iter().any(|error| Symptom::of(error) == Symptom::Unanswered);
    let explains_it = was_unanswered && (inquiry.first?.fault == Fault::Abort || !examined.then.down.is_empty());
    Some(finding.although(
        if explains_it { Medium } else { Low },
        Log,
        "The log shows a process ending before any transport error.",
    ))
}

fn earlier(inquiry: &Inquiry, examined: &Examined) -> Option<Finding> {
    let moment = &inquiry.moment;
    let in_run =
        (moment.error.is_none() && examined.is_on_path()).then(|| inquiry.condition(examined.link, moment.run))?;
    Some(fell(inquiry, examined, &in_run)?.although(
        Low,
        Log,
        "The job ran on for some minutes after that, and its error has no time.",
    ))
}

fn fell(inquiry: &Inquiry, examined: &Examined, condition: &Condition) -> Option<Finding> {
    let link = examined.link;
    let closest = condition.falls.iter().min_by_key(|fall| fall.span.length())?;
    let cause = format!("link {} went down at {}", link.name(), closest.span.to.time_of_day());
    let mut finding = Finding::new(Verdict::Fabric, High, cause).suspect(examined.suspect());
    let mut told = BTreeSet::new();
    for fall in condition.falls.iter().filter(|fall| told.insert((fall.end, fall.sign.split(' ').next()))) {
        let text = format!("At {}, {}: {}.", link.ends[fall.end].end, fall.span.to.time_of_day(), fall.sign);
        finding = finding.because(fall.witness, text);
    }
    for harm in condition.damage_rises() {
        finding = finding.because(Counters, format!("It also took damage: {}.", harm.describe(link)));
    }
    finding.evidence.extend(examined.placement());
    finding.next_steps = steps::mend(inquiry, link);
    Some(finding)
}

/// A link that was down already matters only if the job needed that one.
fn stayed_down(inquiry: &Inquiry, examined: &Examined) -> Option<Finding> {
    let link = examined.link;
    let down: Span = examined.then.down.iter().next()?;
    let in_run = inquiry.condition(link, inquiry.moment.run);
    if let Some(finding) = fell(inquiry, examined, &in_run) {
        return Some(finding.because(Counters, "It was still down when the job failed."));
    }
    let is_transport = matches!(inquiry.symptom, Symptom::Unanswered | Symptom::NotConnected | Symptom::LinkDown);
    (examined.is_on_path() && is_transport).then(|| Finding {
        next_steps: steps::mend(inquiry, link),
        ..Finding::new(Verdict::Fabric, High, format!("link {} was down", link.name()))
            .suspect(examined.suspect())
            .because(Counters, format!("Its port was not active from {} or earlier.", down.from.time_of_day()))
    })
}
