//! Servers on PostgreSQL with a real VictoriaMetrics, while it or they are killed.

use fabricwatch_tests::VictoriaMetrics;

use super::*;

fn has_traffic(page: &str) -> bool {
    page.split("peak ").skip(1).any(|rest| rest.split(' ').nth(1).is_some_and(|unit| unit.contains("b/s")))
}

#[test]
fn killing_either_server_loses_and_doubles_nothing() {
    let store = VictoriaMetrics::start();
    for is_the_holder in [true, false] {
        kill_one_of_two(is_the_holder, &["--series-store", &store.url]);
    }
}

#[test]
fn while_it_is_down_alerts_go_out_and_pages_say_what_is_missing_and_then_the_traffic_arrives() {
    let (postgres, webhook, mut store) = (Postgres::start(), Webhook::start(0), VictoriaMetrics::start());
    let url = store.url.replace("//", &format!("//user:{}@", Postgres::PASSWORD));
    let flags = ["--webhook", &webhook.url, "--series-store", &url];
    let (taker, other) = (serve(&postgres, &flags), serve(&postgres, &flags));
    let mut node = Node::start("n01", 1, &[&taker]);
    let page = |server: &Server, path| server.client().request("GET", path, &[], b"").unwrap().1;
    wait_until("the other server", || other.client().port("n01", "mlx5_0").is_some());
    store.process.kill();

    node.port.set("counters/port_xmit_data", 1_u64 << 40);
    wait_until("the traffic", || {
        taker.client().port("n01", "mlx5_0").unwrap()["counters"]["port_xmit_data"] == 1_u64 << 40
    });
    node.count_error();
    node.assert_each_reading_once(&other);
    node.port.set("state", "1: DOWN");
    node.port.set("phys_state", "2: Polling");
    wait_until("the alert", || !webhook.payloads().is_empty());
    for server in [&taker, &other] {
        let shown = page(server, "/hosts/n01");
        assert!(shown.contains("Traffic, congestion and gauges are missing") && !has_traffic(&shown));
        assert!(page(server, "/metrics").contains("fabricwatch_series_store_up 0"));
        assert!(!(shown + &server.process.output()).contains(Postgres::PASSWORD));
    }

    store.restart();
    wait_until("the traffic of the outage, at the other server", || {
        store.show_what_was_written();
        let shown = page(&other, "/hosts/n01");
        has_traffic(&shown) && !shown.contains("gauges are missing")
    });
    assert!(page(&taker, "/metrics").contains("fabricwatch_series_requests_lost_total 0"));
}

#[test]
fn an_address_that_cannot_be_right_is_refused_with_the_cause() {
    for (url, advice) in [("victoria:8428", "http://"), ("http://127.0.0.1:1/api/v1/write", "--series-write-url")] {
        let (has_started, said) = run(&["serve", "--listen", "127.0.0.1:0", "--series-store", url]);
        assert!(!has_started && said.contains(advice), "{said}");
    }
}
