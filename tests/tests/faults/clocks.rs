//! Clocks that are hours off, or that step.

use std::fs;
use std::path::Path;

use fabricwatch_core::model::{HOUR, MINUTE, Millis, Span};
use fabricwatch_tests::{Agent, Server, wait_until};
use tempfile::TempDir;

use crate::site::{Site, now, time_of};

/// Counts an error, and expects it to be dated by a clock that is `ahead` of the true one.
fn assert_dated_rightly(site: &mut Site, ahead: Millis) {
    let (api, before) = (site.server.client(), now());
    site.count_error();
    wait_until("the latest value", || {
        api.port("n01", "mlx5_0").is_some_and(|it| it["counters"]["symbol_error"] == site.errors)
    });
    let find = || api.list("/changes").into_iter().find(|change| change["to"] == site.errors);
    wait_until("the change", || find().is_some());
    let (change, plausible) = (find().unwrap(), Span::new(before + ahead, now() + ahead).widened(MINUTE, MINUTE));
    assert!(plausible.contains(time_of(&change["time"])) && plausible.contains(time_of(&change["since"])), "{change}");
}

/// An agent's own clock counts from the boot, so only a restart can make it step. The relay makes it step at will.
#[test]
fn an_agents_clock_may_be_hours_off_and_step() {
    let mut site = Site::start(&[]);
    for error in [5 * HOUR, -7 * HOUR, 0, 24 * 400 * HOUR] {
        site.relay.set_clock_error(error);
        assert_dated_rightly(&mut site, 0);
        site.agent.restart();
        assert_dated_rightly(&mut site, 0);
    }
    assert_eq!(site.assert_each_reading_once(), 9);
}

/// The wall clock of one server, through libfaketime.
struct WallClock(TempDir);

impl WallClock {
    fn ahead_by(lead: Millis) -> WallClock {
        let clock = WallClock(TempDir::new().unwrap());
        clock.set(lead);
        clock
    }

    fn set(&self, lead: Millis) {
        fs::write(self.0.path().join("next"), format!("{:+}\n", lead / 1000)).unwrap();
        fs::rename(self.0.path().join("next"), self.0.path().join("lead")).unwrap();
    }

    fn site(&self) -> Site {
        let debian = format!("/usr/lib/{}-linux-gnu/faketime", std::env::consts::ARCH);
        let mut places = [&debian, "/usr/lib64"].map(|dir| Path::new(dir).join("libfaketimeMT.so.1")).into_iter();
        let library = places.find(|path| path.exists()).expect("libfaketime is missing: run scripts/install test");
        let mut launcher = ["env", "FAKETIME_NO_CACHE=1", "DONT_FAKE_MONOTONIC=1"].map(String::from).to_vec();
        launcher.push(format!("LD_PRELOAD={}", library.display()));
        launcher.push(format!("FAKETIME_TIMESTAMP_FILE={}/lead", self.0.path().display()));
        Site::of(Server::start_under(launcher, &[]), |url, sysfs| Agent::start(url, "n01", sysfs, &[]))
    }
}

fn await_heard_at(site: &Site, ahead: Millis) {
    wait_until("the agent to be heard by the new clock", || {
        let host = site.server.client().list("/hosts").swap_remove(0);
        host["reporting"] == true && (time_of(&host["last_heard"]) - (now() + ahead)).abs() < MINUTE
    });
}

fn set_state(site: &Site, file: &str, wanted: &str) {
    site.port.set("state", file);
    await_state(site, wanted);
}

fn await_state(site: &Site, wanted: &str) {
    wait_until(wanted, || site.server.client().port("n01", "mlx5_0").is_some_and(|port| port["state"] == wanted));
}

#[test]
fn a_server_whose_clock_steps_forward_loses_nothing_and_calls_nobody_silent() {
    let clock = WallClock::ahead_by(0);
    let mut site = clock.site();
    assert_dated_rightly(&mut site, 0);
    clock.set(3 * HOUR);
    await_heard_at(&site, 3 * HOUR);
    assert_dated_rightly(&mut site, 3 * HOUR);
    assert_eq!(site.assert_each_reading_once(), 3);
    assert_eq!(site.server.client().list("/incidents").len(), 0);
}

#[test]
fn a_server_whose_clock_steps_back_still_sees_the_present() {
    for restarts in [false, true] {
        let clock = WallClock::ahead_by(3 * HOUR);
        let mut site = clock.site();
        assert_dated_rightly(&mut site, 3 * HOUR);
        clock.set(0);
        if restarts {
            site.restart_server();
        }
        await_heard_at(&site, 0);
        assert_dated_rightly(&mut site, 0);
        assert!(site.server.process.output().contains("behind its newest reading"));
        set_state(&site, "1: DOWN", "down");
        let api = site.server.client();
        wait_until("the alert", || api.list("/incidents").iter().any(|incident| incident["name"] == "LinkDown"));

        // The clock passes what was set aside, by which the port is active.
        clock.set(4 * HOUR);
        wait_until("the reload", || {
            site.server.process.output().matches("the clock jumped").count() > usize::from(!restarts)
        });
        await_heard_at(&site, 4 * HOUR);
        assert_eq!(site.assert_each_reading_once(), 3);
        await_state(&site, "down");
        site.restart_server();
        await_state(&site, "down");
        site.agent.process.kill();
        wait_until("the silence to show", || site.server.client().list("/hosts")[0]["reporting"] == false);
    }
}
