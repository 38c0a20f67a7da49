//! The kernel of one of the job's hosts logged a hardware fault, or killed a process for memory.

use super::steps;
use crate::logs::{Fault, LogError, Reader};
use crate::model::Confidence::High;
use crate::model::EvidenceKind::Events;
use crate::model::{KernelLine, Span, Suspect, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::RuleContext;
use crate::verdict::finding::Finding;
use crate::verdict::log::describe;
use crate::verdict::scheduler::Scheduler;

/// The limit for one host. A failing device logs the same fault many times.
const MOST_FAULTS: usize = 16;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let of_host = |host: &'c str| {
        let mut seen = Vec::new();
        let is_new = move |(error, line): &(LogError, &KernelLine)| {
            let key = (error.fault, error.device.clone(), error.pid, context.timing.cause.contains(line.time));
            let is_new = !error.repeats && !seen.contains(&key) && seen.len() < MOST_FAULTS;
            seen.extend(is_new.then_some(key));
            is_new
        };
        let is_fault = |(error, _): &(LogError, _)| {
            matches!(error.fault, Fault::Hardware | Fault::HostSoftware | Fault::OutOfMemory)
        };
        let faults = logged(context, host).into_iter().filter(is_fault).filter(is_new);
        faults.map(move |(error, line)| candidate(context, host, error, line))
    };
    context.hosts_by_relevance().into_iter().flat_map(of_host).collect()
}

/// What the host's agent read in the kernel's log around that time, each error with its line.
pub fn logged<'c>(context: &RuleContext<'c>, host: &str) -> Vec<(LogError, &'c KernelLine)> {
    let lines = context.reporter(host).map_or(&[][..], |reporter| &reporter.kernel_lines);
    let lines: Vec<&KernelLine> = lines.iter().filter(|line| context.timing.nearby().contains(line.time)).collect();
    if lines.is_empty() {
        return Vec::new();
    }
    let mut reader = Reader::default();
    lines.iter().for_each(|line| reader.feed(format!("{}\n", line.text.replace('\n', " ")).as_bytes()));
    let with_line = |error: LogError| Some((*lines.get(error.place.line as usize - 1)?, error));
    reader.finish().errors.into_iter().filter_map(with_line).map(|(line, error)| (error, line)).collect()
}

/// The adapter that a kernel's line is about, if it is about one. It may give only a PCI address.
pub fn adapter<'c>(context: &RuleContext<'c>, host: &str, error: &LogError) -> Option<&'c str> {
    let named = error.device.as_deref()?;
    let mut ports = context.case.seen.ports_of(host).map(|(_, port)| port);
    let is_it = |port: &&crate::telemetry::PortHistory| {
        let address = port.version_at(context.timing.run.to).and_then(|version| version.info.pci_address.as_deref());
        port.name.device == named || address == Some(named)
    };
    ports.find(is_it).map(|port| port.rdma_device())
}

fn candidate<'c>(context: &RuleContext<'c>, host: &'c str, error: LogError, line: &KernelLine) -> Candidate<'c> {
    let (shared, lasting) = (Place::SharedPart { host, pid: error.pid }, When::Lasting { began: Span::at(line.time) });
    let text = format!("The kernel of {host} logged: {}", error.text);
    let (kind, place, finding) = if error.fault == Fault::OutOfMemory {
        let cause = format!("the kernel of {host} killed a process for lack of memory");
        let finding =
            Finding::new(Verdict::Application, High, cause).then(Scheduler::of(context.case.log).more_memory());
        (Kind::OutOfMemory, shared, finding)
    } else {
        let device = adapter(context, host, &error);
        let cause = describe(&LogError { host: Some(host.to_owned()), pid: None, ..error });
        let finding = Finding::new(Verdict::Node, High, cause).then_all(steps::avoid(context, host));
        match device {
            Some(device) => (Kind::AdapterFailed, Place::Adapter { host, device }, finding),
            None => (Kind::DeviceFailed, shared, finding),
        }
    };
    // The line may name any user's process.
    let owner_text = format!("From the kernel's log at {}: {}.", line.time.time_of_day(), finding.cause);
    let finding = finding.suspect(Suspect::Host { name: host.to_owned() }).because_private(Events, text, owner_text);
    Candidate::new(kind, place, lasting, finding.then(steps::kernel_log(host)))
}
