//! Fills a real file system under the server, and under an agent.

use std::fs;
use std::process::Command;

use fabricwatch_tests::{
    AGENT_TOKEN, Agent, Client, Fate, Postgres, Process, Server, SmallDisk, Sysfs, program_under, wait_for, wait_until,
};
use serde_json::json;

use crate::site::{Site, await_baseline, stored_changes};

const FULL: &str = "disk is full";

fn put_job(api: &Client, id: &str) -> (u16, String) {
    let job = json!({"nodes": "n01", "started": "2026-01-01T00:00:00Z", "ended": "2026-01-01T01:00:00Z"});
    api.request("PUT", &format!("/api/v1/jobs/{id}"), &[], job.to_string().as_bytes()).unwrap()
}

/// What room is left in the files' last pages is used up first. Returns how many jobs that took.
fn put_jobs_until_refused(api: &Client, prefix: &str) -> usize {
    let mut stored = 0;
    let (status, text) = wait_for("a refusal", || {
        let answer = put_job(api, &format!("{prefix}{stored}"));
        stored += usize::from(answer.0 == 200);
        Some(answer).filter(|answer| answer.0 != 200)
    });
    assert!(status == 503 && text.contains(FULL), "{status} {text}");
    stored
}

fn assert_sound(disk: &SmallDisk) {
    let copy = tempfile::tempdir().unwrap();
    for name in ["fabricwatch.db", "fabricwatch.db-wal"] {
        fs::copy(disk.path().join(name), copy.path().join(name)).unwrap();
    }
    let mut check = Command::new("sqlite3");
    check.arg(copy.path().join("fabricwatch.db")).arg("PRAGMA integrity_check; PRAGMA foreign_key_check");
    assert_eq!(String::from_utf8_lossy(&check.output().expect("run scripts/install test").stdout), "ok\n");
}

fn site_on(disk: &SmallDisk) -> Site {
    Site::of(Server::start_on(disk), |url, sysfs| Agent::start(url, "n01", sysfs, &[]))
}

#[test]
fn a_server_on_a_full_disk_refuses_writes_serves_reads_and_catches_up() {
    let Some(disk) = SmallDisk::mount() else { return };
    let mut site = site_on(&disk);
    let api = site.server.client();
    assert_eq!(put_job(&api, "before").0, 200);
    disk.fill();
    let stored = put_jobs_until_refused(&api, "filling");
    wait_until("the agent to be refused", || site.agent.process.output().contains(FULL));
    (0..3).for_each(|_| site.spool_error());

    // This is too large for SQLite's cache, so it fails in the middle of its transaction and not at the commit.
    let log = "Segmentation fault (core dumped)\n".repeat(100_000);
    let ruling = json!({"verdict": "node", "note": "riser ".repeat(600)}).to_string();
    for (method, route, body) in [("POST", "log", log), ("PUT", "ruling", ruling)] {
        let (status, text) =
            api.request(method, &format!("/api/v1/jobs/before/{route}"), &[], body.as_bytes()).unwrap();
        assert!(status == 503 && text.contains(FULL), "{route}: {status} {text}");
    }
    for path in ["/metrics", "/readyz", "/", "/jobs/before", "/api/v1/links", "/api/v1/jobs/before/diagnosis"] {
        assert_eq!(api.request("GET", path, &[], b"").unwrap().0, 200, "{path}");
    }
    let log = site.server.process.output();
    assert!(log.matches("ERROR").count() == 1 && log.contains(FULL), "{log}");

    disk.free();
    assert_eq!(site.assert_each_reading_once(), 4);
    assert_eq!(put_job(&api, "after").0, 200);
    assert_eq!(api.list("/jobs").len(), stored + 2);
    assert!(api.get("/jobs/before/diagnosis")["overruled"].is_null());
    site.server.process.kill();
    assert_sound(&disk);
}

#[test]
fn a_server_that_is_killed_on_a_full_disk_starts_again_and_loses_nothing() {
    let Some(disk) = SmallDisk::mount() else { return };
    let (mut site, mut stored) = (site_on(&disk), 0);
    for round in ["a", "b"] {
        disk.fill();
        stored += put_jobs_until_refused(&site.server.client(), round);
        site.spool_error();
        site.restart_server();
        assert_eq!(site.server.client().list("/jobs").len(), stored);
        disk.free();
    }
    assert_eq!(site.assert_each_reading_once(), 3);
    site.server.process.kill();
    assert_sound(&disk);
}

