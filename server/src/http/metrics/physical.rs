//! The series of the physical layer: each port's error rates and module, and the cables that are at risk.

use fabricwatch_core::links::Fabric;
use fabricwatch_core::model::Gauge;
use fabricwatch_core::physical::{Levels, Measurement};

use super::text::{Family, Labels, simulated};

pub(super) struct PortFamilies(pub [Family; 9]);

impl PortFamilies {
    pub fn new() -> PortFamilies {
        let families = [
            ("port_raw_ber", Gauge::RAW_BER.help),
            ("port_effective_ber", "The share of bits that FEC left wrong."),
            ("port_symbol_ber", "The share of bits that FEC and retransmission left wrong."),
            ("port_lane_raw_ber", "The share of a lane's bits that FEC corrected."),
            ("port_module_info", "1 for each port whose module has been read."),
            ("port_module_temperature_celsius", Gauge::MODULE_TEMPERATURE.help),
            ("port_rx_power_dbm", Gauge::RX_POWER.help),
            ("port_tx_power_dbm", "The light that a lane sends."),
            ("port_laser_bias_amperes", "The current through a lane's laser."),
        ];
        PortFamilies(families.map(|(name, help)| Family::new(name, help, [])))
    }

    pub fn add(&mut self, port: &Labels, Measurement { ber, module, .. }: Measurement) {
        let [raw, effective, symbol, lanes, info, temperature, rx_power, tx_power, bias] = &mut self.0;
        let of_lane = |(lane, value): (usize, f64)| (port.and(&[("lane", &lane.to_string())]), value);
        for (family, rate) in [(raw, ber.raw), (effective, ber.effective), (symbol, ber.symbol)] {
            family.series.extend(rate.map(|rate| (port.clone(), rate)));
        }
        lanes.series.extend((1..).zip(ber.raw_by_lane).map(of_lane));
        let Some(module) = module else { return };
        info.series
            .push((port.and(&[("vendor", &module.vendor), ("part", &module.part), ("serial", &module.serial)]), 1.0));
        temperature.series.extend(module.temperature.highest().map(|(_, value)| (port.clone(), value.into())));
        let levels: [(&mut Family, &Levels, f64); 3] =
            [(rx_power, &module.rx_power, 1.0), (tx_power, &module.tx_power, 1.0), (bias, &module.bias, 1e-3)];
        for (family, levels, scale) in levels {
            family.series.extend(levels.lanes().map(|(lane, value)| of_lane((lane, f64::from(value) * scale))));
        }
    }
}

pub(super) fn cables(fabric: &Fabric) -> [Family; 2] {
    let mut at_risk =
        Family::new("link_at_risk", "1 for each link whose error rates or modules speak against its cable.", []);
    let mut time_left =
        Family::new("link_margin_seconds", "How long a link's raw error rate takes to reach its limit.", []);
    for (link, found) in fabric.cables_at_risk() {
        let labels = Labels::new(&[("link", &link.name()), ("id", &link.id.to_string()), simulated(link.simulated)]);
        time_left.series.extend(found.finding.days_left.map(|days| (labels.clone(), (days * 86_400.0).round())));
        at_risk.series.push((labels, 1.0));
    }
    [at_risk, time_left]
}
