use fabricwatch_tests::{Agent, Port, READ_TOKEN, Server, wait_until};
use serde_json::{Value, json};

use crate::{GEN3, GEN4, HALF, Node, WHOLE, hang, mute_server, pull_cable};

fn report(node: &Node, flags: &[&str]) -> Value {
    let (code, output) = node.run("doctor", &[flags, &["--json"]].concat());
    let report: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(code, i32::from(report["problems"] != json!([])));
    report
}

fn column(list: &Value, key: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// Leaves out the sources, some of which depend on the machine that runs the test.
fn problems(node: &Node) -> Vec<String> {
    let texts = column(&report(node, &[])["problems"], "text");
    texts.iter().map(|text| text.as_str().unwrap().to_owned()).filter(|text| !text.starts_with("the source")).collect()
}

#[test]
fn each_device_says_whether_it_is_watched_and_why_not() {
    let node = Node::new();
    node.sysfs.add_adapter("mlx5_0", 1).set("counters/port_rcv_errors", "N/A (no PMA)");
    hang(&node.sysfs.add_adapter("mlx5_1", 2));
    hang(&node.sysfs.add_adapter("mlx5_2", 3));
    node.sysfs.add_device("mlx5_3", |_| {});
    node.sysfs.add_adapter("qib0", 4);
    let report = report(&node, &["--include=mlx5_*", "--exclude=*_2", "--timeout=5s"]);
    let devices = &report["devices"];
    assert_eq!(column(devices, "watched"), [true, false, false, false, false]);
    for (device, reason) in [(1, "did not return"), (2, "--exclude"), (3, "can be read"), (4, "--include")] {
        assert!(devices[device]["reason"].as_str().unwrap().contains(reason), "{}", devices[device]);
    }
    let port = &devices[0]["ports"][0];
    assert_eq!((&port["readable_counters"], &port["unreadable_counters"]), (&json!(8), &json!(1)));
    assert!(devices[0]["read_ms"].is_f64() && devices[1]["read_ms"].is_null());
    assert_eq!(
        column(&report["problems"], "text")[..2],
        ["mlx5_1 does not answer", "mlx5_3 shows no port that can be read"]
    );
    assert!(!node.dir.path().join("state").exists());
}

#[test]
fn a_full_counter_comes_with_the_command_that_clears_it_alone() {
    let node = Node::new();
    let ports = [0, 1, 2].map(|number| node.sysfs.add_adapter(&format!("mlx5_{number}"), 32 + number));
    ports.iter().for_each(|port| port.set("counters/link_downed", 255));
    ports[0].set("counters/port_xmit_wait", u32::MAX);
    ports[0].set("counters/symbol_error", 65_534);
    ports[1].set("lid", "0xffff");
    ports[2].set("link_layer", "Ethernet");
    let commands =
        [json!("perfquery -R -C mlx5_0 -P 1 32 1 0x10004"), json!("perfquery -R -C mlx5_1 -P 1"), Value::Null];
    assert_eq!(column(&report(&node, &[])["problems"], "command")[..3], commands);
    let (code, text) = node.run("doctor", &[]);
    assert!(code == 1 && text.contains("mlx5_1:1 link_downed is at 255 and cannot count"), "{text}");
    assert!(text.contains("active, 200 Gb/s (4X HDR), InfiniBand, 10 counters, 2 saturated"), "{text}");
}

#[test]
fn an_unused_port_and_old_totals_are_no_problem() {
    let node = Node::new();
    node.sysfs.add_adapter("mlx5_0", 1).set("counters/symbol_error", 900);
    pull_cable(&node.sysfs.add_adapter("mlx5_1", 2));
    assert_eq!(problems(&node), [""; 0]);
}

#[test]
fn pcie_tells_a_bad_link_from_a_small_slot() {
    let node = Node::new();
    let port = node.sysfs.add_adapter("mlx5_0", 1);
    let with = |chain: &[[(u32, &str); 2]]| {
        node.plug(&port, chain);
        problems(&node).concat()
    };
    assert_eq!(with(&[WHOLE, WHOLE]), "");
    assert_eq!(with(&[WHOLE, [(0, "Unknown"), (16, GEN4)]]), "");
    let through_a_switch = with(&[HALF, HALF, WHOLE, WHOLE]);
    assert_eq!(through_a_switch, "mlx5_0: PCIe link 0000:01:00.0 runs x8 at 16 GT/s, not x16 at 16 GT/s");
    let in_an_old_slot = with(&[[(16, GEN3), (16, GEN3)], [(16, GEN3), (16, GEN4)]]);
    assert_eq!(in_an_old_slot, "mlx5_0: its slot allows x16 at 8 GT/s, or 126 Gb/s, for ports of 200 Gb/s");
}

#[test]
fn the_memlock_that_counts_is_that_of_whatever_starts_jobs() {
    let node = Node::new();
    node.set_memlock("self", "65536");
    assert_eq!(problems(&node), [""; 0], "a host with no RDMA device registers nothing");
    node.sysfs.add_adapter("mlx5_0", 1);
    assert_eq!(problems(&node), ["processes started by this shell can lock, and so register, only 64.0 KiB"]);
    node.procfs().set("812/comm", "slurmd");
    node.set_memlock("812", "unlimited");
    assert_eq!(problems(&node), [""; 0]);
    assert_eq!(column(&report(&node, &[])["memlock"], "soft"), [json!(65536), json!("unlimited")]);
    node.set_memlock("812", "8388608");
    assert_eq!(problems(&node), ["processes started by slurmd can lock, and so register, only 8.0 MiB"]);
}

#[test]
fn a_small_translation_table_matters_only_to_its_own_adapters() {
    let node = Node::new();
    let settings = Port(node.sysfs.root().join("module/mlx4_core/parameters"));
    settings.set("log_num_mtt", 17);
    settings.set("log_mtts_per_seg", 1);
    node.sysfs.add_adapter("mlx5_0", 1);
    assert_eq!(problems(&node), [""; 0]);
    let port = node.sysfs.add_adapter("ibp3s0", 2);
    node.plug(&port, &[WHOLE]);
    std::os::unix::fs::symlink("../drivers/mlx4_core", port.0.join("../../device/driver")).unwrap();
    let found = problems(&node).concat();
    assert!(found.starts_with("mlx4_core can register only") && found.ends_with("of 64.0 GiB"), "{found}");
}

#[test]
fn it_lists_the_agents_sources_and_tells_each_failure_of_the_server() {
    let (mut node, server, (_listener, mute)) = (Node::new(), Server::start(&[]), mute_server());
    node.sysfs.add_adapter("mlx5_0", 1);
    let flag = format!("--server={}", server.url);
    let before = report(&node, &[&flag]);
    assert_eq!((&before["server"]["state"], &before["server"]["agent_reporting"]), (&json!("working"), &json!(false)));
    assert_eq!(server.client().list("/hosts").len(), 0, "asking stores nothing");
    let _agent = Agent::start(&server.url, "n01", &node.sysfs, &[]);
    wait_until("the agent's port", || server.client().port("n01", "mlx5_0").is_some());
    wait_until("doctor to hear of it", || report(&node, &[&flag])["server"]["agent_reporting"] == true);
    let mut agents_own = column(&server.client().list("/hosts")[0]["sources"], "name");
    agents_own.retain(|name| name != "spool");
    assert_eq!(column(&before["sources"], "name"), agents_own);

    let state = |node: &Node, flags: &[&str]| report(node, flags)["server"]["state"].clone();
    assert_eq!(state(&node, &[]), "not_given");
    assert_eq!(state(&node, &[&mute, "--timeout=3s"]), "silent");
    assert_eq!(state(&node, &[&format!("{flag}/elsewhere")]), "unusable");
    node.token = READ_TOKEN;
    assert_eq!(state(&node, &[&flag]), "denied");
    assert!(!node.run("doctor", &[&flag]).1.contains(READ_TOKEN));
}
