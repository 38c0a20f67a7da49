//! Jobs that hang or are slowed, and those that only look so.

use super::*;
use crate::logs::LogFacts;
use crate::telemetry::{Flow, PortFlows, PortId};
use crate::verdict::account::{Standing, TrafficMap};
use crate::verdict::{account_for, lost_time, owner};

pub(super) const LINK: &str = "link n2 mlx5_0:1 ↔ leaf1 port 2";

fn gigabits(rate: f64) -> Flow {
    let bytes = (rate * 1e9 / 8.0 * 60.0) as u64;
    let watched_ms = MINUTE as u64;
    Flow { watched_ms, sent_bytes: bytes, received_bytes: bytes, received_packets: bytes / 4096, ..Flow::default() }
}

/// Lets minutes pass, in which `flow` gives the traffic of each host's number and rail.
fn carry(site: &mut Site, minutes: usize, flow: impl Fn(usize, usize) -> Flow) {
    for _ in 0..minutes {
        let span = Span::new(site.now, site.now + (MINUTE - 1));
        let ports = site.seen.ports.values();
        let of_port = ports
            .map(|it| (it.id, span, flow(it.reporter[1..].parse().unwrap(), it.name.device[5..].parse().unwrap())));
        site.flows.extend(of_port);
        site.pass(MINUTE);
    }
}

pub(super) fn steady(site: &mut Site, minutes: usize, rate: f64) {
    carry(site, minutes, |_, _| gigabits(rate));
}

/// Only `n2`'s first rail is paused.
fn paused(site: &mut Site, minutes: usize, rate: f64, paused_us: u64, pausing_us: u64) {
    let storm = Flow { paused_us, pausing_us, ..gigabits(rate) };
    carry(site, minutes, |host, rail| if (host, rail) == (2, 0) { storm } else { gigabits(rate) });
}

pub(super) fn running(site: &Site) -> JobUpdate {
    let nodes = format!("n[1-{}]", site.seen.reporters.len());
    JobUpdate { ended: None, exit_code: None, ..job(site, &nodes, START) }
}

pub(super) fn succeeded(site: &Site) -> JobUpdate {
    JobUpdate { ended: Some(site.now), exit_code: Some(0), ..running(site) }
}

fn state(site: &Site) -> ActivityState {
    judge(site, &running(site), "").activity.unwrap().state
}

pub(super) fn narrow(site: &mut Site, rail: usize, lanes: u8) {
    site.change("n2", rail, |info| info.rate = Rate::from_lanes(lanes, "HDR"));
}

pub(super) fn with_case<T>(site: &Site, job: &JobUpdate, look: impl FnOnce(Case) -> T) -> T {
    look(Case {
        id: "7",
        history: &Vec::new(),
        last_review: None,
        link_tests: &Default::default(),
        servers_lost_at: &[],
        missing_traffic: None,
        job,
        now: site.now,
        has_log: false,
        has_all_hosts: true,
        log: &LogFacts::default(),
        fabric: &site.fabric(),
        seen: &site.seen,
        flows: &site.flows,
        thresholds: &Thresholds::default(),
    })
}

#[test]
fn a_job_is_hung_after_ten_silent_minutes_and_costs_gpu_hours_or_node_hours() {
    let mut site = Site::new(6, 1);
    steady(&mut site, 20, 100.0);
    let stopped = site.now - 1;
    steady(&mut site, 9, 0.0);
    let quiet = judge(&site, &running(&site), "");
    assert_eq!((quiet.verdict, quiet.activity.unwrap().hung_at), (NoFaultFound, Some(site.now + MINUTE)));
    steady(&mut site, 21, 0.0);
    let hung = judge(&site, &JobUpdate { gpus: Some(48), ..running(&site) }, "");
    let idle = Some(Idle { seconds: 1800, node_hours: 3.0, gpu_hours: Some(24.0) });
    assert_eq!(hung.activity, Some(Activity { idle, ..Activity::new(ActivityState::Hung, Some(stopped)) }));
    assert_eq!((hung.verdict, &hung.failure_record), (Inconclusive, &None));
    assert!(hung.summary.contains("30 min ago, with 24 GPU-hours idle"), "{}", hung.summary);
    assert!(owner::should_resubmit(&hung, Outcome::Running, false).contains("hung"));
    assert!(judge(&site, &running(&site), "").summary.contains("3.0 node-hours"));
}

