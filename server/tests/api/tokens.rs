use fabricwatch::Role;
use serde_json::{Value, json};

use crate::site::{Site, request_by};

/// Its id and its secret.
async fn create(site: &Site, role: &str) -> [String; 2] {
    let created = site.ok("POST", "/api/v1/tokens", json!({"role": role, "name": " rack 7 "}).to_string()).await;
    ["id", "token"].map(|key| created[key].as_str().unwrap().to_owned())
}

async fn status(site: &Site, token: &str, method: &str, route: &str) -> u16 {
    site.send(request_by(token, method, &format!("/api/v1/{route}")), "").await.0.as_u16()
}

async fn named(site: &Site, token: &str, name: &str) -> Vec<Value> {
    let listed = site.send(request_by(token, "GET", "/api/v1/tokens"), "").await.1;
    listed["items"].as_array().unwrap().iter().filter(|it| it["name"] == name).cloned().collect()
}

#[tokio::test]
async fn two_tokens_of_a_role_are_valid_until_one_is_revoked() {
    let mut site = Site::new().await;
    let ([old_id, old], [new_id, new]) = (create(&site, "read").await, create(&site, "read").await);
    for token in [&old, &new, "read"] {
        assert_eq!(status(&site, token, "GET", "jobs").await, 200);
        assert_eq!(status(&site, token, "GET", "tokens").await, 403);
    }
    assert_eq!(status(&site, "admin", "DELETE", &format!("tokens/{}", old_id.to_uppercase())).await, 200);
    assert_eq!(status(&site, &old, "GET", "jobs").await, 401);
    site.restart().await;
    assert_eq!([status(&site, &old, "GET", "jobs").await, status(&site, &new, "GET", "jobs").await], [401, 200]);
    let expected = json!({"id": new_id, "role": "read", "name": "rack 7", "created": site.clock.now()});
    assert_eq!(named(&site, "admin", "rack 7").await, [expected]);
}

#[tokio::test]
async fn the_database_holds_a_hash_and_no_secret() {
    let site = Site::new().await;
    let [id, secret] = create(&site, "agent").await;
    let stored = String::from_utf8_lossy(&site.stored_bytes().concat()).into_owned();
    assert!(stored.contains(&id) && !stored.contains(secret.trim_start_matches("fw_agent_")));
}

#[tokio::test]
async fn bad_requests_name_their_cause_and_repeat_no_secret() {
    let site = Site::new().await;
    let [_, secret] = create(&site, "read").await;
    let given = named(&site, "admin", "FABRICWATCH_READ_TOKEN").await.remove(0);
    for (method, id, body, expected, cause) in [
        ("POST", "", json!({"role": "root"}), 400, "admin"),
        ("POST", "", json!({"role": "read", "name": "a\nb"}), 400, "one line"),
        ("POST", "", json!({"role": "read", "name": "x".repeat(101)}), 400, "100"),
        ("POST", "", json!({"role": "read", "name": "x".repeat(5000)}), 413, "4 KiB"),
        ("DELETE", &secret, Value::Null, 400, "by its id"),
        ("DELETE", "0123456789ab", Value::Null, 404, "no token"),
        ("DELETE", given["id"].as_str().unwrap(), Value::Null, 409, "FABRICWATCH_READ_TOKEN_FILE"),
    ] {
        let request = request_by("admin", method, format!("/api/v1/tokens/{id}").trim_end_matches('/'));
        let (status, answer) = site.send(request, body.to_string()).await;
        let why = answer["error"].as_str().unwrap();
        assert!(status == expected && why.contains(cause) && !why.contains(&secret), "{status}: {why}");
    }
    assert_eq!(site.get("/api/v1/tokens").await["total"], Role::ALL.len() + 1);
}

#[tokio::test]
async fn the_last_admin_token_stays() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tokens");
    let site = Site::with(|settings| {
        settings.tokens.retain(|(role, _)| *role != Role::Admin);
        settings.token_file = Some(file.clone());
    })
    .await;
    let text = std::fs::read_to_string(&file).unwrap();
    let first = text.trim().strip_prefix("FABRICWATCH_ADMIN_TOKEN=").unwrap();
    let route = format!("tokens/{}", named(&site, first, "first start").await[0]["id"].as_str().unwrap());
    assert_eq!(status(&site, first, "DELETE", &route).await, 409);
    site.send(request_by(first, "POST", "/api/v1/tokens"), r#"{"role": "admin"}"#).await;
    assert_eq!(status(&site, first, "DELETE", &route).await, 200);
    assert_eq!(status(&site, first, "GET", "tokens").await, 401);
}
