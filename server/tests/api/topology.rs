//! Imports, their history, and traces, by the API and by the commands.

use std::process::Command;

use axum::http::StatusCode;
use fabricwatch_core::model::{HOUR, MINUTE, SECOND};
use serde_json::{Value, json};

use crate::site::{Site, request_by, retry_exceeded};

const PATH: &str = "/api/v1/topology";

/// `ibnetdiscover -p` of hosts n1 and n2, with LIDs 1 and 2, on port 1 of leaves of their own. Spine S is on their port 1+S.
pub fn cabling(spines: &[u8]) -> String {
    let mut text = String::new();
    for leaf in 1..=2 {
        let on_leaf = |port: u8| (format!("SW 1{leaf} {port} 0xa{leaf}"), format!("leaf{leaf}"));
        let host = (format!("CA {leaf} 1 0x1{leaf}"), format!("n{leaf} mlx5_0"));
        let trunks =
            spines.iter().map(|at| (on_leaf(1 + at), (format!("SW 2{at} {leaf} 0xb{at}"), format!("spine{at}"))));
        for (a, b) in trunks.chain([(on_leaf(1), host)]) {
            for (near, far) in [(&a, &b), (&b, &a)] {
                text += &format!("{} 4x HDR - {} ( '{}' - '{}' )\n", near.0, far.0, near.1, far.1);
            }
        }
    }
    text
}

/// What `ibroute` prints for each switch, when all traffic goes by one spine.
fn tables(spine: u8) -> [String; 3] {
    let uplink = 1 + spine;
    [("a1".into(), [1, uplink]), ("a2".into(), [uplink, 1]), (format!("b{spine}"), [1, 2])].map(|(guid, [one, two])| {
        format!("Unicast lids [0x0-0x2] of switch Lid 9 guid 0x{guid} (x):\n0x0001 {one:03}\n0x0002 {two:03}\n2 valid lids dumped\n")
    })
}

async fn routed_site() -> Site {
    let site = Site::new().await;
    site.ok("POST", PATH, cabling(&[1, 2]) + &tables(1).concat()).await;
    site
}

/// The nodes that each hop from n1 to n2 can reach, and whether the route is known.
async fn route(site: &Site) -> (String, bool) {
    let leg = &site.get("/api/v1/trace?from=n1&to=n2").await["rails"][0]["there"];
    let reached = |hop: &Value| {
        let nodes = hop.as_array().unwrap().iter().map(|step| step["ends"][1]["node"].as_str().unwrap());
        nodes.collect::<Vec<_>>().join("|")
    };
    (leg["hops"].as_array().unwrap().iter().map(reached).collect::<Vec<_>>().join(" "), leg["is_known"] == true)
}

#[tokio::test]
async fn files_in_any_order_give_one_route_that_outlives_a_restart() {
    let [first, second, third] = tables(2);
    let mut files = [first, "0xb2 \"upper\"".into(), cabling(&[1, 2]), second, third];
    for _ in 0..3 {
        let mut site = Site::new().await;
        for file in &files {
            site.ok("POST", PATH, file.clone()).await;
        }
        site.restart().await;
        assert_eq!(route(&site).await, ("leaf1 upper leaf2 n2".into(), true));
        files.rotate_left(2);
    }
}

#[tokio::test]
async fn adaptive_routing_holds_until_it_is_taken_back() {
    let site = routed_site().await;
    for (query, is_known) in [("?adaptive=true", false), ("", false), ("?adaptive=false", true)] {
        site.ok("POST", &format!("{PATH}{query}"), tables(1).concat()).await;
        assert_eq!(route(&site).await.1, is_known, "{query}");
    }
    let site = Site::with(|settings| settings.adaptive_routing = Some(true)).await;
    site.ok("POST", PATH, cabling(&[1, 2]) + &tables(1).concat()).await;
    assert_eq!(route(&site).await, ("leaf1 spine1|spine2 leaf2|leaf2 n2".into(), false));
}

