//! The demo's cluster, and the hour that it has just had.

use std::ops::Range;

use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, SECOND, Span, Time, WcStatus};

use crate::cluster::{Cluster, ErrorRates, FatTree, Library, Monitoring, Program, Run, Script, link_of};
use crate::past::job_id;
use crate::story_past;

pub const TREE: FatTree = FatTree::plain("sim", 1, 24, 6, 2);
pub const LENGTH: Millis = HOUR + 2 * MINUTE;

const BAD_CABLE: usize = 8;
const SATURATED: usize = 19;
const SILENT: usize = 22;

/// The story that ends at `end`, without the jobs and flaps that began before `start`.
pub fn cluster(start: Time, end: Time, interval: Millis, seed: u64) -> Cluster {
    let (mut script, monitoring) = (Script::new(TREE), Monitoring::basic(TREE.hosts, interval));
    write(&mut script, &monitoring, start, end);
    Cluster::new(script, &monitoring, seed)
}

/// The same story after the days that led up to it, at a site that sweeps its fabric and watches its processes.
pub fn cluster_with_past(start: Time, end: Time, interval: Millis) -> Cluster {
    let (mut script, monitoring) = (Script::new(TREE), Monitoring::full(TREE.hosts, interval, interval));
    story_past::write(&mut script, &monitoring, Span::new(start, start.max(end - LENGTH)), end);
    write(&mut script, &monitoring, start, end);
    Cluster::new(script, &monitoring, 1)
}

fn write(script: &mut Script, monitoring: &Monitoring, start: Time, end: Time) {
    let ago = |minutes: Millis| end - minutes * MINUTE;
    let (for_ever, cable_fails) = (end + 3650 * DAY, ago(14));
    let network = script.network.clone();
    for (host, from, to, first, last) in [
        (BAD_CABLE, ago(41), cable_fails, 1.0, 2500.0),
        (BAD_CABLE, cable_fails, for_ever, 150.0, 150.0),
        // Some link is always a little noisy, and is to blame for nothing.
        (2, ago(55), ago(5), 0.15, 0.15),
        (15, ago(52), ago(47), 2.0, 2.0),
    ] {
        if to > start {
            let during = Span::new(from.max(start), to);
            script.link_errors(during, network.adapter(host, 0), ErrorRates { first, last, spoils: 0.07 });
        }
    }
    if cable_fails > start {
        script.take_down(Span::new(cable_fails, cable_fails + 95 * SECOND), link_of(network.adapter(BAD_CABLE, 0)));
    }
    script.count(start, network.adapter(SATURATED, 0), "symbol_error", u64::MAX);
    script.silence(Span::new(ago(22), for_ever), SILENT);

    let no_answer = Some((WcStatus::RETRY_EXCEEDED, &[1, 4, 10][..], BAD_CABLE));
    let own_bug = Some((WcStatus::REMOTE_ACCESS, &[13, 16][..], 14));
    let mut job = |name, user, hosts: Range<usize>, from: Time, to, failure: Option<(WcStatus, &[usize], usize)>| {
        if from <= start {
            return;
        }
        let program = Program { name, user, library: Library::Openib, ranks_per_host: 4, uses_srun: false };
        let mut run = Run::new(script, monitoring, job_id(from), program, &Vec::from_iter(hosts), Span::new(from, to));
        if let Some((status, senders, peer)) = failure {
            let pairs = senders.iter().filter_map(|sender| run.first_rank_on(*sender).zip(run.first_rank_on(peer)));
            for (sender, peer) in pairs.collect::<Vec<_>>() {
                match status {
                    WcStatus::RETRY_EXCEEDED => run.time_out(script, to, &sender, &peer),
                    _ => run.fail_request(script, to, &sender, &peer, status),
                }
            }
        }
        run.finish(script, None);
    };
    job("lattice-qcd", "user1", 0..12, ago(59), ago(43), None);
    job("protein-md", "user2", 12..18, ago(57), ago(26), None);
    job("seismic", "user3", 20..24, ago(50), ago(28), None);
    job("climate", "user4", 0..12, ago(38), cable_fails, no_answer);
    job("halo-solver", "user5", 12..18, ago(21), ago(6), own_bug);
    job("protein-md", "user2", 0..6, ago(11), ago(2), None);
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::AsyncEvent;
    use fabricwatch_core::wire::Batch;

    use super::*;
    use crate::cluster::Step;

    const END: Time = Time(1_700_000_000_000);

    fn play(seed: u64, interval: Millis) -> Vec<Step> {
        let mut cluster = cluster(END - LENGTH, END, interval, seed);
        (0..=LENGTH / interval).map(|step| cluster.advance(END - LENGTH + step * interval)).collect()
    }

    fn batches(steps: &[Step], host: usize) -> impl Iterator<Item = &Batch> {
        steps.iter().flat_map(move |step| &step.batches[host])
    }

    fn rise(steps: &[Step], host: usize, name: &str) -> u64 {
        let changes = batches(steps, host).flat_map(|batch| &batch.ports).flat_map(|port| port.changes.iter());
        changes.filter(|(counter, _)| counter.name() == name).map(|(counter, change)| counter.rise(*change)).sum()
    }

    #[test]
    fn one_seed_gives_one_history() {
        assert!(play(1, MINUTE) == play(1, MINUTE));
        assert!(play(1, MINUTE) != play(2, MINUTE));
    }

    #[test]
    fn faults_leave_their_marks_once_at_any_interval() {
        for interval in [5 * SECOND, MINUTE, 2 * MINUTE] {
            let steps = play(1, interval);
            let events: Vec<_> = batches(&steps, BAD_CABLE).flat_map(|batch| &batch.events).map(|e| e.kind).collect();
            assert_eq!(events, [AsyncEvent::PORT_ERR, AsyncEvent::PORT_ACTIVE]);
            assert_eq!(rise(&steps, BAD_CABLE, "link_downed"), 1);
            assert!(rise(&steps, BAD_CABLE, "symbol_error") > 1000);
            assert_eq!(
                [rise(&steps, 13, "req_remote_access_errors"), rise(&steps, 14, "resp_remote_access_errors")],
                [1, 2]
            );
            assert_eq!(steps.iter().flat_map(|step| &step.ended).count(), 6);
        }
    }

    #[test]
    fn one_host_falls_silent_and_one_counter_is_saturated_throughout() {
        let steps = play(1, MINUTE);
        assert_eq!(batches(&steps, SILENT).last().unwrap().time, END - 23 * MINUTE);
        let first = batches(&steps, SATURATED).next().unwrap().ports[0].snapshot.as_ref().unwrap();
        assert_eq!(first.counters.len(), 40);
        assert_eq!(first.counters.iter().filter(|(counter, value)| counter.is_saturated(**value)).count(), 1);
        assert_eq!(rise(&steps, SATURATED, "symbol_error"), 0);
    }
}
