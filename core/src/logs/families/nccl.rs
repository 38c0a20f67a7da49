//! NCCL, RCCL and their network plugins. `[N]` is a CUDA device, not a rank, and every number is decimal.
//!
//! Plugins print on their own schedule, so no row assumes a version. PyTorch repeats the last warning with no prefix.

use super::libfabric::{EFA_PEER, EFA_UNREACHABLE};
use crate::logs::Fault::{Abort, ConnectionSetup, Consequence, Notice, ResourceRefused, TransportTimeout};
use crate::logs::row::{Family, async_event, completion, harmless, row};
use crate::logs::{Library, Step, Topic};
use crate::model::AsyncEvent;

macro_rules! warning {
    () => {
        r"{host}:{pid}(:\d+)? \[-?\d+\] [^\[\]]*? NCCL WARN"
    };
}

pub const PREFIX: &str = warning!();
/// The prefix, with the name of the part of NCCL that prints the message.
pub const MESSAGE_PREFIX: &str = concat!(warning!(), r" ((NET/\w+(/GIN)?|Net|\w*[Ss]ocket\w+) :)?", gap!());

/// What the libfabric plugin says before the provider's own words.
macro_rules! ofi_request {
    () => {
        r"(NET/OFI )?Request \w+( \(\w+\))? completed with error(\. RC:|: err:) -?\d+"
    };
}

macro_rules! ofi_reason {
    () => {
        r"(\. Flags: \d+)?(\. Error:|, flags: \d+, prov_errno: \d+, strerror:) (\d+ \()?"
    };
}

const OFI_ANCHORS: &[&str] = &["completed with error. RC", "completed with error: err"];

