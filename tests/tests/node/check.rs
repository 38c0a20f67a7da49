use std::fs;

use fabricwatch_tests::{Agent, READ_TOKEN, Server, wait_until};
use serde_json::json;

use crate::{GEN3, GEN4, HALF, Node, WHOLE, hang, mute_server, pull_cable};

#[track_caller]
fn expect(node: &Node, flags: &[&str], status: i32, text: &str) {
    let (code, line) = node.run("check", flags);
    let word = ["OK", "WARNING", "CRITICAL", "UNKNOWN"][status as usize];
    assert!(code == status && line.starts_with(&format!("FABRIC {word}: ")) && line.contains(text), "{code}: {line}");
    assert!(line.lines().count() == 1 && !line.contains('|'), "{line}");
}

#[test]
fn no_device_an_unused_port_and_old_totals_drain_nothing() {
    let node = Node::new();
    expect(&node, &[], 0, "no RDMA device");
    let (used, unused) = (node.sysfs.add_adapter("mlx5_0", 1), node.sysfs.add_adapter("mlx5_1", 2));
    used.set("counters/symbol_error", 60_000);
    used.set("counters/link_downed", 255);
    pull_cable(&unused);
    node.plug(&unused, &[WHOLE, HALF]);
    node.sysfs.add_device("irdma0", |port| port.set("counters/symbol_error", "N/A (no PMA)"));
    for errors in [0, 5000] {
        unused.set("counters/symbol_error", errors);
        used.set("counters/port_xmit_wait", errors * 100_000);
        expect(&node, &[], 0, "1 of 3 ports up; mlx5_0:1 has saturated counters");
    }
}

#[test]
fn a_port_that_has_been_up_must_stay_up() {
    let node = Node::new();
    let port = node.sysfs.add_adapter("mlx5_0", 1);
    for _ in 0..2 {
        port.make_adapter(1);
        expect(&node, &[], 0, "1 of 1 ports up");
        pull_cable(&port);
        expect(&node, &[], 2, "mlx5_0:1 is down (Polling)");
    }
    expect(&node, &["--exclude=mlx5_0"], 0, "no RDMA device passes");
    port.set("state", "garbage");
    expect(&node, &[], 3, "the state of mlx5_0:1 cannot be read");
    node.sysfs.remove_device("mlx5_0");
    expect(&node, &[], 2, "mlx5_0:1 is missing");
    node.sysfs.add_adapter("ibp3s0", 1);
    expect(&node, &[], 0, "1 of 1 ports up");
}

#[test]
fn a_virtual_function_may_leave() {
    let node = Node::new();
    let port = node.sysfs.add_adapter("mlx5_4", 4);
    node.plug(&port, &[WHOLE]);
    std::os::unix::fs::symlink("../0000:03:00.0", port.0.join("../../device/physfn")).unwrap();
    expect(&node, &[], 0, "1 of 1 ports up");
    node.sysfs.remove_device("mlx5_4");
    expect(&node, &[], 0, "no RDMA device");
}

#[test]
fn expected_ports_replace_the_history() {
    let node = Node::new();
    let (first, second) = (node.sysfs.add_adapter("mlx5_0", 1), node.sysfs.add_adapter("mlx5_1", 2));
    second.set("state", "2: INIT");
    expect(&node, &["--expect=mlx5_0,mlx5_1:1"], 2, "mlx5_1:1 is init (LinkUp)");
    expect(&node, &["--expect=mlx5_0:2"], 2, "mlx5_0:2 is missing");
    pull_cable(&first);
    second.make_adapter(2);
    expect(&node, &["--expect=mlx5_1"], 0, "1 of 2 ports up");
}

/// The exit status and text of the command that the manual puts in `nhc.conf`.
fn as_nhc(node: &Node) -> (i32, String) {
    let manual = include_str!("../../../docs/operation.md");
    let line = manual.lines().find(|line| line.starts_with("* || ")).unwrap();
    node.run("check", &Vec::from_iter(line.split_once("fabricwatch-agent check").unwrap().1.split_whitespace()))
}

