//! Fills a real file system under the server.

use std::fs;
use std::process::Command;

use fabricwatch_tests::{Agent, Client, Postgres, Server, SmallDisk, wait_for, wait_until};
use serde_json::json;

use crate::site::Site;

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
    wait_until("the agent to be told", || site.agent.process.output().contains(FULL));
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
