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
