//! What a site would conclude without joining logs, routes and counters.

use fabricwatch_core::logs::Reader;
use fabricwatch_core::model::{Confidence, Signal, Suspect, Verdict};
use fabricwatch_core::verdict;
use fabricwatch_sim::cluster::{Cluster, Step, link_of};
use fabricwatch_sim::trial::Truth;

use crate::outcome::Answer;

/// What `fabricwatch diagnose` says with no server.
pub fn log_alone(output: &str) -> Answer {
    let mut reader = Reader::default();
    reader.feed(output.as_bytes());
    Answer::from(&verdict::log::alone(&reader.finish()))
}

/// Of the job's adapters, the one whose agent counted the most link downs during the run, and then the most link errors.
pub fn worst_link(cluster: &Cluster, steps: &[Step], job: &Truth) -> Option<Answer> {
    let network = &cluster.network;
    let counts = |host: usize, port| {
        let (device, skew) = (network.end(port).device, cluster.reporters[host].setup.skew);
        let (mut downs, mut errors) = (0, 0);
        for batch in steps.iter().flat_map(|step| &step.batches[host]) {
            let readings = batch.ports.iter().filter(|reading| Some(&reading.device) == device.as_ref());
            for (counter, span, change) in readings.flat_map(|reading| batch.error_changes(reading)) {
                match counter.signal() {
                    _ if !span.widened(skew, -skew).overlaps(job.run) => {}
                    Signal::LinkDowns => downs += counter.rise(change),
                    signal if signal.is_link_error() => errors += counter.rise(change),
                    _ => {}
                }
            }
        }
        ((downs, errors), port)
    };
    let hosts = (0..network.tree.hosts).filter(|host| job.hosts.contains(&cluster.reporters[*host].name));
    let (worst, port) =
        hosts.flat_map(|host| network.adapters(host).into_iter().map(move |port| counts(host, port))).max()?;
    let first_suspect = Some(Suspect::Link { ends: network.ends(link_of(port)) });
    (worst > (0, 0)).then_some(Answer { verdict: Verdict::Fabric, confidence: Confidence::Medium, first_suspect })
}
