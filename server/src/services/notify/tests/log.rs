use fabricwatch_core::model::HOUR;
use serde_json::json;

use super::{Mock, SECRET, Site};

#[tokio::test]
async fn a_test_is_sent_once_by_an_admin_whatever_the_route_and_shows_the_answer() {
    let (site, mock) = Site::with_one("webhook", "verdict = 'fabric'").await;
    for path in ["/api/v1/receivers/ops/test", "/receivers/ops/test"] {
        assert_eq!(site.ask("read", "POST", path).await.0, 403);
        assert_eq!(site.ask("admin", "POST", &path.replace("ops", "other")).await.0, 404);
    }
    let sent = site.api("POST", "/receivers/ops/test").await;
    assert_eq!([&sent["state"], &sent["status"], &sent["response"]], [&json!("delivered"), &json!(200), &json!("ok")]);
    mock.refuse(1, 503, "");
    let page = site.ask("admin", "GET", &site.ask("admin", "POST", "/receivers/ops/test").await.1).await.1;
    for part in ["did not get through to ops", "503 Service Unavailable", "b&#62;Cannot POST /", "Failing", "Send test"]
    {
        assert!(page.contains(part), "{part}: {page}");
    }
    assert!(page.len() < 20_000 && !site.ask("read", "GET", "/receivers").await.1.contains("Send test"));
    site.pass(HOUR).await;
    let names: Vec<_> = mock.take().iter().map(|it| it.json()["commonLabels"]["alertname"].take()).collect();
    assert_eq!(names, ["FabricwatchTest"; 2]);
}

#[tokio::test]
async fn the_log_is_filtered_by_incident_receiver_and_state() {
    let (good, bad) = (Mock::start().await, Mock::start().await);
    let site = Site::new(&(good.table("good", "webhook", "") + &bad.table("bad", "webhook", ""))).await;
    bad.refuse(9, 500, "");
    site.resolve(site.fire("n1").await).await;
    site.fire("n2").await;
    let filters = [("", 6), ("incident=1", 4), ("incident=0", 0), ("incident=2&receiver=bad", 1), ("state=waiting", 3)];
    for (query, total) in filters {
        assert_eq!(site.api("GET", &format!("/deliveries?{query}")).await["total"], total, "{query}");
        let page = site.ask("read", "GET", &format!("/receivers?{query}&page=9")).await.1;
        assert_eq!(page.matches(" is down</a>").count(), total, "{query}");
    }
    assert_eq!(site.ask("read", "GET", "/api/v1/deliveries?state=lost").await.0, 400);
    let listed = site.api("GET", "/receivers").await["items"].take();
    assert_eq!([&listed[0]["waiting"], &listed[1]["waiting"], &listed[1]["last_delivery"]["status"]], [0, 3, 500]);
}

#[tokio::test]
async fn no_secret_reaches_a_page_the_api_metrics_or_the_database() {
    let (site, mock) = (Site::new("").await, Mock::start().await);
    let token = site.file("token", "\u{feff}# for the chat\r\nbearer-Hush7Hush\r\n");
    let secret_url = |url: &str, user: &str| format!("{}/Path3Hush/x?key=Query4Hush", url.replace("//", user));
    let url_file = site.file("url", &secret_url(&mock.url, "//ann:Word5Hush@"));
    let config = format!(
        "[[receivers]]\nname = 'a'\nkind = 'webhook'\nurl_file = {url_file:?}\nsecret_file = {:?}\n\
         [[receivers]]\nname = 'b'\nkind = 'slack'\nurl = '{}'\nbearer_token_file = {token:?}\n\
         [[receivers]]\nname = 'c'\nkind = 'alertmanager'\nurl = '{}'\n",
        site.file("secret", SECRET),
        secret_url(&mock.url, "//"),
        secret_url(&mock.url, "//ann:Word5Hush@"),
    );
    site.reload(&config).unwrap();
    mock.refuse(9, 404, "");
    site.fire("n1").await;
    let taken = mock.take();
    // Receivers are served side by side, in no fixed order.
    let mut sent = Vec::from_iter(taken.iter().map(|it| (it.header("authorization"), it.uri.to_string())));
    sent.sort();
    let (basic, path) = ("Basic YW5uOldvcmQ1SHVzaA==", "/Path3Hush/x?key=Query4Hush");
    assert_eq!(Vec::from_iter(sent.iter().map(|it| it.0)), [basic, basic, "Bearer bearer-Hush7Hush"]);
    assert!(sent.iter().any(|it| it.0 == basic && it.1 == path), "{sent:?}");
    let mut seen = site.api("POST", "/receivers/a/test").await.to_string();
    assert!(seen.contains("Cannot POST /***/x?key=***"), "{seen}");
    for path in ["/receivers", "/api/v1/receivers", "/api/v1/deliveries", "/metrics"] {
        seen += &site.ask("admin", "GET", path).await.1;
    }
    for name in ["test.db", "test.db-wal"] {
        seen += &String::from_utf8_lossy(&std::fs::read(site.folder.path().join(name)).unwrap());
    }
    assert_eq!(["Hush", "YW5uOldv", &SECRET[6..]].map(|secret| seen.contains(secret)), [false; 3]);
}
