//! How each communication library words an error. They differ in how they name the peer, if they do.

use fabricwatch_core::model::{AsyncEvent, ExitKind, Millis, SECOND, Time, WcStatus};

use super::{Output, RULE};
use crate::cluster::{FatTree, Rank};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// Open MPI's openib transport: the peer's host name.
    Openib,
    /// Open MPI over UCX: its LID.
    Ucx,
    /// Its rank.
    Mvapich,
    /// Its address on the management network.
    Nccl,
    /// MPICH over libfabric: nothing.
    Libfabric,
}

impl Library {
    pub const ALL: [Library; 5] = [Library::Openib, Library::Ucx, Library::Mvapich, Library::Nccl, Library::Libfabric];

    /// How long its seven retries take.
    pub fn patience(self) -> Millis {
        match self {
            Library::Openib | Library::Mvapich | Library::Nccl => 30 * SECOND,
            Library::Ucx | Library::Libfabric => 7 * SECOND,
        }
    }

    /// How it ends a process after an error.
    pub fn abort(self) -> ExitKind {
        match self {
            Library::Ucx | Library::Nccl => ExitKind::Signal(6),
            Library::Openib | Library::Libfabric => ExitKind::Code(1),
            Library::Mvapich => ExitKind::Code(252),
        }
    }
}

/// A status with its mlx5 syndrome and vendor error, and in the words of openib, UCX and libibverbs.
#[rustfmt::skip]
const STATUSES: [(WcStatus, u8, u8, [&str; 3]); 8] = [
    (WcStatus::LOCAL_LENGTH, 0x01, 0x69, ["LOCAL LENGTH ERROR", "Local length error", "local length error"]),
    (WcStatus::LOCAL_QP_OPERATION, 0x02, 0x6f, ["LOCAL QP OPERATION ERROR", "Local QP operation error", "local QP operation error"]),
    (WcStatus::LOCAL_PROTECTION, 0x04, 0x51, ["LOCAL PROTOCOL ERROR", "Local protection error", "local protection error"]),
    (WcStatus::REMOTE_INVALID_REQUEST, 0x12, 0x8a, ["INVALID REQUEST ERROR", "Remote invalid request error", "remote invalid request error"]),
    (WcStatus::REMOTE_ACCESS, 0x13, 0x88, ["REMOTE ACCESS ERROR", "Remote access error", "remote access error"]),
    (WcStatus::REMOTE_OPERATION, 0x14, 0x89, ["REMOTE OPERATION ERROR", "Remote operation error", "remote operation error"]),
    (WcStatus::RETRY_EXCEEDED, 0x15, 0x81, ["RETRY EXCEEDED ERROR", "Transport retry count exceeded", "transport retry counter exceeded"]),
    (WcStatus::RECEIVER_NOT_READY, 0x16, 0x87, ["RECEIVER NOT READY RETRY EXCEEDED ERROR", "Receive-no-ready retry count exceeded", "RNR retry counter exceeded"]),
];

impl Output {
    /// What the library puts before a line from this rank.
    fn prefix(&self, time: Time, rank: &Rank) -> String {
        let Rank { host_name: host, number, pid, rail, .. } = rank;
        match self.program.library {
            Library::Openib => format!("[[{},1],{number}]", self.family),
            Library::Ucx => format!("[{host}:{pid:<5}:0:{pid}] "),
            Library::Mvapich => format!("[{host}.cluster:mpi_rank_{number}]"),
            Library::Nccl => format!("\n[{}] {host}:{pid}:{} [{rail}] ", self.local_time(time, rank, "%F %T"), pid + 3),
            Library::Libfabric => format!("libfabric:{pid}:{}::", (time + rank.skew).0 / SECOND),
        }
    }

    fn ucx_log(time: Time, rank: &Rank, text: &str) -> String {
        let millis = (time + rank.skew).0;
        format!("[{}.{:03}417] [{}:{:<5}:0]       {text}", millis / SECOND, millis % SECOND, rank.host_name, rank.pid)
    }