#[test]
fn a_job_with_long_checkpoints_is_hung_only_well_past_the_longest() {
    let mut site = Site::new(2, 1);
    for (minutes, rate) in [(10, 100.0), (8, 0.0), (10, 100.0), (23, 0.0)] {
        steady(&mut site, minutes, rate);
    }
    assert_eq!(state(&site), ActivityState::Quiet);
    steady(&mut site, 1, 0.0);
    assert_eq!(state(&site), ActivityState::Hung);
}

#[test]
fn a_job_with_no_habit_of_exchanging_data_is_never_hung() {
    let reading = Flow { sent_bytes: 1000, ..gigabits(50.0) };
    for (hosts, minutes, flow) in
        [(2, 0, gigabits(100.0)), (2, 3, gigabits(100.0)), (2, 20, reading), (1, 20, gigabits(100.0))]
    {
        let mut site = Site::new(hosts, 1);
        carry(&mut site, minutes, |_, _| flow);
        steady(&mut site, 60, 0.0);
        assert_eq!(state(&site), ActivityState::Quiet, "{hosts} hosts, {minutes} minutes");
    }
}

#[test]
fn a_job_whose_ranks_have_all_ended_is_not_hung_and_nor_is_one_that_nobody_watched() {
    let mut site = Site::new(2, 1);
    site.start_ranks("7");
    steady(&mut site, 20, 100.0);
    site.pass(30 * MINUTE);
    steady(&mut site, 2, 0.0);
    assert_eq!(state(&site), ActivityState::Quiet);
    steady(&mut site, 10, 0.0);
    assert_eq!(state(&site), ActivityState::Hung);
    ["n1", "n2"].into_iter().for_each(|host| site.end_rank(host, -42 * MINUTE, ExitKind::Code(0)));
    assert_eq!(state(&site), ActivityState::Quiet);
}

#[test]
fn a_link_that_went_down_when_the_traffic_stopped_is_blamed_for_the_hang_and_a_later_one_is_not() {
    for (wait, verdict) in [(0, Fabric), (6, Inconclusive)] {
        let mut site = Site::new(6, 1);
        steady(&mut site, 20, 100.0);
        steady(&mut site, wait, 0.0);
        site.pull_cable("n2", 0);
        steady(&mut site, 15, 0.0);
        let hung = judge(&site, &running(&site), "");
        assert_eq!(hung.verdict, verdict, "{hung:#?}");
        assert_eq!(hung.suspects.first().map(Suspect::to_string), (wait == 0).then(|| LINK.to_owned()));
    }
}

