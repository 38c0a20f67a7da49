//! The API, the pages, the commands and `/metrics` give the same answers.

use std::process::Command;

use super::*;

impl Cluster {
    async fn command(&self, words: &'static [&'static str]) -> String {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, fabricwatch::router(&self.site.app)).into_future());
        let run = move || {
            let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwatch"));
            command.args(words).env("FABRICWATCH_SERVER", url).env("FABRICWATCH_TOKEN", "read").output().unwrap()
        };
        String::from_utf8(tokio::task::spawn_blocking(run).await.unwrap().stdout).unwrap()
    }
}

/// The faulty links' hosts, in the order in which the text first names each link.
fn hosts_in(text: &str) -> Vec<&'static str> {
    let found = ["n2", "n7", "n10"].map(|host| (text.find(&format!("{host} mlx5_0:1")).expect(text), host));
    std::collections::BTreeMap::from(found).into_values().collect()
}

#[tokio::test]
async fn every_view_agrees_on_an_escalated_incident_an_error_total_and_the_worst_links() {
    let mut cluster = Cluster::of(12).await;
    cluster.report(7, &[("symbol_error", 500), ("port_rcv_errors", 23)]).await;
    cluster.run(INTERVAL).await;
    assert_eq!(cluster.only_incident().await["severity"], "warning");
    cluster.set_link(7, PortState::Down).await;
    cluster.run(2 * INTERVAL).await;

    let site = &cluster.site;
    assert!(cluster.last("runbook_url").ends_with("/runbook#linkdown"));
    assert!(site.page("/runbook").await.contains(r#"id="linkdown""#));
    let incident = cluster.only_incident().await;
    assert_eq!([&incident["severity"], &incident["labels"]["severity"]], ["critical", "warning"]);
    assert_eq!(site.get("/api/v1/status").await["incidents"]["newest"][0]["severity"], "critical");
    let metrics = site.page("/metrics").await;
    assert!(metrics.contains(r#"incidents_firing{rule="LinkDamaged",severity="critical"} 1"#), "{metrics}");
    for text in [
        site.page("/incidents").await,
        site.page("/incidents/1").await,
        site.page("/").await,
        cluster.command(&["status"]).await,
        cluster.command(&["incidents"]).await,
        cluster.command(&["incidents", "1"]).await,
    ] {
        assert!(text.contains("critical") && !text.contains("warning"), "{text}");
    }

    let cable = &site.get("/api/v1/cables").await["items"][0];
    assert_eq!(cable["errors"], json!([523, null]));
    let of_n7 = |line: &&str| line.contains("_error") && line.contains(r#"_total{host="n7""#);
    let counted = metrics.lines().filter(of_n7).map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(counted.sum::<u64>(), 523);
    let link_page = site.page(&format!("/links/{}", cable["id"].as_str().unwrap())).await;
    assert!(link_page.contains("total 523") && link_page.contains(r#"role="cell">523<"#), "{link_page}");
    for path in ["/", "/fabric?view=time", "/hosts/n7"] {
        assert!(site.page(path).await.contains(r#"role="cell">523<"#), "{path}");
    }
    assert!(site.page("/cables.csv").await.contains(",523,"));

    for host in [10, 2] {
        cluster.report(host, &[("symbol_error", 4000)]).await;
    }
    let (site, worst) = (&cluster.site, ["n7", "n2", "n10"]);
    let near_ends = |links: &Value| {
        links.as_array().unwrap()[..3].iter().map(|it| it["ends"][0]["node"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(near_ends(&site.get("/api/v1/links").await["items"]), worst);
    assert_eq!(near_ends(&site.get("/api/v1/status").await["links"]["worst"]), worst);
    let (overview, metrics) = (site.page("/").await, site.page("/metrics").await);
    assert_eq!(hosts_in(overview.split_once(r#"class="heatmap""#).unwrap().1), worst);
    assert_eq!(hosts_in(&site.page("/fabric?view=time").await), worst);
    assert_eq!(hosts_in(metrics.split_once("fabricwatch_link_faulty{").unwrap().1), worst);
    assert_eq!(hosts_in(&cluster.command(&["links"]).await), worst);
}
