use fabricwatch::Settings;
use fabricwatch_core::model::CaPin;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

use axum::http::Request;

use crate::site::{START, Site, request_by, retry_exceeded};

#[tokio::test]
async fn each_route_takes_its_own_role_and_the_admin() {
    let site = Site::new().await;
    let routes = [
        ("read", "GET", "/api/v1/ports"),
        ("read", "GET", "/api/v1/links"),
        ("read", "GET", "/api/v1/events"),
        ("read", "GET", "/api/v1/processes"),
        ("read", "GET", "/api/v1/kernel-log"),
        ("read", "GET", "/api/v1/jobs/1/diagnosis"),
        ("read", "POST", "/api/v1/diagnose"),
        ("agent", "PUT", "/api/v1/jobs/1"),
        ("agent", "POST", "/api/v1/jobs/1/log"),
        ("agent", "POST", "/api/v1/jobs/1/excerpts"),
        ("agent", "POST", "/api/v1/ingest"),
        ("admin", "POST", "/api/v1/topology"),
    ];
    for (role, method, path) in routes {
        let (status, answer) = site.send(Request::builder().method(method).uri(path), "").await;
        assert!(status == 401 && answer["error"].is_string(), "{path}: {status} {answer}");
        assert_eq!(site.send(request_by("guess", method, path), "").await.0, 401, "{path}");
        for token in ["admin", "agent", "read"] {
            let status = site.send(request_by(token, method, path), "").await.0;
            assert_eq!(status == 403, token != role && token != "admin", "{token} at {path}: {status}");
        }
    }
    assert_eq!(site.send(Request::get("/healthz"), "").await.0, 200);
}

#[tokio::test]
async fn made_up_tokens_are_private_and_survive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tokens");
    let mut site = Site::with(|settings| (settings.tokens, settings.token_file) = (vec![], Some(file.clone()))).await;
    let text = std::fs::read_to_string(&file).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    site.restart().await;
    let token = text.lines().find_map(|line| line.strip_prefix("FABRICWATCH_READ_TOKEN=")).unwrap();
    assert_eq!(site.send(request_by(token, "GET", "/api/v1/ports"), "").await.0, 200);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
}

#[tokio::test]
async fn the_metrics_role_opens_only_metrics_which_show_nothing_of_a_job() {
    let site = Site::new().await;
    let (mut agent, _peer) = (site.agent("n1").await, site.agent("n2").await);
    site.report(&mut agent, &[("req_cqe_error", 12), ("req_remote_access_errors", 12), ("symbol_error", 5000)]).await;
    let job = json!({"name": "private-name", "user": "private-user", "nodes": "n[1-2]", "started": START});
    let (path, cluster) = ("/api/v1/jobs/private-id", "cluster=private-cluster");
    site.ok("PUT", &format!("{path}?{cluster}"), job.to_string()).await;
    let log = format!("RuntimeError: private-line\n{}", retry_exceeded("n1", "n2"));
    site.ok("POST", &format!("{path}/log?{cluster}&source=private-file"), log).await;
    site.ok("POST", &format!("{path}/end?{cluster}"), json!({"exit_code": 1}).to_string()).await;
    site.pass(fabricwatch_core::model::MINUTE).await;
    assert!(site.get(&format!("{path}/diagnosis")).await.to_string().contains("private-"));

    let status = async |token, path| site.send(request_by(token, "GET", path), "").await.0.as_u16();
    for path in ["/", "/jobs", "/jobs/private-id", "/jobs/private-id/ticket", "/search?q=private", path] {
        assert_eq!(status("metrics", path).await, 403, "{path}");
    }
    for (token, expected) in [("metrics", 200), ("read", 200), ("admin", 200), ("agent", 403), ("guess", 401)] {
        assert_eq!(status(token, "/metrics").await, expected, "{token}");
    }
    let login = Request::post("/login").header("content-type", "application/x-www-form-urlencoded");
    assert_eq!(site.send(login, "token=metrics").await.0, 403);
    let text = site.send(request_by("metrics", "GET", "/metrics"), "").await.1.to_string();
    assert!(text.contains("fabricwatch_jobs{") && text.contains("/api/v1/jobs/{id}") && !text.contains("private"));
}

#[tokio::test]
async fn the_token_file_follows_the_ca_and_its_secrets_stay() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tokens");
    let database = fabricwatch_store::testing::fresh(folder.path()).await;
    let start = async |has_own_ca| {
        let own =
            Settings { database: database.clone(), token_file: Some(file.clone()), has_own_ca, ..Settings::default() };
        (Site::with(|settings| *settings = own).await, std::fs::read_to_string(&file).unwrap())
    };
    let bare = format!("# ours\r\nOTHER=x\n{}", start(false).await.1);
    std::fs::write(&file, &bare).unwrap();
    let (site, pinned) = start(true).await;
    let token = pinned.lines().find_map(|line| line.strip_prefix("FABRICWATCH_ADMIN_TOKEN=")).unwrap();
    let (secret, pin) = CaPin::split(token);
    assert_eq!((pinned.matches(".ca-").count(), pinned.replace(&pin.unwrap().to_string(), "")), (3, bare.clone()));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for token in [token, secret] {
        let created = site.send(request_by(token, "POST", "/api/v1/tokens"), r#"{"role": "metrics"}"#).await.1;
        assert_eq!(CaPin::split(created["token"].as_str().unwrap()).1, pin);
    }
    assert_eq!(start(false).await.1, bare);
    assert_eq!(start(true).await.1, pinned);
}