/// A trigger raises the error that PostgreSQL gives when it cannot extend a table.
#[test]
fn postgresql_saying_that_its_disk_is_full_is_passed_on() {
    let postgres = Postgres::start();
    let server = Server::start(&["--database", &postgres.url()]);
    postgres.query(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_room BEFORE INSERT ON jobs EXECUTE FUNCTION no_room()",
    );
    assert_eq!(put_jobs_until_refused(&server.client(), "a"), 0);
    postgres.query("DROP TRIGGER no_room ON jobs");
    assert_eq!(put_job(&server.client(), "a").0, 200);
}

fn fill_under_agent(disk: &SmallDisk) -> Site {
    let site = Site::of(Server::start(&[]), |url, sysfs| Agent::start_in(&disk.path(), url, "n01", sysfs, &[]));
    disk.fill();
    let mut words = 0;
    wait_until("the spool to fail", || {
        words += 1;
        site.port.set("counters/port_xmit_data", words);
        site.source("spool")["state"] == "failing"
    });
    site
}

#[test]
fn an_agent_on_a_full_disk_says_so_holds_its_readings_and_spools_them_once_there_is_room() {
    let Some(disk) = SmallDisk::mount() else { return };
    let mut site = fill_under_agent(&disk);
    assert!(site.source("spool")["reason"].as_str().unwrap().contains("No space left"));
    site.count_error();
    stored_changes_reach(&site, 1);
    site.relay.set(Fate::Lost);
    site.count_error();
    site.relay.subject(3, Fate::Lost);
    disk.free();
    wait_until("the agent to use its disk again", || site.agent.process.output().matches("spool: working").count() > 1);
    site.spool_error();
    site.agent.restart();
    assert!(site.assert_each_reading_once() >= 3);
    assert_eq!(site.server.client().list("/hosts")[0]["losses"], json!([]));
}

fn stored_changes_reach(site: &Site, count: usize) {
    wait_until("a change", || site.server.client().list("/changes").len() >= count);
}

/// It cannot note where it stopped, so what is counted until its next run is lost.
#[test]
fn an_agent_that_restarts_on_a_full_disk_reports_and_doubles_nothing() {
    let Some(disk) = SmallDisk::mount() else { return };
    let mut site = fill_under_agent(&disk);
    site.count_error();
    stored_changes_reach(&site, 1);
    site.agent.process.kill();
    site.count_error();
    site.agent.restart();
    let api = site.server.client();
    wait_until("the new baseline", || api.port("n01", "mlx5_0").unwrap()["counters"]["symbol_error"] == 2);
    site.count_error();
    disk.free();
    wait_until("the spool to work", || site.source("spool")["state"] == "working");
    assert_eq!(stored_changes(&api, "n01", &site.agent, 3), [(0, 1), (2, 3)]);
}

#[test]
fn a_log_that_cannot_be_written_stops_neither_program() {
    let bash = |script: &str| ["bash", "-c", script, "-"].map(String::from).to_vec();
    // The test must first learn where it listens.
    let mut server = Server::start_under(bash(r#"exec "$@" 2> >(sed '/listening on/q'; exec <&-; echo closed)"#), &[]);
    server.process.wait_for_line("closed");
    server.process.hang_up();
    let (sysfs, state) = (Sysfs::default(), tempfile::tempdir().unwrap());
    let (port, api) = (sysfs.add_adapter("mlx5_0", 1), server.client());
    let mut command = program_under(&bash(r#"exec "$@" 2>/dev/full"#), "fabricwatch-agent");
    command.args(["--server", &server.url, "--hostname", "n01", "--interval", "100ms", "--no-probe"]);
    command.arg("--sysfs").arg(sysfs.root()).arg("--dev").arg(sysfs.dev()).arg("--state-dir").arg(state.path());
    let mut agent = Process::spawn(command.env("FABRICWATCH_TOKEN", AGENT_TOKEN));
    await_baseline(&api, "n01");
    port.set("counters/symbol_error", 1);
    wait_until("the change", || api.list("/changes").len() == 1);
    assert!(agent.terminate().success() && server.process.terminate().success());
}
