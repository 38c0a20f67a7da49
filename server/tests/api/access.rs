use std::os::unix::fs::PermissionsExt;

use axum::http::Request;

use crate::site::{Site, request_by};

#[tokio::test]
async fn each_route_takes_its_own_role_and_the_admin() {
    let site = Site::new().await;
    let routes = [
        ("read", "GET", "/metrics"),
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
