//! GPFS, Lustre and its LNet, and the kernel's storage protocols over RDMA.

use crate::logs::Fault::{
    ConnectionSetup, Consequence, FileSystem, Hardware, Misconfigured, NoAnswer, TransportTimeout,
};
use crate::logs::row::{Family, async_event, completion, row};
use crate::logs::{Library, Step};

macro_rules! gpfs_peer {
    () => {
        r"{peer_addr}( \({peer}( in [\w.-]+)?\))?( on {device} port {port})?"
    };
}

macro_rules! nid {
    () => {
        r"(?<peer_addr>[\d.]+)@(o2ib|tcp)\d*"
    };
}

pub static GPFS: Family = Family {
    library: Library::Gpfs,
    prefix: "",
    rows: &[
        completion()
            .on(
                &["IBV_WC_"],
                concat!(
                    r"VERBS RDMA (rdma )?\w+ error IBV_WC_{status_name} (to|from) ", gpfs_peer!(), r"( fabnum \d+)?( vendor_err {vendor})?",
                    r"|VERBS RDMA closed connection to ", gpfs_peer!(), r"[\w\s]*? due to [\w\s]*?IBV_WC_{status_name}"
                ),
            )
            .sample(
                "[E] VERBS RDMA rdma read error IBV_WC_RETRY_EXC_ERR to 192.0.2.83 (nsd3) on mlx5_0 port 1 fabnum 0 vendor_err 129",
                "peer_host=nsd3 peer_addr=192.0.2.83 device=mlx5_0 port=1 wc_status=12 vendor_err=129",
            ),
        async_event()
            .on(&["IBV_EVENT_"], "VERBS RDMA async event IBV_EVENT_{event_name} on {device}( port {port})?")
            .sample("[W] VERBS RDMA async event IBV_EVENT_PORT_ERR on mlx5_0 port 1.", "device=mlx5_0 port=1 async_event=IBV_EVENT_PORT_ERR"),
        row(TransportTimeout, "closed an RDMA connection of GPFS after an error")
            .on(&["RDMA closed connection"], concat!("VERBS RDMA closed connection to ", gpfs_peer!(), r"[\w\s]*? error \d+"))
            .sample(
                "[E] VERBS RDMA closed connection to 192.0.2.139 (nsd04) on mlx5_0 port 1 fabnum 0 error 733 index 10",
                "peer_host=nsd04 peer_addr=192.0.2.139 device=mlx5_0 port=1",
            ),
        row(Misconfigured, "could not start GPFS's RDMA")
            .on(&["RDMA failed to start"], "VERBS RDMA failed to start")
            .setting("verbsPorts")
            .why("no port that verbsPorts names was usable, so GPFS uses TCP")
            .then(&[Step::on_host("Compare the setting with the adapters", "/usr/lpp/mmfs/bin/mmlsconfig verbsPorts; ibv_devinfo").for_admin()])
            .sample("[W] VERBS RDMA failed to start.", "setting=verbsPorts"),
        row(FileSystem, "saw GPFS expel a node or unmount a file system")
            .on(
                &["is being expelled", "Expelling:", "unmounted by the system", "Lost membership in cluster"],
                concat!(
                    r"Node {peer_addr} \({peer}[\w\s.-]*\) is being expelled|Expelling: {peer_addr} \({peer}",
                    r"|File System \S+ unmounted by the system|Lost membership in cluster"
                ),
            )
            .sample("[E] Node 192.0.2.101 (n1) is being expelled due to expired lease.", "peer_host=n1 peer_addr=192.0.2.101"),
    ],
};

