//! Where something has happened since the alert rules last looked.

use std::collections::HashSet;

use fabricwatch_core::fabric::PortId;
use fabricwatch_core::model::wire::Batch;

#[derive(Default)]
pub struct Changes {
    /// Their attributes changed, or they counted damage or a fall.
    pub ports: HashSet<PortId>,
    /// They counted any error, or their kernel logged one.
    pub hosts: HashSet<String>,
    /// Hosts that raised events, which may be of any of their links.
    pub with_events: HashSet<String>,
}

impl Changes {
    pub fn add_batch(&mut self, host: &str, batch: &Batch) {
        let mut is_changed = !batch.kernel_lines.is_empty();
        for reading in &batch.ports {
            let mut signals = batch.error_changes(reading).map(|(counter, ..)| counter.signal()).peekable();
            is_changed |= reading.snapshot.is_some() || signals.peek().is_some();
            if reading.snapshot.is_some() || signals.any(|signal| signal.is_of_the_link()) {
                self.ports.insert(PortId::of(host, &reading.device, reading.port));
            }
        }
        self.hosts.extend(is_changed.then(|| host.to_owned()));
        self.with_events.extend((!batch.events.is_empty()).then(|| host.to_owned()));
    }
}