pub static FAMILY: Family = Family {
    library: Library::Nccl,
    prefix: MESSAGE_PREFIX,
    rows: &[
        // The same words at this level, ending in "retrying", are not yet a failure.
        harmless()
            .on(&["INFO Call to"], r"NCCL INFO Call to \w+ (failed|returned)")
            .sample("n1:7:9 [0] NCCL INFO Call to ibv_modify_qp failed with 110 Connection timed out, retrying 1/34", ""),
        row(Notice, "could not start NCCL's optional diagnostic service")
            .on(&["ras/"], r"{host}:{pid}(:\d+)? \[-?\d+\] (\S+/)?ras/\S+ (\(\w+\) )?NCCL WARN( Call to \w+ failed)?")
            .beside(&["WARN"])
            .sample("n1:7:9 [0] ras/client_support.cc:160 NCCL WARN Call to bind failed: Address already in use", "host=n1 pid=7"),
        completion()
            .on(
                &["Got completion from peer", "Got completion with error"],
                concat!(
                    r"Got completion (from peer (?<peer_addr>[\w:.%-]+)( <\d+>{seen})?( with (error|status=)",
                    r" (\w+\({status}\)|{status}))?|with error {status}(, op{seen}| $))",
                    r"([\s,]*(op)?code[=\s]*[\w\(\)-]+[\s,]*((len|reqSize)[=\s]*-?\d+)?[\s,]*vendor[_\s]*err[=\s]*{vendor}",
                    r"( \(\w+\){seen}| req_type=\w+)?( localGid [\da-f:.]+ remoteGids? [\da-f:.]+{seen})?( hca {device})?)?"
                ),
            )
            // NCCL_DEBUG=TRACE prints each successful completion in the same words.
            .unless(&["with status=0 "])
            .sample(
                "n1:70331:70358 [0] transport/net_ib.cc:2121 NCCL WARN NET/IB: Got completion from peer 192.0.2.44<42060> \
                 with status=12 opcode=129 len=524288 vendor err 129 (Recv) localGid ::ffff:192.0.2.43 \
                 remoteGids::ffff:192.0.2.44 hca mlx5_1",
                "host=n1 pid=70331 peer_addr=192.0.2.44 device=mlx5_1 wc_status=12 vendor_err=129",
            ),
        row(Consequence, "had a work request fail")
            .on(&["Got CQE with error"], "Got CQE with error")
            .sample("n1:7:9 [0] transport/net_ib/p2p.cc:760 NCCL WARN NET/IB: Got CQE with error (devIndex=0, qp_num=71)", "host=n1 pid=7"),
        async_event()
            .on(
                &["Got async event", "async error event", "async fatal event", "non-fatal async event"],
                concat!(
                    r"({device}:{port} )?(Got (non-fatal )?async (error )?event|async fatal event( on \w+[^:]{0,200})?)",
                    r"( :( {event_words}( \({event}\))?)?)?"
                ),
            )
            .sample(
                "n1:77120:77305 [0] transport/net_ib.cc:253 NCCL WARN NET/IB : mlx5_1:1 Got non-fatal async event: port error(10)",
                "host=n1 pid=77120 device=mlx5_1 port=1 async_event=IBV_EVENT_PORT_ERR",
            ),
        async_event().on(&["GID table changed"], "{device}:{port} GID table changed").event(AsyncEvent::GID_CHANGE).sample(
            "n1:7:9 [0] transport/net_ib.cc:190 NCCL WARN NET/IB : mlx5_1:1 GID table changed",
            "host=n1 pid=7 device=mlx5_1 port=1 async_event=IBV_EVENT_GID_CHANGE",
        ),
        row(ResourceRefused, "could not register memory")
            .on(&["ibv_reg_", "Call to ibv_reg_"], r"Call to ibv_reg_\w+ failed( with error {errno})?")
            .sample(
                "n1:25118:25140 [0] misc/ibvwrap.cc:278 NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory",
                "host=n1 pid=25118 reason=Cannot_allocate_memory",
            ),
        row(ResourceRefused, "could not create a queue")
            .on(&["ibv_create_", "Call to ibv_create_", "ibv_alloc_pd"], r"Call to ibv_(create_\w+|alloc_pd) failed( with error {errno})?")
            .sample("n1:6561:6570 [0] misc/ibvwrap.cc:280 NCCL WARN Call to ibv_create_qp failed", "host=n1 pid=6561"),
        row(ConnectionSetup, "could not bring a queue pair up")
            .on(
                &["ibv_modify_qp", "ibv_modify_qp failed"],
                concat!(
                    r"Call to ibv_modify_qp failed( with (error|\d+) {errno}(, on dev {device}:{port}",
                    r"(, curr state \w+, next state \w+, local GID index \d+, local GID \S+, remote GID (?<peer_addr>[\da-f]*:[\da-f:.]+))?)?)?"
                ),
            )
            .sample(
                "n1.example.com:620114 [5] ibvwrap.c:262 NCCL WARN Call to ibv_modify_qp failed with 110 Connection timed out, \
                 on dev mlx5_5:1, curr state INIT, next state RTR, local GID index 3, local GID ::ffff:192.0.2.53, remote \
                 GID ::ffff:192.0.2.57",
                "host=n1.example.com pid=620114 device=mlx5_5 port=1 peer_addr=::ffff:192.0.2.57 reason=Connection_timed_out",
            ),
        row(Consequence, "could no longer use its adapter")
            .on(
                &["ibv_get_async_event", "encountered a fatal error"],
                r"Call to ibv_get_async_event failed|communicator encountered a fatal error",
            )
            .sample("n1:915:964 [0] misc/ibvwrap.cu:220 NCCL WARN Call to ibv_get_async_event failed", "host=n1 pid=915"),
        row(Notice, "could not open an adapter")
            .on(&["ibv_open_device", "Unable to open device"], r"Call to ibv_open_device failed|NET/IB : Unable to open device {device}")
            .sample("n1:7:9 [0] transport/net_ib.cc:190 NCCL WARN NET/IB : Unable to open device mlx5_2", "host=n1 pid=7 device=mlx5_2"),
        row(Notice, "found no verbs library")
            .on(&["libibverbs.so"], r"Failed to open libibverbs")
            .beside(&["WARN"])
            .sample("n1:7:9 [0] misc/ibvwrap.cc:63 NCCL WARN Failed to open libibverbs.so[.1]", "host=n1 pid=7"),
        row(ConnectionSetup, "was asked to connect an InfiniBand port to a RoCE port")
            .on(
                &["incompatible devices", "device is incompatible"],
                r"Attempted to connect incompatible devices|Remote \w+ device is incompatible with the local",
            )
            .setting("NCCL_IB_HCA")
            .then(&[Step::say("Set NCCL_IB_HCA to adapters of one kind, InfiniBand or RoCE.").naming(&["NCCL_IB_HCA"])])
            .sample("n1:7:9 [0] transport/net_ib.cc:1400 NCCL WARN NET/IB : Attempted to connect incompatible devices", "host=n1 pid=7 setting=NCCL_IB_HCA"),
        // The peer closed its socket, so its process had ended or given up.
        row(Consequence, "lost its connection")
            .on(
                &["closed by remote peer", "Call to recv from", "Call to send to"],
                concat!(
                    r"Connection closed by remote peer( (?<peer_addr>[\w:.%-]+)<)?",
                    r"|Call to (recv from|send to) (?<peer_addr>[\w:.%-]+)<\d+> failed( : {errno})?"
                ),
            )
            .sample(
                "n1:7:9 [0] misc/socket.cc:49 NCCL WARN socketProgress: Connection closed by remote peer n2-ib<51159>",
                "host=n1 pid=7 peer_addr=n2-ib",
            ),
        row(ConnectionSetup, "could not connect over TCP")
            .about(Topic::Tcp)
            .on(&["onnect to "], r"[Cc]onnect to (?<peer_addr>[\w:.%-]+)<\d+> (failed( :| with error)|returned( \d+\()?) {errno}")
            .beside(&["WARN", "ocket"])
            .sample(
                "n1:7:9 [0] misc/socket.cc:484 NCCL WARN socketStartConnect: Connect to 192.0.2.9<40311> failed : No route to host",
                "host=n1 pid=7 peer_addr=192.0.2.9 reason=No_route_to_host",
            ),
        row(ConnectionSetup, "never got an answer from an EFA peer")
            .on(OFI_ANCHORS, concat!(ofi_request!(), ofi_reason!(), "Unreachable remote"))
            .details(EFA_PEER)
            .library(Library::Efa)
            .why(EFA_UNREACHABLE)
            .sample("NET/OFI Request 0x7f45 completed with error. RC: 113. Error: 15 (Unreachable remote", ""),
        row(TransportTimeout, "had a request fail on Slingshot")
            .on(OFI_ANCHORS, concat!(ofi_request!(), ofi_reason!(), r"(?<reason>UNDELIVERABLE|CANCELED|[A-Z]+_[A-Z_]+)\b"))
            .library(Library::Slingshot)
            .sample("NET/OFI Request 0x7f45 completed with error. RC: 5. Error: 16 (PTLTE_NOT_FOUND).", "reason=PTLTE_NOT_FOUND"),
        row(TransportTimeout, "got no answer from an EFA peer")
            .on(OFI_ANCHORS, concat!(ofi_request!(), ofi_reason!(), "Unresponsive re(ceiver|mote)"))
            .library(Library::Efa)
            .details(EFA_PEER)
            .sample(
                "n1:194:710 [0] ofi_process_cq:1067 NCCL WARN NET/OFI Request 0x7f456c222f60 completed with error. RC: 103. \
                 Error: 4126 (Unresponsive receiver My host id: i-0a Peer host id: i-0b",
                "host=n1 pid=194 peer_host=i-0b",
            ),
        row(TransportTimeout, "had a libfabric request fail")
            .on(OFI_ANCHORS, ofi_request!())
            .details(EFA_PEER)
            .library(Library::Libfabric)
            .sample("n1:45:99 [5] ofi_process_cq:1039 NCCL WARN NET/OFI Request 0x7f11 completed with error. RC: 20.", "host=n1 pid=45"),
        row(ConnectionSetup, "could not open a libfabric endpoint")
            .on(&["NET/OFI"], r"NET/OFI (Couldn't (open (AV|CQ|a fabric access domain)|(allocate|enable) endpoint)|Creating new endpoint for domain \w+ failed)")
            .beside(&["Couldn't", "failed"])
            .library(Library::Libfabric)
            .sample("n1:7:9 [7] create_nccl_ofi_component:459 NCCL WARN NET/OFI Couldn't open AV. RC: -22", "host=n1 pid=7"),
        row(ResourceRefused, "could not register memory")
            .on(&["Unable to register memory"], r"NET/OFI Unable to register memory")
            .sample("n1:7:9 [0] register_mr_buffers:465 NCCL WARN NET/OFI Unable to register memory (type = 2)", "host=n1 pid=7"),
        row(Abort, "made an NCCL call that the library refused")
            .on(&["Duplicate GPU detected"], "(?<reason>Duplicate GPU detected)")
            .then(&[Step::say("Give each rank a GPU of its own, by its local rank, and start no more ranks on a host than the job has GPUs there.")])
            .sample(
                "n1:7:9 [0] init.cc:645 NCCL WARN Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1000",
                "host=n1 pid=7 reason=Duplicate_GPU_detected",
            ),
        row(Consequence, "had an NCCL call fail")
            .on(&["Test NCCL failure"], r"Test NCCL failure")
            .sample("n1: Test NCCL failure common.cu:958 'remote process exited'", "host=n1"),
    ],
};
