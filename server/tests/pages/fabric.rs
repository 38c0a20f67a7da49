//! The heatmaps.

use fabricwatch_core::model::{DAY, HOUR, SECOND};

use crate::site::*;

#[tokio::test]
async fn the_heatmap_puts_the_worst_first_and_never_shows_the_unseen_as_clean() {
    let site = Site::with_hosts().await;
    let rows = [
        "pulled: clean down",
        "noisy: clean errors-4 clean",
        "full: blind",
        "silent: clean unobserved",
        "clean: clean",
    ];
    let page = site.get("/fabric", &[READER]).await;
    assert_eq!(page.rows(), rows);
    assert!(page.text.contains(">4,200<") && !page.text.contains("Simulated data"));
    assert_eq!(site.get("/fabric?health=unobserved", &[READER]).await.rows(), rows[2..4]);
    assert_eq!(site.get("/fabric?range=2h&health=ok", &[READER]).await.rows(), ["clean: unobserved clean"]);
    let overview = site.get("/", &[READER]).await;
    assert!(overview.text.contains("4 of 5") && overview.text.contains("Silent: <code>silent</code>"));

    site.clock.set(NOW + SECOND);
    let later = site.get("/fabric", &[READER]).await.rows();
    assert_eq!(
        later[..4],
        ["pulled: clean down awaited", "noisy: clean errors-4 clean awaited", "full: blind awaited", rows[3]]
    );

    site.clock.set(NOW + DAY);
    site.app.checkpoint().await.unwrap();
    site.app.run_due_tasks().await.unwrap();
    let mut past = site.get(&format!("/fabric?from={}&to={NOW}", NOW - HOUR), &[READER]).await.rows();
    past.sort_by_key(|row| rows.iter().position(|known| known == row));
    assert_eq!(past, rows, "the database tells what the cache did");
}
