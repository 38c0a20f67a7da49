//! `GET /api/v1/status`, and the filters that the terminal's lists use.

use axum::http::StatusCode;
use fabricwatch_core::model::{DAY, MINUTE};
use serde_json::json;

use crate::site::{Site, request_by, retry_exceeded};
use crate::topology::cabling;

#[tokio::test]
async fn the_status_tells_silent_hosts_from_unwatched_ones_and_narrows_to_a_hostlist() {
    let site = Site::new().await;
    site.ok("POST", "/api/v1/topology", cabling(&[1])).await;
    let (mut agent, started) = (site.agent("n1").await, site.clock.now());
    site.agent("n3").await;
    site.pass(MINUTE).await;
    site.report(&mut agent, &[("symbol_error", 4000)]).await;
    site.end_job("7", "n[1-2]", started, &retry_exceeded("n1", "n2")).await;
    site.pass(10 * crate::site::INTERVAL).await;
    site.report(&mut agent, &[]).await;

    let status = site.get("/api/v1/status").await;
    assert_eq!(status["hosts"], json!({"known": 3, "reporting": 1, "silent": "n3", "no_agent": "n2"}));
    assert_eq!(status["links"]["health"], json!({"down": 0, "degraded": 1, "unobserved": 4, "ok": 0}));
    assert_eq!(status["links"]["worst"][0]["ends"][0]["node"], "n1");
    assert_eq!(status["jobs"]["troubled"][0]["id"], "7");

    let narrowed = site.get("/api/v1/status?host=N%5B3-4%5D.cluster").await;
    assert_eq!((&narrowed["hosts"]["known"], &narrowed["links"]["worst"]), (&json!(1), &json!([])));
    assert_eq!(narrowed["jobs"]["troubled"], json!([]));
    site.pass(DAY).await;
    assert_eq!(site.get("/api/v1/status").await["jobs"]["troubled"], json!([]));
    assert_eq!(site.get(&format!("/api/v1/status?from={started}")).await["jobs"]["troubled"][0]["id"], "7");
    for query in ["host=n%5B1-", "from=yesterday", "from=2999-01-01T00:00:00Z"] {
        let (code, _) = site.send(request_by("read", "GET", &format!("/api/v1/status?{query}")), "").await;
        assert_eq!(code, StatusCode::BAD_REQUEST, "{query}");
    }
}

#[tokio::test]
async fn links_are_chosen_by_hostlist_and_by_switch() {
    let site = Site::new().await;
    site.ok("POST", "/api/v1/topology", cabling(&[1, 2])).await;
    for (query, total) in
        [("host=n%5B1-9%5D", 2), ("switch=LEAF1", 3), ("switch=spine", 4), ("switch=leaf1&host=n2", 0)]
    {
        assert_eq!(site.get(&format!("/api/v1/links?{query}")).await["total"], total, "{query}");
    }
}
