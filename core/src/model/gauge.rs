//! Gauges: quantities that are read as they stand, and not counted up.

use serde::{Deserialize, Serialize};

pub struct Gauge {
    /// Its name in uploads and in the database. Its series is `fabricwatch_port_NAME`.
    pub name: &'static str,
    /// The title of its chart.
    pub title: &'static str,
    pub unit: &'static str,
    pub help: &'static str,
    /// It comes with a port's measurement, as seldom as once an hour. `/metrics` gives the whole measurement instead.
    pub is_seldom: bool,
}

impl Gauge {
    /// The agent's `sources/counters/gauges.rs` says how each is read, unless it is seldom.
    pub const ALL: &[Gauge] = &[
        Gauge {
            name: "temperature_celsius",
            title: "Adapter temperature",
            unit: "°C",
            help: "The hottest sensor of the port's adapter.",
            is_seldom: false,
        },
        Gauge::RAW_BER,
        Gauge::RX_POWER,
        Gauge::MODULE_TEMPERATURE,
    ];
    pub const RAW_BER: Gauge = Gauge {
        name: "raw_ber",
        title: "Raw bit error rate",
        unit: "",
        help: "The share of bits that FEC corrected.",
        is_seldom: true,
    };
    pub const RX_POWER: Gauge = Gauge {
        name: "rx_power_dbm",
        title: "Received light",
        unit: "dBm",
        help: "The light that a lane receives.",
        is_seldom: true,
    };
    pub const MODULE_TEMPERATURE: Gauge = Gauge {
        name: "module_temperature_celsius",
        title: "Module temperature",
        unit: "°C",
        help: "The temperature of the port's module.",
        is_seldom: true,
    };

    /// An agent reads gauges once in this many readings, since a sensor is a call to the firmware.
    pub const READINGS_PER_SAMPLE: u64 = 12;

    pub fn named(name: &str) -> Option<&'static Gauge> {
        Gauge::ALL.iter().find(|gauge| gauge.name == name)
    }
}

/// One port's gauge at the time of its batch. A server ignores a gauge that it does not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GaugeReading {
    pub device: String,
    pub port: u32,
    pub name: String,
    pub value: f64,
}

/// A gauge's readings over some time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GaugeTotal {
    pub count: u64,
    pub sum: f32,
    pub min: f32,
    pub max: f32,
}

impl GaugeTotal {
    pub const EMPTY: GaugeTotal = GaugeTotal { count: 0, sum: 0.0, min: f32::INFINITY, max: f32::NEG_INFINITY };

    pub fn of(value: f32) -> GaugeTotal {
        GaugeTotal { count: 1, sum: value, min: value, max: value }
    }

    pub fn add(&mut self, other: GaugeTotal) {
        self.count += other.count;
        self.sum += other.sum;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}