#[tokio::test]
async fn switches_are_listed_with_their_tiers() {
    let site = routed_site().await;
    let spines = site.get("/api/v1/switches?tier=2").await;
    let facts = |at: usize| ["name", "trunks", "has_forwarding_table"].map(|key| spines["items"][at][key].clone());
    assert_eq!(json!([spines["total"], facts(0), facts(1)]), json!([2, ["spine1", 2, true], ["spine2", 2, false]]));
    let subnet = &site.get(PATH).await["subnets"][0];
    assert_eq!(json!([subnet["tiers"], subnet["hosts"], subnet["links"]]), json!([[2, 2], 2, 6]));
}

#[tokio::test]
async fn a_refused_file_changes_nothing() {
    let site = routed_site().await;
    site.pass(SECOND).await;
    let before = site.stored_bytes();
    for (query, body) in [("", "Dear admin,\n"), ("", "lldp.eth2.via=LLDP\n"), ("?adaptiv=true", "0xb1 \"x\"")] {
        let (status, _) = site.send(request_by("admin", "POST", &format!("{PATH}{query}")), body).await;
        assert_eq!(status, StatusCode::BAD_REQUEST, "{query} {body}");
    }
    assert!(site.stored_bytes() == before);
}

/// The switch's end of the link that is blamed for job 1.
async fn blamed(site: &Site) -> Value {
    site.get("/api/v1/jobs/1/diagnosis").await["suspects"][0]["ends"][1].clone()
}

#[tokio::test]
async fn a_job_is_judged_on_cabling_that_was_learnt_after_it_but_not_on_later_changes() {
    let site = Site::new().await;
    let (mut n1, mut n2) = (site.agent("n1").await, site.agent("n2").await);
    let started = site.clock.now();
    site.report(&mut n2, &[("symbol_error", 5000), ("port_rcv_errors", 400)]).await;
    site.report(&mut n1, &[("local_ack_timeout_err", 7)]).await;
    site.end_job("1", "n[1-2]", started, &retry_exceeded("n1", "n2")).await;
    site.pass(10 * MINUTE).await;
    for (host, port) in [("n1", "swp1"), ("n2", "swp2")] {
        site.ok("POST", PATH, format!("host,device,switch,port\n{host},mlx5_0,leaf1,{port}\n")).await;
        site.pass(MINUTE).await;
    }
    let then = json!({"node": "leaf1", "port": 2, "port_name": "swp2"});
    assert_eq!(blamed(&site).await, then);
    site.pass(3 * HOUR).await;
    site.ok("POST", PATH, "host,device,switch,port\nn2,mlx5_0,leaf9,swp9\n").await;
    assert_eq!(blamed(&site).await, then);
    assert_eq!(site.get("/api/v1/links?host=n2").await["items"][0]["ends"][1]["node"], "leaf9");
}

#[tokio::test]
async fn the_commands_import_and_trace() {
    let (site, folder) = (Site::new().await, tempfile::tempdir().unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, fabricwatch::router(&site.app)).into_future());
    for (name, text) in
        [("cables", format!("$ ibnetdiscover -p\n{}", cabling(&[1, 2]))), ("routes", tables(2).concat())]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    std::fs::write(folder.path().join("mail"), "Dear admin,").unwrap();
    let run = async |token: &str, words: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwatch"));
        command.args(words).args(["--server", &url]).env("FABRICWATCH_TOKEN", token).current_dir(folder.path());
        let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let (code, said) = run("admin", &["import", "cables", "mail"]).await;
    assert!(code == Some(2) && said.contains("mail: this is not a topology"), "{said}");
    assert_eq!(site.get("/api/v1/links").await["total"], 0);
    let (code, said) = run("admin", &["import", "cables", "routes"]).await;
    for wanted in ["cables: 6 links, 4 switches", "line 1: $ ibnetdiscover -p", "forwarding tables of 3 of 4 switches"]
    {
        assert!(code == Some(0) && said.contains(wanted), "{said}");
    }
    let (_, said) = run("read", &["trace", "n1", "n2"]).await;
    assert!(said.contains("known route") && said.contains("  2  unobserved  leaf1 port 3 → spine2 port 1"), "{said}");
}
