//! The fabric's layers, its views by switch and by tier, and narrowing them.

use fabricwatch_core::model::{HOUR, MINUTE, Millis, PortState};
use serde_json::json;

use crate::site::*;

/// `ibnetdiscover -p` of leaves with three hosts each, on ports 1 to 3. Spine S, of two, is on their port 3+S.
/// Host nH has the LID H. `slow` is a host that runs at a lower speed.
pub fn cabling(leaves: usize, slow: &str) -> String {
    let mut text = String::new();
    for leaf in 1..=leaves {
        let on_leaf = |port| (format!("SW {} {port} 0xa{leaf:03}", 1000 + leaf), format!("leaf{leaf}"));
        let hosts = (1..=3).map(|port| {
            let host = 3 * (leaf - 1) + port;
            (on_leaf(port), (format!("CA {host} 1 0xc{host:03}"), format!("n{host} mlx5_0")))
        });
        let trunks = (1..=2).map(|at| (on_leaf(3 + at), (format!("SW 200{at} {leaf} 0xb{at}"), format!("spine{at}"))));
        for (a, b) in hosts.chain(trunks) {
            let speed = if b.1.split(' ').next() == Some(slow) { "EDR" } else { "HDR" };
            for (near, far) in [(&a, &b), (&b, &a)] {
                text += &format!("{} 4x {speed} - {} ( '{}' - '{}' )\n", near.0, far.0, near.1, far.1);
            }
        }
    }
    text
}

pub async fn cabled(text: String) -> Site {
    let site = Site::new().await;
    site.clock.set(NOW - 2 * HOUR);
    site.write("POST", "/api/v1/topology", text).await;
    site.clock.set(NOW);
    site
}

async fn page(site: &Site, address: &str) -> Reply {
    let reply = site.get(address, &[READER]).await;
    assert_eq!(reply.status, 200, "{address}: {}", reply.text);
    reply
}

/// The address of the first link whose markup has `mark`.
fn address_with(page: &Reply, mark: &str) -> String {
    let mut anchors = page.text.split("<a ").filter_map(|rest| Some(rest.split_once("</a>")?.0));
    let anchor = anchors.find(|anchor| anchor.contains(mark)).unwrap_or_else(|| panic!("no {mark} in {}", page.text));
    anchor.split("href=\"").nth(1).unwrap().split('"').next().unwrap().replace("&#38;", "&")
}

#[tokio::test]
async fn one_slow_link_shows_in_every_view_and_layer_without_any_counters() {
    let site = cabled(cabling(30, "n47")).await;
    let first = page(&site, "/fabric").await;
    for part in ["<b>90</b> hosts", "<b>30</b> leaves", "<b>2</b> spines", "<b>150</b> links", "where its peers run"] {
        assert!(first.text.contains(part), "{part}");
    }
    for layer in ["errors", "flaps", "congestion", "traffic", "qp"] {
        assert_eq!(page(&site, &format!("/fabric?layer={layer}")).await.rows()[0], "n47: unobserved", "{layer}");
        for view in ["switches", "tiers"] {
            let text = page(&site, &format!("/fabric?view={view}&layer={layer}")).await.text;
            assert_eq!(text.matches("<path class=\"odd\"").count(), 1, "{view} {layer}");
            assert!(!text.contains("<path class=\"clean\""), "{view} {layer}");
        }
    }
}

#[tokio::test]
async fn the_tiers_lead_to_one_cable_in_two_clicks() {
    let site = cabled(cabling(30, "n47")).await;
    let tiers = page(&site, "/fabric?view=tiers&range=2h").await;
    for (mark, rows) in [("1 affected</b>", "of 90<"), ("title=\"leaf16:", "of 5<")] {
        let closer = page(&site, &address_with(&tiers, mark)).await;
        assert!(closer.text.contains(rows) && closer.rows()[0].starts_with("n47:"), "{mark}");
        let cable = address_with(&closer, "class=\"name\"");
        assert!(cable.starts_with("/links/") && cable.ends_with("?range=2h"), "{cable}");
    }
    for (query, status) in [("bundle=0x1-up", 404), ("switch=none", 404), ("job=7", 404), ("layer=heat", 400)] {
        assert_eq!(site.get(&format!("/fabric?{query}"), &[READER]).await.status, status, "{query}");
    }
}

