//! The truth must agree with what the cluster really sends.

use std::collections::BTreeSet;

use fabricwatch_core::model::{MINUTE, Span, Suspect, Verdict};
use fastrand::Rng;

use super::{ROUND, ROUNDS, START, Site, Trial, Truth, faults};
use crate::cluster::{Cluster, Step, counter, link_of};

fn play(cluster: &mut Cluster, rounds: i64) -> Vec<Step> {
    (0..=rounds).map(|round| cluster.skip_to(START + round * ROUND)).collect()
}

#[test]
fn a_seed_and_a_number_give_one_site() {
    let first_round = |seed, number| play(&mut Trial::new(seed, number).cluster, 1);
    assert!(first_round(1, 2) == first_round(1, 2));
    assert!(first_round(1, 2) != first_round(2, 1));
}

#[test]
fn sites_differ_in_the_stated_shares() {
    let traits: Vec<_> = (0..1000).flat_map(|seed| Site::draw(&mut Rng::with_seed(seed)).traits()).collect();
    for (name, expected) in [
        ("switches: swept", 648),
        ("routing: adaptive", 395),
        ("processes: exact", 500),
        ("fabric: eight rails", 286),
        ("routing: RoCE with ECMP", 190),
        ("hosts: shared", 400),
    ] {
        let count = traits.iter().filter(|each| **each == name).count();
        assert!(count.abs_diff(expected) < 60, "{name}: {count}");
    }
}

#[test]
fn every_fault_happens_and_some_leave_no_trace() {
    let causes: Vec<_> =
        (1..=120).flat_map(|site| Trial::new(1, site).truths).filter_map(|truth| truth.cause).collect();
    let kinds: BTreeSet<_> = causes.iter().map(|cause| cause.kind).collect();
    for name in faults::KINDS.iter().map(|kind| kind.name).chain([faults::DISGUISED]) {
        assert!(kinds.contains(name), "{name} never happens");
    }
    for verdict in [Verdict::Fabric, Verdict::Node, Verdict::Application] {
        let traces: BTreeSet<_> =
            causes.iter().filter(|cause| cause.verdict == verdict).map(|cause| cause.left_a_trace).collect();
        assert_eq!(traces.len(), 2, "{verdict:?}");
    }
}

#[test]
fn the_fabric_causes_about_a_tenth_of_failures_and_jobs_come_in_every_kind() {
    let failed: Vec<_> =
        (1..=40).flat_map(|site| Trial::new(2, site).truths).filter(|job| job.cause.is_some()).collect();
    let share =
        |counts: fn(&Truth) -> bool| failed.iter().filter(|job| counts(job)).count() as f64 / failed.len() as f64;
    let of_fabric = share(|job| job.verdict() == Verdict::Fabric);
    assert!((0.08..0.14).contains(&of_fabric), "{of_fabric}");
    assert!(share(|job| job.hosts.len() >= 200) > 0.0);
    assert!(share(|job| job.state == Some("requeued")) > 0.0);
    assert!(share(|job| job.name.contains("_run")) > 0.1);
}

#[test]
fn a_hung_job_sends_nothing_for_the_timeout_that_its_log_states() {
    let is_hung = |job: &&Truth| job.cut.is_none() && job.cause.as_ref().is_some_and(|cause| cause.kind == "deadlock");
    let fits = |trial: &Trial| !trial.site.shares_hosts && trial.truths.iter().any(|job| is_hung(&job));
    let Trial { mut cluster, truths, .. } = (1..).map(|site| Trial::new(1, site)).find(fits).unwrap();
    let job = truths.iter().find(is_hung).unwrap();
    let (stopped, steps) = (job.cause.as_ref().unwrap().time, play(&mut cluster, ROUNDS));
    let ended = steps.iter().flat_map(|step| &step.ended).find(|ended| ended.record.started == job.run.from).unwrap();
    let waited = (job.run.to - stopped) / MINUTE * MINUTE;
    assert!(ended.output.contains(&format!("Timeout(ms)={waited})")), "{}", ended.output);

    let host = cluster.reporters.iter().position(|reporter| reporter.name == job.hosts[0]).unwrap();
    let skew = cluster.reporters[host].setup.skew;
    // In bytes a second, from the readings that lie wholly within the span.
    let rates = |span: Span| -> Vec<u64> {
        let readings = steps.iter().flat_map(|step| &step.batches[host]).filter_map(|batch| {
            let reading = batch.ports.first()?;
            Some((batch.span_of(reading).widened(skew, -skew), reading.changes.get(counter("port_xmit_data"))?))
        });
        let within = readings.filter(|(read, _)| span.contains(read.from) && span.contains(read.to));
        within.map(|(read, change)| 4000 * (change.1 - change.0) / read.length() as u64).collect()
    };
    let (before, after) = (rates(Span::new(stopped - 2 * MINUTE, stopped)), rates(Span::new(stopped, job.run.to)));
    assert!(!before.is_empty() && before.iter().all(|rate| *rate > 200_000_000), "{before:?}");
    assert!(after.len() as i64 >= waited / MINUTE && after.iter().all(|rate| *rate < 1_000_000), "{after:?}");
}

#[test]
fn link_errors_are_traced_only_if_the_link_reported_bad_packets_then() {
    let mut checked = [0, 0];
    for Trial { mut cluster, truths, .. } in (1..=16).map(|site| Trial::new(1, site)) {
        let steps = play(&mut cluster, ROUNDS);
        assert_eq!(steps.iter().map(|step| step.ended.len()).sum::<usize>(), truths.len());
        let network = &cluster.network;
        let mut reported = Vec::new();
        for (host, reporter) in cluster.reporters.iter().enumerate() {
            for batch in steps.iter().flat_map(|step| &step.batches[host]) {
                for reading in &batch.ports {
                    let mut changes = batch.error_changes(reading);
                    let Some((_, span, _)) = changes.find(|(counter, _, change)| {
                        ["port_rcv_errors", "rx_crc_errors_phy"].contains(&counter.name()) && change.1 > change.0
                    }) else {
                        continue;
                    };
                    let is_read = |port: &usize| match network.end(*port) {
                        end if end.node == reporter.name => end.device.as_ref() == Some(&reading.device),
                        end => network.guid(*port).to_string() == reading.device && end.port == reading.port,
                    };
                    let ends = network.ends(link_of(network.ports().find(is_read).unwrap()));
                    reported.push((Suspect::Link { ends }, span.widened(reporter.setup.skew, -reporter.setup.skew)));
                }
            }
        }
        for cause in
            truths.iter().filter_map(|truth| truth.cause.as_ref()).filter(|cause| cause.kind.ends_with("link-damage"))
        {
            let then = Span::at(cause.time).widened(MINUTE, MINUTE);
            let is_reported =
                reported.iter().any(|(link, span)| Some(link) == cause.culprit.as_ref() && span.overlaps(then));
            assert_eq!(cause.left_a_trace, is_reported, "{cause:?}");
            checked[usize::from(is_reported)] += 1;
        }
    }
    assert!(checked.iter().all(|count| *count > 0), "{checked:?}");
}
