//! Selects the kernel lines to send. The server parses them exactly, so this filter only has to miss none.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Adapter,
    Pcie,
    Gpu,
    Memory,
}

/// Each is anchored at the line's start, since further on the kernel quotes names that users choose.
const PATTERNS: [(Subject, &str); 9] = [
    (Subject::Memory, r"(Memory cgroup out|Out) of memory[^:]*: Kill|Killed process \d|oom-kill:"),
    (Subject::Gpu, r"NVRM: (Xid|.*fallen off the bus|.*RmInitAdapter failed)|nvidia-nvswitch\d+: SXid"),
    (Subject::Gpu, r"amdgpu \S+ .*(GPU reset|ring \S+ timeout|uncorrectable|page fault|device lost)"),
    (Subject::Pcie, r"\S+ [[:xdigit:]:.]+: +(AER: .*(rror|recovery)|PCIe Bus Error|DPC: (containment|unmasked|ERR_))"),
    (Subject::Pcie, r"pcieport \S+ pciehp: .*(Link Down|Card not present)|EEH: .*(Frozen|rror|fail)"),
    (Subject::Pcie, r"DMAR: \[DMA|(\S+ \S+ )?AMD-Vi: Event logged"),
    (
        Subject::Adapter,
        concat!(
            r"(mlx[45]_\w+|ib_mthca|ib_qib|hfi1|bnxt_(re|en)|irdma|efa|qedr|cxgb4|infiniband)[ :].*",
            r"(?i:error|err_detected|fail|fatal|health|synd|time(d )?out|link (is )?(down|up)|unplugged|temperature",
            r"|insufficient power|reset|overrun|bad device|unavailable)",
        ),
    ),
    (Subject::Adapter, r"(mlx5_\d+|mlx4_\d+)[:/].*(?i:error|fail|synd)"),
    (
        Subject::Adapter,
        r"NETDEV WATCHDOG: \S+ \((mlx|bnxt|ib_)|ib\d+: transmit timeout|[[:xdigit:]:.]+:(poll_health|health_care):",
    ),
];

pub fn subject(text: &str) -> Option<Subject> {
    static ALL: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(PATTERNS.map(|(_, pattern)| format!("^(?:{pattern})"))).expect("tested"));
    ALL.matches(text).iter().next().filter(|_| !is_refused_read(text)).map(|row| PATTERNS[row].0)
}

/// Whether mlx5 firmware declined to read a register (`op_mod` 1), as a restricted adapter does at each reading of its
/// counters. Sending that line would trigger another reading, in a loop.
///
/// The statuses are bad operation, parameter, system state, resource and resource state, and resource busy. A timeout,
/// an internal error and a failed write are the adapter's news. The line's pid is no help: the driver fetches some
/// statistics on a kernel thread.
fn is_refused_read(text: &str) -> bool {
    static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"ACCESS_REG\(0x805\) op_mod\(0x1\) failed(, status [a-z ]+\(0x[2-69]\)|$)").expect("tested")
    });
    REFUSED.is_match(text)
}

