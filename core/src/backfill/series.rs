//! The series of node_exporter and of treydock's infiniband_exporter, and what each holds.

use crate::model::Counter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exporter {
    Node,
    Infiniband,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Quantity {
    State,
    Mbps,
    Count(Counter),
}

const STATE: &str = "state_id";
const RATE: &str = "rate_bytes_per_second";

/// Each name without its prefix, with its counter. Those from `local_ack_timeout_err` on came with release 1.11.
const OF_NODES: &[(&str, &str)] = &[
    ("symbol_error_total", "symbol_error"),
    ("link_error_recovery_total", "link_error_recovery"),
    ("link_downed_total", "link_downed"),
    ("port_errors_received_total", "port_rcv_errors"),
    ("port_receive_remote_physical_errors_total", "port_rcv_remote_physical_errors"),
    ("port_receive_switch_relay_errors_total", "port_rcv_switch_relay_errors"),
    ("port_discards_transmitted_total", "port_xmit_discards"),
    ("port_discards_received_total", "port_rcv_discards"),
    ("port_constraint_errors_transmitted_total", "port_xmit_constraint_errors"),
    ("port_constraint_errors_received_total", "port_rcv_constraint_errors"),
    ("local_link_integrity_errors_total", "local_link_integrity_errors"),
    ("excessive_buffer_overrun_errors_total", "excessive_buffer_overrun_errors"),
    ("vl15_dropped_total", "VL15_dropped"),
    ("port_transmit_wait_total", "port_xmit_wait"),
    ("port_data_transmitted_bytes_total", "port_xmit_data"),
    ("port_data_received_bytes_total", "port_rcv_data"),
    ("port_packets_received_total", "port_rcv_packets"),
    ("legacy_data_transmitted_bytes_total", "port_xmit_data_64"),
    ("legacy_data_received_bytes_total", "port_rcv_data_64"),
    ("local_ack_timeout_errors_total", "local_ack_timeout_err"),
    ("packet_sequence_errors_total", "packet_seq_err"),
    ("out_of_sequence_packets_received_total", "out_of_sequence"),
    ("implied_nak_seq_errors_total", "implied_nak_seq_err"),
    ("duplicate_requests_packets_total", "duplicate_request"),
    ("out_of_buffer_drops_total", "out_of_buffer"),
    ("rnr_nak_retry_packets_received_total", "rnr_nak_retry_err"),
    ("req_cqes_errors_total", "req_cqe_error"),
    ("req_cqes_flush_errors_total", "req_cqe_flush_error"),
    ("resp_cqes_errors_total", "resp_cqe_error"),
    ("resp_cqes_flush_errors_total", "resp_cqe_flush_error"),
    ("req_remote_access_errors_total", "req_remote_access_errors"),
    ("req_remote_invalid_request_errors_total", "req_remote_invalid_request"),
    ("resp_remote_access_errors_total", "resp_remote_access_errors"),
    ("resp_local_length_errors_total", "resp_local_length_error"),
    ("roce_adp_retransmits_total", "roce_adp_retrans"),
    ("roce_adp_retransmits_timeout_total", "roce_adp_retrans_to"),
    ("np_cnp_packets_sent_total", "np_cnp_sent"),
    ("rp_cnp_packets_handled_total", "rp_cnp_handled"),
    ("rp_cnp_ignored_packets_received_total", "rp_cnp_ignored"),
    ("rx_icrc_encapsulated_errors_total", "rx_icrc_encapsulated"),
];

const OF_SUBNETS: &[(&str, &str)] = &[
    ("symbol_error_total", "symbol_error"),
    ("link_error_recovery_total", "link_error_recovery"),
    ("link_downed_total", "link_downed"),
    ("receive_errors_total", "port_rcv_errors"),
    ("receive_remote_physical_errors_total", "port_rcv_remote_physical_errors"),
    ("receive_switch_relay_errors_total", "port_rcv_switch_relay_errors"),
    ("transmit_discards_total", "port_xmit_discards"),
    ("transmit_constraint_errors_total", "port_xmit_constraint_errors"),
    ("receive_constraint_errors_total", "port_rcv_constraint_errors"),
    ("local_link_integrity_errors_total", "local_link_integrity_errors"),
    ("excessive_buffer_overrun_errors_total", "excessive_buffer_overrun_errors"),
    ("vl15_dropped_total", "VL15_dropped"),
    ("transmit_wait_total", "port_xmit_wait"),
    ("transmit_data_bytes_total", "port_xmit_data"),
    ("receive_data_bytes_total", "port_rcv_data"),
    ("receive_packets_total", "port_rcv_packets"),
];

impl Exporter {
    pub const ALL: [Exporter; 2] = [Exporter::Node, Exporter::Infiniband];

    fn prefixes(self) -> &'static [&'static str] {
        match self {
            Exporter::Node => &["node_infiniband_"],
            Exporter::Infiniband => &["infiniband_switch_port_", "infiniband_hca_port_"],
        }
    }

    fn counters(self) -> &'static [(&'static str, &'static str)] {
        if self == Exporter::Node { OF_NODES } else { OF_SUBNETS }
    }

    /// A regular expression for the names of the series that are read.
    pub fn pattern(self) -> String {
        let of_port = [STATE, RATE].into_iter().filter(|_| self == Exporter::Node);
        let names: Vec<&str> = self.counters().iter().map(|(name, _)| *name).chain(of_port).collect();
        format!("({})({})", self.prefixes().join("|"), names.join("|"))
    }

    /// What a series holds, and how many of its units make one of ours. Both exporters give data in bytes.
    pub(super) fn quantity(self, name: &str) -> Option<(Quantity, u64)> {
        match self.prefixes().iter().find_map(|prefix| name.strip_prefix(prefix))? {
            STATE => Some((Quantity::State, 1)),
            RATE => Some((Quantity::Mbps, 125_000)),
            name => {
                let counter = Counter::named(self.counters().iter().find(|(known, _)| *known == name)?.1)?;
                Some((Quantity::Count(counter), counter.in_base_units(1)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_series_has_a_counter() {
        for (name, counter) in OF_NODES.iter().chain(OF_SUBNETS) {
            assert!(Counter::named(counter).is_some(), "{name}");
        }
    }
}