#[tokio::test]
async fn a_switch_with_many_bad_ports_is_named_and_an_unplaced_port_is_kept() {
    let site = cabled(cabling(3, "")).await;
    for host in ["n1", "n4", "n5", "n6", "stray"] {
        site.report(host, 60, |minute| (if minute < 20 { 0 } else { 500 }, PortState::Active)).await;
    }
    site.report("n2", 60, |_| (0, PortState::Active)).await;
    site.report("n3", 10, |_| (0, PortState::Active)).await;
    let map = page(&site, "/fabric?view=switches").await;
    assert!(map.text.contains(">leaf2</a> 3 of 5 links") && !map.text.contains(">leaf1</a> 1 of"));
    for (look, left) in [("errors-3", 0), ("clean", 16), ("partial", 32), ("unobserved", 48)] {
        assert!(map.text.contains(&format!("<path class=\"{look}\" d=\"M{left} 0")), "{look}");
    }
    assert_eq!(page(&site, &address_with(&map, "bundle=loose")).await.rows(), ["stray: clean errors-3 clean"]);
}

#[tokio::test]
async fn each_layer_shows_its_own_counter_and_a_short_spell_survives_summing_up() {
    let site = cabled(cabling(1, "")).await;
    let during = |time: Millis, minute: Millis| (time - minute * MINUTE).clamp(0, MINUTE) as u64;
    let counters = |time: Millis| {
        vec![
            ("symbol_error", 0),
            ("link_downed", during(time, 10) / 60_000 * 2),
            // 80% of 200 Gb/s, in words of four bytes.
            ("port_xmit_data_64", during(time, 20) * 5_000_000),
            ("port_xmit_wait", during(time, 30) * 2000),
            ("req_cqe_error", during(time, 40) / 60_000 * 112),
            ("req_cqe_flush_error", during(time, 40) / 60_000 * 100),
        ]
    };
    site.report_counters("n2", 60, |time| (counters(time), PortState::Active)).await;
    site.report("n1", 60, |_| (0, PortState::Active)).await;
    for (layer, look, words, other) in [
        ("flaps", "errors-2", "2 flaps", "clean"),
        ("traffic", "load-4", "80% of its speed", "blind"),
        ("congestion", "errors-3", "Wait ticks 2.0M/s", "blind"),
        ("qp", "errors-2", "12 QP errors", "blind"),
    ] {
        let rows = page(&site, &format!("/fabric?layer={layer}")).await.rows();
        assert!(rows[0].starts_with("n2: clean") && rows[0].matches(look).count() == 1, "{layer}: {rows:?}");
        assert_eq!(rows[1], format!("n1: {other}"), "{layer}");
        let summed = page(&site, &format!("/fabric?view=tiers&layer={layer}")).await;
        assert!(summed.text.contains(&format!("worst: {words}")), "{layer}: {}", summed.text);
    }
}

#[tokio::test]
async fn a_job_has_its_hosts_links_and_the_candidates_or_the_routes_between_them() {
    let tables = [("a001", [1, 4]), ("a002", [4, 1]), ("b1", [1, 2])].map(|(guid, [one, four])| {
        let entries = format!("0x0001 {one:03}\n0x0004 {four:03}\n2 valid lids dumped\n");
        format!("Unicast lids [0x0-0x4] of switch Lid 9 guid 0x{guid} (x):\n{entries}")
    });
    for (tables, note, links) in
        [(String::new(), "Candidates between them: 4", 6), (tables.concat(), "On the routes between them: 2", 4)]
    {
        let site = cabled(cabling(3, "") + &tables).await;
        let job = json!({"nodes": "n[1,4],elsewhere", "started": NOW - HOUR, "ended": NOW - 30 * MINUTE});
        site.write("PUT", "/api/v1/jobs/7", job.to_string()).await;
        let narrowed = page(&site, "/fabric?job=7").await;
        assert!(narrowed.text.contains(note) && narrowed.text.contains("Hosts with no known link: 1"), "{note}");
        assert!(narrowed.text.contains("20:55:00 to 21:35:00 UTC"), "the run, with a margin");
        assert_eq!(narrowed.rows().len(), links);
        assert!(!page(&site, "/fabric?job=7&view=switches").await.text.contains("leaf3"));
    }
}

#[tokio::test]
async fn a_trunk_that_left_the_topology_is_down_from_then_on() {
    let site = cabled(cabling(2, "")).await;
    site.clock.set(NOW + 30 * MINUTE);
    let whole = cabling(2, "");
    let rest = whole.lines().filter(|line| !(line.contains("leaf2") && line.contains("spine2")));
    site.write("POST", "/api/v1/topology", rest.collect::<Vec<_>>().join("\n")).await;
    site.clock.set(NOW + HOUR);
    assert!(page(&site, "/fabric").await.rows()[0].ends_with(": unobserved down"));
    assert!(page(&site, "/fabric?view=tiers&layer=traffic").await.text.contains("2 links, 1 affected; worst: Down"));
}
