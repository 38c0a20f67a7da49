//! The limit on a job's hosts, by each way in.

use axum::http::StatusCode;
use fabricwatch_core::backfill::JOBS_PATH;
use fabricwatch_core::model::MINUTE;
use serde_json::json;

use crate::site::{INTERVAL, START, Site, request_by, retry_exceeded};

const REFUSAL: &str = "the job names more than 100000 hosts";

#[tokio::test]
async fn a_job_with_too_many_hosts_is_refused_with_the_limit() {
    let site = Site::new().await;
    for nodes in ["n[0-100000]", "n[1-1000000]", "n[1-1000]x[1-1000000]"] {
        let step = json!({"id": "0", "nodes": nodes, "started": START});
        for (method, path, body) in [
            ("PUT", "/api/v1/jobs/7", json!({"nodes": nodes, "started": START})),
            ("PUT", "/api/v1/jobs/7", json!({"nodes": "n1", "started": START, "steps": [step]})),
            (
                "POST",
                JOBS_PATH,
                json!([{"cluster": "", "id": "7", "run": {"nodes": nodes, "started": START - MINUTE, "ended": START}}]),
            ),
        ] {
            let (status, answer) = site.send(request_by("admin", method, path), body.to_string()).await;
            assert!(status.is_client_error() && answer.to_string().contains(REFUSAL), "{body}: {status} {answer}");
        }
    }
    assert_eq!(site.get("/api/v1/jobs").await["total"], 0);
}

#[tokio::test]
async fn a_pasted_log_with_too_many_hosts_is_refused_with_the_limit() {
    let site = Site::new().await;
    let request = request_by("read", "POST", "/diagnose?nodes=n%5B1-1000000%5D").header("content-type", "text/plain");
    let (status, answer) = site.send(request, retry_exceeded("n1", "n2")).await;
    assert_eq!(status, StatusCode::BAD_REQUEST);
    assert!(answer.to_string().contains(REFUSAL), "{answer}");
}

#[test]
fn the_commands_refuse_too_many_hosts_before_they_send() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("hosts");
    std::fs::write(&file, "n[1-1000000]\n").unwrap();
    let slurm = [("SLURM_JOB_ID", "7"), ("SLURM_JOB_NODELIST", "n[1-1000000]"), ("SLURMD_NODENAME", "n1")];
    // It never answers.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let end = ["job", "end", "7", "--started", "1h ago", "--exit-code", "1"];
    for words in [
        [&end[..], &["--nodes", "n[1-1000000]"]].concat(),
        [&end[..], &["--node-file", file.to_str().unwrap()]].concat(),
        vec!["epilog"],
    ] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_fabricwatch"));
        command.args(&words).envs(slurm).env("FABRICWATCH_TOKEN", "admin");
        let output = command.env("FABRICWATCH_SERVER", format!("http://{}", server.local_addr().unwrap())).output();
        let said = String::from_utf8(output.unwrap().stderr).unwrap();
        assert!(said.contains(REFUSAL), "{words:?}: {said}");
    }
}

#[tokio::test]
async fn an_upload_loses_only_the_job_with_too_many_hosts() {
    let site = Site::new().await;
    let mut agent = site.agent("n1").await;
    site.pass(INTERVAL).await;
    let mut batch = json!(agent.read(site.clock.now(), &[("symbol_error", 3)]));
    let jobs = [("7", "n[1-1000000]"), ("8", "n[1-2]"), ("9", "n[1-1000]x[1-1000000]")];
    let jobs = jobs.map(|(id, nodes)| json!({"cluster": "", "id": id, "run": {"nodes": nodes, "started": START}}));
    batch["jobs"] = json!(jobs);
    let upload = json!({"version": 1, "stream": "of n1", "host": "n1", "sent": site.clock.now(), "batches": [batch]});
    let receipt = site.ok("POST", "/api/v1/ingest", upload.to_string()).await;
    assert_eq!(receipt["left_out"], json!([7, 9].map(|id| format!("job \"{id}\" was left out: {REFUSAL}"))));
    let jobs = site.get("/api/v1/jobs").await;
    assert_eq!((&jobs["total"], &jobs["items"][0]["id"]), (&json!(1), &json!("8")));
    assert_eq!(site.get("/api/v1/changes").await["total"], 1);
}
