//! The network device behind a RoCE port: `/sys/class/net` and what `ethtool -S` prints.

use super::*;

#[rustfmt::skip]
pub const ROWS: &[Spec] = &[
    // Any driver, in sysfs.
    row("rx_crc_errors", Packets, Wraps(64), BadPackets, "frames that arrived with a bad checksum").part_of("rx_crc_errors_phy"),
    row("rx_frame_errors", Packets, Wraps(64), BadPackets, "frames that arrived misaligned"),
    row("rx_length_errors", Packets, Wraps(64), Misconfiguration, "frames dropped for their length, as from a peer with a larger MTU").part_of("rx_oversize_pkts_phy"),
    row("carrier_down_count", Events, Wraps(64), LinkDowns, "times the network device lost its carrier").part_of("link_down_events_phy"),
    // mlx5_core
    row("rx_crc_errors_phy", Packets, Wraps(64), BadPackets, "frames that arrived with a bad checksum"),
    row("rx_symbol_err_phy", Packets, Wraps(64), BadPackets, "frames dropped for a coding error"),
    row("rx_pcs_symbol_err_phy", Events, Wraps(64), SymbolErrors, "symbol errors that FEC did not correct"),
    row("rx_corrected_bits_phy", Events, Wraps(64), CorrectedErrors, "bits that FEC corrected"),
    row("rx_bits_phy", Events, Wraps(64), ReceivedBits, "bits that arrived on the wire, with or without traffic"),
    row("rx_err_lane_0_phy", Events, Wraps(64), LaneErrors(0), "bits that FEC corrected on lane 0"),
    row("rx_err_lane_1_phy", Events, Wraps(64), LaneErrors(1), "bits that FEC corrected on lane 1"),
    row("rx_err_lane_2_phy", Events, Wraps(64), LaneErrors(2), "bits that FEC corrected on lane 2"),
    row("rx_err_lane_3_phy", Events, Wraps(64), LaneErrors(3), "bits that FEC corrected on lane 3"),
    row("rx_err_lane_4_phy", Events, Wraps(64), LaneErrors(4), "bits that FEC corrected on lane 4"),
    row("rx_err_lane_5_phy", Events, Wraps(64), LaneErrors(5), "bits that FEC corrected on lane 5"),
    row("rx_err_lane_6_phy", Events, Wraps(64), LaneErrors(6), "bits that FEC corrected on lane 6"),
    row("rx_err_lane_7_phy", Events, Wraps(64), LaneErrors(7), "bits that FEC corrected on lane 7"),
    row("link_down_events_phy", Events, Wraps(64), LinkDowns, "times the link went down"),
    row("rx_oversize_pkts_phy", Packets, Wraps(64), Misconfiguration, "frames dropped for being longer than the MTU"),
    row("rx_discards_phy", Packets, Wraps(64), Discards, "incoming frames dropped because the port had no room"),
    row("tx_discards_phy", Packets, Wraps(64), Discards, "outgoing frames dropped while the port was down or paused"),
    row("tx_pause_storm_error_events", Events, Wraps(64), AdapterFaults, "times the adapter paused its link for so long that it gave up"),
    row("rx_pause_ctrl_phy", Packets, Wraps(64), PauseFrames, "pause frames received"),
    row("tx_pause_ctrl_phy", Packets, Wraps(64), PauseFrames, "pause frames sent"),
    row("rx_global_pause_duration", Microseconds, Wraps(64), PauseTime, "time for which the switch paused this port"),
    row("tx_global_pause_duration", Microseconds, Wraps(64), PausingTime, "time for which this port paused the switch"),
    row("rx_bytes_phy", Bytes, Wraps(64), ReceivedData, "data that a member of a bond received"),
    row("tx_bytes_phy", Bytes, Wraps(64), SentData, "data that a member of a bond sent"),
    // bnxt_en
    row("rx_pcs_symbol_err", Events, Wraps(64), SymbolErrors, "symbol errors on a lane"),
    row("rx_fec_uncorrectable_blocks", Events, Wraps(64), SymbolErrors, "blocks that FEC could not correct"),
    row("rx_corrected_bits", Events, Wraps(64), CorrectedErrors, "bits that FEC corrected"),
    row("rx_mtu_err_frames", Packets, Wraps(64), Misconfiguration, "frames dropped for being longer than the MTU"),
    row("rx_pause_frames", Packets, Wraps(64), PauseFrames, "pause frames received"),
    row("tx_pause_frames", Packets, Wraps(64), PauseFrames, "pause frames sent"),
    row("rx_pfc_frames", Packets, Wraps(64), PauseFrames, "priority pause frames received"),
    row("tx_pfc_frames", Packets, Wraps(64), PauseFrames, "priority pause frames sent"),
    // ice, which counts pauses and does not time them.
    row("illegal_bytes.nic", Packets, Wraps(64), BadPackets, "frames that held an invalid symbol"),
    row("link_xoff_rx.nic", Packets, Wraps(64), PauseFrames, "pause frames received"),
    row("link_xoff_tx.nic", Packets, Wraps(64), PauseFrames, "pause frames sent"),
];

/// A row for each of Ethernet's eight priorities, with its number between the two parts of the name.
macro_rules! by_priority {
    ($before:literal, $after:literal, $unit:expr, $signal:expr, $meaning:literal) => {
        by_priority!($before, $after, $unit, $signal, $meaning, 0 1 2 3 4 5 6 7)
    };
    ($before:literal, $after:literal, $unit:expr, $signal:expr, $meaning:literal, $($priority:literal)+) => {
        [$(row(concat!($before, $priority, $after), $unit, Wraps(64), $signal, concat!($meaning, " priority ", $priority))),+]
    };
}

pub(super) use by_priority;

/// The per-priority counters of mlx5_core, bnxt_en and ice.
#[rustfmt::skip]
pub const PRIORITY_ROWS: &[[Spec; 8]] = &[
    by_priority!("rx_prio", "_pause_duration", Microseconds, PauseTime, "time for which the switch paused this port on"),
    by_priority!("tx_prio", "_pause_duration", Microseconds, PausingTime, "time for which this port paused the switch on"),
    by_priority!("pfc_pri", "_rx_duration_us", Microseconds, PauseTime, "time for which the switch paused this port on"),
    by_priority!("pfc_pri", "_tx_duration_us", Microseconds, PausingTime, "time for which this port paused the switch on"),
    by_priority!("rx_priority_", "_xoff.nic", Packets, PauseFrames, "pause frames received on"),
    by_priority!("tx_priority_", "_xoff.nic", Packets, PauseFrames, "pause frames sent on"),
];

pub const COUNT: usize = ROWS.len() + PRIORITY_ROWS.as_flattened().len();
