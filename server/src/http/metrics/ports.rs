//! The series of single ports: state, peer and counters.

use super::physical::{self, PortFamilies};
use fabricwatch_core::model::Signal;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use fabricwatch_core::links::{Fabric, RankedLinks};
use fabricwatch_core::model::counters::Unit;
use fabricwatch_core::model::{Counter, DAY, Gauge, Millis, PortName};
use fabricwatch_core::telemetry::{Latest, PortId, PortVersion};

use super::text::{Family, Labels, simulated};
use crate::services::App;
use crate::settings::metrics::{MetricsSettings, Ports};
use crate::state::Live;

/// Readings wait for the cache's lock, so it is held only to copy this many ports.
const PORTS_PER_LOCK: usize = 512;
/// A gauge that has missed this many samples has no series, so that its last value does not pass for the present one.
const MISSED_SAMPLES: Millis = 3;

struct Port {
    id: PortId,
    host: Arc<str>,
    name: Arc<PortName>,
    is_simulated: bool,
    version: Arc<PortVersion>,
    latest: Latest,
    /// How often its agent reports.
    interval: Millis,
}

impl Port {
    fn copy(live: &Live, id: PortId) -> Option<Port> {
        let port = live.seen.ports.get(&id)?;
        Some(Port {
            id,
            host: port.reporter.clone(),
            name: port.name.clone(),
            is_simulated: live.seen.reporters.get(&port.reporter)?.simulated,
            version: port.versions.last().filter(|version| !version.info.gone)?.clone(),
            interval: live.seen.reporters.get(&port.reporter)?.interval(),
            latest: live.latest.get(&id)?.clone(),
        })
    }

    fn labels(&self) -> Labels {
        let (device, number) = (&self.name.device, self.name.port.to_string());
        Labels::new(&[("host", &self.host), simulated(self.is_simulated), ("device", device), ("port", &number)])
    }

    /// `node` names a swept port, whose `host` is the sweeper and whose `device` is a GUID.
    fn with_peer(&self, labels: &Labels, fabric: &Fabric) -> Option<Labels> {
        let link = &fabric.links[fabric.link_of_port(self.id)?];
        let [first, second] = &link.ends[..] else { return None };
        let (near, far) = if first.watchers.contains(&self.id) { (first, second) } else { (second, first) };
        Some(labels.and(&[
            ("node", &near.end.node),
            ("peer", &far.end.node),
            ("peer_device", far.end.device.as_deref().unwrap_or_default()),
            ("peer_port", &far.end.port_name.clone().unwrap_or_else(|| far.end.port.to_string())),
            ("id", &link.id.to_string()),
        ]))
    }
}

pub(super) fn families(app: &App, ranked: &RankedLinks, settings: MetricsSettings) -> Vec<Family> {
    let [mut active, mut rates, mut peers, mut saturated] = [
        ("port_active", "Whether a port is active."),
        ("port_rate_bytes_per_second", "A port's negotiated speed."),
        ("port_peer_info", "1 for each port whose far end is known."),
        ("port_saturated", "1 for each saturated counter."),
    ]
    .map(|(name, help)| Family::new(name, help, []));
    let (often_read, mut physical) = (|| Gauge::ALL.iter().filter(|gauge| !gauge.is_seldom), PortFamilies::new());
    let mut gauges = Vec::from_iter(often_read().map(|it| Family::new(&format!("port_{}", it.name), it.help, [])));
    let now = app.clock.now();
    let (mut counters, columns) = counter_families(settings);
    for ids in chosen(app, ranked, settings.ports).chunks(PORTS_PER_LOCK) {
        let live = app.cache.read();
        let ports: Vec<Port> = ids.iter().filter_map(|id| Port::copy(&live, *id)).collect();
        drop(live);
        for port in ports {
            let (labels, info) = (port.labels(), &port.version.info);
            if info.state.is_up() || info.state.is_down() {
                active.series.push((labels.clone(), f64::from(info.state.is_up())));
            }
            rates.series.extend(info.rate.as_ref().map(|rate| (labels.clone(), f64::from(rate.mbps) * 125_000.0)));
            peers.series.extend(port.with_peer(&labels, &ranked.fabric).map(|labels| (labels, 1.0)));
            let since =
                now - port.interval.saturating_mul(MISSED_SAMPLES * Gauge::READINGS_PER_SAMPLE as Millis).min(DAY);
            physical.add(&labels, port.latest.measurement(info.rate.as_ref(), now));
            for (gauge, family) in often_read().zip(&mut gauges) {
                family.series.extend(port.latest.gauge(gauge, since).map(|value| (labels.clone(), value)));
            }
            let mut filled = Vec::new();
            for (counter, value) in port.latest.values() {
                let Some(column) = columns.get(&counter) else { continue };
                if counter.is_saturated(value) {
                    saturated.series.push((labels.and(&[("counter", counter.name())]), 1.0));
                }
                if !filled.contains(column) {
                    filled.push(*column);
                    counters[*column].series.push((labels.clone(), value as f64 * scale(counter)));
                }
            }
        }
    }
    [active, rates, peers, saturated]
        .into_iter()
        .chain(gauges)
        .chain(physical.0)
        .chain(physical::cables(&ranked.fabric))
        .chain(counters)
        .collect()
}

