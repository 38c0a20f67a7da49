//! A port of an Ethernet switch, as `fabricwatch-agent switches` reads it over SNMP or gNMI.
//!
//! A counter that SNMP may give in 32 bits has that width here. Where it is wider, it never wraps.

use super::netdev::by_priority;
use super::*;

#[rustfmt::skip]
pub const ROWS: &[Spec] = &[
    row("switch_fcs_errors", Packets, Wraps(64), BadPackets, "frames that reached the switch with a bad checksum"),
    row("switch_fcs_errors_32", Packets, Wraps(32), BadPackets, "frames that reached the switch with a bad checksum").part_of("switch_fcs_errors"),
    row("switch_in_errors", Packets, Wraps(32), BadPackets, "frames that reached the switch with any error, where it does not count bad checksums"),
    row("switch_symbol_errors", Events, Wraps(32), SymbolErrors, "invalid symbols that reached the switch"),
    row("switch_fec_uncorrectable_blocks", Events, Wraps(64), SymbolErrors, "blocks that the switch's FEC could not correct"),
    row("switch_fec_corrected_blocks", Events, Wraps(64), CorrectedErrors, "blocks that the switch's FEC corrected"),
    row("switch_fec_corrected_bits", Events, Wraps(64), CorrectedErrors, "bits that the switch's FEC corrected"),
    row("switch_link_downs", Events, Wraps(64), LinkDowns, "polls that found that the switch's port had gone down"),
    row("switch_in_discards", Packets, Wraps(32), Discards, "incoming frames that the switch dropped"),
    row("switch_out_discards", Packets, Wraps(32), Discards, "outgoing frames that the switch dropped"),
    row("switch_out_errors", Packets, Wraps(32), Discards, "frames that the switch could not send because of an error"),
    row("switch_pfc_watchdog_events", Events, Wraps(64), Discards, "times the PFC watchdog found a queue stuck"),
    row("switch_ecn_marks", Packets, Wraps(64), CongestionNotices, "packets that the switch marked as congested"),
    row("switch_rx_pause", Packets, Wraps(32), PauseFrames, "pause frames for the whole link that the switch received"),
    row("switch_tx_pause", Packets, Wraps(32), PauseFrames, "pause frames for the whole link that the switch sent"),
    row("switch_rx_pfc", Packets, Wraps(32), PauseFrames, "priority pause frames that the switch received"),
    row("switch_tx_pfc", Packets, Wraps(32), PauseFrames, "priority pause frames that the switch sent"),
    row("switch_storm_paused", Microseconds, Wraps(64), StormPaused, "time for which a pause storm stopped the switch's port, estimated from frames"),
    row("switch_storm_pausing", Microseconds, Wraps(64), StormPausing, "time for which the switch's port stopped its peer in a pause storm, estimated from frames"),
    row("switch_rx_bytes", Bytes, Wraps(64), ReceivedData, "data that the switch received"),
    row("switch_tx_bytes", Bytes, Wraps(64), SentData, "data that the switch sent"),
];

#[rustfmt::skip]
pub const PRIORITY_ROWS: &[[Spec; 8]] = &[
    by_priority!("switch_rx_pfc_prio", "", Packets, PauseFrames, "pause frames that the switch received on"),
    by_priority!("switch_tx_pfc_prio", "", Packets, PauseFrames, "pause frames that the switch sent on"),
    by_priority!("switch_lossless_drops_prio", "", Packets, Discards, "frames that the switch dropped on the lossless"),
];
