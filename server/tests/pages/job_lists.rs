//! Lists of jobs and their filters, on the page and in the API.

use fabricwatch_core::model::{DAY, HOUR, MINUTE};
use serde_json::{Value, json};

use crate::site::*;

#[tokio::test]
async fn the_page_and_the_api_filter_alike() {
    let site = Site::new().await;
    assert!(site.get("/jobs", &[READER]).await.text.contains("No jobs yet"));
    for (id, name, user, nodes, days, exit_code) in [
        ("a", "Solver_2", "ann", "gpu[01-04]", 0, None),
        ("b", "solver-2", "anna", "gpu04.cluster,cpu1", 1, Some(1)),
        ("c", "chem", "Ann", "cpu[1-2]", 9, Some(0)),
    ] {
        let ended = NOW - days * DAY;
        let job = json!({"name": name, "user": user, "nodes": nodes, "started": ended - HOUR,
            "ended": exit_code.map(|_| ended), "exit_code": exit_code});
        site.write("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
    }
    let week = format!("from={}", NOW - 7 * DAY);
    for (query, expected) in [
        ("verdict=&user=&host=&state=", "abc"),
        ("user=ANN", "ac"),
        ("program=solver", "ab"),
        ("program=r_2", "a"),
        ("program=%25", ""),
        ("host=GPU04", "ab"),
        ("host=cpu[2-9]", "c"),
        ("host=gpu0", ""),
        ("state=running", "a"),
        ("state=failed&host=cpu1", "b"),
        ("state=completed", "c"),
        ("state=stalled", ""),
        ("verdict=inconclusive", "b"),
        (&week, "ab"),
    ] {
        let page = site.get(&format!("/jobs?{query}"), &[READER]).await.text;
        let listed: String = page.split("href=\"/jobs/").skip(1).map(|rest| &rest[..1]).collect();
        let api: Value =
            serde_json::from_str(&site.get(&format!("/api/v1/jobs?{query}"), &[READER]).await.text).unwrap();
        let ids: String = api["items"].as_array().unwrap().iter().map(|job| job["id"].as_str().unwrap()).collect();
        assert_eq!((&*listed, &*ids, &api["total"]), (expected, expected, &json!(expected.len())), "{query}");
    }
    assert!(site.get("/jobs?page=99", &[READER]).await.text.contains("Jobs 1–3 of 3"));
    let second = site.get("/api/v1/jobs?host=gpu04&offset=1", &[READER]).await.text;
    assert!(second.contains("\"total\":2") && second.contains("anna") && !second.contains("Solver_2"));
    for (query, cause) in [("state=lost", "state: "), ("verdict=cable", "verdict: "), ("host=n[1-", "host: ")] {
        let reply = site.get(&format!("/api/v1/jobs?{query}"), &[READER]).await;
        assert!(reply.status == 400 && reply.text.contains(cause), "{}", reply.text);
    }
}

#[tokio::test]
async fn no_link_or_form_leads_from_a_job_with_no_cluster_to_another_clusters() {
    let site = Site::with_hosts().await;
    for (query, name, nodes, minutes) in [("", "own-work", "clean", 30), ("?cluster=west", "foreign", "noisy", 20)] {
        let started = NOW - minutes * MINUTE;
        for (id, task) in [(7, None), (51, Some("50_1"))] {
            let job = json!({"name": name, "user": name, "nodes": nodes, "started": started, "ended": started + MINUTE,
                             "exit_code": 1, "array_task": task});
            site.write("PUT", &format!("/api/v1/jobs/{id}{query}"), job.to_string()).await;
        }
    }
    let (mut waiting, mut seen) = (vec!["/jobs?user=own-work".to_owned(), "/hosts/clean".to_owned()], Vec::new());
    while let Some(path) = waiting.pop() {
        if path.contains("/ruling") {
            let path = path.replace("/withdraw", "");
            let ruled = site.send("POST", &path, &[ADMIN], "verdict=node&note=DIMM".into()).await;
            assert!(!ruled.header("location").contains("west"), "{path}");
            continue;
        }
        let page = site.get(&path, &[ADMIN]).await;
        assert!(page.status == 200 && !page.text.contains("foreign"), "{path}: {}", page.text);
        assert!(!path.starts_with("/fabric") || page.text.contains("clean") && !page.text.contains("west"), "{path}");
        let addresses = ["href=\"", "action=\""].into_iter().flat_map(|start| page.text.split(start).skip(1));
        for address in addresses.map(|rest| rest.split('"').next().unwrap().replace("&#38;", "&").replace("&amp;", "&"))
        {
            let address = address.split('#').next().unwrap().to_owned();
            let names_a_job = ["/jobs/", "/arrays/", "job="].iter().any(|part| address.contains(part));
            // The table of attempts lists the other cluster's job as such, and the fabric's views link to each other.
            if names_a_job
                && !address.contains("cluster=west")
                && !path.starts_with("/fabric")
                && !seen.contains(&address)
            {
                seen.push(address.clone());
                waiting.push(address);
            }
        }
    }
    for kind in ["/jobs/7?", "/jobs/50_1?", "/ticket", "/ruling", "/diagnosis", "/arrays/50?", "like=1", "job=7"] {
        assert!(seen.iter().any(|address| address.contains(kind)), "no {kind} in {seen:?}");
    }
    assert!(!site.get("/api/v1/jobs/7/diagnosis?cluster=west", &[READER]).await.text.contains("DIMM"));
}
