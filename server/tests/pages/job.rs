//! The pages of jobs.

use fabricwatch_core::model::MINUTE;

use crate::site::*;

#[tokio::test]
async fn a_failed_job_has_its_page_and_outlasts_healthy_ones_on_the_overview() {
    let site = Site::with_hosts().await;
    site.add_job("failed", "<b>solver", NOW - 20 * MINUTE, 1).await;
    let log = "[[1,1],0][btl_openib_component.c:3492:handle_wc] from clean to: full error polling LP CQ with status \
        REMOTE ACCESS ERROR status number 10 for wr_id 1 opcode 1  vendor error 136 qp_idx 0\n";
    site.write("POST", "/api/v1/jobs/failed/log", log.into()).await;
    let page = site.get("/jobs/failed", &[READER]).await;
    assert!(page.text.contains("<h2>Application</h2>") && page.text.contains("Simulated data"));
    assert!(page.text.contains("solver") && !page.text.contains("<b>solver"));
    assert_eq!(page.rows(), ["full: blind", "clean: clean"]);
    assert!(page.text.contains("The job ran, 2023-11-14 21:30:00 to 21:40:00 UTC"));

    for id in 0..15 {
        site.add_job(&id.to_string(), "healthy", NOW, 0).await;
    }
    assert_eq!(site.get("/", &[READER]).await.text.matches("href=\"/jobs/failed?").count(), 1);
}
