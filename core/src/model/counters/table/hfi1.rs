//! Omni-Path. `Dc` counters are the device's, and `,32` is part of a file's name.
//!
//! Link-level CRC errors and replays are left out: a healthy Omni-Path link has them.

use super::*;

#[rustfmt::skip]
pub const ROWS: &[Spec] = &[
    row("DcRecvErr", Packets, Stops(64), BadPackets, "packets that arrived corrupted").part_of("port_rcv_errors"),
    row("DcRmtPhyErr", Packets, Stops(64), PathCorruption, "packets that an earlier hop had marked bad").part_of("port_rcv_remote_physical_errors"),
    row("DcReinitPeer", Events, Stops(64), Retrains, "times the far end had the link retrain").part_of("link_error_recovery"),
    row("DcUnctblErr", Events, Stops(64), AdapterFaults, "uncorrectable errors inside the adapter"),
    row("DcXmitPkts", Packets, Stops(64), Activity, "packets sent"),
    row("DcRcvPkts", Packets, Stops(64), ReceivedPackets, "packets received"),
    row("DcRcvFcn", Packets, Stops(64), CongestionNotices, "packets that arrived with a congestion mark"),
    row("DcRcvBcn", Packets, Stops(64), CongestionNotices, "congestion notices received"),
    row("TxWait", Ticks, Stops(64), SendWait, "time with data waiting and none sent"),
    row("XmitCstrErr", Packets, Stops(64), PartitionDrops, "outgoing packets that a partition blocked").part_of("port_xmit_constraint_errors"),
    row("RcvCstrErr", Packets, Stops(64), PartitionDrops, "incoming packets that a partition blocked").part_of("port_rcv_constraint_errors"),
    row("SwLinkDown,32", Events, Stops(32), LinkDowns, "times the link went down").part_of("link_downed"),
    row("XmitDscd,32", Packets, Stops(32), Discards, "packets dropped while the port was down or congested").part_of("port_xmit_discards"),
    row("RcTimeOut", Events, Wraps(64), Timeouts, "times the sender's acknowledgement timer ran out"),
    row("RcResend", Packets, Wraps(64), Loss, "packets sent again"),
    row("SeqNak", Events, Wraps(64), Loss, "times the peer reported a gap in the sequence"),
    row("RcSeqNak", Events, Wraps(64), Loss, "gaps in the sequence that this host reported"),
    row("RdmaSeq", Events, Wraps(64), Loss, "gaps in the reply to a read"),
    // The driver spells it so.
    row("RcDupRew", Packets, Wraps(64), Loss, "requests that arrived a second time"),
    row("RnrNak", Events, Wraps(64), NotReady, "times the peer answered that it was not ready"),
    row("OtherNak", Events, Wraps(64), Failures(Requester, None), "requests that the peer refused or could not carry out"),
    row("PktDrop", Packets, Wraps(64), Discards, "incoming packets that the driver dropped"),
];
