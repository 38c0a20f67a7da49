//! The `user` role, the audit log and the limit on failed logins.

use axum::body::{Body, to_bytes};
use fabricwatch_core::model::MINUTE;
use serde_json::json;
use tower::ServiceExt;

use crate::site::{START, Site, request_by, retry_exceeded};

async fn token(site: &Site, role: &str, name: &str) -> String {
    let created = site.ok("POST", "/api/v1/tokens", json!({"role": role, "name": name}).to_string()).await;
    created["token"].as_str().unwrap().into()
}

/// Both users' jobs fail alike on the same hosts, and the other has also had job 1's id.
async fn site_of_two_users() -> Site {
    let site = Site::new().await;
    let (mut agent, _peer) = (site.agent("n1").await, site.agent("n2").await);
    site.report(&mut agent, &[("symbol_error", 5000), ("link_downed", 1)]).await;
    for (id, user, name, started) in [
        ("1", "private-user", "private-old", START - 9 * MINUTE),
        ("1", "alice", "solver", START),
        ("2", "private-user", "private-name", START),
        ("3", "Alice", "private-case", START),
    ] {
        let ended = if started < START { START - MINUTE } else { site.clock.now() };
        let job =
            json!({"name": name, "user": user, "nodes": "n[1-2]", "started": started, "ended": ended, "exit_code": 1});
        site.ok("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
        site.ok("POST", &format!("/api/v1/jobs/{id}/log?source={name}"), retry_exceeded("n1", "n2")).await;
    }
    site.pass(MINUTE).await;
    site
}

#[tokio::test]
async fn no_route_or_page_shows_a_user_anything_of_another() {
    let site = site_of_two_users().await;
    let (alice, router) = (token(&site, "user", "alice").await, fabricwatch::router(&site.app));
    // axum lists its paths only here.
    let dump = format!("{router:?}");
    let mut open = std::collections::BTreeSet::new();
    for template in dump.split('"').filter(|text| text.starts_with('/') && !text.contains('*')) {
        for (id, query) in
            [("1", ""), ("1", "?attempt=1"), ("2", ""), ("3", ""), ("n1", "?user=private-user&q=priv&job=2")]
        {
            let parts = template.split('/').map(|part| if part.starts_with('{') { id } else { part });
            let path = Vec::from_iter(parts).join("/") + query;
            for method in ["GET", "POST", "PUT", "DELETE"] {
                let answer = router
                    .clone()
                    .oneshot(request_by(&alice, method, &path).body(Body::empty()).unwrap())
                    .await
                    .unwrap();
                open.extend(answer.status().is_success().then(|| format!("{method} {template}")));
                let text =
                    String::from_utf8_lossy(&to_bytes(answer.into_body(), usize::MAX).await.unwrap()).into_owned();
                let text = if query.contains("private") { text.replace("private-user", "") } else { text };
                assert!(!text.contains("private-"), "{method} {path}: {text}");
            }
        }
    }
    let expected = [
        "GET /api/v1/jobs",
        "GET /api/v1/jobs/{id}",
        "GET /api/v1/jobs/{id}/answer",
        "GET /api/v1/jobs/{id}/diagnosis",
        "GET /api/v1/jobs/{id}/pods",
        "GET /healthz",
        "GET /jobs",
        "GET /jobs/{id}",
        "GET /jobs/{id}/ticket",
        "GET /login",
        "GET /readyz",
        "POST /api/v1/login-links",
    ];
    assert_eq!(Vec::from_iter(open), expected);
}

#[tokio::test]
async fn a_user_gets_the_answer_and_a_namespace_of_that_name_does_not() {
    let site = site_of_two_users().await;
    let get = async |name, path| site.send(request_by(&token(&site, "user", name).await, "GET", path), "").await;
    let (_, answer) = get("alice", "/api/v1/jobs/1/answer").await;
    assert!(
        answer["verdict"] == "fabric" && answer["should_you_resubmit"].as_str().unwrap().starts_with("Yes"),
        "{answer}"
    );
    assert_eq!(get("alice", "/api/v1/jobs").await.1["total"], 1);
    assert_eq!(get("namespace/alice", "/api/v1/jobs").await.1["total"], 0);
    assert_eq!(get("namespace/alice", "/api/v1/jobs/1").await.0, 404);
    assert_eq!(site.send(request_by("admin", "POST", "/api/v1/tokens"), r#"{"role": "user"}"#).await.0, 400);
}

#[tokio::test]
async fn changes_are_recorded_with_who_made_them_and_refusals_are_not() {
    let site = site_of_two_users().await;
    let bob = token(&site, "admin", "bob").await;
    for (method, path, body) in [
        ("PUT", "/api/v1/jobs/2/ruling", json!({"verdict": "node", "note": "a bad DIMM"})),
        ("PUT", "/api/v1/jobs/9/ruling", json!({"verdict": "node", "note": "no such job"})),
        ("POST", "/api/v1/silences", json!({"hosts": "n2", "for": "1h"})),
        ("DELETE", "/api/v1/silences/1", json!({})),
    ] {
        site.send(request_by(&bob, method, path), body.to_string()).await;
    }
    let form =
        request_by(&bob, "POST", "/jobs/2/ruling/withdraw").header("content-type", "application/x-www-form-urlencoded");
    site.send(form, "note=mistaken").await;
    let log = site.get("/api/v1/audit-log").await;
    let entries = log["items"].as_array().unwrap();
    let actions = Vec::from_iter(entries.iter().map(|entry| entry["action"].as_str().unwrap()));
    assert_eq!(actions, ["withdraw a ruling", "end a silence", "silence", "overrule", "create a token"]);
    assert!(entries[..4].iter().all(|entry| entry["who"].as_str().unwrap().ends_with(" bob")), "{log}");
    assert!(entries[3]["detail"].as_str().unwrap().contains("a bad DIMM") && !log.to_string().contains(&bob), "{log}");
    assert_eq!(site.send(request_by("read", "GET", "/audit-log"), "").await.0, 403);
}

#[tokio::test]
async fn guessing_is_stopped_for_a_time_and_tokens_in_use_go_on_working() {
    let site = Site::new().await;
    let status = async |token: &str| site.send(request_by(token, "GET", "/api/v1/ports"), "").await.0.as_u16();
    for _ in 0..30 {
        assert_eq!([status("read").await, status("revoked").await], [200, 401]);
    }
    for guess in 1..20 {
        assert_eq!(status(&format!("guess{guess}")).await, 401);
    }
    assert_eq!([status("guess").await, status("admin").await, status("read").await], [429, 429, 200]);
    site.pass(5 * MINUTE).await;
    assert_eq!(status("admin").await, 200);
}
