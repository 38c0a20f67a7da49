//! The port counters of the InfiniBand specification, in `counters/`.

use super::*;

#[rustfmt::skip]
pub const ROWS: &[Spec] = &[
    row("symbol_error", Events, Stops(16), SymbolErrors, "minor errors on a lane"),
    row("link_error_recovery", Events, Stops(8), Retrains, "times the link retrained and stayed up"),
    row("link_downed", Events, Stops(8), LinkDowns, "times the link went down"),
    row("port_rcv_errors", Packets, Stops(16), BadPackets, "packets that arrived corrupted"),
    row("port_rcv_remote_physical_errors", Packets, Stops(16), PathCorruption, "packets that an earlier hop had marked bad"),
    row("port_rcv_switch_relay_errors", Packets, Stops(16), Misrouted, "packets that a switch could not forward"),
    row("port_xmit_discards", Packets, Stops(16), Discards, "packets dropped while the port was down or congested"),
    row("port_xmit_constraint_errors", Packets, Stops(8), PartitionDrops, "outgoing packets that a partition or filter blocked"),
    row("port_rcv_constraint_errors", Packets, Stops(8), PartitionDrops, "incoming packets that a partition or filter blocked"),
    row("local_link_integrity_errors", Events, Stops(4), IntegrityFaults, "times physical errors passed the port's threshold"),
    row("excessive_buffer_overrun_errors", Events, Stops(4), IntegrityFaults, "runs of input buffer overruns"),
    row("VL15_dropped", Packets, Stops(16), ManagementDrops, "management packets dropped"),
    row("port_xmit_wait", Ticks, Stops(32), SendWait, "time with data waiting and none sent"),
    row("port_xmit_data", Words, Stops(32), SentData, "data sent"),
    row("port_rcv_data", Words, Stops(32), ReceivedData, "data received"),
    row("port_xmit_packets", Packets, Stops(32), Activity, "packets sent"),
    row("port_rcv_packets", Packets, Stops(32), ReceivedPackets, "packets received"),
    row("unicast_xmit_packets", Packets, Stops(64), Activity, "unicast packets sent"),
    row("unicast_rcv_packets", Packets, Stops(64), ReceivedPackets, "unicast packets received"),
    row("multicast_xmit_packets", Packets, Stops(64), Activity, "multicast packets sent"),
    row("multicast_rcv_packets", Packets, Stops(64), ReceivedPackets, "multicast packets received"),
    // Only some vendor kernels have this one.
    row("port_rcv_discards", Packets, Stops(16), Discards, "incoming packets that the port dropped"),
    // Vendor kernels keep the wide versions apart, in `counters_ext/`.
    row("port_xmit_data_64", Words, Stops(64), SentData, "data sent"),
    row("port_rcv_data_64", Words, Stops(64), ReceivedData, "data received"),
    row("port_xmit_packets_64", Packets, Stops(64), Activity, "packets sent"),
    row("port_rcv_packets_64", Packets, Stops(64), ReceivedPackets, "packets received"),
    row("port_unicast_xmit_packets", Packets, Stops(64), Activity, "unicast packets sent"),
    row("port_unicast_rcv_packets", Packets, Stops(64), ReceivedPackets, "unicast packets received"),
    row("port_multicast_xmit_packets", Packets, Stops(64), Activity, "multicast packets sent"),
    row("port_multicast_rcv_packets", Packets, Stops(64), ReceivedPackets, "multicast packets received"),
];
