//! The built program against a stand-in server that records what it gets.

use std::process::Output;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use fabricwatch_core::model::{HOUR, JobUpdate};
use fabricwatch_core::wire::{self, Receipt, Upload};
use serde_json::{Value, json};

#[derive(Default)]
struct Seen {
    uploads: Vec<Upload>,
    jobs: Vec<JobUpdate>,
    logs: Vec<String>,
    /// The answers to the next uploads, the last first. After those it takes everything.
    answers: Vec<StatusCode>,
}

type Shared = Arc<Mutex<Seen>>;

async fn ingest(State(seen): State<Shared>, Json(upload): Json<Upload>) -> (StatusCode, Json<Receipt>) {
    let mut seen = seen.lock().unwrap();
    seen.uploads.push(upload);
    (seen.answers.pop().unwrap_or(StatusCode::OK), Json(Receipt::default()))
}

async fn ports(State(seen): State<Shared>) -> Json<Value> {
    let latest = seen.lock().unwrap().uploads.iter().flat_map(|upload| &upload.batches).map(|batch| batch.time).max();
    Json(json!({"items": Vec::from_iter(latest.map(|time| json!({"last_heard": time})))}))
}

async fn serve(answers: &[StatusCode]) -> (String, Shared) {
    let seen = Shared::new(Mutex::new(Seen { answers: answers.iter().rev().copied().collect(), ..Seen::default() }));
    let job = async |State(seen): State<Shared>, Json(job): Json<JobUpdate>| seen.lock().unwrap().jobs.push(job);
    let log = async |State(seen): State<Shared>, text: String| seen.lock().unwrap().logs.push(text);
    let router = Router::new()
        .route(wire::PATH, post(ingest))
        .route("/api/v1/ports", get(ports))
        .route("/api/v1/topology", post(async |_: String| ()))
        .route("/api/v1/jobs/{id}", put(job))
        .route("/api/v1/jobs/{id}/log", post(log))
        .with_state(seen.clone());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    (url, seen)
}

async fn sim(arguments: String) -> Output {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_fabricwatch-sim"));
    command.args(arguments.split(' ')).env("FABRICWATCH_TOKEN", "token");
    tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap()
}

#[tokio::test]
async fn the_demo_sends_a_marked_hour_and_a_second_run_repeats_none_of_it() {
    let (url, seen) = serve(&[]).await;
    assert!(sim(format!("demo --server {url} --history-only")).await.status.success());
    let (first_uploads, reached) = {
        let seen = seen.lock().unwrap();
        assert_eq!(seen.uploads.len(), 24);
        assert!(seen.uploads.iter().all(|upload| upload.simulated && upload.sent - upload.batches[0].time >= HOUR));
        assert!(seen.jobs.iter().all(|job| job.simulated));
        assert_eq!(seen.jobs.iter().filter(|job| job.failed()).count(), 2);
        for error in ["RETRY EXCEEDED", "REMOTE ACCESS"] {
            assert_eq!(seen.logs.iter().filter(|log| log.contains(error)).count(), 1);
        }
        (seen.uploads.len(), seen.uploads.iter().flat_map(|upload| &upload.batches).map(|b| b.time).max().unwrap())
    };

    assert!(sim(format!("demo --server {url} --history-only")).await.status.success());
    let seen = seen.lock().unwrap();
    let (first, second) = seen.uploads.split_at(first_uploads);
    assert_eq!((second.len(), seen.jobs.len()), (23, 6));
    assert!(second.iter().flat_map(|upload| &upload.batches).all(|batch| batch.time >= reached));
    assert!(second.iter().all(|new| first.iter().all(|old| old.stream != new.stream)));
}

#[tokio::test]
async fn load_moves_traffic_resends_after_a_busy_server_and_ends_when_refused() {
    let (url, seen) = serve(&[StatusCode::SERVICE_UNAVAILABLE, StatusCode::OK, StatusCode::UNAUTHORIZED]).await;
    let output = sim(format!("load --server {url} --nodes 1 --ports 3 --interval 100ms")).await;
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("401"));

    let seen = seen.lock().unwrap();
    let numbers: Vec<Vec<u64>> =
        seen.uploads.iter().map(|u| u.batches.iter().map(|batch| batch.seq).collect()).collect();
    assert_eq!(numbers, [vec![1], vec![1, 2], vec![3]]);
    let sizes: Vec<_> =
        seen.uploads[0].batches[0].ports.iter().map(|p| p.snapshot.as_ref().unwrap().counters.len()).collect();
    assert_eq!(sizes, [40, 40, 40]);
    let moved = seen.uploads[2].batches[0].ports.iter().flat_map(|port| port.changes.iter());
    assert_eq!(moved.filter(|(counter, _)| counter.name() == "port_xmit_data").count(), 3);
}

#[tokio::test]
async fn bad_usage_names_its_cause() {
    let (url, _) = serve(&[]).await;
    for (arguments, cause) in [
        (format!("load --server {url} --nodes 1 --interval 1ms"), "from 100ms"),
        (format!("large --server {url} --history 1h"), "from 2h to 30d"),
        (format!("load --server {url} --nodes 0"), "--nodes"),
        (format!("demo --server {}", url.replace("http://", "")), "http://"),
    ] {
        let output = sim(arguments).await;
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}
