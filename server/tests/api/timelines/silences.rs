use fabricwatch_core::model::PortState::{Active, Down};

use super::*;
use crate::site::request_by;

impl Cluster {
    async fn silence(&self, silence: Value) {
        self.site.ok("POST", "/api/v1/silences", silence.to_string()).await;
    }
}

#[tokio::test]
async fn maintenance_under_a_silence_pages_nobody_then_or_afterwards() {
    let mut cluster = Cluster::swept(8).await;
    cluster.silence(json!({"hosts": "N[1-4]", "for": "10m"})).await;
    for host in 1..=4 {
        cluster.set_link(host, Down).await;
    }
    cluster.run(9 * MINUTE).await;
    assert_eq!(cluster.only_incident().await["silenced"], true);
    for host in 1..=4 {
        cluster.set_link(host, Active).await;
    }
    cluster.run(10 * MINUTE).await;
    assert_eq!(cluster.sent(), NOTHING, "its quiet time outlasted the silence");
    assert_eq!(cluster.only_incident().await["state"], "resolved");
}

#[tokio::test]
async fn a_fault_that_outlasts_its_silence_is_sent_once_it_ends() {
    let mut cluster = Cluster::of(4).await;
    cluster.silence(json!({"hosts": "n1", "for": "2m"})).await;
    cluster.set_link(1, Down).await;
    cluster.run(MINUTE).await;
    cluster.site.restart().await;
    cluster.run(INTERVAL).await;
    assert_eq!(cluster.sent(), NOTHING);
    cluster.run(2 * MINUTE).await;
    assert_eq!(cluster.sent(), ["LinkDown"]);
}

#[tokio::test]
async fn a_silence_covers_its_own_switch_and_hides_nothing_wider() {
    for (silence, sent) in [
        (json!({"switches": ["LEAF2"], "for": "1h"}), 0),
        (json!({"switches": ["leaf1"], "for": "1h"}), 1),
        (json!({"hosts": "n5", "for": "1h"}), 1),
    ] {
        let mut cluster = Cluster::swept(8).await;
        cluster.silence(silence.clone()).await;
        for host in 5..=8 {
            cluster.set_link(host, Down).await;
        }
        cluster.run(MINUTE).await;
        assert_eq!(cluster.sent().len(), sent, "{silence}");
    }
}

#[tokio::test]
async fn a_silence_that_would_do_nothing_is_refused_with_its_cause() {
    let cluster = Cluster::of(4).await;
    for (silence, cause) in [
        (json!({"for": "1h"}), "name the hosts"),
        (json!({"hosts": "n1"}), "either for"),
        (json!({"hosts": "n1", "for": "soon"}), "length of time"),
        (json!({"hosts": "n1", "for": "91d"}), "90 days"),
        (json!({"hosts": "n1", "until": "2020-01-01T00:00:00Z"}), "in the future"),
        (json!({"hosts": "n[1-", "for": "1h"}), "hosts:"),
        (json!({"hosts": "n[1-200000]", "for": "1h"}), "at most"),
        (json!({"switches": ["leef1"], "for": "1h"}), "leef1"),
    ] {
        let (status, answer) =
            cluster.site.send(request_by("admin", "POST", "/api/v1/silences"), silence.to_string()).await;
        assert!(status == 400 && answer["error"].as_str().unwrap().contains(cause), "{silence}: {answer}");
    }
    let by_reader = cluster.site.send(request_by("read", "POST", "/api/v1/silences"), "{}").await;
    assert_eq!(by_reader.0, 403);
}

#[tokio::test]
async fn a_notification_leads_to_a_page_with_the_jobs_and_commands() {
    let mut cluster = Cluster::of(4).await;
    cluster.start_job("7", "n[1-2]").await;
    cluster.set_link(2, Down).await;
    cluster.run(INTERVAL).await;
    cluster.site.ok("PUT", "/api/v1/incidents/1/acknowledgement", json!({"note": "<b>mine"}).to_string()).await;
    let url = cluster.deliveries.lock()[0]["alerts"][0]["generatorURL"].as_str().unwrap().to_owned();
    let page = cluster.site.get(&url).await;
    let page = page.as_str().unwrap();
    for part in ["Acknowledged", "mine", "href=\"/jobs/7?", "scontrol update NodeName=", "leaf1 port 2"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("<b>mine"));
    assert!(cluster.site.get("/").await.as_str().unwrap().contains("href=\"/incidents/1\""));
}