#[test]
fn each_cause_that_begins_as_the_traffic_falls_is_named_with_the_time_and_the_amount() {
    type Onset = fn(&mut Site);
    let cases: [(SlowdownCause, Verdict, &str, Onset); 6] = [
        (SlowdownCause::Paused, Fabric, LINK, |site| paused(site, 10, 16.0, 48_000_000, 0)),
        (SlowdownCause::Pausing, Node, "host n2", |site| paused(site, 10, 16.0, 48_000_000, 48_000_000)),
        (SlowdownCause::LinkRate, Fabric, LINK, |site| {
            narrow(site, 0, 1);
            steady(site, 10, 16.0);
        }),
        (SlowdownCause::Pcie, Node, "host n2", |site| {
            site.change("n2", 0, |info| info.pcie = Some(Pcie { width: 4, megatransfers: 16_000 }));
            steady(site, 10, 16.0);
        }),
        (SlowdownCause::Mtu, Configuration, LINK, |site| {
            site.change("n2", 0, |info| info.mtu = Some(1500));
            steady(site, 10, 16.0);
        }),
        (SlowdownCause::LinkErrors, Fabric, LINK, |site| {
            for _ in 0..10 {
                site.count("n2", 0, &[("symbol_error", 5000), ("out_of_sequence", 900)]);
                steady(site, 1, 16.0);
            }
        }),
    ];
    for (cause, verdict, suspect, onset) in cases {
        let mut site = Site::with_ports(6, 2, |_, _, info| {
            (info.mtu, info.pcie) = (Some(9000), Some(Pcie { width: 16, megatransfers: 16_000 }));
        });
        steady(&mut site, 15, 160.0);
        let began = site.now;
        onset(&mut site);
        for job in [running(&site), succeeded(&site)] {
            let slowed = judge(&site, &job, "");
            assert_says(&slowed, verdict, Medium, suspect);
            let slowdown = slowed.slowdown.as_ref().unwrap();
            assert_eq!((slowdown.cause, slowdown.traffic_share), (cause, Some(0.1)));
            assert!(
                (slowdown.since - began).abs() < MINUTE && slowdown.until.is_some() == job.ended.is_some(),
                "{slowdown:?}"
            );
            assert!(slowed.summary.contains("about 10% of its earlier traffic"), "{}", slowed.summary);
            assert!(slowed.chain.is_some() && !slowed.next_steps.is_empty() && slowed.failure_record.is_none());
        }
    }
}

#[test]
fn a_cause_that_was_there_throughout_counts_only_if_the_link_was_full() {
    for (rate, verdict) in [(95.0, Fabric), (20.0, NoFaultFound)] {
        let half = |host, _, info: &mut PortInfo| info.rate = Rate::from_lanes(if host == 2 { 2 } else { 4 }, "HDR");
        let mut site = Site::with_ports(6, 1, half);
        steady(&mut site, 20, rate);
        let diagnosis = judge(&site, &succeeded(&site), "");
        assert_eq!(diagnosis.verdict, verdict, "{diagnosis:#?}");
        assert_eq!(diagnosis.summary.contains("no earlier traffic"), verdict == Fabric);
        let amounts = diagnosis.slowdown.map(|it| (it.traffic_share, it.lost_seconds));
        assert_eq!(amounts, (verdict == Fabric).then_some((None, Some(600))));
    }
}

#[test]
fn a_fall_with_no_cause_a_cause_with_no_fall_and_the_two_apart_are_no_slowdown() {
    let stories: [fn(&mut Site); 6] = [
        |site| steady(site, 10, 16.0),
        |site| paused(site, 10, 160.0, 40_000_000, 0),
        |site| paused(site, 9, 0.0, 48_000_000, 0),
        |site| {
            steady(site, 10, 16.0);
            narrow(site, 0, 2);
            steady(site, 10, 16.0);
        },
        // The traffic stays low once the pauses have ended.
        |site| {
            paused(site, 5, 16.0, 48_000_000, 0);
            steady(site, 10, 16.0);
        },
        // The job has had such phases before, and leaves the narrow link far from full.
        |site| {
            steady(site, 10, 16.0);
            steady(site, 10, 160.0);
            narrow(site, 0, 2);
            steady(site, 10, 16.0);
        },
    ];
    for (number, story) in stories.into_iter().enumerate() {
        let mut site = Site::new(6, 1);
        steady(&mut site, 15, 160.0);
        story(&mut site);
        let diagnosis = judge(&site, &running(&site), "");
        assert_eq!((diagnosis.verdict, diagnosis.slowdown), (NoFaultFound, None), "story {number}");
    }
}

#[test]
fn a_bad_link_on_a_rail_that_the_job_does_not_use_is_no_cause() {
    let mut site = Site::new(6, 2);
    let first_rail = |rate: f64| move |_, rail| gigabits(if rail == 0 { rate } else { 0.0 });
    carry(&mut site, 15, first_rail(160.0));
    narrow(&mut site, 1, 1);
    carry(&mut site, 10, first_rail(16.0));
    assert_eq!(judge(&site, &succeeded(&site), "").verdict, NoFaultFound);
}

