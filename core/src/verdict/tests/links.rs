//! What counters, events and settings say.

use super::*;

#[test]
fn errors_on_the_peers_cable_name_both_its_ends() {
    let mut site = Site::new(6, 1);
    site.count("n4", 0, LINK_ERRORS);
    site.count("n1", 0, GAVE_UP);
    assert_says(&fail(&site, &openib("n1.local", "N4", 12)), Fabric, High, "link n4 mlx5_0:1 ↔ leaf2 port 1");
}

#[test]
fn retry_exceeded_alone_is_inconclusive_and_lists_what_was_and_was_not_seen() {
    let mut site = Site::new(6, 1);
    site.count("n1", 0, GAVE_UP);
    let diagnosis = fail(&site, &openib("n1", "n4", 12));
    assert_eq!(diagnosis.verdict, Inconclusive);
    assert!(evidence(&diagnosis).contains("Examined 2 links"), "{diagnosis:#?}");
    assert!(diagnosis.missing.concat().contains("4 links between switches"), "{diagnosis:#?}");
}

#[test]
fn a_link_off_the_path_is_not_blamed() {
    let mut site = Site::new(6, 2);
    site.count("n3", 0, LINK_ERRORS);
    site.pull_cable("n6", 0);
    site.count("n4", 1, LINK_ERRORS);
    assert_eq!(fail(&site, &ucx_retry("n1", "mlx5_0", "dlid=104")).verdict, Inconclusive);
    let other_rail = fail(&site, &ucx_retry("n1", "mlx5_1", "dlid=204"));
    assert_says(&other_rail, Fabric, High, "link n4 mlx5_1:1 ↔ leaf2 port 11");
}

#[test]
fn the_senders_counters_tell_the_rail() {
    let mut site = Site::new(6, 2);
    site.count("n4", 1, LINK_ERRORS);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).confidence, Medium);
    site.count("n1", 0, GAVE_UP);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Inconclusive);
}

#[test]
fn trouble_at_another_time_is_not_the_cause() {
    let mut site = Site::new(6, 1);
    site.count("n4", 0, &[("link_downed", 1), ("symbol_error", 5000)]);
    site.pass(10 * SECOND);
    let started = site.now;
    site.pass(10 * SECOND);
    let later_job = job(&site, "n[1-6]", started);
    site.pass(10 * SECOND);
    site.pull_cable("n1", 0);
    assert_eq!(judge(&site, &later_job, &openib("n1", "n4", 12)).verdict, Inconclusive);

    let mut site = Site::new(6, 1);
    site.count("n4", 0, &[("link_downed", 1)]);
    site.pass(HOUR);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).confidence, Low);
    site.count("n1", 0, GAVE_UP);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Inconclusive);
}

#[test]
fn a_link_that_is_always_noisy_is_weak_evidence_until_it_surges() {
    let mut site = Site::new(6, 1);
    for _ in 0..60 {
        site.pass(MINUTE);
        site.count("n4", 0, &[("symbol_error", 200)]);
    }
    site.count("n1", 0, GAVE_UP);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).confidence, Low);
    site.count("n4", 0, &[("symbol_error", 30_000)]);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).confidence, High);
}

#[test]
fn a_reply_proves_the_path_however_noisy() {
    let mut site = Site::new(6, 1);
    site.count("n2", 0, LINK_ERRORS);
    assert_says(&fail(&site, &openib("n1", "n2", 10)), Application, Medium, "program solver");
    site.count("n2", 0, &[("resp_remote_access_errors", 1)]);
    assert_says(&fail(&site, &openib("n1", "n2", 10)), Application, High, "program solver");
}

#[test]
fn a_flush_or_a_local_status_takes_its_cause_from_a_link_down_and_not_from_errors() {
    let mut site = Site::new(6, 1);
    site.count("n1", 0, LINK_ERRORS);
    assert_eq!(fail(&site, &openib("n1", "n2", 5)).verdict, Inconclusive);
    site.pull_cable("n1", 0);
    assert_says(&fail(&site, &openib("n1", "n2", 5)), Fabric, High, "link n1 mlx5_0:1 ↔ leaf1 port 1");
    assert_says(&fail(&site, &openib("n1", "n2", 2)), Fabric, Medium, "link n1 mlx5_0:1 ↔ leaf1 port 1");
}

#[test]
fn a_crash_explains_the_retries_only_if_it_came_first() {
    let mut site = Site::new(6, 1);
    site.count("n4", 0, LINK_ERRORS);
    let crash = "[n4:51 :0:51] Caught signal 11 (Segmentation fault: address not mapped to object at address 0x8)\n";
    let retry = ucx_retry("n1", "mlx5_0", "dlid=104");
    assert_eq!(fail(&site, &format!("{crash}{retry}")).verdict, Application);
    assert_eq!(fail(&site, &format!("{retry}{crash}")).verdict, Fabric);
}

