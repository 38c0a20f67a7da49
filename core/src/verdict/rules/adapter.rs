//! An adapter failed, or left its host.

use super::steps;
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::{Counters, Events};
use crate::model::{AsyncEvent, Confidence, EvidenceKind, Signal, Suspect, Verdict};
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::Inquiry;
use crate::verdict::symptom::Symptom;

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    if matches!(inquiry.symptom, Symptom::None | Symptom::Explained) {
        return None;
    }
    inquiry.hosts_by_relevance().into_iter().find_map(|host| {
        let (device, confidence, kind, sign) = failure(inquiry, host)?;
        let mut finding = Finding::new(Verdict::Node, confidence, format!("adapter {device} of {host} failed"))
            .suspect(Suspect::Host { name: host.to_owned() })
            .because(kind, format!("On {host}, {sign}."))
            .then(steps::kernel_log(host))
            .then_all(steps::avoid(inquiry, host));
        let is_this_adapter =
            |end: &crate::fabric::LinkEnd| end.end.node == host && end.end.device.as_deref() == Some(device);
        if !inquiry
            .examined
            .iter()
            .any(|examined| examined.is_on_path() && examined.link.ends.iter().any(is_this_adapter))
        {
            let ceiling = if inquiry.symptom.is_open() { Medium } else { Low };
            finding = finding.although(
                ceiling,
                EvidenceKind::Topology,
                "The failing traffic is not known to have used that adapter.",
            );
        }
        Some(finding)
    })
}

fn failure<'a>(inquiry: &Inquiry<'a>, host: &str) -> Option<(&'a str, Confidence, EvidenceKind, String)> {
    let (reporter, window) = (inquiry.reporter(host)?, inquiry.moment.cause);
    if let Some(event) = reporter.events_in(window).iter().find(|event| event.kind == AsyncEvent::DEVICE_FATAL) {
        let sign = format!("{} raised {} at {}", event.device, event.kind, event.time.time_of_day());
        return Some((&event.device, High, Events, sign));
    }
    inquiry.case.seen.ports_of(host).find_map(|(_, port)| {
        let device = port.name.device.as_str();
        let mut changes = port.versions.windows(2).filter(|pair| window.contains(pair[1].time));
        let left = changes.find(|pair| pair[0].info.state.is_up() && !pair[0].info.gone && pair[1].info.gone);
        let left = left.map(|pair| format!("{device} vanished at {}", pair[1].time.time_of_day()));
        let fault = port.rises_in(window).find(|rise| rise.counter.signal() == Signal::AdapterFaults);
        let fault = fault.map(|rise| format!("{} rose by {} at {}", rise.counter, rise.amount, port.name));
        Some((device, Medium, Counters, left.or(fault)?))
    })
}
