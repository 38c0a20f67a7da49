//! A log that is pasted or dropped.

use std::io::Write;

use axum::body::{Body, to_bytes};
use axum::http::Request;
use tower::ServiceExt;

use crate::job_account::completion;
use crate::site::*;

async fn drop_file(site: &Site, query: &str, bytes: &[u8]) -> (u16, String) {
    let request = Request::post(format!("/diagnose?{query}")).header(READER.0, READER.1);
    let response = fabricwatch::router(&site.app).oneshot(request.body(Body::from(bytes.to_vec())).unwrap()).await;
    let (head, body) = response.unwrap().into_parts();
    (head.status.as_u16(), String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap())
}

#[tokio::test]
async fn a_reader_pastes_a_log_and_nothing_is_stored() {
    let site = Site::new().await;
    let login = site.log_in("token=read").await;
    let form = [("csrf", site.csrf(&login).await), ("log", completion("a", "b", 2)), ("at", String::new())];
    let headers = [login.cookie(), ("content-type", "application/x-www-form-urlencoded")];
    let page = site.send("POST", "/diagnose", &headers, serde_urlencoded::to_string(form).unwrap()).await.text;
    assert!(page.contains("<h2>Application</h2>") && page.contains("No counters available"), "{page}");
    assert!(site.get("/api/v1/jobs", &[READER]).await.text.contains("\"total\":0"));
}

#[tokio::test]
async fn a_file_may_be_packed_or_cut_and_a_bad_one_names_its_fault() {
    let site = Site::new().await;
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(("step done\n".repeat(50_000) + &completion("a", "b", 2)).as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    for (query, bytes, status, expected) in [
        ("name=job.out.gz", &packed[..], 200, "job.out.gz:50001"),
        ("", &packed[..packed.len() / 2], 200, "read only in part"),
        ("", b" \n", 400, "the log is empty"),
        ("", &[1, 2, 3, 4].repeat(100), 415, "a binary file"),
        ("at=noon", b"text", 400, "the time is wrong"),
        ("nodes=n[1-", b"text", 400, "not a valid hostlist"),
    ] {
        let (found, page) = drop_file(&site, query, bytes).await;
        assert!(found == status && page.contains(expected), "{found}, and no {expected:?} in {page}");
    }
}

#[tokio::test]
async fn counters_are_used_only_with_a_time() {
    let (site, log) = (Site::with_hosts().await, completion("clean", "pulled", 12));
    assert!(drop_file(&site, "", log.as_bytes()).await.1.contains("<h2>Inconclusive</h2>"));
    assert!(drop_file(&site, "at=2023-11-14T21:51", log.as_bytes()).await.1.contains("<h2>Fabric</h2>"));
}

#[tokio::test]
async fn a_fabric_tools_report_is_audited() {
    let report = include_bytes!("../../../core/fixtures/audit/ibqueryerrors.txt");
    let (status, page) = drop_file(&Site::new().await, "name=errors.txt", report).await;
    assert!(status == 200 && page.contains("<h2>Fabric</h2>") && page.contains("is 19817"), "{page}");
}

#[tokio::test]
async fn files_that_are_dropped_together_are_all_read() {
    let site = Site::new().await;
    let part = |name: &str, text: &str| {
        format!("--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n{text}\r\n")
    };
    let body = part("job.err", &completion("a", "b", 2)) + &part("job.out", "step done\n") + "--cut--\r\n";
    let page = site
        .send("POST", "/diagnose", &[READER, ("content-type", "multipart/form-data; boundary=cut")], body)
        .await
        .text;
    assert!(page.contains("<h2>Application</h2>") && page.contains("job.err:1"), "{page}");
}
