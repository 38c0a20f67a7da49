//! The kernel's log. A device is its PCI address as printed, and only syslog names the host.

use crate::logs::Fault::{
    Consequence, Crash, Failure, Hardware, HostLost, HostSoftware, LinkDown, Misconfigured, Notice, OutOfMemory,
    ResourceRefused, TransportTimeout,
};
use crate::logs::row::{Family, Role, async_event, completion, row};
use crate::logs::{Library, Topic};
use crate::model::AsyncEvent;

/// The driver, then any of its PCI address, its interface, and the function that prints.
macro_rules! driver {
    () => {
        concat!(
            r"(\b(mlx[45]_(core|en|ib)|ib_mthca|ib_qib|hfi1|bnxt_(en|re)|irdma)\b:? ((?<device>[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.\d):?)?",
            r"( [a-z][\w.]*:\s)??|\binfiniband {device}:",
            // The first mlx5 drivers did not print their name.
            r"|\b(?<device>[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d):(poll_health|health_care):\d+:\(pid \d+\):)( \w+:\d+:\(pid \d+\):)? "
        )
    };
}

macro_rules! xid {
    ($numbers:literal) => {
        concat!(r"NVRM: Xid \([\w:.]+\): (", $numbers, "),")
    };
}

pub const PREFIX: &str = driver!();

