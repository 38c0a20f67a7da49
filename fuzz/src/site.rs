//! Does with parsed input what a server would.

use std::sync::{Arc, LazyLock};

use fabricwatch_core::links::{self, Baseline, Fabric, Layout, Thresholds};
use fabricwatch_core::logs::LogFacts;
use fabricwatch_core::model::{HOUR, JobUpdate, Time};
use fabricwatch_core::telemetry::{Observations, PortFlows};
use fabricwatch_core::topology::{Cabling, Routes, formats};
use fabricwatch_core::verdict::{self, Case};

/// When the seeds were written.
pub const NOW: Time = Time(1_798_232_210_000);

/// Four hosts on two leaves and two spines.
pub static SMALL: LazyLock<(Cabling, Arc<Routes>)> = LazyLock::new(|| {
    let import = formats::parse(include_bytes!("../seeds/routes/fat-tree"), None).expect("a sound file");
    let routes = Routes::default().updated(&import.routes, Time(0));
    (Cabling::default().updated(import.cables, true, Time(0)), Arc::new(routes))
});

pub fn small(seen: &Observations) -> Fabric {
    Fabric::build(&SMALL.0, seen, NOW).with_routes(SMALL.1.clone(), None)
}

pub fn failed_job() -> JobUpdate {
    let nodes = "n[1-4]".parse().expect("a hostlist");
    JobUpdate { nodes, started: NOW - HOUR, ended: Some(NOW), exit_code: Some(1), ..JobUpdate::default() }
}

/// The layout, the baseline, each link's health and some routes.
pub fn survey(fabric: &Fabric, seen: &Observations) {
    let thresholds = Thresholds::default();
    let health = |link: &links::Link| links::health(link, seen, NOW, &thresholds);
    fabric.links.iter().for_each(|link| _ = health(link));
    Layout::of(fabric);
    links::differences(Some(&Baseline::of(fabric, seen, NOW)), fabric, seen, NOW);
    let hosts: Vec<&str> = fabric.links.iter().filter_map(|link| link.host()).collect();
    for (from, to) in hosts.iter().zip(hosts.iter().rev()).take(4) {
        _ = fabric.trace(from, to, health);
    }
}

pub fn diagnose(fabric: &Fabric, seen: &Observations, flows: &PortFlows, job: &JobUpdate, facts: &LogFacts) {
    let thresholds = &Thresholds::default();
    let case = Case {
        last_review: None,
        link_tests: &Default::default(),
        servers_lost_at: &[],
        missing_traffic: None,
        flows,
        id: "71",
        job,
        now: NOW,
        has_log: true,
        has_all_hosts: true,
        log: facts,
        fabric,
        seen,
        thresholds,
        history: &Vec::new(),
    };
    let window = verdict::window(job, NOW, facts);
    assert!(window.from <= window.to);
    let (diagnosis, account) = verdict::account_for(&case, &|_, _| true, &Default::default());
    assert!(!diagnosis.summary.is_empty());
    serde_json::to_vec(&(diagnosis, account)).expect("it can be written");
}
