//! Where each system keeps its counters and sensors. A switch is asked for every table that it turns out to have.

use crate::switches::reading::Count::{self, Whole};
use crate::switches::reading::{ECN_MARKS, PFC_RECEIVED, PFC_SENT, QUEUE_DROPS, WATCHDOG};

pub struct Column {
    pub oid: &'static str,
    /// What follows `oid`, for an ifIndex and a priority.
    pub index: fn(u64, u64) -> Vec<u64>,
    pub count: Count,
    /// The word in sysDescr of the only system on which the index is so.
    pub only_on: &'static str,
}

pub const SONIC: &str = "SONiC";

const fn column(oid: &'static str, index: fn(u64, u64) -> Vec<u64>, count: Count) -> Column {
    Column { oid, index, count, only_on: "" }
}

const fn of_port(oid: &'static str, counter: &'static str) -> Column {
    column(oid, |port, _| vec![port], Whole(counter))
}

const fn of_priority(oid: &'static str, count: Count) -> Column {
    column(oid, |port, priority| vec![port, priority], count)
}

#[rustfmt::skip]
pub const COUNTERS: &[Column] = &[
    // IF-MIB, EtherLike-MIB and IEEE8021-PFC-MIB
    of_port("1.3.6.1.2.1.2.2.1.13", "switch_in_discards"),
    of_port("1.3.6.1.2.1.2.2.1.14", "switch_in_errors"),
    of_port("1.3.6.1.2.1.2.2.1.19", "switch_out_discards"),
    of_port("1.3.6.1.2.1.2.2.1.20", "switch_out_errors"),
    of_port("1.3.6.1.2.1.31.1.1.1.6", "switch_rx_bytes"),
    of_port("1.3.6.1.2.1.31.1.1.1.10", "switch_tx_bytes"),
    of_port("1.3.6.1.2.1.10.7.11.1.2", "switch_fcs_errors"),
    of_port("1.3.6.1.2.1.10.7.2.1.3", "switch_fcs_errors_32"),
    of_port("1.3.6.1.2.1.10.7.2.1.18", "switch_symbol_errors"),
    of_port("1.3.6.1.2.1.10.7.10.1.3", "switch_rx_pause"),
    of_port("1.3.6.1.2.1.10.7.10.1.4", "switch_tx_pause"),
    of_port("1.3.111.2.802.1.1.21.1.1.1.2", "switch_tx_pfc"),
    of_port("1.3.111.2.802.1.1.21.1.1.1.3", "switch_rx_pfc"),
    // Cisco, and SONiC, which borrows its MIBs. SONiC numbers its queues from 1.
    of_priority("1.3.6.1.4.1.9.9.813.1.2.1.2", PFC_SENT),
    of_priority("1.3.6.1.4.1.9.9.813.1.2.1.3", PFC_RECEIVED),
    Column { only_on: SONIC, ..column("1.3.6.1.4.1.9.9.580.1.5.5.1.4", |port, queue| vec![port, 2, queue + 1, 5], QUEUE_DROPS) },
    // Arista. A queue holds unicast packets (0), or all kinds (2).
    of_priority("1.3.6.1.4.1.30065.3.11.1.1.1.3", PFC_SENT),
    of_priority("1.3.6.1.4.1.30065.3.11.1.1.1.4", PFC_RECEIVED),
    of_priority("1.3.6.1.4.1.30065.3.11.1.2.1.4", WATCHDOG),
    of_priority("1.3.6.1.4.1.30065.3.13.1.9.1.4", ECN_MARKS),
    column("1.3.6.1.4.1.30065.3.6.1.2.1.6", |port, queue| vec![port, queue, 0], QUEUE_DROPS),
    column("1.3.6.1.4.1.30065.3.6.1.2.1.6", |port, queue| vec![port, queue, 2], QUEUE_DROPS),
    // Cumulus has two columns for each priority.
    column("1.3.6.1.4.1.40310.2.2.3.1", |port, priority| vec![4 + 2 * priority, port], PFC_RECEIVED),
    column("1.3.6.1.4.1.40310.2.2.3.1", |port, priority| vec![5 + 2 * priority, port], PFC_SENT),
    // Onyx
    of_priority("1.3.6.1.4.1.33049.15.1.2.1.3", PFC_RECEIVED),
    of_priority("1.3.6.1.4.1.33049.15.1.2.1.5", PFC_SENT),
];

/// Tables whose columns 1 to 5 are a sensor's type, scale, precision, value and status.
pub struct Sensors {
    pub oid: &'static str,
    /// A table with a sensor's limits, of which the outermost are its alarms.
    pub limits: &'static str,
    /// What follows `limits`, for a sensor.
    pub limit_indexes: fn(u64) -> Vec<Vec<u64>>,
}

pub const SENSORS: &[Sensors] = &[
    // ENTITY-SENSOR-MIB, with Arista's limits
    Sensors {
        oid: "1.3.6.1.2.1.99.1.1.1",
        limits: "1.3.6.1.4.1.30065.3.12.1.1.1",
        limit_indexes: |sensor| vec![vec![2, sensor], vec![4, sensor]],
    },
    // Cisco
    Sensors {
        oid: "1.3.6.1.4.1.9.9.91.1.1.1.1",
        limits: "1.3.6.1.4.1.9.9.91.1.2.1.1.4",
        limit_indexes: |sensor| (1..=4).map(|limit| vec![sensor, limit]).collect(),
    },
];
