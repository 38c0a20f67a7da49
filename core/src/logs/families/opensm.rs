//! OpenSM's log. The host that prints it is the subnet manager, and not where the fault is.

use crate::logs::Fault::{Failure, HostSoftware, LinkDown, Misconfigured, Notice, TransportTimeout};
use crate::logs::row::{Family, row};
use crate::logs::{Library, Step};

pub static FAMILY: Family = Family {
    library: Library::OpenSm,
    prefix: "",
    rows: &[
        row(LinkDown, "logged that a switch port went down")
            .on(&["from ACTIVE to DOWN"], r"Switch 0x\w+ (?<reason>[^\n]*? port \d+)( \(\w+\))? changed state from ACTIVE to DOWN")
            .beside(&["Switch"])
            .why("its cable or its far end failed, unless that end was restarted")
            .sample("osm_spst_rcv_process: Switch 0x0002c90300a11440 leaf3 port 61 changed state from ACTIVE to DOWN", "reason=leaf3_port_61"),
        row(LinkDown, "saw the subnet manager's own link go down")
            .on(&["SM port is down"], "SM port is down")
            .sample("SM port is down", ""),
        row(LinkDown, "was notified that a link exceeded its error threshold")
            .on(&["Link integrity threshold"], r"num:129 \(Local Link integrity threshold reached\)( Producer:\d+ \([\w\s]+\) from LID:{peer_lid})?")
            .sample("Received Generic Notice type:1 num:129 (Local Link integrity threshold reached) Producer:2 (Switch) from LID:12", "peer_lid=12"),
        // Each host that starts or stops causes these.
        row(Notice, "logged a change in the subnet")
            .on(&["(Link state change)", "Removed port with GUID"], r"num:128 \(Link state change\)|Removed port with GUID")
            .sample("Received Generic Notice type:1 num:128 (Link state change) Producer:2 (Switch) from LID:12", ""),
        row(TransportTimeout, "got no answer to a management packet")
            .on(&["MAD completed in error", "Send completed with error"], r"ERR \w{4}: (MAD completed in error|(DR SMP )?Send completed with error)")
            .sample("sm_mad_ctrl_send_err_cb: ERR 3113: MAD completed in error (IB_TIMEOUT): SubnGet(NodeInfo)", ""),
        row(Misconfigured, "found two ports with one GUID")
            .on(&["duplicated node GUID", "Duplicate GUID found"], r"Found duplicated node GUID|Errors on subnet\. Duplicate GUID found")
            .sample("ERR 0D01: Found duplicated node GUID.", ""),
        row(Misconfigured, "found a subnet manager with another key")
            .on(&["non-matching sm_key"], "with non-matching sm_key")
            .setting("sm_key")
            .then(&[Step::run("See which subnet manager is the master.", "sminfo").for_admin()])
            .sample("Found remote SM (n2 HCA-1) with non-matching sm_key", "setting=sm_key"),
        row(HostSoftware, "could not start the subnet manager")
            .on(
                &["osm_opensm_bind", "No local ports detected", "Controller bind failed"],
                "Error from osm_opensm_bind|No local ports detected|SM MAD Controller bind failed",
            )
            .why("another one runs on that port, or the adapter's ib_umad driver is not loaded")
            .then(&[Step::on_host("Look for both", "pgrep -a opensm; lsmod | grep ib_umad").for_admin()])
            .sample("Error from osm_opensm_bind (0x2A)", ""),
        row(Failure, "could not configure the whole subnet")
            .on(&["Errors during initialization"], "(-> |OpenSM\\[\\d+\\]: )Errors during initialization")
            .beside(&["->", "OpenSM"])
            .sample("896261 [75BA8640] 0x80 -> Errors during initialization", ""),
        row(Failure, "logged an error of the subnet manager")
            .on(&["0x01 -> "], r"0x01 -> \w+: ERR [0-9A-F]{4}:")
            .beside(&["ERR"])
            .sample("896261 [75BA8640] 0x01 -> osm_ucast_mgr_process: ERR 3A08: No path to get to LID 7", ""),
    ],
};
