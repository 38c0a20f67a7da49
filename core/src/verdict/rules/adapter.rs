//! An adapter failed, or left its host.

use super::steps;
use crate::model::Confidence::{self, High, Medium};
use crate::model::EvidenceKind::{self, Counters, Events};
use crate::model::{AsyncEvent, Signal, Span, Suspect, Verdict};
use crate::telemetry::PortHistory;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::RuleContext;
use crate::verdict::finding::Finding;

struct Failure {
    when: When,
    confidence: Confidence,
    source: EvidenceKind,
    sign: String,
}

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let mut candidates: Vec<Candidate> = Vec::new();
    for host in context.hosts_by_relevance() {
        let mut ports: Vec<_> = context.case.seen.ports_of(host).map(|(_, port)| port).collect();
        ports.dedup_by_key(|port| &port.name.device);
        for port in ports {
            let Some(Failure { when, confidence, source, sign }) = failure(context, host, port) else { continue };
            let device = port.rdma_device();
            let finding = Finding::new(Verdict::Node, confidence, format!("adapter {device} of {host} failed"))
                .suspect(Suspect::Host { name: host.to_owned() })
                .because_shareable(source, format!("On {host}, {sign}."))
                .then(steps::kernel_log(host))
                .then_all(steps::avoid(context, host));
            candidates.push(Candidate::new(Kind::AdapterFailed, Place::Adapter { host, device }, when, finding));
        }
    }
    candidates
}

fn failure(context: &RuleContext, host: &str, port: &PortHistory) -> Option<Failure> {
    let (reporter, window, device) = (context.reporter(host)?, context.timing.nearby(), &port.name.device);
    let is_fatal = |event: &&crate::model::Event| {
        event.kind == AsyncEvent::DEVICE_FATAL && event.device == *device && !port.was_given_to_container(event.time)
    };
    // A driver that resets its adapter destroys every queue, so the failure lasts for the job.
    if let Some(event) = reporter.events_in(window).iter().find(is_fatal) {
        let sign = format!("{device} raised {} at {}", event.kind, event.time.time_of_day());
        return Some(Failure {
            when: When::Lasting { began: Span::at(event.time) },
            confidence: High,
            source: Events,
            sign,
        });
    }
    // A virtual function leaves the host's view whenever it is given to a pod or a virtual machine, and a member
    // whenever it is taken out of its bond.
    let mut changes =
        port.versions.windows(2).filter(|pair| pair[0].info.physical_device.is_none() && pair[0].info.bond.is_none());
    let left = changes.find(|pair| {
        window.contains(pair[1].time)
            && pair[0].info.state.is_up()
            && !pair[0].info.gone
            && pair[1].info.gone
            && !port.was_given_to_container(pair[1].time)
    });
    let left = left.map(|pair| {
        let began = Span::new(pair[1].time - reporter.interval(), pair[1].time);
        (When::Lasting { began }, format!("{device} vanished at {}", pair[1].time.time_of_day()))
    });
    let counted =
        port.rises_in(window).filter(|rise| rise.counter.signal() == Signal::AdapterFaults).last().map(|rise| {
            let when = When::Passing { began: rise.span, until: rise.span.to };
            (when, format!("{} rose by {} at {}", rise.counter, rise.amount, port.name))
        });
    left.or(counted).map(|(when, sign)| Failure { when, confidence: Medium, source: Counters, sign })
}
