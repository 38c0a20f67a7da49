//! The search box.

use crate::site::*;

#[tokio::test]
async fn a_lone_hit_opens_its_page() {
    let site = Site::with_hosts().await;
    site.add_job("4711", "50%_solver", NOW, 1).await;
    site.add_job("4712", "50x-solver", NOW, 0).await;
    for (text, page) in [
        ("4711", "/jobs/4711?attempt=1"),
        ("slurm-4711.out", "/jobs/4711?attempt=1"),
        ("4711.0", "/jobs/4711?attempt=1"),
        ("NOISY.local", "/hosts/noisy"),
        ("50%25_", "/jobs?program=50%25_solver&range=400d"),
    ] {
        assert_eq!(site.get(&format!("/search?q={text}"), &[READER]).await.header("location"), page, "{text}");
    }
}

#[tokio::test]
async fn several_hits_are_listed_worst_first_with_what_is_unknown() {
    let site = Site::with_hosts().await;
    let page = site.get("/search?q=clean,pulled,gone[1-3]", &[READER]).await.text;
    assert!(page.find("/hosts/pulled").unwrap() < page.find("/hosts/clean").unwrap());
    assert!(page.contains("<code>gone[1-3]</code>"));
    let page = site.get("/search?q=%3Cb%3Ex", &[READER]).await.text;
    assert!(page.contains("Nothing matches") && !page.contains("<b>x"));
    assert_eq!(site.get(&format!("/search?q={}", "n".repeat(5000)), &[READER]).await.status, 400);
}

#[tokio::test]
async fn a_first_word_may_say_what_is_sought() {
    let site = crate::fabric_views::cabled(crate::fabric_views::cabling(2, "")).await;
    site.add_job("7001", "solver7002", NOW, 1).await;
    let search = async |text: &str| {
        site.get(&format!("/search?{}", serde_urlencoded::to_string([("q", text)]).unwrap()), &[READER]).await
    };
    for text in ["job 7001", "Job #7001", "JobId=7001", "job id 7001", "job: 7001.0"] {
        assert_eq!(search(text).await.header("location"), "/jobs/7001?attempt=1", "{text}");
    }
    assert_eq!(search("host n6").await.header("location"), "/hosts/n6");
    let link = search("leaf2 port 3").await.header("location").to_owned();
    let id = link.strip_prefix("/links/").unwrap();
    for text in
        ["n6 mlx5_0:1 ↔ leaf2 port 3", "switch leaf2 port 3", "port 3 on leaf2", "n6 mlx5_0", id, &format!("link:{id}")]
    {
        assert_eq!(search(text).await.header("location"), link, "{text}");
    }
    for text in ["job 7002", "leaf2 port 30"] {
        assert!(search(text).await.text.contains("Nothing matches"), "{text}");
    }
}
