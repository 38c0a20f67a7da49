//! An admin's commands and settings, against the real server and agent.

use fabricwatch_tests::{ADMIN_TOKEN, Agent, Port, Server, Sysfs, program, wait_for};
use serde_json::json;

/// Its exit code, and all that it printed.
fn run(server: &str, arguments: &[&str]) -> (i32, String) {
    let mut command = program("fabricwatch");
    let command = command.args(arguments).env("FABRICWATCH_SERVER", server).env("FABRICWATCH_TOKEN", ADMIN_TOKEN);
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn expect(server: &Server, arguments: &[&str], code: i32, text: &str) -> String {
    let (status, printed) = run(&server.url, arguments);
    assert!(status == code && printed.contains(text), "{arguments:?} gave {status}: {printed}");
    printed
}

fn wait_for_links(server: &Server, health: &str) {
    wait_for(health, || server.client().list(&format!("/links?health={health}")).pop());
}

#[test]
fn an_admin_accepts_a_slower_link_retires_it_and_overrules_a_verdict() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    let port = sysfs.add_adapter("mlx5_0", 1);
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    let accept = |shown: &str| {
        let printed = expect(&server, &["baseline"], 0, shown);
        expect(&server, &["baseline", "--accept", printed.split_whitespace().last().unwrap()], 0, "is the baseline");
    };
    wait_for_links(&server, "ok");
    accept("no baseline yet: 0");
    port.set("rate", "100 Gb/sec (2X HDR)");
    wait_for_links(&server, "degraded");
    expect(&server, &["baseline", "--accept", "stale"], 2, "look at them again");
    accept("slower   n01 mlx5_0:1: it runs at 100 Gb/s (2X HDR) where the baseline has 200 Gb/s");
    wait_for_links(&server, "ok");
    expect(&server, &["baseline", "--forget"], 0, "no baseline");

    expect(&server, &["retire", "--link", "n01 mlx5_0:1", "--note", "spare"], 0, "Retired link n01 mlx5_0:1.");
    expect(&server, &["retire"], 0, "link n01 mlx5_0:1  spare");
    expect(&server, &["retire", "--link", "n01 mlx5_0:1", "--undo"], 0, "Brought back");
    expect(&server, &["retire"], 0, "Nothing is retired.");
    expect(&server, &["retire", "--host", "n02"], 2, "no single host");

    server
        .client()
        .put("/jobs/7", &json!({"nodes": "n01", "started": "2026-01-01T00:00:00Z", "ended": "2026-01-01T01:00:00Z"}));
    expect(&server, &["overrule", "7", "node"], 2, "--note");
    expect(&server, &["overrule", "7", "node", "--note", "bad riser"], 0, "is node, overruling");
    expect(&server, &["overrule", "7", "--undo", "--attempt", "1"], 0, "as computed");
    expect(&server, &["overrule", "7", "--undo"], 2, "is not overruled");
}

#[test]
fn a_roce_link_is_judged_by_its_network_device_and_the_sites_thresholds() {
    let sysfs = Sysfs::default();
    let config = sysfs.root().join("site.toml");
    std::fs::write(&config, "\u{feff}[thresholds]\r\nbad_packets = 10\r\n").unwrap();
    let server = Server::start(&["--config", config.to_str().unwrap()]);
    let (port, netdev) = (sysfs.add_adapter("mlx5_0", 1), Port(sysfs.root().join("class/net/eth2")));
    port.set("link_layer", "Ethernet");
    port.set("gid_attrs/ndevs/0", "eth2");
    netdev.set("statistics/rx_crc_errors", 5000);
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    wait_for_links(&server, "ok");
    netdev.set("statistics/rx_crc_errors", 5010);
    wait_for_links(&server, "degraded");
    let reasons = server.client().list("/links")[0]["reasons"].clone();
    assert_eq!(reasons, json!(["rx_crc_errors rose by 10 at n01 mlx5_0:1 (limit: 10 an hour)"]));
}

#[test]
fn a_mistake_in_the_settings_is_refused_with_its_line() {
    let folder = Sysfs::default();
    let config = folder.root().join("site.toml");
    for (line, cause) in [("symbol_error = 5", "unknown field `symbol_error`"), ("flaps = 0", "nonzero"), ("flaps", "")]
    {
        std::fs::write(&config, format!("[thresholds]\n\n{line}\n")).unwrap();
        // It could not listen there, so the test ends even if the file is taken.
        let (code, printed) = run("", &["serve", "--listen", "", "--config", config.to_str().unwrap()]);
        assert!(code == 2 && printed.contains("site.toml, line 3: ") && printed.contains(cause), "{printed}");
    }
}