#[test]
fn a_switch_that_pauses_three_hosts_is_the_suspect_and_an_adapter_that_pauses_comes_before_its_victims() {
    for (pausing_us, verdict, suspect) in [(0, Fabric, "switch leaf1"), (48_000_000, Node, "host n5")] {
        let mut site = Site::new(6, 1);
        steady(&mut site, 15, 160.0);
        carry(&mut site, 10, |host, _| match host {
            1..=3 => Flow { paused_us: 48_000_000, ..gigabits(16.0) },
            5 => Flow { paused_us: pausing_us, pausing_us, ..gigabits(16.0) },
            _ => gigabits(16.0),
        });
        assert_says(&judge(&site, &running(&site), ""), verdict, Medium, suspect);
    }
}

#[test]
fn a_slowed_job_costs_its_cable_the_time_lost_and_keeps_the_verdict_of_its_own_bug() {
    let mut site = Site::new(6, 1);
    steady(&mut site, 30, 160.0);
    paused(&mut site, 40, 40.0, 48_000_000, 0);
    let passed = judge(&site, &succeeded(&site), "");
    assert!(owner::should_resubmit(&passed, Outcome::Succeeded, false).starts_with("No need"));
    let crashed = fail(&site, "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\nKeyError: 'x'\n");
    assert_eq!((crashed.verdict, crashed.slowdown.is_some()), (Application, true));
    let timed_out = JobUpdate { state: Some("timeout".into()), ..succeeded(&site) };
    let late = judge(&site, &timed_out, "");
    assert_says(&late, Fabric, Medium, LINK);

    let fabric = site.fabric();
    let link = fabric.link_of_port(PortId::of("n2", "mlx5_0", 1)).unwrap();
    for (run, diagnosis, minutes) in
        [(succeeded(&site), passed, 30.0), (job(&site, "n[1-6]", START), crashed, 30.0), (timed_out, late, 70.0)]
    {
        let job = Job { cluster: String::new(), id: "7".into(), attempt: 1, run };
        let blame = lost_time::share_out(&fabric, &[(job, Some(diagnosis))]);
        assert_eq!((blame.of_links[&link].job_hours * 60.0).round(), minutes);
    }
}

#[test]
fn the_traffic_of_a_large_job_is_folded_with_a_lagging_host_and_an_idle_rail_first() {
    let mut site = Site::new(60, 8);
    carry(&mut site, 12, |host, rail| match (host, rail) {
        (_, 5) => gigabits(0.0),
        (17, _) => gigabits(30.0),
        _ => gigabits(100.0),
    });
    let job = JobUpdate { nodes: "n[1-62]".parse().unwrap(), ..running(&site) };
    let TrafficMap { rows, .. } =
        with_case(&site, &job, |case| account_for(&case, &|_, _| true, &PortFlows::default()).1.traffic);
    let outline = Vec::from_iter(rows.iter().map(|row| (row.standing, row.host_count, row.rails.len())));
    assert_eq!(outline[..3], [(Standing::Lagging, 1, 7), (Standing::Idle, 60, 1), (Standing::Unobserved, 2, 0)]);
    assert_eq!(outline[3..], [(Standing::Ordinary, 59, 1); 7]);
    assert_eq!((&*rows[0].hosts, &*rows[1].rails[0], rows[2].cells[0]), ("n17", "mlx5_5", None));
}

#[test]
fn two_slow_links_that_follow_each_other_are_both_named() {
    let mut site = Site::new(6, 1);
    steady(&mut site, 20, 160.0);
    narrow(&mut site, 0, 1);
    steady(&mut site, 10, 45.0);
    site.change("n4", 0, |info| info.rate = Rate::from_lanes(1, "HDR"));
    steady(&mut site, 5, 45.0);
    narrow(&mut site, 0, 4);
    steady(&mut site, 20, 45.0);
    let slowed = judge(&site, &succeeded(&site), "");
    assert_eq!((slowed.verdict, slowed.suspects.len()), (Fabric, 2), "{slowed:#?}");
}