fn chosen(app: &App, ranked: &RankedLinks, ports: Ports) -> Vec<PortId> {
    let faulty = ranked.links.iter().filter(|(_, judged)| judged.is_faulty());
    let faulty = faulty.flat_map(|(index, _)| &ranked.fabric.links[*index].ends).flat_map(|end| &end.watchers);
    let faulty: HashSet<&PortId> = faulty.collect();
    let (live, now) = (app.cache.read(), app.clock.now());
    let retired = live.retired_hosts(now);
    // Skip silent agents, whose last values would look current.
    let agents = live.seen.reporters.iter().filter(|(host, it)| it.is_reporting(now) && !retired.contains(&***host));
    let all = agents.flat_map(|(_, agent)| agent.ports.iter().map(move |id| (agent, *id)));
    let chosen = all.filter(|(agent, id)| match ports {
        Ports::All => true,
        Ports::Hosts => !agent.sweeps(),
        Ports::Faulty => faulty.contains(id),
        Ports::None => false,
    });
    chosen.map(|(_, id)| id).collect()
}

/// Empty families, and each counter's place among them. Kernels and drivers spell some counters in several ways.
fn counter_families(settings: MetricsSettings) -> (Vec<Family>, BTreeMap<Counter, usize>) {
    let (mut families, mut by_name, mut columns) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    // The bits on the wire only divide the errors, and the rates have series of their own.
    for counter in Counter::all().filter(|it| settings.counters.includes(*it) && it.signal() != Signal::ReceivedBits) {
        let column = by_name.entry(series_name(counter)).or_insert_with_key(|name| {
            families.push(Family::new(name, &format!("{counter}: {}.", counter.spec().meaning), []));
            families.len() - 1
        });
        columns.insert(counter, *column);
    }
    (families, columns)
}

fn scale(counter: Counter) -> f64 {
    if counter.spec().unit == Unit::Microseconds { 1e-6 } else { counter.in_base_units(1) as f64 }
}

/// `port_xmit_data` is `port_xmit_data_bytes_total`, and `RcSeqNak` is `port_rc_seq_nak_total`.
fn series_name(counter: Counter) -> String {
    let mut name = heck::AsSnakeCase(counter.name()).to_string();
    let unit = match counter.spec().unit {
        Unit::Bytes | Unit::Words if !name.contains("bytes") => "_bytes",
        Unit::Microseconds => "_seconds",
        _ => "",
    };
    // `promtool check metrics` objects to these units in a name.
    name = name.replace("_bits", "_bit_errors").replace("_duration_us", "_duration");
    if !name.starts_with("port_") {
        name.insert_str(0, "port_");
    }
    format!("{name}{unit}_total")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_counters_of_one_meaning_share_a_series() {
        let mut meanings = BTreeMap::new();
        for counter in Counter::all() {
            let meaning = (counter.signal(), counter.spec().unit);
            assert_eq!(*meanings.entry(series_name(counter)).or_insert(meaning), meaning, "{counter}");
        }
        assert!(meanings.contains_key("port_xmit_data_bytes_total"));
        assert!(meanings.contains_key("port_vl15_dropped_total"));
    }
}