#[track_caller]
fn expect_drain(node: &Node, text: &str) {
    let (code, line) = as_nhc(node);
    assert!(code == 2 && line.contains(text), "{code}: {line}");
}

/// A file, its new value, and what the check says of it.
const UNFIT: [(&str, &str, &str); 4] = [
    ("counters/link_downed", "4", "went down 4 times"),
    ("counters/symbol_error", "60000", "symbol_error rose by 60000"),
    ("rate", "50 Gb/sec (1X HDR)", "runs on one lane"),
    ("rate", "100 Gb/sec (4X EDR)", "where it has run at 200 Gb/s"),
];

#[test]
fn nhc_drains_for_flaps_heavy_errors_and_lost_speed_with_no_server() {
    for (file, value, text) in UNFIT {
        let node = Node::new();
        let port = node.sysfs.add_adapter("mlx5_0", 1);
        assert_eq!(as_nhc(&node).0, 0);
        port.set(file, value);
        expect_drain(&node, text);
    }
}

/// Gives the node a server, as its service's settings do, and a running agent.
fn join(node: &Node, server: &Server) -> Agent {
    let settings = format!("# The head node\r\nFABRICWATCH_SERVER=\"{}\"\r\n", server.url);
    fs::write(node.dir.path().join("agent.env"), settings).unwrap();
    let agent = Agent::start(&server.url, "n01", &node.sysfs, &[]);
    wait_until("its links", || !server.client().list("/links").is_empty());
    agent
}

#[test]
fn nhc_drains_for_what_the_server_saw_before_the_first_check() {
    for (file, value, text) in &UNFIT[..3] {
        let (node, server) = (Node::new(), Server::start(&[]));
        let port = node.sysfs.add_adapter("mlx5_0", 1);
        let _agent = join(&node, &server);
        port.set(file, value);
        wait_until("the server", || *file == "rate" || server.client().list("/links")[0]["health"] == "degraded");
        expect_drain(&node, text);
    }
}

#[test]
fn one_flap_and_a_few_errors_only_warn() {
    let node = Node::new();
    let port = node.sysfs.add_adapter("mlx5_0", 1);
    expect(&node, &[], 0, "");
    port.set("counters/symbol_error", 200);
    port.set("counters/link_downed", 1);
    expect(&node, &[], 1, "went down once within an hour; mlx5_0:1 is degraded: symbol_error rose by 200");
    let (code, line) = as_nhc(&node);
    assert!(code == 0 && line.starts_with("FABRIC WARNING"), "{line}");
}

#[test]
fn one_lane_is_a_fault_at_the_first_check_on_infiniband_only() {
    let node = Node::new();
    let port = node.sysfs.add_adapter("mlx5_0", 1);
    port.set("rate", "25 Gb/sec (1X EDR)");
    expect_drain(&node, "runs on one lane");
    port.set("link_layer", "Ethernet");
    expect(&node, &[], 0, "");
}

/// The kernel logs that the firmware at this bus has hung. A stamp ahead of the clock counts as now.
fn log_firmware_timeout(node: &Node, bus: u8) {
    let text = "wait_func:1189:(pid 7): ACCESS_REG(0x805) timeout. Will cause a leak of a command resource";
    fs::create_dir_all(node.sysfs.dev()).unwrap();
    let line = format!("4,1,{},-;mlx5_core 0000:{bus:02x}:00.0: {text}\n", 1_u64 << 50);
    fs::write(node.sysfs.dev().join("kmsg"), line).unwrap();
}

#[test]
fn a_failed_adapter_drains_its_node_unless_it_is_unused() {
    let node = Node::new();
    let (used, unused) = (node.sysfs.add_adapter("mlx5_0", 1), node.sysfs.add_adapter("mlx5_1", 2));
    node.plug(&used, &[WHOLE]);
    node.plug(&unused, &[WHOLE, WHOLE]);
    pull_cable(&unused);
    log_firmware_timeout(&node, 1);
    expect(&node, &[], 0, "1 of 2 ports up");
    log_firmware_timeout(&node, 0);
    expect_drain(&node, "adapter mlx5_0 failed: The kernel logged: mlx5_core 0000:00:00.0: wait_func");
    expect(&node, &["--exclude=mlx5_0"], 0, "");
}

