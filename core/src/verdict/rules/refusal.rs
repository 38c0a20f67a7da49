//! A receiver's adapter says that a program misused a queue or its memory.

use crate::model::Confidence::High;
use crate::model::EvidenceKind::{Counters, Events};
use crate::model::{AsyncEvent, Event, NextStep, Side, Signal, Suspect, Verdict, WcStatus};
use crate::telemetry::PortHistory;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::timing::RETRY_LAG;
use crate::verdict::finding::Finding;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let of_host = |host: &'c str| {
        let mut ports = context.case.seen.ports_of(host);
        by_event(context, host).or_else(|| ports.find_map(|(_, port)| by_counter(context, host, port)))
    };
    context.hosts_by_relevance().into_iter().filter_map(of_host).collect()
}

fn candidate<'c>(place: Place<'c>, is_access: bool, when: When, finding: Finding) -> Candidate<'c> {
    let step = NextStep::advice("Look for a buffer that is freed or overrun while a transfer is still using it.");
    Candidate::new(Kind::QueueMisuse { is_access }, place, when, finding.then(step))
}

fn by_event<'c>(context: &'c RuleContext, host: &'c str) -> Option<Candidate<'c>> {
    let is_own = |event: &Event| event.job.as_deref() == Some(context.case.id);
    let window = context.timing.cause.widened(RETRY_LAG, 0);
    let events = context.reporter(host)?.events_in(window).iter().filter(|event| event.job.is_none() || is_own(event));
    let (event, what) =
        events.filter_map(|event| Some((event, event.kind.misuse()?))).min_by_key(|(event, _)| !is_own(event))?;
    let who = event.rank.map_or_else(|| format!("a process on {host}"), |rank| format!("rank {rank} on {host}"));
    let queue = event.qp.map(|qp| format!(" for QP {qp}")).unwrap_or_default();
    let time = event.time.time_of_day();
    let text = format!("On {host}, {} raised {}{queue} at {time}: the packets arrived.", event.device, event.kind);
    let mut finding = Finding::new(Verdict::Application, High, format!("{who} {what}")).because_shareable(Events, text);
    finding.suspects.extend(event.rank.map(|rank| Suspect::Rank { name: rank.to_string() }));
    let place = Place::Queue { host, device: &event.device, is_own: is_own(event) };
    // The queue stays in its error state.
    let when = When::Lasting { began: crate::model::Span::at(event.time) };
    Some(candidate(place, event.kind == AsyncEvent::QP_ACCESS_ERR, when, finding))
}

/// The sender's own counter only repeats its log line. The receiver's counter is independent evidence.
fn by_counter<'c>(context: &RuleContext, host: &'c str, port: &'c PortHistory) -> Option<Candidate<'c>> {
    port.rises_in(context.timing.cause.widened(RETRY_LAG, 0)).find_map(|rise| {
        let (what, is_access) = match rise.counter.signal() {
            Signal::Failures(Side::Responder, Some(WcStatus::REMOTE_ACCESS)) => {
                (AsyncEvent::QP_ACCESS_ERR.misuse()?, true)
            }
            Signal::Failures(_, Some(WcStatus::RECEIVER_NOT_READY)) if context.symptom != Symptom::Refused => {
                ("gave up on a peer that had posted no receive", false)
            }
            _ => return None,
        };
        let text = format!("On {host}, {} rose by {}, so the packets arrived.", rise.counter, rise.amount);
        let finding = Finding::new(Verdict::Application, High, format!("host {host} {what}")).because(Counters, text);
        let place = Place::Queue { host, device: &port.name.device, is_own: false };
        Some(candidate(place, is_access, When::Lasting { began: rise.span }, finding))
    })
}
