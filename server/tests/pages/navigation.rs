//! What pages say of their time, their addresses and what is missing.

use fabricwatch_core::model::{MINUTE, SECOND};
use serde_json::json;

use crate::fabric_views::{cabled, cabling};
use crate::site::*;

async fn text(site: &Site, address: &str) -> String {
    let reply = site.get(address, &[READER]).await;
    assert_eq!(reply.status, 200, "{address}");
    reply.text
}

#[tokio::test]
async fn the_navigation_keeps_a_chosen_range_and_no_other() {
    let site = Site::with_hosts().await;
    site.add_job("7", "solver", NOW, 1).await;
    let header = async |address: &str| text(&site, address).await.split_once("</header>").unwrap().0.to_owned();
    for page in ["/", "/fabric", "/cables", "/hosts/clean", "/diagnose", "/jobs/7"] {
        let chosen = header(&format!("{page}?range=6h&layer=flaps")).await;
        for part in ["href=\"/?range=6h\"", "href=\"/cables?range=6h\"", "name=\"range\" value=\"6h\""] {
            assert!(chosen.contains(part), "{page}: {part}");
        }
        assert!(header(page).await.contains("href=\"/fabric\""), "{page}");
    }
}

#[tokio::test]
async fn a_past_range_shows_the_health_of_its_end_and_says_so() {
    let site = Site::with_hosts().await;
    site.clock.set(NOW + SECOND);
    let range = format!("from={}&to={}", NOW - 60 * MINUTE, NOW - 30 * MINUTE);
    let page = text(&site, &format!("/hosts/pulled?{range}")).await;
    let (then, now) = page.split_once("Links at 2023-11-14 21:30:00 UTC").unwrap().1.split_once("Links now").unwrap();
    assert!(then.contains("1 OK") && now.split_once("</dd>").unwrap().0.contains("1 Down"));
    assert!(!page.contains("has been down"));
    assert!(text(&site, &format!("/fabric?{range}")).await.contains("Health at 2023-11-14 21:30:00 UTC"));
}

#[tokio::test]
async fn only_what_can_still_change_updates() {
    let site = Site::with_hosts().await;
    site.add_job("7", "solver", NOW, 1).await;
    site.write("PUT", "/api/v1/jobs/8", json!({"nodes": "clean", "started": NOW}).to_string()).await;
    for (page, is_live) in
        [("/jobs/7", false), ("/jobs/8", true), ("/incidents/1", true), ("/", true), ("/cables", false)]
    {
        assert_eq!(text(&site, page).await.contains("data-live>Updates every 10 s"), is_live, "{page}");
    }
}

#[tokio::test]
async fn links_and_hosts_show_their_lids_and_guids() {
    let site = cabled(cabling(2, "")).await;
    let host = "LID <code>6</code> GUID <code>0x000000000000c006</code>";
    assert!(text(&site, "/hosts/n6").await.contains(host));
    let link = text(&site, "/links/leaf2%20port%203").await;
    assert!(link.contains(host) && link.contains("LID <code>1002</code> GUID <code>0x000000000000a002</code>"));
}

#[tokio::test]
async fn pages_say_that_routes_are_missing_until_they_are_imported() {
    let site = cabled(cabling(2, "")).await;
    for (page, switches) in [("/", 4), ("/fabric", 4), ("/switches/leaf1", 3), ("/links/leaf1%20port%204", 2)] {
        let page = text(&site, page).await;
        assert!(page.contains(&format!("is known for {switches} switches")) && page.contains("dump_fts -n |"));
    }
    assert!(!text(&site, "/hosts/n1").await.contains("Routes are missing"));
    for (lid, guid) in [(1001, 0xa001), (1002, 0xa002), (2001, 0xb1), (2002, 0xb2)] {
        assert!(text(&site, "/").await.contains("Routes are missing"));
        let head = format!("Unicast lids [0x0-0x1] of switch Lid {lid} guid {guid:#018x} (a):");
        let table =
            format!("{head}\n  Lid  Out   Destination\n       Port     Info \n0x0001 001 \n1 valid lids dumped \n");
        site.write("POST", "/api/v1/topology", table).await;
    }
    assert!(!text(&site, "/").await.contains("Routes are missing"));
}
