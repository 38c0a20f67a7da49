//! A server that stops in the middle of a write holds up only the hosts and jobs that it was writing.

use std::time::Duration;

use fabricwatch_core::model::{JobUpdate, Time};
use fabricwatch_store::{Entry, Lock, Store};

use super::*;

fn upload(server: &Server, host: &str, job: Option<&str>) -> u16 {
    let now = "2024-01-01T00:00:00Z";
    let jobs = Vec::from_iter(job.map(|id| json!({"cluster": "", "id": id, "run": {"nodes": host, "started": now}})));
    let batch =
        json!({"seq": 1, "time": now, "jobs": jobs, "kernel_lines": [{"time": now, "text": "\"a\", {b} \\ NULL"}]});
    let upload = json!({"version": 1, "stream": "s", "host": host, "sent": now, "batches": [batch]});
    server.client().request("POST", fabricwatch_core::wire::PATH, &[], upload.to_string().as_bytes()).unwrap().0
}

#[test]
fn an_open_write_holds_up_no_other_host_or_job_and_no_alert() {
    let (postgres, webhook, runtime) = (Postgres::start(), Webhook::start(0), tokio::runtime::Runtime::new().unwrap());
    let server = serve(&postgres, &["--webhook", &webhook.url]);
    let node = Node::start("n01", 1, &[&server]);
    // Dropping a transaction needs the runtime, also when the test fails.
    let _entered = runtime.enter();
    let frozen = runtime.block_on(async {
        let store = Store::open(&postgres.url()).await.unwrap();
        let mut writing = store.write_under(Lock::AsNeeded(Duration::from_secs(5))).await.unwrap();
        assert!(writing.lock_hosts(&["held.example"]).await.unwrap().is_empty());
        let run = JobUpdate { nodes: "held".parse().unwrap(), ..JobUpdate::default() };
        writing.put_job("", "1", &run, Time(0)).await.unwrap();
        writing.lock(Lock::Site).await.unwrap();
        writing.journal(&[Entry::ExpectationsChanged]).unwrap();
        writing
    });

    let sent = [("held", None), ("n02", Some("1")), ("n03", None), ("n04", Some("2"))];
    let statuses = thread::scope(|scope| {
        sent.map(|(host, job)| {
            scope.spawn({
                let server = &server;
                move || upload(server, host, job)
            })
        })
        .map(|it| it.join().unwrap())
    });
    assert_eq!(statuses, [503, 503, 200, 200]);
    thread::scope(|scope| {
        let held = scope.spawn(|| put_job(&server, "1"));
        put_job(&server, "3");
        node.port.set("state", "1: DOWN");
        node.port.set("phys_state", "2: Polling");
        wait_until("the alert and the diagnosis", || {
            !webhook.payloads().is_empty()
                && postgres.query("SELECT id FROM jobs JOIN diagnoses ON job = key WHERE id = '3'") == "3"
        });
        assert!(!held.is_finished());

        // It was still open throughout, or this would fail.
        runtime.block_on(frozen.commit()).unwrap();
    });
    assert_eq!(sent.map(|(host, job)| upload(&server, host, job)), [200; 4]);
    assert_eq!(postgres.query("SELECT COUNT(*), MIN(text) FROM kernel_lines"), r#"4|"a", {b} \ NULL"#);
    assert_eq!(postgres.query("SELECT MAX(id) - MIN(id) + 1 = COUNT(*) AND MIN(id) > 0 FROM journal"), "t");
}

#[test]
fn a_server_that_stops_without_a_word_counts_as_lost_until_it_is_back() {
    let (postgres, runtime) = (Postgres::start(), tokio::runtime::Runtime::new().unwrap());
    runtime.block_on(async {
        let store = Store::open(&postgres.url()).await.unwrap();
        for server in ["frozen", "stopped"] {
            store.note_running(server, Time(if server == "frozen" { 100_000 } else { 99_000 })).await.unwrap();
        }
        store.release_lease("stopped").await.unwrap();
        for (now, lost) in [(102_000, vec![]), (110_000, vec![Time(100_000)]), (900_000, vec![Time(100_000)])] {
            assert_eq!(store.servers_lost_at(Time(now)).await.unwrap(), lost);
        }
        store.note_running("frozen", Time(900_000)).await.unwrap();
        assert_eq!(store.servers_lost_at(Time(901_000)).await.unwrap(), []);
    });
}
