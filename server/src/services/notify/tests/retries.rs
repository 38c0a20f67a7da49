use std::collections::BTreeSet;

use fabricwatch_core::model::{DAY, HOUR, MINUTE, SECOND, Time};
use serde_json::json;

use super::{Mock, START, Site};

#[tokio::test]
async fn each_status_is_tried_as_often_as_can_help() {
    let (site, mock) = Site::with_one("webhook", "").await;
    let cases = [(204, 1, "delivered"), (410, 1, "failed"), (302, 10, "failed"), (400, 10, "failed")];
    let passing = [408, 429, 500, 503].map(|status| (status, 12, "delivered"));
    for (status, attempts, state) in cases.into_iter().chain(passing) {
        mock.refusals.lock().clear();
        mock.refuse(11, status, "");
        site.fire(&status.to_string()).await;
        for _ in 0..12 {
            site.pass(5 * MINUTE).await;
        }
        let logged = site.newest_delivery().await;
        assert_eq!((mock.take().len(), logged["state"].as_str()), (attempts, Some(state)), "{status}");
        assert_eq!(logged["attempts"], attempts);
    }
}

#[tokio::test]
async fn waits_double_with_jitter_up_to_five_minutes_and_end_after_three_days() {
    let (site, mock) = Site::with_one("webhook", "").await;
    mock.refuse(100, 503, "");
    site.fire("n1").await;
    let mut longest_waits = BTreeSet::new();
    for most in [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300, 300].map(|seconds| seconds * SECOND) {
        let next: Time = serde_json::from_value(site.newest_delivery().await["next_attempt"].take()).unwrap();
        let wait = next - site.app.clock.now();
        assert!((most * 3 / 4..=most).contains(&wait), "{wait} of {most}");
        longest_waits.extend((most == 5 * MINUTE).then_some(wait));
        site.pass(wait).await;
    }
    assert!(longest_waits.len() > 1);
    site.pass(3 * DAY).await;
    assert_eq!(site.newest_delivery().await["state"], "failed");
}

#[tokio::test]
async fn retry_after_holds_back_all_of_that_receivers_messages() {
    for (asked, wait) in
        [("120", 2 * MINUTE), ("Fri, 15 Jan 2027 08:03:00 GMT", 3 * MINUTE), ("99999999999999999999", HOUR)]
    {
        let (site, mock) = Site::with_one("webhook", "").await;
        mock.refuse(1, 429, asked);
        site.fire("n1").await;
        assert_eq!(site.newest_delivery().await["next_attempt"], json!(START + wait));
        site.fire("n2").await;
        site.pass(wait - 1).await;
        assert_eq!(mock.news(), ["firing n1"], "{asked}");
        site.pass(1).await;
        assert_eq!(mock.news().len(), 2, "{asked}");
    }
}

#[tokio::test]
async fn a_faults_end_never_arrives_after_its_return() {
    let (site, mock) = Site::with_one("webhook", "").await;
    let first = site.fire("n1").await;
    mock.refuse(1, 503, "");
    site.resolve(first).await;
    site.fire("n1").await;
    site.fire("n2").await;
    site.pass(SECOND).await;
    assert_eq!(mock.news(), ["firing n1", "resolved n1", "firing n2", "resolved n1", "firing n1"]);
}

#[tokio::test]
async fn what_waited_in_the_first_schema_is_delivered() {
    let (folder, mock) = (tempfile::tempdir().unwrap(), Mock::start().await);
    sqlx::any::install_default_drivers();
    let old = sqlx::AnyPool::connect(&format!("sqlite://{}/test.db?mode=rwc", folder.path().display())).await.unwrap();
    let mut first = sqlx::migrate!("../migrations/sqlite");
    first.migrations.to_mut().truncate(1);
    first.run(&old).await.unwrap();
    let key = crate::platform::secrets::hash(&format!("{}/", mock.url));
    let rows = format!(
        r#"INSERT INTO alerts VALUES (1, 'f', '{{"labels":{{"host":"n1"}},"annotations":{{}}}}', 0, 0, NULL);
        INSERT INTO outbox (alert, receiver, body, created, next_attempt)
        VALUES (1, '{key}', '{{"status":"firing","commonLabels":{{"host":"n1"}}}}', {0}, {0})"#,
        START.0
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(rows)).execute(&old).await.unwrap();
    old.close().await;
    let site = Site::in_folder(folder, "", &[&mock.url]).await;
    site.resolve(1).await;
    assert_eq!(mock.news(), ["firing n1", "resolved n1"]);
    let name = site.api("GET", "/receivers").await["items"][0]["name"].take();
    assert_eq!(site.api("GET", &format!("/deliveries?receiver={}", name.as_str().unwrap())).await["total"], 2);
}
