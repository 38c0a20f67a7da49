//! Where something has happened since the alert rules last looked.

use std::collections::HashSet;

use fabricwatch_core::telemetry::PortId;
use fabricwatch_core::wire::Batch;

#[derive(Default)]
pub struct Changes {
    /// Ports whose attributes changed, that counted link errors, lossless drops or a link down, or that are in a pause storm.
    pub ports: HashSet<PortId>,
    /// Hosts with a changed port, any counted error, or a new kernel log line.
    pub hosts: HashSet<String>,
    /// Hosts that raised events, which may be of any of their links.
    pub with_events: HashSet<String>,
}

impl Changes {
    pub fn add_batch(&mut self, host: &str, batch: &Batch) {
        let mut is_changed = !batch.kernel_lines.is_empty();
        for reading in &batch.ports {
            let mut counters = batch.error_changes(reading).map(|(counter, ..)| counter).peekable();
            is_changed |= reading.snapshot.is_some() || counters.peek().is_some();
            if reading.snapshot.is_some()
                || counters.any(|it| it.signal().is_link_error_or_down() || it.lossless_priority().is_some())
            {
                self.ports.insert(PortId::of(host, &reading.device, reading.port));
            }
        }
        self.hosts.extend(is_changed.then(|| host.to_owned()));
        self.with_events.extend((!batch.events.is_empty()).then(|| host.to_owned()));
    }
}
