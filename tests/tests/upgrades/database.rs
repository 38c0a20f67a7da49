use std::fs::{self, File};
use std::io;
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use fabricwatch::Settings;
use fabricwatch_core::links::Thresholds;
use fabricwatch_core::model::{MINUTE, Time};
use fabricwatch_tests::{Client, Embedded, Postgres, Process, listen_on, program, wait_for};
use flate2::read::GzDecoder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{fixture, json_fixture, time_of};

/// The database knows a receiver by a hash of its URL, so the test's must have the one that was recorded.
const RECEIVER: &str = "127.0.0.1:19471";

/// A copy of the released database.
struct Released(TempDir);

impl Released {
    fn unpack() -> Released {
        let folder = TempDir::new().unwrap();
        let mut packed = GzDecoder::new(File::open(fixture("fabricwatch.db.gz")).unwrap());
        io::copy(&mut packed, &mut File::create(folder.path().join("fabricwatch.db")).unwrap()).unwrap();
        Released(folder)
    }

    fn settings(&self) -> Settings {
        // The answers were recorded under that threshold.
        let thresholds = Thresholds { symbol_errors: 120.try_into().ok(), ..Thresholds::default() };
        Settings {
            database: format!("sqlite://{}/fabricwatch.db", self.0.path().display()),
            thresholds,
            ..Settings::default()
        }
    }

    fn open(&self, now: Time) -> (Embedded, Client) {
        let server = Embedded::start(self.settings(), now);
        let api = client(&server, "ADMIN");
        (server, api)
    }
}

fn client(server: &Embedded, role: &str) -> Client {
    let (tokens, variable) = (fs::read_to_string(fixture("tokens")).unwrap(), format!("FABRICWATCH_{role}_TOKEN="));
    Client::new(&server.url, tokens.lines().find_map(|line| line.strip_prefix(&variable)).unwrap())
}

fn recorded() -> Time {
    time_of(&fs::read_to_string(fixture("time")).unwrap().trim().into())
}

/// Today's answer may have more fields. Rates move a little, since the answers took a moment to collect.
#[track_caller]
fn assert_holds(today: &Value, then: &Value, path: &str) {
    match (today, then) {
        (_, Value::Object(then)) => {
            then.iter().for_each(|(key, it)| assert_holds(&today[key], it, &format!("{path}.{key}")))
        }
        (Value::Array(today), Value::Array(then)) if today.len() == then.len() => {
            today.iter().zip(then).for_each(|(today, then)| assert_holds(today, then, &format!("{path}[]")));
        }
        (Value::Number(today), Value::Number(then)) if today.is_f64() || then.is_f64() => {
            let (today, then) = (today.as_f64().unwrap(), then.as_f64().unwrap());
            assert!((today - then).abs() <= then / 100.0, "{path}: {today} was {then}");
        }
        _ => assert_eq!(today, then, "{path}"),
    }
}

fn assert_answers_as_released(api: &Client) {
    let totals = [
        ("hosts", 3),
        ("ports", 3),
        ("changes", 4),
        ("events", 1),
        ("processes", 2),
        ("kernel-log", 1),
        ("links", 6),
        ("retired", 1),
        ("baseline", 1),
        ("switches", 4),
    ];
    for (route, total) in totals {
        let today = api.get(&format!("/{route}"));
        assert_eq!(today["total"], total, "{route}");
        assert_holds(&today, &json_fixture(&format!("answers/{route}.json")), route);
    }
    assert_holds(&api.get("/topology"), &json_fixture("answers/topology.json"), "topology");
    let mut jobs = json_fixture("answers/jobs.json");
    // Wording and confidence may improve.
    for job in jobs["items"].as_array_mut().unwrap() {
        job.as_object_mut().unwrap().retain(|key, _| key != "summary" && key != "confidence");
        job["overruled"].as_object_mut().map(|ruling| ruling.remove("computed_summary"));
    }
    assert_holds(&api.get("/jobs"), &jobs, "jobs");
    for id in [71, 72] {
        let today = api.get(&format!("/jobs/{id}/diagnosis"));
        let then = json_fixture(&format!("answers/jobs_{id}_diagnosis.json"));
        assert_ne!(then["errors"], json!([]));
        ["verdict", "errors"].into_iter().for_each(|part| assert_holds(&today[part], &then[part], part));
        assert_holds(&today["suspects"][0]["ends"], &then["suspects"][0]["ends"], "suspects");
    }
}

#[test]
fn the_released_database_answers_as_it_did_also_after_a_checkpoint_and_a_restart() {
    let released = Released::unpack();
    let (server, api) = released.open(recorded());
    assert_answers_as_released(&api);
    server.run_due_tasks();
    server.checkpoint();
    assert_answers_as_released(&api);
    drop(server);
    let (_server, api) = released.open(recorded());
    assert_answers_as_released(&api);
    assert!(api.get("/trace?from=n1&to=n2").to_string().contains("spine1"));
    let pages = ["/", "/jobs", "/jobs/71", "/jobs/72", "/hosts/n1", "/fabric", "/cables", "/incidents", "/incidents/1"];
    for page in pages.into_iter().chain(["/receivers", "/metrics"]) {
        assert_eq!(api.request("GET", page, &[], b"").unwrap().0, 200, "{page}");
    }
}

#[test]
fn traffic_counts_once_whether_it_was_checkpointed_or_in_the_journal() {
    let released = Released::unpack();
    let (server, api) = released.open(recorded());
    assert_counts_traffic_once(&server, &api);
}

