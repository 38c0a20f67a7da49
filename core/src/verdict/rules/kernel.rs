//! The kernel of one of the job's hosts logged a hardware fault, or killed a process for memory.

use super::steps;
use crate::logs::{Fault, LogError, Reader};
use crate::model::Confidence::{High, Low, Medium};
use crate::model::EvidenceKind::Events;
use crate::model::{Suspect, Verdict};
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::Inquiry;
use crate::verdict::log::describe;
use crate::verdict::scheduler::Scheduler;
use crate::verdict::symptom::Symptom;

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    if matches!(inquiry.symptom, Symptom::None | Symptom::Explained) {
        return None;
    }
    let findings = inquiry.hosts_by_relevance().into_iter().flat_map(|host| {
        let errors = logged(inquiry, host).into_iter();
        errors.filter_map(move |error| finding(inquiry, host, LogError { host: Some(host.to_owned()), ..error }))
    });
    findings.min_by_key(|finding| std::cmp::Reverse(finding.confidence))
}

fn logged(inquiry: &Inquiry, host: &str) -> Vec<LogError> {
    let lines = inquiry.reporter(host).map_or(&[][..], |reporter| &reporter.kernel_lines);
    let mut reader: Option<Reader> = None;
    for line in lines.iter().filter(|line| inquiry.moment.cause.contains(line.time)) {
        reader.get_or_insert_default().feed(format!("{}\n", line.text).as_bytes());
    }
    reader.map_or(Vec::new(), |reader| reader.finish().errors)
}

fn finding(inquiry: &Inquiry, host: &str, error: LogError) -> Option<Finding> {
    let finding = match error.fault {
        Fault::Hardware => {
            let confidence = match (inquiry.is_party(host), inquiry.symptom) {
                (true, symptom) if symptom.is_open() => High,
                (false, Symptom::Refused) => Low,
                _ => Medium,
            };
            Finding::new(Verdict::Node, confidence, describe(&LogError { pid: None, ..error.clone() }))
                .then_all(steps::avoid(inquiry, host))
        }
        Fault::OutOfMemory if inquiry.symptom.is_open() => {
            let mut members = inquiry.members.0.iter().filter(|member| member.host == host).peekable();
            // Other jobs share hosts, and run out of memory too.
            let confidence = match members.peek().is_some() {
                true => members.any(|member| Some(member.process.pid) == error.pid).then_some(High)?,
                false => Medium,
            };
            Finding::new(
                Verdict::Application,
                confidence,
                format!("the kernel of {host} killed a process for lack of memory"),
            )
            .then(Scheduler::of(inquiry.case.facts).more_memory())
        }
        _ => return None,
    };
    let text = format!("The kernel of {host} logged: {}", error.text);
    Some(finding.suspect(Suspect::Host { name: host.to_owned() }).because(Events, text).then(steps::kernel_log(host)))
}