#[test]
fn hung_firmware_alerts_and_fails_a_check_that_cannot_read_the_kernels_log() {
    let (node, server) = (Node::new(), Server::start(&[]));
    node.plug(&node.sysfs.add_adapter("mlx5_0", 1), &[WHOLE]);
    log_firmware_timeout(&node, 0);
    let _agent = join(&node, &server);
    wait_until("the alert", || json!(server.client().list("/incidents")).to_string().contains("AdapterFatal"));
    fs::remove_file(node.sysfs.dev().join("kmsg")).unwrap();
    expect_drain(&node, "ACCESS_REG(0x805) timeout");
}

#[test]
fn the_agents_options_apply_and_a_mistake_in_them_drains_nothing() {
    let node = Node::new();
    node.sysfs.add_adapter("mlx5_0", 1).set("rate", "50 Gb/sec (1X HDR)");
    let set = |settings: &str| fs::write(node.dir.path().join("agent.env"), settings).unwrap();
    set("FABRICWATCH_AGENT_OPTIONS=\"--exclude mlx5_* --hostname other\"\n");
    expect(&node, &[], 0, "no RDMA device passes");
    node.sysfs.remove_device("mlx5_0");
    fs::remove_dir_all(node.dir.path().join("state")).unwrap();
    set("FABRICWATCH_SERVER=head:9470\n");
    expect(&node, &[], 0, "agent.env is not used");
}

#[test]
fn a_bond_that_lost_a_member_warns_and_the_server_has_each_member_at_its_switch_port() {
    let (node, server) = (Node::new(), Server::start(&[]));
    let (api, net) = (server.client(), fabricwatch_tests::Port(node.sysfs.root().join("class/net")));
    for (member, switch) in [("ens1f0", "tor1"), ("ens1f1", "tor2")] {
        net.set(&format!("bond0/lower_{member}"), "");
        for (file, value) in [("operstate", "up"), ("speed", "100000"), ("statistics/rx_crc_errors", "70000")] {
            net.set(&format!("{member}/{file}"), value);
        }
        let lldp = ["via=LLDP", &format!("chassis.name={switch}"), "port.ifname=swp7"];
        api.post("/topology", &lldp.map(|line| format!("n01: lldp.{member}.{line}\n")).concat());
    }
    node.sysfs.add_device("mlx5_bond_0", |port| {
        port.make_adapter(1);
        port.set("link_layer", "Ethernet");
        port.set("gid_attrs/ndevs/0", "bond0");
    });
    let _agent = join(&node, &server);
    let links = |health: &str| api.list(&format!("/links?health={health}"));
    wait_until("both members", || links("ok").len() == 2);
    expect(&node, &[], 0, "1 of 1 ports up");
    net.set("ens1f1/operstate", "down");
    wait_until("the dead member", || links("down").len() == 1);
    let wanted = json!([
        {"node": "n01", "device": "mlx5_bond_0", "port": 1, "port_name": "ens1f1"},
        {"node": "tor2", "port": 7, "port_name": "swp7"},
    ]);
    assert_eq!((&links("down")[0]["ends"], api.list("/links").len()), (&wanted, 2));
    wait_until("its alert", || json!(api.list("/incidents")).to_string().contains("mlx5_bond_0:1 (ens1f1)"));
    expect(&node, &[], 1, "mlx5_bond_0:1 (ens1f1) is down (NoCarrier)");
    net.set("ens1f0/statistics/rx_crc_errors", 130_000);
    wait_until("the errors", || links("degraded").len() == 1);
    expect_drain(&node, "rx_crc_errors rose by 60000");
}

