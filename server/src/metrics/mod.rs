//! `/metrics`, answered from memory.

mod fabric;

use fabricwatch_core::model::Verdict;
use prometheus::core::Collector;
use prometheus::{IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

use crate::app::App;

/// The server's own figures. Those of the fabric are read from the cache at each scrape, so that what vanishes is gone.
pub struct Metrics {
    registry: Registry,
    pub batches: IntCounterVec,
    pub losses: IntCounterVec,
    pub deliveries: IntCounterVec,
    pub failures: IntCounterVec,
    pub config_is_current: IntGauge,
    verdicts: IntGaugeVec,
    firing: IntGauge,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Metrics> {
        let registry = Registry::new();
        let counter = |name: &str, help: &str, label: &str, values: &[&str]| {
            let counter = registered(&registry, IntCounterVec::new(Opts::new(name, help), &[label])?)?;
            values.iter().for_each(|value| _ = counter.with_label_values(&[value]));
            Ok::<_, prometheus::Error>(counter)
        };
        let verdicts = Opts::new("fabricwatch_jobs", "Stored jobs by their present verdict.");
        let help = "Whether the last attempt to load the settings succeeded.";
        let config_is_current =
            registered(&registry, IntGauge::new("fabricwatch_config_last_reload_successful", help)?)?;
        config_is_current.set(1);
        Ok(Metrics {
            config_is_current,
            batches: counter(
                "fabricwatch_batches_total",
                "Batches that agents sent to this server.",
                "result",
                &["stored", "repeated", "refused"],
            )?,
            losses: counter(
                "fabricwatch_agent_losses_total",
                "What agents told this server that they could not keep.",
                "what",
                &["traffic", "events", "readings"],
            )?,
            deliveries: counter(
                "fabricwatch_delivery_attempts_total",
                "Attempts to deliver an alert.",
                "result",
                &["delivered", "retrying", "given_up"],
            )?,
            failures: counter(
                "fabricwatch_duty_failures_total",
                "Failures of the server's background work.",
                "duty",
                &[],
            )?,
            verdicts: registered(&registry, IntGaugeVec::new(verdicts, &["verdict"])?)?,
            firing: registered(&registry, IntGauge::new("fabricwatch_alerts_firing", "Alerts that are firing.")?)?,
            registry,
        })
    }

    pub fn set_counts(&self, verdicts: &[(Verdict, i64)], firing: usize) {
        for verdict in Verdict::ALL {
            let count = verdicts.iter().find(|counted| counted.0 == verdict).map_or(0, |counted| counted.1);
            self.verdicts.with_label_values(&[verdict.as_str()]).set(count);
        }
        self.firing.set(firing as i64);
    }
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

pub fn render(app: &App) -> prometheus::Result<String> {
    let mut text = String::new();
    TextEncoder.encode_utf8(&app.metrics.registry.gather(), &mut text)?;
    fabric::write(app, &mut text)?;
    Ok(text)
}