/// `n1` waited 5,000,000 ticks in job 71, before the checkpoint, and 4,000,000 after it.
fn assert_counts_traffic_once(server: &Embedded, api: &Client) {
    let job = &json_fixture("answers/jobs.json")["items"][1];
    let waiting_at = |now| {
        server.clock.set(now);
        api.list("/links?host=n1")[0]["congestion"]["wait_ticks_per_second"].as_f64().unwrap()
    };
    // Of the five minutes before each moment, in whole minutes, the agent ran for this many seconds.
    let windows = [(time_of(&job["ended"]), 10.843, 5e6), (recorded() + 2 * MINUTE, 232.888, 4e6)];
    for stage in ["as released", "rolled up"] {
        for (end, watched, ticks) in windows {
            assert_eq!((waiting_at(end) * watched).round(), ticks, "{stage}");
        }
        server.checkpoint();
    }
}

#[test]
fn the_released_database_can_be_copied_to_postgresql() {
    let (released, postgres) = (Released::unpack(), Postgres::start());
    drop(released.open(recorded()));
    let copy = program("fabricwatch").args(["copy-database", &released.settings().database, &postgres.url()]).output();
    assert!(copy.as_ref().unwrap().status.success(), "{copy:?}");
    let server = Embedded::start(Settings { database: postgres.url(), ..released.settings() }, recorded());
    assert_answers_as_released(&client(&server, "ADMIN"));
}

#[test]
fn the_released_postgresql_database_answers_as_it_did() {
    let (released, postgres) = (Released::unpack(), Postgres::start());
    let dump = released.0.path().join("postgres.sql");
    let mut packed = GzDecoder::new(File::open(fixture("postgres.sql.gz")).unwrap());
    io::copy(&mut packed, &mut File::create(&dump).unwrap()).unwrap();
    let restore = Command::new("psql").args(["-Xq", "-v", "ON_ERROR_STOP=1", &postgres.url(), "-f"]).arg(dump).output();
    assert!(restore.as_ref().unwrap().status.success(), "{restore:?}");
    let server = Embedded::start(Settings { database: postgres.url(), ..released.settings() }, recorded());
    let api = client(&server, "ADMIN");
    assert_answers_as_released(&api);
    assert_counts_traffic_once(&server, &api);
}

#[test]
fn tokens_keep_their_roles_and_a_batch_that_the_release_stored_is_a_repeat() {
    let released = Released::unpack();
    let (server, _) = released.open(recorded());
    let status = |role, method, path| client(&server, role).request(method, path, &[], b"").unwrap().0;
    assert_eq!([status("READ", "GET", "/api/v1/hosts"), status("AGENT", "GET", "/api/v1/hosts")], [200, 403]);
    assert_eq!(status("READ", "PUT", "/api/v1/baseline"), 403);
    let batches = [1, 2].map(|seq| json!({"seq": seq, "time": recorded()}));
    let upload = json!({"version": 1, "stream": "events", "host": "n2", "sent": recorded(), "batches": batches});
    let receipt = client(&server, "AGENT").post("/ingest", &upload.to_string());
    assert_eq!([&receipt["stored"], &receipt["repeated"]], [1, 1]);
}

#[test]
fn a_pending_alert_is_delivered_once_and_goes_on_as_the_same_incident() {
    let (sender, payloads) = mpsc::channel::<Value>();
    let url = listen_on(wait_for("the receiver's port", || TcpListener::bind(RECEIVER).ok()), move |request| {
        sender.send(serde_json::from_slice(&request.body).unwrap()).ok().map(|()| (200, String::new()))
    });
    let released = Released::unpack();
    let settings = Settings { webhooks: vec![format!("{url}/hook").parse().unwrap()], ..released.settings() };
    let server = Embedded::start(settings, recorded());
    let api = client(&server, "READ");
    assert_eq!(api.get("/incidents/2")["summary"], "50 QP errors on n2 within a minute");
    let waiting = &api.list("/deliveries")[0];
    assert_eq!(json!([waiting["incident"], waiting["state"], waiting["attempts"]]), json!([2, "waiting", 3]));
    for minutes in [0, 1, 6, 12] {
        server.clock.set(recorded() + minutes * MINUTE);
        server.run_due_tasks();
    }
    let alerts = payloads.try_iter().map(|mut payload| payload["alerts"][0].take());
    let bursts: Vec<_> = alerts.filter(|alert| alert["labels"]["alertname"] == "QpErrorBurst").collect();
    assert_eq!(bursts.iter().map(|alert| &alert["status"]).collect::<Vec<_>>(), ["firing", "resolved"]);
    assert_eq!(bursts[0]["fingerprint"], bursts[1]["fingerprint"]);
    assert_eq!(api.get("/incidents/2")["state"], "resolved");
}

#[test]
fn a_newer_database_is_refused_and_left_as_it_is() {
    let released = Released::unpack();
    let file = released.0.path().join("fabricwatch.db");
    let sqlite = |sql: &str| Command::new("sqlite3").arg(&file).arg(sql).output().expect("run scripts/install test");
    assert!(sqlite("INSERT INTO _sqlx_migrations VALUES (9999, 'later', 0, TRUE, x'', 0)").status.success());
    let before = sqlite(".dump").stdout;
    let mut serve = program("fabricwatch");
    let mut server = Process::spawn(serve.current_dir(&released.0).args(["serve", "--listen", "127.0.0.1:0"]));
    assert!(!server.wait().success());
    assert!(server.output().contains("schema version 9999, from a newer fabricwatch: upgrade this server"));
    assert!(sqlite(".dump").stdout == before);
}