#[test]
fn the_lists_and_the_status_show_what_the_server_knows_and_no_users_text_steers_the_terminal() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    expect(&server, &["status"], 0, "Hosts      none known");
    expect(&server, &["jobs"], 0, "No jobs found.");
    let port = sysfs.add_adapter("mlx5_0", 1);
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    wait_for_links(&server, "ok");
    port.set("counters/symbol_error", 4000);
    wait_for_links(&server, "degraded");
    expect(&server, &["links", "--host", "n[01-02]"], 0, "degraded  n01 mlx5_0:1  unknown  symbol_error");
    expect(&server, &["links", "--health", "down"], 0, "No links found.");
    expect(&server, &["status"], 0, "0 down, 1 degraded, 0 unobserved, 0 ok");
    expect(&server, &["status", "--host", "n02"], 0, "Links      none known");

    for (id, user) in [("1", "ana"), ("2", "bo")] {
        let name = "a\u{202e}\u{9b}2J b";
        let job = json!({"nodes": "n01", "name": name, "user": user, "started": "2026-01-01T00:00:00Z"});
        server.client().put(&format!("/jobs/{id}"), &job);
    }
    expect(&server, &["jobs", "--user", "ana"], 0, "1    ana   a2J b  n01    running");
    expect(&server, &["jobs", "-n", "1"], 0, "1 of 2 jobs");
    expect(&server, &["jobs", "--verdict", "cable"], 2, "fabric");
    let json = |arguments: &[&str]| expect(&server, arguments, 0, "{").parse::<serde_json::Value>().unwrap();
    assert_eq!(json(&["jobs", "--json", "--all"])["items"].as_array().unwrap().len(), 2);
    assert_eq!(json(&["links", "--json"])["items"][0]["health"], "degraded");
    assert_eq!(json(&["status", "--json"])["hosts"]["reporting"], 1);
}

#[test]
fn a_list_longer_than_a_page_is_fetched_whole() {
    let server = Server::start(&[]);
    let cables = (1..=1100).map(|at| {
        let (leaf, port) = (at / 30, 1 + at % 30);
        format!("CA {at} 1 0x1{at:04} 4x HDR - SW 2{leaf:03} {port} 0xa{leaf:04} ( 'n{at} mlx5_0' - 'leaf{leaf}' )\n")
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, cables.collect::<String>()).unwrap();
    expect(&server, &["import", file.path().to_str().unwrap()], 0, "links");
    wait_for_links(&server, "unobserved");
    let printed = expect(&server, &["links", "--all"], 0, "HEALTH");
    assert_eq!(printed.lines().collect::<std::collections::HashSet<_>>().len(), 1 + 1100);
    expect(&server, &["links", "--limit", "1050"], 0, "1050 of 1100 links");
}

#[test]
fn an_admin_silences_a_host_and_acknowledges_its_incident_from_a_terminal() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    let port = sysfs.add_adapter("mlx5_0", 1);
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    wait_for_links(&server, "ok");
    expect(&server, &["silence", "m[01-04]", "--for", "4h"], 2, "no host in");
    expect(&server, &["silence", "n[01-04]"], 2, "--for");
    expect(&server, &["silence", "n[01-04]", "--for", "4h", "--note", "firmware"], 0, "n[01-04]");
    expect(&server, &["silence"], 0, "firmware");
    port.set("state", "1: DOWN");
    wait_for("an incident", || server.client().list("/incidents").pop());
    expect(&server, &["incidents", "--state", "firing"], 0, "silenced");
    expect(&server, &["silence", "--end", "1"], 0, "firmware");
    expect(&server, &["silence"], 0, "No silences");
    expect(&server, &["incidents", "1", "--ack", "on my way"], 0, "acknowledged");
    let shown: serde_json::Value =
        serde_json::from_str(&expect(&server, &["incidents", "1", "--json"], 0, "")).unwrap();
    assert_eq!((&shown["acknowledged"]["note"], &shown["exclude"]), (&json!("on my way"), &json!("n01")));
    expect(&server, &["incidents", "1", "--unacknowledge"], 0, "firing");
    expect(&server, &["incidents", "99"], 2, "no incident");
}

#[test]
fn settings_are_checked_offline_and_a_bad_reload_keeps_the_old_ones() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    std::fs::write(path, "\u{feff}# ours\r\n[metrics]\r\n\r\n[thresholds]\r\nsymbol_errors = 7\r\n").unwrap();
    let mut server = Server::start(&["--config", path]);
    expect(&server, &["check-config", path], 0, "no fault");
    expect(&server, &["check-config", concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/config.toml")], 0, "no fault");
    std::fs::write(path, "[thresholds]\n\nsymbol_erors = 7\n").unwrap();
    expect(&server, &["check-config", path], 2, "line 3: unknown field `symbol_erors`");
    server.process.hang_up();
    assert!(server.process.wait_for_line("keeping the old settings").contains("line 3"));

    let sysfs = Sysfs::default();
    let port = sysfs.add_adapter("mlx5_0", 1);
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    wait_for_links(&server, "ok");
    port.set("counters/symbol_error", "10");
    wait_for_links(&server, "degraded");
    std::fs::write(path, "").unwrap();
    server.process.hang_up();
    wait_for_links(&server, "ok");
}