pub static FAMILY: Family = Family {
    library: Library::Kernel,
    prefix: "",
    rows: &[
        row(Hardware, "reported that an adapter's firmware has failed")
            .on(
                &["health compromised", "Fatal error", "Internal error detected", "health recovery", "Catastrophic error", "PCI slot is unavailable"],
                concat!(
                    driver!(),
                    r"(device's health compromised|Fatal error \d+ detected|(Internal|Catastrophic) error detected",
                    r"|health recovery (flow aborted|failed)|PCI slot is unavailable)"
                ),
            )
            .sample(
                "mlx5_core 0000:5d:00.0: poll_health:471:(pid 0): device's health compromised - reached miss count",
                "device=0000:5d:00.0",
            ),
        // A health syndrome, which has nothing to do with a completion's.
        row(Hardware, "reported that an adapter's firmware has failed")
            .on(&["synd"], concat!(driver!(), r"synd 0x\w+: (?<reason>[\w\x20]+)"))
            .beside(&["mlx5_core"])
            .sample(
                "mlx5_core 0000:5d:00.0: print_health_info:421:(pid 0): synd 0x10: High temperature",
                "device=0000:5d:00.0 reason=High_temperature",
            ),
        row(Hardware, "got no answer from an adapter's firmware")
            .on(
                &["Will cause a leak", "out of queue timeout", "timed out (go bit"],
                concat!(
                    driver!(),
                    r"((cmd\[\d+\]: )?\w+\(0x\w+\) ((Async, )?timeout\. Will cause a leak|canceled on out of queue timeout)",
                    r"|command 0x\w+ timed out \(go bit)"
                ),
            )
            .sample(
                "mlx5_core 0000:61:00.0: wait_func:1132:(pid 141181): CREATE_DCT(0x710) timeout. Will cause a leak of a command resource",
                "device=0000:61:00.0",
            ),
        row(Notice, "warned of a hot adapter")
            .on(&["High temperature on sensors"], concat!(driver!(), "High temperature on sensors"))
            .sample("mlx5_core 0000:5d:00.0: temp_warn:170:(pid 0): High temperature on sensors with bit set 0 1", "device=0000:5d:00.0"),
        row(LinkDown, "reported a cable error")
            .on(&["event[error]"], concat!("(", driver!(), r")?Port module event\[error\]: module \d+, Cable error(, (?<reason>[\w\x20]+))?"))
            .sample("mlx5_core: Port module event[error]: module 0, Cable error, Overheat", "reason=Overheat"),
        row(LinkDown, "saw its link go down")
            .on(
                &["Link down", "Link Down", "Link is Down", "Cable unplugged"],
                concat!(driver!(), r"(Link [Dd]own|NIC Link is Down|Port module event: module \d+, Cable unplugged)"),
            )
            .beside(&["mlx", "bnxt"])
            .role(Role::LinkLoss)
            .sample("mlx5_core 0000:63:00.0 enp99s0f0np0: Link down", "device=0000:63:00.0"),
        row(Notice, "")
            .on(&["Link up", "Link Up", "Link is Up"], concat!(driver!(), "(Link [Uu]p|NIC Link is Up)"))
            .role(Role::LinkUp)
            .sample("mlx5_core 0000:63:00.0 enp99s0f0np0: Link up", ""),
        row(Notice, "")
            .on(
                &["firmware version:", "available PCIe bandwidth", "renamed from", "MLX5E:", "Total vports"],
                concat!(driver!(), r"(firmware version|[\d.]+ Gb/s available PCIe|renamed from|MLX5E:|E-Switch: Total vports)"),
            )
            .role(Role::DriverStart)
            .sample("mlx5_core 0000:63:00.1: firmware version: 20.26.4012", ""),
        completion()
            .on(
                &["vendor syndrome", "syndrome 0x"],
                concat!(driver!(), r"(syndrome 0x{syndrome}, vendor syndrome 0x{vendor_hex})"),
            )
            .sample(
                "infiniband mlx5_0: mlx5_poll_one:550:(pid 0): syndrome 0x15, vendor syndrome 0x81",
                "device=mlx5_0 wc_status=12 vendor_err=129",
            ),
        row(ResourceRefused, "was refused a resource by an adapter's firmware")
            .on(
                &["op_mod(", "async reg mr failed"],
                concat!(driver!(), r"((CREATE|ALLOC)_\w+\(0x\w+\) op_mod\(0x\w+\) failed(, status (?<reason>[a-z\s]+)\()?|async reg mr failed)"),
            )
            .sample(
                "mlx5_core 0000:21:00.0: mlx5_cmd_out_err:800:(pid 140822): CREATE_MKEY(0x200) op_mod(0x0) failed, status \
                 limits exceeded(0x8), syndrome (0x18af6), err(-12)",
                "device=0000:21:00.0 reason=limits_exceeded",
            ),
        // Reading counters on a restricted adapter prints this.
        row(Notice, "was refused a register by an adapter's firmware")
            .on(&["ACCESS_REG("], concat!(driver!(), r"ACCESS_REG\(0x805\) op_mod\(0x\w+\) failed"))
            .sample("mlx5_core 0000:21:00.0: mlx5_cmd_out_err:838:(pid 9): ACCESS_REG(0x805) op_mod(0x1) failed", "device=0000:21:00.0"),
        // The address can be that of a bridge, so it is not taken for a device.
        row(Hardware, "had a fatal PCIe error")
            .on(&["(Fatal)"], r"(AER: (Multiple )?|severity=)Uncorrect(ed|able) \(Fatal\)")
            .sample("pcieport 0000:00:02.0: AER: Uncorrected (Fatal) error received: id=0010", ""),
        row(Notice, "had a PCIe error that was not fatal")
            .on(&["AER:", "severity="], r"(AER: (Multiple )?|PCIe Bus Error: severity=)(Correct(ed|able)|Uncorrect(ed|able) \(Non-Fatal\))")
            .sample("pcieport 0000:00:02.0: AER: Corrected error received: id=0010", ""),
        row(Hardware, "had a fatal GPU error")
            .about(Topic::Gpu)
            .on(&["Xid"], concat!(xid!("46|48|62|64|74|79|94|95|110|119|120|123|140|143|155|156|158|171|172"), r"( pid={pid},)?[^\n]*"))
            .sample("NVRM: Xid (PCI:0000:02:00): 79, pid=1, name=x", "pid=1"),
        row(Hardware, "lost a GPU")
            .about(Topic::Gpu)
            .on(&["fallen off the bus"], r"NVRM: GPU (at )?\S+ (GPU )?has fallen off the bus")
            .beside(&["NVRM"])
            .sample("NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.", ""),
        // These say themselves whether they are fatal.
        row(Hardware, "had a fatal GPU or NVLink error")
            .about(Topic::Gpu)
            .on(
                &["Xid"],
                concat!(
                    xid!("14[4-9]|150"), r"[^\n]*?\bFatal\b|", xid!("154"), r"[^\n]*?to 0x\w+ \((GPU Reset|Node Reboot) Required",
                    r"|SXid \([\w:.]+\): \d+, Fatal"
                ),
            )
            .beside(&["Fatal", "Required"])
            .sample("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up", ""),
        row(Hardware, "had a fatal GPU error")
            .about(Topic::Gpu)
            .on(&["amdgpu"], r"amdgpu[^\n]*?(\b[1-9]\d* (new )?uncorrectable hardware errors?|uncorrectable hardware error\(|GPU reset\(\d+\) failed|device lost from bus)")
            .beside(&["uncorrectable", "failed", "lost from"])
            .sample("amdgpu 0000:c1:00.0: amdgpu: 1 uncorrectable hardware errors detected in umc block", ""),
        row(Failure, "had a GPU stop answering")
            .about(Topic::Gpu)
            .on(&["Xid"], xid!("8|109"))
            .why("the program and a failing GPU can both cause this")
            .sample("NVRM: Xid (PCI:0000:02:00): 109, pid=4411, name=python, Ch 00000008, errorString CTX SWITCH TIMEOUT", ""),
        row(Crash, "had a GPU kernel fault")
            .about(Topic::Gpu)
            .on(&["Xid"], xid!("13|31|43"))
            .sample("NVRM: Xid (PCI:0000:02:00): 31, pid=4411, name=python, Ch 00000008, MMU Fault", ""),
        // The driver stops every process of a GPU after a fatal error, whose own line may have been lost.
        row(Hardware, "stopped its GPU's processes after a fatal error")
            .about(Topic::Gpu)
            .on(&["caused by previous Xid"], concat!(xid!("45"), r"[^\n]*caused by previous Xid (48|74|79|9[45]|119|120|14[03-9]|150)\b"))
            .beside(&["Xid"])
            .sample("NVRM: Xid (PCI:0000:02:00): 45, pid=4411, name=python, Ch 00000001 caused by previous Xid 79", ""),
        row(Notice, "logged a GPU event that jobs can outlive")
            .on(&["Xid"], xid!("45|63|92|93|121|137|141|14[4-9]|150|154|157|160"))
            .sample("NVRM: Xid (PCI:0000:02:00): 63, Row Remapper: New row marked for remapping", ""),
        row(Failure, "logged a GPU error")
            .about(Topic::Gpu)
            .on(&["Xid"], xid!(r"\d+"))
            .sample("NVRM: Xid (PCI:0000:02:00): 69, pid=4411, name=python, Class Error", ""),
        row(Misconfigured, "has a kernel module that was built for another RDMA stack or kernel")
            .on(
                &["disagrees about version", "Unknown symbol", "Can't load LND"],
                r"\w+: (disagrees about version of symbol|Unknown symbol) _*(ib|rdma|mlx\d|nvidia_p2p)_\w+|(LNetError: \S+ )?Can't load LND \w+",
            )
            .beside(&["symbol", "LND"])
            .why("it must be rebuilt against the installed RDMA drivers")
            .sample("rpcrdma: disagrees about version of symbol ib_create_qp", ""),
        row(ResourceRefused, "had its IOMMU refuse a device's access")
            .on(&["DMAR:", "IO_PAGE_FAULT"], r"(?<reason>DMAR): \[DMA (Read|Write)|(?<reason>AMD-Vi): Event logged \[IO_PAGE_FAULT")
            .sample("DMAR: [DMA Read] Request device [3b:00.0] fault addr 7f2d4162b000", "reason=DMAR"),
        row(OutOfMemory, "was killed for lack of memory")
            .on(&["of memory: Kill"], r"[Oo]ut of memory: Kill(ed)? process {pid}")
            .sample("Memory cgroup out of memory: Killed process 28110 (worker) total-vm:3149468kB", "pid=28110"),
        row(OutOfMemory, "ran out of memory")
            .on(&["oom-killer", "oom-kill:constraint"], r"invoked oom-killer|oom-kill:constraint=")
            .role(Role::Echo)
            .sample("worker invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0", ""),
        row(Crash, "crashed with a segmentation fault")
            .on(&["segfault"], r"\[{pid}\]: segfault at")
            .sample("solver[4411]: segfault at 0 ip 000055d0 sp 00007ffc error 4", "pid=4411"),
        row(Consequence, "reset an adapter")
            .on(
                &["going to be reset", "handling bad device", "mlx5_pci_err_detected"],
                concat!(driver!(), "(device is going to be reset|handling bad device|mlx5_pci_err_detected)"),
            )
            .sample("mlx4_core 0000:01:00.0: device is going to be reset", "device=0000:01:00.0"),
        async_event()
            .on(&["CQ overrun", "on CQN"], concat!(driver!(), "CQ overrun"))
            .event(AsyncEvent::CQ_ERR)
            .sample("mlx4_core 0000:13:00.0: CQ overrun on CQN 000086", "device=0000:13:00.0 async_event=IBV_EVENT_CQ_ERR"),
        row(TransportTimeout, "got no answer to the kernel's own RDMA traffic")
            .on(&["transmit timeout"], r"\bib\d+: transmit timeout")
            .sample("ib0: transmit timeout: latency 1760 msecs", ""),
        row(HostSoftware, "had its kernel fault")
            .on(&["BUG: unable to handle", "BUG: kernel NULL"], "BUG: (unable to handle (kernel|page fault)|kernel NULL pointer)")
            .why("this is a bug in the kernel or one of its drivers")
            .sample("BUG: kernel NULL pointer dereference, address: 0000000000000048", ""),
        row(HostLost, "had a kernel panic")
            .on(&["Kernel panic", "not syncing"], "Kernel panic - not syncing")
            .sample("Kernel panic - not syncing: Fatal Machine check", ""),
        row(Notice, "had a CPU stuck in the kernel")
            .on(&["soft lockup", "stuck for"], "BUG: soft lockup")
            .sample("watchdog: BUG: soft lockup - CPU#3 stuck for 22s! [solver:123]", ""),
    ],
};
