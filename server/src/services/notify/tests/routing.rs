use fabricwatch_core::model::Verdict::{Application, Fabric};
use fabricwatch_core::model::{DAY, MINUTE};

use super::{Mock, Site, alert};

#[tokio::test]
async fn an_applications_bug_does_not_wake_the_network_admin() {
    let (network, support, all) = (Mock::start().await, Mock::start().await, Mock::start().await);
    let config = network.table("network", "webhook", "severity = 'critical'\nverdict = ['Fabric', 'none']")
        + &support.table("support", "webhook", "verdict = 'application'");
    let site = Site::in_folder(tempfile::tempdir().unwrap(), &config, &[&all.url, &format!("{}/", all.url)]).await;
    site.raise(&alert("bug", "critical", Some(Application))).await;
    site.raise(&alert("cable", "critical", Some(Fabric))).await;
    site.raise(&alert("slow", "warning", Some(Fabric))).await;
    site.raise(&alert("silent", "critical", None)).await;
    assert_eq!(network.news(), ["firing cable", "firing silent"]);
    assert_eq!(support.news(), ["firing bug"]);
    assert_eq!(all.news().len(), 4);
}

#[tokio::test]
async fn a_new_verdict_reaches_new_receivers_and_the_end_reaches_all_that_knew() {
    let (network, support, all) = (Mock::start().await, Mock::start().await, Mock::start().await);
    let config = network.table("network", "webhook", "verdict = 'fabric'")
        + &support.table("support", "webhook", "verdict = 'application'")
        + &all.table("all", "webhook", "");
    let (site, late) = (Site::new(&config).await, Mock::start().await);
    let id = site.fire("n1").await;
    assert_eq!([&network, &support, &all].map(|mock| mock.news().len()), [0, 0, 1]);
    for verdict in [Application, Fabric, Application] {
        site.raise(&alert("n1", "critical", Some(verdict))).await;
    }
    assert_eq!([&network, &support, &all].map(|mock| mock.news().len()), [1, 1, 0]);
    site.reload(&(config + &late.table("late", "webhook", ""))).unwrap();
    site.resolve(id).await;
    assert_eq!([&network, &support, &all].map(Mock::news), [["resolved n1"]; 3]);
    assert!(late.news().is_empty());
}

#[tokio::test]
async fn what_waits_follows_a_corrected_url() {
    let ((site, wrong), right) = (Site::with_one("webhook", "").await, Mock::start().await);
    wrong.refuse(1, 404, "");
    site.fire("n1").await;
    site.reload(&right.table("ops", "webhook", "")).unwrap();
    assert!(site.reload(&wrong.table("ops", "webhook", "sevrity = 'info'")).is_err());
    site.pass(MINUTE).await;
    assert_eq!((wrong.news().len(), right.news()), (1, vec!["firing n1".into()]));
}

#[tokio::test]
async fn what_waits_for_a_removed_receiver_is_given_up_in_time() {
    let (site, mock) = Site::with_one("webhook", "").await;
    mock.refuse(1, 503, "");
    site.fire("n1").await;
    site.reload("").unwrap();
    site.pass(DAY).await;
    assert_eq!(site.newest_delivery().await["state"], "waiting");
    assert!(site.ask("read", "GET", "/receivers").await.1.contains("no longer in the settings"));
    site.pass(3 * DAY).await;
    assert_eq!((site.newest_delivery().await["state"].as_str(), mock.take().len()), (Some("failed"), 1));
}