pub fn killed_for_memory(text: &str) -> Option<u32> {
    static KILLED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:[^:]*ut of memory[^:]*: )?Killed process ([0-9]+) ").expect("tested"));
    KILLED.captures(text)?[1].parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_are_picked_and_the_rest_stays_on_the_node() {
        use Subject::*;
        for (wanted, text) in [
            (Some(Adapter), "mlx5_core 0000:3b:00.0: poll_health:825:(pid 0): Fatal error 1 detected"),
            (Some(Adapter), "mlx5_core 0000:3b:00.0: print_health_info:431:(pid 0): synd 0x10: High temperature"),
            (Some(Adapter), "mlx5_core 0000:3b:00.0: Port module event: module 0, Cable unplugged"),
            (Some(Adapter), "mlx5_core 0000:3b:00.0 ens1f0: Link down"),
            (Some(Adapter), "bnxt_en 0000:3b:00.0 eth2: NIC Link is Down"),
            (Some(Adapter), "mlx5_core 0000:3b:00.0: PCI slot is unavailable"),
            (Some(Adapter), "0000:3b:00.0:poll_health:180:(pid 0): device's health compromised"),
            (Some(Adapter), "mlx4_core 0000:13:00.0: CQ overrun on CQN 000086"),
            (Some(Adapter), "mlx4_core 0000:05:00.0: Internal error detected:"),
            (Some(Adapter), "mlx5_0:dump_cqe:262:(pid 0): dump error cqe"),
            (Some(Adapter), "NETDEV WATCHDOG: ib0 (mlx5_core): transmit queue 3 timed out"),
            (Some(Pcie), "pcieport 0000:3a:00.0: AER: Uncorrected (Fatal) error received: 0000:3b:00.0"),
            (Some(Pcie), "mlx5_core 0000:3b:00.0: PCIe Bus Error: severity=Corrected, type=Physical Layer"),
            (Some(Pcie), "pcieport 0000:3a:00.0: pciehp: Slot(4): Link Down"),
            (Some(Pcie), "DMAR: [DMA Read NO_PASID] Request device [3b:00.0] fault addr 0xf000 [fault reason 0x06]"),
            (Some(Gpu), "NVRM: Xid (PCI:0000:07:00): 79, pid=812, name=python, GPU has fallen off the bus."),
            (Some(Gpu), "amdgpu 0000:c1:00.0: amdgpu: GPU reset begin!"),
            (Some(Memory), "Memory cgroup out of memory: Killed process 812 (solver) total-vm:90112kB"),
            (Some(Memory), "oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=/slurm/uid_1000/job_88,task=solver,pid=812"),
            (None, "mlx5_core 0000:3b:00.0: firmware version: 20.39.1002"),
            (None, "mlx5_core 0000:3b:00.0: mlx5_cmd_out_err:838:(pid 9): ACCESS_REG(0x805) op_mod(0x1) failed"),
            (None, "pcieport 0000:3a:00.0: AER: enabled with IRQ 26"),
            (None, "pcieport 0000:3a:00.0: DPC: error containment capabilities: Int Msg #0"),
            (None, "traps: NVRM: Xid[812] general protection fault"),
            (None, "audit: type=1400 comm=\"Out of memory: Killed process 1 (a)\""),
        ] {
            assert_eq!(subject(text), wanted, "{text}");
        }
    }

    #[test]
    fn only_a_refused_read_of_a_register_is_dropped() {
        let is_sent = |text: &str| subject(&format!("mlx5_core 0000:3b:00.0: {text}")) == Some(Subject::Adapter);
        let failed = |function: &str, op_mod: u8, status: &str| {
            format!(
                "{function}:(pid 9): ACCESS_REG(0x805) op_mod({op_mod:#x}) failed, status {status}, syndrome (0x1e55)"
            )
        };
        for function in ["mlx5_cmd_check:756", "mlx5_cmd_out_err:838"] {
            for status in ["bad operation(0x2)", "bad parameter(0x3)", "bad resource(0x5)"] {
                assert!(!is_sent(&failed(function, 1, status)), "{function} {status}");
                assert!(is_sent(&failed(function, 0, status)), "the agent writes no register");
            }
            assert!(is_sent(&failed(function, 1, "internal error(0x1)")));
        }
        for text in [
            "wait_func:1189:(pid 9): ACCESS_REG(0x805) timeout. Will cause a leak of a command resource",
            "cb_timeout_handler:878:(pid 9): cmd[3]: ACCESS_REG(0x805) Async, timeout. Will cause a leak of a command resource",
            "wait_func:1193:(pid 9): ACCESS_REG(0x805) canceled on out of queue timeout.",
            "wait_func_handle_exec_timeout:1159:(pid 9): cmd[0]: ACCESS_REG(0x805) No done completion",
        ] {
            assert!(is_sent(text), "{text}");
        }
    }

    #[test]
    fn the_victim_is_read_from_old_and_new_wordings() {
        for text in [
            "Out of memory: Killed process 812 (Killed process 1 ) total-vm:90112kB",
            "Out of memory (oom_kill_allocating_task): Killed process 812 (a) total-vm:90112kB",
            "Memory cgroup out of memory: Killed process 812 (a) total-vm:90112kB",
            "Killed process 812 (a), UID 1000, total-vm:90112kB",
        ] {
            assert_eq!(killed_for_memory(text), Some(812), "{text}");
        }
        assert_eq!(killed_for_memory("Out of memory: Kill process 812 (a) score 900 or sacrifice child"), None);
    }
}
