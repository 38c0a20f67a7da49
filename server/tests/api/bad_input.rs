use std::io::Write;

use serde_json::json;

use crate::site::{START, Site, request_by};

#[tokio::test]
async fn each_refusal_names_its_cause_and_stores_nothing() {
    let site = Site::new().await;
    let job = |nodes: &str, ended: &str| json!({"nodes": nodes, "started": START, "ended": ended}).to_string();
    let future = json!({"version": 99, "stream": "s", "host": "n1", "sent": START, "batches": []}).to_string();
    let later = "2030-01-01T00:00:00Z";
    let cases = [
        ("PUT", "/api/v1/jobs/1", job("n[1-", later), "bracket"),
        ("PUT", "/api/v1/jobs/1", job("n[1-9999]x[1-9999]", later), "hosts"),
        ("PUT", "/api/v1/jobs/1", job("n1", "yesterday"), "RFC 3339"),
        ("PUT", "/api/v1/jobs/1", job("n1", "2020-01-01T00:00:00Z"), "before it started"),
        ("PUT", "/api/v1/jobs/1", job("n1", later), "future"),
        ("PUT", "/api/v1/jobs/1", "{}".into(), "nodes"),
        ("POST", "/api/v1/jobs/1/log", "text".into(), "no job"),
        ("POST", "/api/v1/topology", "Dear admin,\n".into(), "ibnetdiscover"),
        ("POST", "/api/v1/ingest", future, "upgrade the server"),
        ("GET", "/api/v1/links?health=poorly", String::new(), "poorly"),
        ("GET", "/api/v1/ports?limit=1001", String::new(), "1000"),
    ];
    for (method, path, body, cause) in cases {
        let (status, answer) = site.send(request_by("admin", method, path), body).await;
        assert!(status.is_client_error() && answer["error"].as_str().unwrap().contains(cause), "{path}: {answer}");
    }
    for list in ["jobs", "links", "hosts"] {
        assert_eq!(site.get(&format!("/api/v1/{list}")).await["total"], 0);
    }
}

#[tokio::test]
async fn a_limit_holds_after_decompression() {
    let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
    packed.write_all(&vec![b' '; 17 << 20]).unwrap();
    let request = request_by("agent", "PUT", "/api/v1/jobs/1").header("content-encoding", "zstd");
    let (status, answer) = Site::new().await.send(request, packed.finish().unwrap()).await;
    assert!(status == 413 && answer["error"].as_str().unwrap().contains("16 MiB"), "{status} {answer}");
}

#[tokio::test]
async fn a_log_that_cannot_be_read_is_refused_or_noted_and_not_called_clean() {
    let site = Site::new().await;
    site.end_job("1", "n1", START, "").await;
    let post = || request_by("agent", "POST", "/api/v1/jobs/1/log");
    let (status, answer) = site.send(post(), Vec::from_iter((0..=255).cycle().take(4000))).await;
    assert!(status == 415 && answer["error"].as_str().unwrap().contains("binary file"), "{status} {answer}");

    let mut packed = zstd::encode_all(crate::site::retry_exceeded("n1", "n2").as_bytes(), 1).unwrap();
    packed.extend_from_within(..20);
    assert_eq!(site.send(post(), packed).await.0, 200);
    let diagnosis = site.get("/api/v1/jobs/1/diagnosis").await;
    assert_eq!(diagnosis["errors"][0]["wc_status"], 12);
    assert!(diagnosis["missing"].to_string().contains("reading stopped after line 1"), "{diagnosis}");
}