#[test]
fn a_port_that_is_paused_while_it_writes_a_checkpoint_has_not_slowed_the_job() {
    let mut site = Site::new(6, 1);
    let writing =
        Flow { received_bytes: 1_000_000, received_packets: 9_000_000, paused_us: 40_000_000, ..gigabits(24.0) };
    steady(&mut site, 20, 160.0);
    carry(&mut site, 8, |host, _| if host == 2 { writing } else { gigabits(0.0) });
    steady(&mut site, 20, 160.0);
    assert_eq!(judge(&site, &succeeded(&site), "").slowdown, None);
}

#[test]
fn a_full_link_explains_a_smaller_or_slower_fall_and_the_heavy_phases_of_a_job_with_light_ones() {
    let sliding = [vec![(6, 190.0), (4, 130.0)], vec![(15, 98.0)]];
    let phases = [vec![(6, 180.0), (8, 40.0)], vec![(5, 98.0), (8, 40.0), (5, 98.0), (8, 40.0)]];
    let unhindered = [vec![(10, 80.0)], vec![(15, 80.0)]];
    for ([before, after], minutes) in [(sliding, Some(15)), (phases, Some(10)), (unhindered, None)] {
        let mut site = Site::new(6, 1);
        before.into_iter().for_each(|(minutes, rate)| steady(&mut site, minutes, rate));
        narrow(&mut site, 0, 2);
        after.into_iter().for_each(|(minutes, rate)| steady(&mut site, minutes, rate));
        let diagnosis = judge(&site, &succeeded(&site), "");
        assert_eq!(diagnosis.slowdown.as_ref().map(|it| it.slowed_seconds / 60), minutes, "{diagnosis:#?}");
    }
}

#[test]
fn an_exception_that_the_program_caught_does_not_hide_the_link_that_hung_it() {
    let log =
        "Traceback (most recent call last):\n  File \"main.py\", line 2, in step\nValueError: bad shard\nretrying\n";
    let mut site = Site::new(6, 1);
    steady(&mut site, 20, 100.0);
    site.pull_cable("n2", 0);
    steady(&mut site, 15, 0.0);
    let cancelled = judge(&site, &JobUpdate { state: Some("cancelled".into()), ..succeeded(&site) }, log);
    assert_says(&cancelled, Fabric, Medium, LINK);
    assert!(evidence(&cancelled).contains("ValueError"), "{cancelled:#?}");
}

#[test]
fn a_time_limit_is_not_blamed_while_the_jobs_traffic_is_missing() {
    let mut site = Site::new(4, 1);
    steady(&mut site, 30, 100.0);
    let job = JobUpdate { state: Some("TIMEOUT".into()), ..succeeded(&site) };
    let verdict = |missing_traffic| with_case(&site, &job, |case| diagnose(&Case { missing_traffic, ..case }).verdict);
    assert_eq!([verdict(None), verdict(Some("the store is down"))], [Verdict::Configuration, Verdict::Inconclusive]);
}

#[test]
fn a_hung_job_whose_busy_minutes_are_lost_stays_hung_until_it_moves_data() {
    let mut site = Site::new(4, 1);
    let review = (site.now, crate::model::Activity::new(ActivityState::Hung, Some(site.now)));
    let state = |site: &Site| {
        with_case(site, &running(site), |case| {
            diagnose(&Case { last_review: Some(&review), ..case }).activity.unwrap().state
        })
    };
    carry(&mut site, 5, |_, _| Flow {
        received_packets: 6000,
        sent_bytes: 600_000,
        received_bytes: 600_000,
        ..gigabits(0.0)
    });
    assert_eq!([self::state(&site), state(&site)], [ActivityState::Active, ActivityState::Hung]);
    steady(&mut site, 3, 100.0);
    assert_eq!(state(&site), ActivityState::Active);
}
