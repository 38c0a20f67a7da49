//! The mask that tells perfquery which counters to clear.

use super::Counter;

/// By their bits in the CounterSelect and CounterSelect2 of InfiniBand's PortCounters, which is perfquery's reset mask.
const CLEARABLE: [&str; 17] = [
    "symbol_error",
    "link_error_recovery",
    "link_downed",
    "port_rcv_errors",
    "port_rcv_remote_physical_errors",
    "port_rcv_switch_relay_errors",
    "port_xmit_discards",
    "port_xmit_constraint_errors",
    "port_rcv_constraint_errors",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
    "VL15_dropped",
    "port_xmit_data",
    "port_rcv_data",
    "port_xmit_packets",
    "port_rcv_packets",
    "port_xmit_wait",
];

impl Counter {
    /// Zero if perfquery can clear none of these.
    pub fn reset_mask(counters: impl Iterator<Item = Counter>) -> u32 {
        let bits = counters.filter_map(|counter| CLEARABLE.iter().position(|name| *name == counter.name()));
        bits.fold(0, |mask, bit| mask | 1 << bit)
    }
}
