//! Kills the server and the agent, cuts connections, and finds every reading once.

use std::thread;
use std::time::Duration;

use fabricwatch_tests::{Fate, wait_until};

use crate::site::Site;

const SMALL_SPOOL: [&str; 2] = ["--spool-limit", "64KiB"];

#[test]
fn an_upload_whose_reply_is_lost_is_stored_once() {
    let mut site = Site::start(&[]);
    site.relay.set(Fate::ReplyLost);
    site.spool_error();
    site.relay.subject(2, Fate::ReplyLost);
    assert_eq!(site.assert_each_reading_once(), 2);
    assert!(site.relay.repeated() > 0);
}

#[test]
fn both_sides_die_between_a_commit_and_its_reply() {
    let mut site = Site::start(&[]);
    site.relay.set(Fate::ReplyLost);
    site.spool_error();
    wait_until("the commit", || site.server.client().list("/changes").len() == 1);
    site.agent.process.kill();
    site.restart_server();
    site.agent.restart();
    site.spool_error();
    assert_eq!(site.assert_each_reading_once(), 3);
}

#[test]
fn what_the_server_acknowledged_outlives_it() {
    let mut site = Site::start(&[]);
    for _ in 0..3 {
        site.spool_error();
        site.relay.subject(2, Fate::Delivered);
        site.restart_server();
    }
    assert_eq!(site.assert_each_reading_once(), 4);
}

#[test]
fn an_agent_that_keeps_dying_during_an_outage_loses_nothing() {
    let mut site = Site::start(&[]);
    site.relay.set(Fate::Lost);
    for _ in 0..4 {
        site.spool_error();
        site.agent.process.kill();
        // This one is counted while nobody watches.
        site.count_error();
        site.agent.restart();
        let change = format!("[{},{}]", site.errors - 1, site.errors);
        wait_until("the change since the last run", || site.spool_holds(&change));
    }
    assert_eq!(site.assert_each_reading_once(), 9);
}

#[test]
fn a_proxy_that_refuses_everything_costs_no_reading() {
    let mut site = Site::start(&[]);
    for status in [400, 413, 503, 302] {
        site.relay.set(Fate::Answered(status));
        site.spool_error();
        site.relay.subject(2, Fate::Answered(status));
        site.relay.subject(1, Fate::Delivered);
    }
    assert_eq!(site.assert_each_reading_once(), 5);
}

#[test]
fn one_passing_refusal_costs_no_reading() {
    let mut site = Site::start(&[]);
    site.relay.set(Fate::RefusedOnce("[0,1]"));
    site.spool_error();
    wait_until("the refused change", || site.server.client().list("/changes").len() == 1);
    assert_eq!(site.assert_each_reading_once(), 2);
}

fn kill_at_random(rounds: usize, seed: u64) {
    let (mut site, mut random) = (Site::start(&SMALL_SPOOL), fastrand::Rng::with_seed(seed));
    let (mut agents, mut servers) = (0, 0);
    for _ in 0..rounds {
        for _ in 0..random.u32(1..8) {
            site.count_error();
            // This spreads the kills over the programs' work; nothing depends on how long it takes.
            thread::sleep(Duration::from_millis(random.u64(0..60)));
        }
        match random.u32(0..7) {
            0..=2 => {
                site.agent.restart();
                agents += 1;
            }
            3..=4 => {
                site.server.process.kill();
                site.restart_server();
                servers += 1;
            }
            _ => site.relay.set(random.choice([Fate::Delivered, Fate::Lost, Fate::ReplyLost]).unwrap()),
        }
    }
    let (changes, repeated) = (site.assert_each_reading_once(), site.relay.repeated());
    assert_eq!(site.server.client().list("/hosts")[0]["losses"], serde_json::json!([]));
    println!("{agents} kills of the agent and {servers} of the server: {changes} changes, {repeated} repeated batches");
}

#[test]
fn kills_at_random_moments_lose_and_double_nothing() {
    kill_at_random(40, 2);
}

#[test]
#[ignore = "make soak runs it"]
fn hundreds_of_kills_lose_and_double_nothing() {
    kill_at_random(1000, 3);
}

#[test]
fn an_outage_that_fills_the_spool_costs_traffic_only_and_the_server_hears_of_it() {
    let mut site = Site::start(&SMALL_SPOOL);
    let busy: Vec<_> = (2..18).map(|number| site.sysfs.add_adapter(&format!("mlx5_{number}"), number)).collect();
    wait_until("the busy ports", || site.server.client().list("/ports").len() == 17);
    site.relay.set(Fate::Lost);
    site.spool_error();
    let mut words = 1_u64 << 50;
    wait_until("the spool to fill", || {
        words += 1;
        for (port, file) in busy.iter().flat_map(|port| [(port, "port_xmit_data"), (port, "port_rcv_data")]) {
            port.set(&format!("counters/{file}"), words);
        }
        site.spool_holds(r#""what":"traffic""#)
    });
    assert_eq!(site.assert_each_reading_once(), 2);
    let losses = site.server.client().list("/hosts")[0]["losses"].take();
    assert_eq!(losses.as_array().unwrap().iter().map(|loss| &loss["what"]).collect::<Vec<_>>(), ["traffic"]);
}