    pub(in crate::cluster) fn completion(&mut self, time: Time, sender: &Rank, peer: &Rank, status: WcStatus) {
        if self.hides_warnings && status == WcStatus::RETRY_EXCEEDED {
            return;
        }
        let (layer, lid, gid) = match peer.rail_address {
            Some(address) => ("RoCE", 0, format!(" dgid=::ffff:{address} sgid_index=3 traffic_class=106")),
            None => ("IB", peer.lid, String::new()),
        };
        let (WcStatus(code), syndrome, vendor, [openib, ucx, verbs]) =
            *STATUSES.iter().find(|row| row.0 == status).expect("only these statuses are simulated");
        let (prefix, device) = (self.prefix(time, sender), FatTree::device(sender.rail));
        let (request, queue) = (self.rng.u32(0x100_0000..0x800_0000) & !0x7f, self.rng.u16(0x100..));
        let sent = if time - self.started < 60 * SECOND { 0 } else { self.rng.u16(1..) };
        let text = match self.program.library {
            Library::Openib => {
                let line = |words: &str, code: u8, vendor: u8| {
                    format!(
                        "{prefix}[btl_openib_component.c:3492:handle_wc] from {}.local to: {} error polling LP CQ with status \
                         {words} status number {code} for wr_id {request:x} opcode 1  vendor error {vendor} qp_idx 0",
                        sender.host_name, peer.host_name
                    )
                };
                // Open MPI prints a help text once, however many ranks send it.
                let is_first = !self.passages.iter().any(|passage| passage.text.contains("Peer host:"));
                let help = if status == WcStatus::RETRY_EXCEEDED && is_first {
                    retry_help(sender, peer)
                } else {
                    String::new()
                };
                format!("{}\n{help}{}", line(openib, code, vendor), line("WORK REQUEST FLUSHED ERROR", 5, 249))
            }
            Library::Ucx => format!(
                "{prefix}ib_mlx5_log.c:179  {ucx} on {device}:1/{layer} (synd {syndrome:#x} vend {vendor:#x} hw_synd 0/0)\n\
                 {prefix}ib_mlx5_log.c:179  RC QP {queue:#x} wqe[{sent}]: SEND s-e [inl len 20] \
                 [rqpn {:#x} dlid={lid} sl=0 port=1 src_path_bits=0{gid}]",
                queue ^ 0x55
            ),
            Library::Mvapich => format!(
                "{prefix}[handle_cqe] Send desc error in msg to {0}, wc_opcode=0\n\
                 {prefix}[handle_cqe] Msg from {0}: wc.status={code} ({verbs}), wc.wr_id={request:#x}, wc.opcode=0\n\
                 {prefix}[handle_cqe] src/mpid/ch3/channels/mrail/src/gen2/ibv_channel_manager.c:548: [] Got completion \
                 with error {code}, vendor code={vendor:#x}, dest rank={0}",
                peer.number
            ),
            Library::Nccl => format!(
                "{prefix}transport/net_ib.cc:2337 NCCL WARN NET/IB: Got completion from peer {}<{}> with status={code} \
                 opcode=129 len=0 vendor err {vendor} (Send) hca {device}",
                peer.address,
                queue | 0x8000
            ),
            Library::Libfabric => format!(
                "{prefix}ofi_rxm:cq:rxm_handle_comp_error():1793<warn> fi_cq_readerr: err: Input/output error (5), \
                 prov_err: {verbs} ({code})\n\
                 Abort(205072015) on node {0} (rank {0} in comm 0): Fatal error in PMPI_Waitall: Other MPI error, error stack:\n\
                 MPIDI_OFI_handle_cq_error(1127): OFI poll failed (ofi_events.c:1127:MPIDI_OFI_handle_cq_error:Input/output error)",
                sender.number
            ),
        };
        if status == WcStatus::RETRY_EXCEEDED { self.print(time, text) } else { self.print_cause(time, text) }
    }

    /// At its default log level UCX prints only changes of address or partition, and libfabric nothing.
    pub(in crate::cluster) fn event(&mut self, time: Time, rank: &Rank, event: AsyncEvent) {
        let (prefix, device) = (self.prefix(time, rank), FatTree::device(rank.rail));
        let (words, is_fatal) = match event {
            AsyncEvent::PORT_ERR => ("port error", false),
            AsyncEvent::PKEY_CHANGE => ("P_Key change", false),
            AsyncEvent::DEVICE_FATAL => ("local catastrophic error", true),
            _ => ("local access violation work queue error", true),
        };
        let text = match self.program.library {
            Library::Ucx if event == AsyncEvent::PKEY_CHANGE => Output::ucx_log(
                time,
                rank,
                &format!("ib_device.c:475  UCX  WARN  IB Async event on {device}: {words} on port 1"),
            ),
            Library::Openib if event != AsyncEvent::PKEY_CHANGE => format!(
                "{RULE}\nThe OpenFabrics stack has reported a network error event.  Open MPI\nwill try to continue, but your \
                 job may end up failing.\n\n  Local host:        {}\n  MPI process PID:   {}\n  Error number:      {} ({event})\n\n\
                 This error may indicate connectivity problems within the fabric;\nplease contact your system administrator.\n{RULE}",
                rank.host_name, rank.pid, event.0
            ),
            Library::Mvapich if event != AsyncEvent::PKEY_CHANGE => {
                format!(
                    "{prefix}[async_thread] src/mpid/ch3/channels/mrail/src/gen2/ibv_channel_manager.c:1152: Got FATAL event {}",
                    event.0
                )
            }
            Library::Nccl if !self.hides_warnings => {
                let kind = if is_fatal { "async fatal event" } else { "Got async error event" };
                format!("{prefix}transport/net_ib.cc:203 NCCL WARN NET/IB : {device}:1 {kind}: {words}")
            }
            _ => return,
        };
        self.print_cause(time, text);
    }