#[test]
fn a_host_that_restarts_is_the_cause_and_its_link_is_not() {
    let mut site = Site::new(6, 1);
    site.pull_cable("n4", 0);
    site.silence("n4");
    site.pass(20 * SECOND);
    site.count("n1", 0, GAVE_UP);
    let job = job(&site, "n[1-6]", START);
    site.reboot("n4", 3 * MINUTE);
    assert_says(&judge(&site, &job, &openib("n1", "n4", 12)), Node, High, "host n4");
}

#[test]
fn a_fatal_adapter_outranks_the_link_that_it_took_down() {
    let mut site = Site::new(6, 1);
    site.event("n4", 0, AsyncEvent::DEVICE_FATAL);
    site.pull_cable("n4", 0);
    assert_says(&fail(&site, &openib("n1", "n4", 12)), Node, High, "host n4");
}

#[test]
fn ends_with_no_partition_in_common_are_a_matter_of_configuration() {
    let limited = |hosts: &'static [usize]| {
        let site = Site::with_ports(6, 1, |host, _, port| {
            port.pkeys = vec![if hosts.contains(&host) { 0x7fff } else { 0xffff }]
        });
        fail(&site, &openib("n1", "n4", 12))
    };
    assert_says(&limited(&[1, 4]), Configuration, High, "setting P_Key");
    assert_eq!(limited(&[4]).verdict, Inconclusive);
}

#[test]
fn frame_sizes_clash_only_where_they_give_different_path_mtus() {
    let with_mtu = |mtu: u32| {
        let site = Site::with_ports(6, 1, |host, _, port| port.mtu = Some(if host == 4 { mtu } else { 9000 }));
        fail(&site, &openib("n1", "n4", 12))
    };
    assert_says(&with_mtu(1500), Configuration, Medium, "setting MTU");
    assert_eq!(with_mtu(1500).suspects[1].to_string(), "host n4");
    assert_eq!(with_mtu(4200).verdict, Inconclusive);
}

#[test]
fn waiting_is_no_fault_and_discards_are() {
    let mut site = Site::new(6, 1);
    site.count("n1", 0, &[("port_xmit_wait", 1_000_000_000)]);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Inconclusive);
    site.count("n1", 0, &[("port_xmit_discards", 900)]);
    assert_says(&fail(&site, &openib("n1", "n4", 12)), Fabric, Medium, "link n1 mlx5_0:1 ↔ leaf1 port 1");
}

#[test]
fn a_silent_or_saturated_peer_is_missing_and_not_clean() {
    let mut site = Site::new(6, 1);
    site.count("n5", 0, &[("symbol_error", 65535)]);
    site.silence("n4");
    site.pass(HOUR);
    for (peer, note) in [("n4", "The agent on n4 was silent"), ("n5", "n5 mlx5_0:1, symbol_error was saturated")] {
        let diagnosis = fail(&site, &openib("n1", peer, 12));
        assert!(diagnosis.missing.concat().contains(note), "{diagnosis:#?}");
        assert!(evidence(&diagnosis).contains("Examined 1 link "), "{diagnosis:#?}");
    }
}

#[test]
fn link_errors_are_not_certain_while_the_peer_is_unwatched() {
    let mut site = Site::new(6, 1);
    site.silence("n4");
    site.pass(MINUTE);
    site.count("n1", 0, LINK_ERRORS);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).confidence, Medium);
}

#[test]
fn a_job_that_prints_nothing_is_judged_by_its_adapters_and_never_with_high_confidence() {
    let mut site = Site::new(6, 1);
    assert_eq!(fail(&site, "").verdict, Inconclusive);
    assert_eq!(fail(&site, "step 1\n").verdict, Inconclusive);
    site.pull_cable("n2", 0);
    site.count("n1", 0, GAVE_UP);
    assert_says(&judge(&site, &job(&site, "n[1-2]", START), ""), Fabric, Medium, "link n2 mlx5_0:1 ↔ leaf1 port 2");
    let passed = JobUpdate { exit_code: Some(0), ..job(&site, "n[1-2]", START) };
    assert_eq!(judge(&site, &passed, "step 1\n").verdict, NoFaultFound);
}

#[test]
fn a_peer_is_found_by_its_gid_or_its_address() {
    let mut site = Site::new(6, 1);
    site.pull_cable("n5", 0);
    for peer in ["dgid=fe80::150", "dgid=::ffff:10.0.0.5"] {
        let diagnosis = fail(&site, &ucx_retry("n1", "mlx5_0", &format!("dlid=0 {peer}")));
        assert_says(&diagnosis, Fabric, High, "link n5 mlx5_0:1 ↔ leaf2 port 2");
        assert!(diagnosis.summary.contains("talking to n5"), "{}", diagnosis.summary);
    }
}

#[test]
fn what_began_after_the_error_did_not_cause_it() {
    let mut site = Site::new(6, 1);
    site.count("n1", 0, GAVE_UP);
    site.pass(5 * SECOND);
    site.count("n4", 0, LINK_ERRORS);
    site.pull_cable("n4", 0);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Inconclusive);
}

