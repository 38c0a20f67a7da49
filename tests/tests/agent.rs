//! The agent and the server together, on a made-up sysfs.

use fabricwatch_tests::{Agent, Client, Fate, READ_TOKEN, Relay, Server, Sysfs, Webhook, wait_for, wait_until};
use serde_json::{Value, json};

fn port_with(api: &Client, counter: &str, value: u64) -> Value {
    let has_it = |port: &Value| port["counters"][counter] == value;
    wait_for(&format!("{counter} to be {value}"), || api.port("n01", "mlx5_0").filter(has_it))
}

#[test]
fn wraps_resets_and_ceilings_reach_the_server_as_what_they_are() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    let (api, port) = (server.client(), sysfs.add_adapter("mlx5_0", 1));
    port.set("counters/symbol_error", 900);
    port.set("counters/link_downed", 255);
    port.set("counters/port_rcv_errors", "N/A (no PMA)");
    port.set("hw_counters/local_ack_timeout_err", u32::MAX - 1);
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    let first = port_with(&api, "symbol_error", 900);
    assert_eq!((&first["state"], &first["saturated"]), (&json!("active"), &json!(["link_downed"])));
    assert_eq!(first["counters"].get("port_rcv_errors"), None);
    port.set("hw_counters/local_ack_timeout_err", 3);
    port_with(&api, "local_ack_timeout_err", 3);
    port.set("counters/symbol_error", 2);
    port_with(&api, "symbol_error", 2);
    let rises: Vec<_> = api.list("/changes").iter().map(|change| json!([change["counter"], change["rise"]])).collect();
    assert_eq!(rises, [json!(["symbol_error", 2]), json!(["local_ack_timeout_err", 5])]);
}

#[test]
fn a_host_with_no_device_reports_and_devices_come_and_go() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    let (api, mut agent) = (server.client(), Agent::start(&server.url, "n01", &sysfs, &["--exclude", "*_1"]));
    wait_until("the host", || api.list("/hosts").iter().any(|host| host["host"] == "n01" && host["reporting"] == true));
    sysfs.add_adapter("mlx5_1", 2);
    sysfs.add_adapter("mlx5_0", 1);
    port_with(&api, "symbol_error", 0);
    sysfs.remove_device("mlx5_0");
    wait_until("no port to be left", || api.list("/ports").is_empty());
    assert!(agent.process.terminate().success());
}

#[test]
fn a_new_database_learns_the_ports_of_a_running_agent() {
    let (old, new, sysfs) = (Server::start(&[]), Server::start(&[]), Sysfs::default());
    sysfs.add_adapter("mlx5_0", 1).set("counters/symbol_error", 4);
    let relay = Relay::to(&old);
    let _agent = Agent::start(&relay.url, "n01", &sysfs, &[]);
    port_with(&old.client(), "symbol_error", 4);
    relay.subject(5, Fate::Delivered);
    relay.follow(&new);
    port_with(&new.client(), "symbol_error", 4);
}

#[test]
fn a_wrong_token_is_explained_and_the_readings_wait_for_the_right_one() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    let (api, port) = (server.client(), sysfs.add_adapter("mlx5_0", 1));
    let mut agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    port_with(&api, "symbol_error", 0);
    agent.command.env("FABRICWATCH_TOKEN", READ_TOKEN);
    agent.restart();
    port.set("counters/symbol_error", 6);
    agent.process.wait_for_line("must be the server's agent token");
    assert!(!agent.process.output().contains(READ_TOKEN));
    agent.command.env("FABRICWATCH_TOKEN", fabricwatch_tests::AGENT_TOKEN);
    agent.restart();
    let change = wait_for("the change", || api.list("/changes").pop());
    assert_eq!((&change["from"], &change["to"]), (&json!(0), &json!(6)));
}

#[test]
fn a_burst_in_the_counters_reaches_a_webhook_that_first_refuses() {
    let (webhook, sysfs) = (Webhook::start(1), Sysfs::default());
    let (server, port) = (Server::start(&["--webhook", &webhook.url]), sysfs.add_adapter("mlx5_0", 1));
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    port_with(&server.client(), "req_cqe_error", 0);
    port.set("hw_counters/req_cqe_error", 12);
    let labels = &wait_for("an alert", || webhook.payloads().pop())["alerts"][0]["labels"];
    assert_eq!((&labels["alertname"], &labels["host"]), (&json!("QpErrorBurst"), &json!("n01")));
}

#[test]
fn an_adapters_temperature_reaches_its_chart_and_metrics_and_one_with_no_sensor_shows_none() {
    let (server, sysfs) = (Server::start(&[]), Sysfs::default());
    let (api, port) = (server.client(), sysfs.add_adapter("mlx5_0", 1));
    sysfs.add_adapter("mlx5_1", 2).set("../../device/hwmon/hwmon4/temp1_input", -273_000);
    for (file, value) in
        [("temp1_input", 58_000), ("temp2_input", 71_500), ("temp3_input", 65_535_000), ("temp1_crit", 105_000)]
    {
        port.set(&format!("../../device/hwmon/hwmon3/{file}"), value);
    }
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    let text = |path| api.request("GET", path, &[], b"").unwrap().1;
    fabricwatch_tests::wait_until("the chart", || text("/hosts/n01").contains("peak 71.5 °C"));
    assert_eq!(text("/hosts/n01").matches("peak 71.5 °C").count(), 1);
    let metrics = text("/metrics");
    let series: Vec<_> = metrics.lines().filter(|line| line.starts_with("fabricwatch_port_temperature")).collect();
    assert_eq!(series, [r#"fabricwatch_port_temperature_celsius{host="n01",device="mlx5_0",port="1"} 71.5"#]);
}
