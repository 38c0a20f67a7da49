use fabricwatch_core::model::{HOUR, MINUTE, SECOND, Verdict};
use serde_json::{Value, json};

use super::{SECRET, START, Site, Taken, alert};
use crate::receivers::signature::sign;

#[tokio::test]
async fn a_retry_keeps_its_id_and_is_signed_afresh_with_every_secret() {
    let next = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
    let (site, mock) = Site::with_one("webhook", &format!("secret = ['{SECRET}', '{next}']")).await;
    mock.refuse(1, 500, "");
    let id = site.fire("n1").await;
    site.pass(10 * MINUTE).await;
    site.resolve(id).await;
    let taken = mock.take();
    let ids: Vec<&str> = taken.iter().map(|it| it.header("webhook-id")).collect();
    assert!(ids.len() == 3 && ids[0] == ids[1] && ids[1] != ids[2] && !ids[0].contains('.'), "{ids:?}");
    for (request, seconds) in taken.iter().zip([1_800_000_000, 1_800_000_600, 1_800_000_600]) {
        let each = [SECRET, next]
            .map(|key| sign(&[key.parse().unwrap()], request.header("webhook-id"), seconds, &request.body));
        assert_eq!(request.header("webhook-timestamp"), seconds.to_string());
        assert_eq!(request.header("webhook-signature"), each.join(" "));
    }
    let payload = taken[0].json();
    assert_eq!((&payload["version"], &payload["receiver"]), (&json!("4"), &json!("ops")));
    assert!(payload["alerts"][0]["generatorURL"].as_str().unwrap().starts_with("http://head:9470/incidents/1?from="));
}

fn ends(taken: &[Taken]) -> Vec<Value> {
    taken.iter().map(|request| request.json()[0]["endsAt"].take()).collect()
}

#[tokio::test]
async fn alertmanager_hears_again_while_an_alert_fires_and_for_a_time_after() {
    let (site, mock) = Site::with_one("alertmanager", "").await;
    let id = site.fire("n1").await;
    site.raise(&alert("n1", "critical", Some(Verdict::Fabric))).await;
    site.pass(MINUTE - 1).await;
    site.pass(1).await;
    let taken = mock.take();
    assert_eq!(ends(&taken), [json!(START + 4 * MINUTE), json!(START + 5 * MINUTE)]);
    assert_eq!(taken[0].uri, "/api/v2/alerts");
    let again = &taken[1].json()[0];
    assert_eq!((&again["startsAt"], &again["annotations"]["verdict"]), (&json!(START), &json!("fabric")));
    site.resolve(id).await;
    for _ in 0..10 {
        site.pass(MINUTE).await;
    }
    assert_eq!(ends(&mock.take()), vec![json!(START + MINUTE); 5]);
    assert_eq!(site.api("GET", "/deliveries").await["total"], 3);
}

#[tokio::test]
async fn alertmanager_is_not_reminded_of_an_end_once_the_fault_is_back() {
    let (site, mock) = Site::with_one("alertmanager", "severity = 'critical'").await;
    site.resolve(site.fire("n1").await).await;
    site.fire("n1").await;
    site.raise(&alert("n2", "warning", None)).await;
    mock.take();
    site.pass(MINUTE).await;
    let taken = mock.take();
    assert_eq!((ends(&taken), taken[0].json().as_array().unwrap().len()), (vec![json!(START + 5 * MINUTE)], 1));
}

#[tokio::test]
async fn an_alert_that_waited_for_alertmanager_still_fires_when_it_arrives() {
    let (site, mock) = Site::with_one("alertmanager", "").await;
    let table = mock.table("ops", "alertmanager", "");
    site.reload(&table.replace(&mock.url, &format!("{}/am/api/v2/alerts/", mock.url))).unwrap();
    mock.refuse(1, 503, "");
    site.fire("n1").await;
    site.pass(HOUR).await;
    let taken = mock.take();
    assert_eq!((&ends(&taken)[1], taken[1].uri.path()), (&json!(START + HOUR + 4 * MINUTE), "/am/api/v2/alerts"));
}

fn text(request: &Taken) -> String {
    request.json()["text"].as_str().unwrap().into()
}

#[tokio::test]
async fn chat_gets_one_message_a_second() {
    let (site, mock) = Site::with_one("slack", "").await;
    let mut first = alert("n1", "critical", Some(Verdict::Fabric));
    first.scope.exclude = ["n1".into(), "n2".into()].into();
    let id = site.raise(&first).await;
    site.fire("n2").await;
    site.resolve(id).await;
    site.pass(SECOND - 1).await;
    let [firing] = &mock.take()[..] else { panic!("one message is due") };
    let expected = "*Firing, critical: LinkDown*\nn1 is down\nVerdict: fabric\n`--exclude=n[1-2]`\n\
        <http://head:9470/runbook#linkdown|Runbook> · <http://head:9470/incidents/1?";
    assert!(text(firing).starts_with(expected), "{}", text(firing));
    for start in ["*Firing", "*Resolved after 0 s"] {
        site.pass(SECOND).await;
        assert!(matches!(&mock.take()[..], [only] if text(only).starts_with(start)), "{start}");
    }
}

#[tokio::test]
async fn a_jobs_text_cannot_call_the_channel_or_overflow_the_message() {
    let (site, mock) = Site::with_one("slack", "").await;
    let mut alert = alert("n1", "critical", Some(Verdict::Node));
    let hostile = "<!channel> @all [a](http://b) `é&\n".repeat(500);
    alert.annotations.extend(["summary", "description", "jobs"].map(|key| (key.into(), hostile.clone())));
    alert.scope.hosts = (0..2000).map(|number| format!("n{}", number * 2)).collect();
    alert.scope.exclude = alert.scope.hosts.clone();
    site.raise(&alert).await;
    let text = text(&mock.take()[0]);
    assert!(
        text.len() < 3000 && text.ends_with("|Open in fabricwatch>") && text.contains("&lt;!channel&gt;"),
        "{text}"
    );
    assert_eq!(["<!", "@all", "](", "`", "--exclude"].map(|part| text.contains(part)), [false; 5]);
}