#[test]
fn a_pulled_cable_explains_an_abort_that_reached_the_log_first() {
    let mut site = Site::new(6, 1);
    site.pull_cable("n4", 0);
    let abort = "MPI_ABORT was invoked on rank 2 in communicator MPI_COMM_WORLD\nwith errorcode 1.\n";
    assert_eq!(fail(&site, abort).verdict, Application);
    let diagnosis = fail(&site, &format!("{abort}{}", openib("n1", "n4", 12)));
    assert_says(&diagnosis, Fabric, Medium, "link n4 mlx5_0:1 ↔ leaf2 port 1");
}

#[test]
fn a_flap_excuses_no_refusal_that_came_later_or_at_the_other_end_and_no_silent_exit() {
    let mut site = Site::new(6, 1);
    site.count("n4", 0, &[("link_downed", 1)]);
    assert_eq!(fail(&site, &openib("n1", "n4", 2)).verdict, Application);
    assert_eq!(fail(&site, "no such input\n").verdict, Inconclusive);
    site.pass(30 * SECOND);
    assert_eq!(fail(&site, &openib("n1", "n4", 10)).verdict, Application);
}

#[test]
fn few_errors_and_traffic_within_one_host_are_weak_evidence() {
    let mut site = Site::new(6, 1);
    site.count("n4", 0, &[("excessive_buffer_overrun_errors", 1)]);
    site.count("n2", 0, &[("link_downed", 1)]);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).confidence, Low);
    assert_eq!(fail(&site, &openib("n2", "n2", 12)).confidence, Low);
}

#[test]
fn an_unnamed_sender_on_the_peers_host_may_have_used_another_adapter() {
    let mut site = Site::new(6, 2);
    site.pull_cable("n1", 1);
    let unnamed = "[n1:7 :0:7] rc_verbs_iface.c:121 send completion with error: transport retry counter exceeded \
        [qpn 0x11 wrid 0x0vendor_err 0x0]\n[n1:7 :0:7] rc_verbs_iface.c:121 [rqpn 0x11 dlid=201 sl=0 port=1 src_path_bits=0]\n";
    let diagnosis = fail(&site, unnamed);
    assert_eq!(diagnosis.verdict, Fabric, "{diagnosis:#?}");
    assert!(!evidence(&diagnosis).contains("inside one adapter"), "{diagnosis:#?}");
}

#[test]
fn an_agent_that_falls_silent_with_its_server_says_nothing_of_its_host() {
    let mut site = Site::new(6, 1);
    site.pass(10 * MINUTE);
    let lost = site.now;
    site.silence("n4");
    site.pass(25 * SECOND);
    let mut reader = Reader::default();
    reader.feed(openib("n1", "n4", 12).as_bytes());
    let (log, job) = (&reader.finish(), job(&site, "n[1-6]", START));
    let diagnosis = |site: &Site, servers_lost_at: &[Time]| {
        super::pace::with_case(site, &job, |case| diagnose(&Case { log, has_log: true, servers_lost_at, ..case }))
    };
    let losses = [&[][..], &[lost], &[lost - 5 * MINUTE]];
    assert_eq!(losses.map(|it| diagnosis(&site, it).verdict), [Verdict::Node, Inconclusive, Inconclusive]);
    site.pass(2 * MINUTE);
    assert_eq!(losses.map(|it| diagnosis(&site, it).verdict), [Verdict::Node, Inconclusive, Verdict::Node]);
}

#[test]
fn a_link_is_not_clean_if_its_agent_stopped_seconds_before_the_error() {
    let mut site = Site::new(2, 1);
    site.pass(10 * MINUTE);
    site.silence("n2");
    site.pass(5 * SECOND);
    let job = job(&site, "n[1-2]", START);
    site.pass(MINUTE);
    let diagnosis = judge(&site, &job, &openib("n1", "n2", 12));
    let state = |host| diagnosis.links_examined.iter().find(|link| link.ends[0].node == host).unwrap().state;
    assert_eq!(["n1", "n2"].map(state), [crate::model::ExaminedState::Clean, crate::model::ExaminedState::Unobserved]);
    assert!(diagnosis.missing.iter().any(|note| note.starts_with("The agent on n2 was silent")), "{diagnosis:?}");
}

#[test]
fn a_link_is_not_clean_until_its_reading_of_the_time_of_the_error_has_arrived() {
    use crate::model::ExaminedState::{Clean, Unobserved};
    let mut site = Site::new(2, 1);
    site.pass(10 * MINUTE);
    site.silence("n2");
    site.pass(5 * SECOND);
    let diagnosis = judge(&site, &job(&site, "n[1-2]", START), &openib("n1", "n2", 12));
    let state = |host| diagnosis.links_examined.iter().find(|link| link.ends[0].node == host).unwrap().state;
    assert_eq!(["n1", "n2"].map(state), [Clean, Unobserved]);
    let notes =
        Vec::from_iter(diagnosis.missing.iter().filter(|note| note.contains("of n2") || note.contains("silent")));
    assert_eq!(notes, ["The readings of n2 from the time of the failure: they have not arrived yet."]);
}
