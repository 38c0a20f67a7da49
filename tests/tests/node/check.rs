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

#[test]
fn new_link_errors_warn_with_no_server() {
    let node = Node::new();
    let port = node.sysfs.add_adapter("mlx5_0", 1);
    expect(&node, &[], 0, "");
    port.set("counters/symbol_error", 4200);
    expect(&node, &[], 1, "mlx5_0:1 is degraded: symbol_error rose by 4200");
    let (code, line) = node.run("check", &["--ignore-warnings"]);
    assert!(code == 0 && line.starts_with("FABRIC WARNING"), "{line}");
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
    afresh("degraded", 1, "symbol_error rose by 4200");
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
