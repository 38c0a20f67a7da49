//! Gauges, from an upload to the host's page and `/metrics`.

use fabricwatch_core::model::{DAY, GaugeReading, HOUR, MINUTE};
use fabricwatch_core::wire::Batch;

use crate::site::{Agent, INTERVAL, Site};

async fn send(site: &Site, agent: &mut Agent, name: &str, value: f64) {
    site.pass(INTERVAL).await;
    let gauges = vec![GaugeReading { device: "mlx5_0".into(), port: 1, name: name.into(), value }];
    let batch = Batch { gauges, ..agent.read(site.clock.now(), &[]) };
    site.upload(agent, &[batch]).await;
}

#[tokio::test]
async fn a_peak_outlasts_checkpoints_and_a_restart_and_an_old_value_leaves_metrics() {
    let mut site = Site::new().await;
    let mut agent = site.agent("n1").await;
    for (name, value) in [("temperature_celsius", 83.5), ("temperature_celsius", 60.0), ("of_a_newer_agent", 99.0)] {
        send(&site, &mut agent, name, value).await;
        site.app.checkpoint().await.unwrap();
    }
    site.restart().await;
    let series = r#"fabricwatch_port_temperature_celsius{host="n1",device="mlx5_0",port="1"} 60"#;
    assert!(site.page("/metrics").await.lines().any(|line| line == series));
    for (passed, range) in [(10 * MINUTE, "1h"), (HOUR, "24h"), (20 * DAY, "30d")] {
        site.pass(passed).await;
        site.report(&mut agent, &[]).await;
        assert!(site.page(&format!("/hosts/n1?range={range}")).await.contains("peak 83.5 °C"), "{range}");
        let metrics = site.page("/metrics").await;
        assert!(metrics.contains("port_active{") && !metrics.contains("temperature"));
    }
}
