//! Commands for a host that both the log's steps and the rules print. `docs/reference/logs.md` gives their sources.

use super::shell;

pub const KERNEL_LOG: &str = "dmesg -T | tail -n 100";
/// Without `-b -1` the journal shows the present boot, and with `-k` it leaves out who ordered a shutdown.
pub const PREVIOUS_BOOT: &str = "uptime -s; journalctl -b -1 -n 100 --no-pager";
pub const PARTITIONS: &str = "grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*";

/// A bond or VLAN has no statistics, so this reads the physical interfaces up to two layers beneath it.
pub fn pause_frames(interface: &str) -> String {
    format!(
        "for d in /sys/class/net/{}/{{,lower_*/,lower_*/lower_*/}}device/net/*; do [ -e $d ] || continue; \
         ethtool -S ${{d##*/}} | grep -EH --label=${{d##*/}} \"pause|pfc|xoff\"; done",
        shell::word(interface)
    )
}