#[test]
fn pcie_warns_only_below_what_both_ends_can_do_and_the_ports_need() {
    let node = Node::new();
    let port = node.sysfs.add_adapter("mlx5_0", 1);
    node.plug(&port, &[[(16, GEN3), (16, GEN3)], [(16, GEN3), (16, GEN4)]]);
    expect(&node, &[], 0, "");
    node.plug(&port, &[HALF, HALF]);
    expect(&node, &[], 1, "runs x8 at 16 GT/s, not x16 at 16 GT/s");
    port.set("rate", "100 Gb/sec (4X EDR)");
    fs::remove_dir_all(node.dir.path().join("state")).unwrap();
    expect(&node, &[], 0, "");
}

#[test]
fn a_server_that_is_mute_or_refuses_the_token_drains_nothing_and_hides_nothing() {
    let (mut node, server, (_listener, mute)) = (Node::new(), Server::start(&[]), mute_server());
    let port = node.sysfs.add_adapter("mlx5_0", 1);
    expect(&node, &[&mute, "--timeout=8s"], 0, "the server does not answer");
    let flag = format!("--server={}", server.url);
    for (token, cause) in [(READ_TOKEN, "403"), ("wrong", "401"), ("", "set FABRICWATCH_TOKEN")] {
        node.token = token;
        expect(&node, &[&flag], 0, cause);
    }
    pull_cable(&port);
    expect(&node, &[&flag], 2, "mlx5_0:1 is down");
}

#[test]
fn the_server_knows_what_a_diskless_node_forgot_and_a_users_log_changes_nothing() {
    let (node, server) = (Node::new(), Server::start(&[]));
    let (api, port) = (server.client(), node.sysfs.add_adapter("mlx5_0", 1));
    let (flag, _agent) = (format!("--server={}", server.url), Agent::start(&server.url, "n01", &node.sysfs, &[]));
    let afresh = |health: &str, status, text| {
        wait_until(health, || api.list("/links").iter().any(|link| link["health"] == health));
        _ = fs::remove_dir_all(node.dir.path().join("state"));
        expect(&node, &[&flag], status, text);
    };
    api.put("/jobs/7", &json!({"name": "a", "user": "b", "nodes": "n01", "started": "2020-01-01T00:00:00Z"}));
    api.post(
        "/jobs/7/log",
        &"[n01:1:0:1] ib_device.c:475  UCX  WARN  IB Async event on mlx5_0: port error on port 1\n".repeat(20),
    );
    assert_ne!(api.get("/jobs/7/diagnosis")["errors"], json!([]));
    afresh("ok", 0, "1 of 1 ports up");
    port.set("counters/symbol_error", 4200);
    afresh("degraded", 2, "symbol_error rose by 4200");
    pull_cable(&port);
    afresh("down", 2, "mlx5_0:1 is down");
}

#[test]
fn a_device_that_hangs_is_unknown_unless_another_is_down() {
    let node = Node::new();
    let (first, second) = (node.sysfs.add_adapter("mlx5_0", 1), node.sysfs.add_adapter("mlx5_1", 2));
    expect(&node, &[], 0, "2 of 2 ports up");
    hang(&first);
    expect(&node, &["--timeout=8s"], 3, "mlx5_0 does not answer");
    pull_cable(&second);
    expect(&node, &["--timeout=8s"], 2, "mlx5_1:1 is down (Polling); mlx5_0 does not answer");
}

#[test]
fn bad_usage_is_unknown_and_a_bad_state_folder_is_no_fault() {
    let node = Node::new();
    node.sysfs.add_adapter("mlx5_0", 1);
    expect(&node, &["--expcet=a|b"], 3, "--expcet");
    expect(&node, &["--expect=mlx5_*"], 3, "like mlx5_0");
    expect(&node, &["--expect=mlx5_0", "--exclude=mlx*"], 3, "leaves out");
    fs::write(node.dir.path().join("state"), "").unwrap();
    expect(&node, &[], 0, "no history is saved");
}