    /// The library's own report of a segfault, if it has a handler for one.
    pub fn segfault(&mut self, time: Time, rank: &Rank) {
        let (prefix, process) = (self.prefix(time, rank), format!("[{}:{}]", rank.host_name, rank.pid));
        let text = match self.program.library {
            Library::Openib => format!(
                "{process} *** Process received signal ***\n{process} Signal: Segmentation fault (11)\n\
                 {process} Signal code: Address not mapped (1)\n{process} Failing at address: 0x8\n\
                 {process} *** End of error message ***"
            ),
            Library::Ucx => {
                format!("{prefix}Caught signal 11 (Segmentation fault: address not mapped to object at address 0x8)")
            }
            Library::Mvapich => format!("{prefix}[error_sighandler] Caught error: Segmentation fault (signal 11)"),
            Library::Nccl | Library::Libfabric => return,
        };
        self.print_cause(time, text);
    }

    /// The program gives up of its own accord.
    pub fn give_up(&mut self, time: Time, rank: &Rank) {
        let number = rank.number;
        let text = match self.program.library {
            Library::Openib | Library::Ucx => {
                format!(
                    "{RULE}\nMPI_ABORT was invoked on rank {number} in communicator MPI_COMM_WORLD\nwith errorcode 1.\n{RULE}"
                )
            }
            Library::Mvapich => format!(
                "[cli_{number}]: aborting job:\napplication called MPI_Abort(MPI_COMM_WORLD, 1) - process {number}"
            ),
            Library::Libfabric => format!(
                "Abort(1) on node {number} (rank {number} in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 1) - process {number}"
            ),
            Library::Nccl => {
                let errors = ["KeyError: 'tokens'", "ValueError: loss is NaN", "AssertionError: batch is empty"];
                let error = errors[self.rng.usize(..errors.len())];
                return self.raise(time, rank, error, true);
            }
        };
        self.print_cause(time, text);
    }

    /// The rank may not pin the memory that it needs.
    pub fn cannot_pin(&mut self, time: Time, rank: &Rank) {
        let prefix = self.prefix(time, rank);
        let text = match self.program.library {
            Library::Openib => format!(
                "{RULE}\nThe OpenFabrics (openib) BTL failed to initialize while trying to\nallocate some locked memory.\n\n  \
                 Local host:    {}\n  Device:        {}\n  Memlock limit: {}\n{RULE}",
                rank.host_name,
                FatTree::device(rank.rail),
                rank.memlock_limit
            ),
            Library::Ucx => Output::ucx_log(
                time,
                rank,
                "ib_iface.c:1035 UCX  ERROR ibv_create_cq(cqe=4096) failed: Cannot allocate memory",
            ),
            Library::Mvapich => format!(
                "[cli_{}]: aborting job:\nFatal error in MPI_Init: Other MPI error, error stack:\nrdma_iba_hca_init(1636)..: cannot create cq",
                rank.number
            ),
            Library::Nccl => format!(
                "{prefix}misc/ibvwrap.cc:278 NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"
            ),
            Library::Libfabric => format!(
                "Abort(1615247) on node {0} (rank {0} in comm 0): Fatal error in PMPI_Init: Other MPI error, error stack:\n\
                 MPIDI_OFI_mpi_init_hook(1602): OFI memory registration failed (ofi_init.c:1602:MPIDI_OFI_mpi_init_hook:Cannot allocate memory)",
                rank.number
            ),
        };
        self.print_cause(time, text);
    }
}

fn retry_help(sender: &Rank, peer: &Rank) -> String {
    format!(
        "{RULE}\nThe InfiniBand retry count between two MPI processes has been\nexceeded.\n\n  Local host:   {}\n  \
         Local device: {}\n  Peer host:    {}\n{RULE}\n",
        sender.host_name,
        FatTree::device(sender.rail),
        peer.host_name
    )
}