pub static LUSTRE: Family = Family {
    library: Library::Lustre,
    prefix: r"\b(Lustre|LNet)(Error)?: (\S+ )??(\S+: )?",
    rows: &[
        row(TransportTimeout, "got no answer to LNet's RDMA traffic")
            .on(
                &["Timed out RDMA", "Timed out tx for", "Timed out tx: ", "RDMA connect request"],
                concat!(r"Timed out (RDMA with|tx for|for RDMA connect request with) ", nid!(), r"|Timed out tx: \w+"),
            )
            .sample("LNetError: 12:0:(o2iblnd_cb.c:3371:kiblnd_check_conns()) Timed out RDMA with 192.0.2.9@o2ib (5)", "peer_addr=192.0.2.9"),
        completion()
            .on(
                &["kiblnd_"],
                concat!(r"(Rx from ", nid!(), r" failed:|Tx -> ", nid!(), r" cookie \w+ sending \d+ waiting \d+: failed|RDMA \(tx: \w+\) failed:) {status}\b"),
            )
            .beside(&["failed"])
            .sample(
                "LNet: 12:0:(o2iblnd_cb.c:1061:kiblnd_tx_complete()) Tx -> 192.0.2.9@o2ib cookie 0x1a sending 1 waiting 0: failed 12",
                "peer_addr=192.0.2.9 wc_status=12",
            ),
        row(TransportTimeout, "could not reach an LNet peer")
            .on(&["kiblnd_"], concat!(nid!(), r"(: (ADDR ERROR|ROUTE ERROR|UNREACHABLE|CONNECT ERROR)| rejected: no listener)"))
            .beside(&["ERROR", "UNREACHABLE", "no listener"])
            .sample("LNet: 12:0:(o2iblnd_cb.c:3100:kiblnd_cm_callback()) 192.0.2.9@o2ib: ADDR ERROR -110", "peer_addr=192.0.2.9"),
        row(Misconfigured, "refused an LNet peer whose settings differ")
            .on(
                &["kiblnd_"],
                concat!("Can't accept conn from ", nid!(), r"[^\n]*?(queue depth|max_frags)|", nid!(), " has incompatible (queue depth|max_frags)"),
            )
            .beside(&["queue depth", "max_frags"])
            .setting("ko2iblnd")
            .then(&[Step::on_host("Compare peer_credits and map_on_demand at both ends", "lnetctl net show -v").for_admin()])
            .sample(
                "LNetError: 12:0:(o2iblnd_cb.c:2500:kiblnd_passive_connect()) Can't accept conn from 192.0.2.9@o2ib, queue depth too large: 128",
                "peer_addr=192.0.2.9 setting=ko2iblnd",
            ),
        row(Hardware, "lost the adapter that LNet uses")
            .on(&["of device removal"], "Received notification of device removal")
            .sample("LNetError: Received notification of device removal", ""),
        row(FileSystem, "lost its connection to a Lustre server")
            .on(
                &["client was evicted", ") was lost; in", "due to network error"],
                concat!(r"This client was evicted by|Connection to \S+ \(at (", nid!(), r"|\S+)\) was lost|(@@@ )?Request sent has failed due to network error"),
            )
            .sample("Lustre: fs-OST0004-osc: Connection to fs-OST0004 (at 192.0.2.9@o2ib) was lost; in progress operations", "peer_addr=192.0.2.9"),
        row(NoAnswer, "evicted a Lustre client that did not answer")
            .on(&["heard from client", "evicting client at"], concat!(r"haven't heard from client \S+ \(at ", nid!(), "|evicting client at ", nid!()))
            .sample("Lustre: fs-MDT0000: haven't heard from client 5c1d (at 192.0.2.9@o2ib) in 227 seconds.", "peer_addr=192.0.2.9"),
    ],
};

/// NVMe over Fabrics, iSER, SRP, NFS and RDS.
pub static KERNEL_PROTOCOLS: Family = Family {
    library: Library::Kernel,
    prefix: "",
    rows: &[
        completion()
            .on(&["failed with status"], r"for CQE \w+ failed with status [\w\s]+\({status}\)")
            .sample("nvme nvme0: RECV for CQE 0x00000000a1 failed with status WR flushed (5)", "wc_status=5"),
        completion()
            .on(
                &["iser_err_comp", "isert_print_wc", "ib_srp:", "rpcrdma:", "svcrdma:", "RDS/IB:"],
                concat!(
                    r"\b(isert?_\w+: [\w\x20]+ failure:|ib_srp: failed [\w\x20]+? status|(rpc|svc)rdma: [\w\x20]+:)",
                    r" [A-Za-z\x20]+\((?<status>[1-9]\d?)(/0x{vendor_hex})?\)( vend_err (0x)?{vendor_hex})?",
                    r"|RDS/IB: \w+ completion [^\n]*? had status (?<status>[1-9]\d?)"
                ),
            )
            .beside(&["("])
            .sample("iser: iser_err_comp: command failure: local protection error (4) vend_err 0x52", "wc_status=4 vendor_err=82"),
        row(ConnectionSetup, "could not connect to its storage over RDMA")
            .on(
                &["connection establishment failed", "Connect rejected: status", "ib_srp:"],
                r"rdma connection establishment failed|Connect rejected: status \d+|ib_srp: (REJ received|Connection (\S+ to \S+ )?failed)",
            )
            .sample("nvme nvme0: rdma connection establishment failed (-104)", ""),
        row(NoAnswer, "missed the keep-alives of an NVMe host")
            .on(&["keep-alive timer"], r"ctrl \d+ keep-alive timer \(\d+ seconds\) expired")
            .sample("nvmet: ctrl 1 keep-alive timer (5 seconds) expired!", ""),
        row(Consequence, "lost its connection to an NVMe target")
            .on(&["starting error recovery", "Failed reconnect attempt"], r"nvme\d+: (starting error recovery|Failed reconnect attempt)")
            .beside(&["nvme"])
            .sample("nvme nvme0: starting error recovery", ""),
        row(FileSystem, "got no answer from an NFS server")
            .on(&["nfs: server "], "nfs: server {peer} not responding")
            .beside(&["not responding"])
            .sample("nfs: server store1 not responding, still trying", "peer_host=store1"),
    ],
};
