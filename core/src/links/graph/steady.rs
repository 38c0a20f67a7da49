//! For how long a fabric stays the same, so that the diagnoses of many jobs can share one.

use crate::links::paths::LATE_TABLE_WINDOW;
use crate::links::{Fabric, HEALTH_WINDOW};
use crate::model::{CLOCK_SLACK, Span, Time};
use crate::telemetry::Observations;

impl Fabric {
    /// The times for which `seen` and the same cabling give this fabric, which was built for `time`.
    ///
    /// Whatever compares the fabric's time with another must be listed here, by the first instant of each new answer.
    pub fn steady_around(&self, seen: &Observations, time: Time) -> Span {
        let of_reporters = seen.reporters.values().flat_map(|reporter| {
            reporter.coverage.iter().flat_map(|span| [span.from - CLOCK_SLACK, span.to + reporter.patience() + 1])
        });
        let versions = seen.ports.values().flat_map(|port| &port.versions);
        let of_ports = versions.flat_map(|it| [it.time - CLOCK_SLACK, it.time, it.time + HEALTH_WINDOW]);
        let missing = self.links.iter().filter_map(|link| link.missing_since);
        let of_cables = missing.flat_map(|since| [since, since + HEALTH_WINDOW + 1]);
        let of_tables =
            self.by_switch.keys().filter_map(|switch| Some(self.routes().first_read(*switch)? - LATE_TABLE_WINDOW));
        Span::between(of_reporters.chain(of_ports).chain(of_cables).chain(of_tables), time)
    }
}
