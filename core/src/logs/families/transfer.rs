//! Mooncake and NIXL, which move KV caches between inference servers.

use crate::logs::Fault::{
    ConnectionSetup, Consequence, Failure, Misconfigured, NoAnswer, ResourceRefused, TransportTimeout,
};
use crate::logs::row::{Family, async_event, completion, row};
use crate::logs::{Library, Step, Topic};

const UCX_GPU_SUPPORT: Step =
    Step::on_host("See whether UCX has its GPU transports", "ucx_info -d | grep -iE \"cuda|rocm\"");

pub static MOONCAKE: Family = Family {
    library: Library::Mooncake,
    prefix: "",
    rows: &[
        completion()
            .on(
                &["failed for slice", "local_nic:"],
                concat!(
                    r"Process failed for slice \([^\(\)]*?local_nic: {device}",
                    r"(, peer_nic: ((?<peer_addr>\d+\.\d+\.\d+\.\d+)|(?<peer>[A-Za-z][A-Za-z.-]*\d[\w.-]*):)?[^\(\)]*)?\): {status_words}"
                ),
            )
            .sample(
                "Worker: Process failed for slice (opcode: 0, length: 65536, local_nic: mlx5_9, peer_nic: 192.0.2.8:14058@mlx5_1, \
                 dest_rkey: 2011920, retry_cnt: 0): transport retry counter exceeded",
                "device=mlx5_9 peer_addr=192.0.2.8 wc_status=12",
            ),
        async_event()
            .on(&["context async event"], "Received context async event {event_words} for context {device}")
            .sample("Worker: Received context async event port error for context mlx5_10", "device=mlx5_10 async_event=IBV_EVENT_PORT_ERR"),
        row(ConnectionSetup, "could not bring a queue pair up")
            .on(&["check mtu, gid", "check local context port"], r"Failed to modify QP to (RTR, check mtu, gid|INIT, check local context port)")
            .why("the usual cause is an adapter or GID from which the peer cannot be reached")
            .then(&[Step::say("Give both ends adapters on the same fabric and, on RoCE, set MC_GID_INDEX.").naming(&["MC_GID_INDEX"])])
            .sample("[Handshake] Failed to modify QP to RTR, check mtu, gid, peer lid, peer qp num: Connection timed out", ""),
        row(Misconfigured, "found no GID to use")
            .on(&["GID is NULL, please", "No suitable GID found"], "GID is NULL, please check|No suitable GID found on")
            .setting("MC_GID_INDEX")
            .then(&[Step::on_host("List the GIDs that the job can see", "ibv_devinfo -v | grep -E \"hca_id|GID\"")])
            .sample("GID is NULL, please check your GID index by specifying MC_GID_INDEX", "setting=MC_GID_INDEX"),
        row(Misconfigured, "found no adapter to use")
            .on(&["No available RNIC"], "No available RNIC")
            .why("the adapters that it was given are down, misnamed or not visible to the job")
            .then(&[Step::on_host("List the adapters and their ports' states, from within the job's container", "ibv_devinfo")])
            .sample("RdmaTransport: No available RNIC", ""),
        row(ResourceRefused, "could not register memory")
            .on(&["register memory 0x"], r"Failed to register memory 0x\w+: {errno}")
            .sample("Failed to register memory 0x7f13ce4e8000: Bad address [14]", "reason=Bad_address"),
        row(NoAnswer, "could not reach a peer or the metadata store over TCP")
            .about(Topic::Tcp)
            .on(&["SocketHandShakePlugin:", "StoragePlugin:"], r"SocketHandShakePlugin: (connect\(\)|failed to get IP)|StoragePlugin: unable to connect")
            .sample("SocketHandShakePlugin: connect(): Connection refused [111]", ""),
        row(Consequence, "could not connect to a peer's adapter")
            .on(&["connection for endpoint"], r"Worker: Cannot make connection for endpoint")
            .sample("Worker: Cannot make connection for endpoint: 192.0.2.8:14058@mlx5_1", ""),
        row(TransportTimeout, "had a transfer time out")
            .on(&["batch data transfer timeout"], "Sync batch data transfer timeout")
            .sample("Sync batch data transfer timeout after 30000000000ns", ""),
    ],
};

pub static NIXL: Family = Family {
    library: Library::Nixl,
    prefix: exception!(),
    rows: &[
        row(Misconfigured, "has a UCX that cannot use GPU memory")
            .on(&["detected as host by UCX"], "VRAM memory is detected as host by UCX")
            .setting("UCX_TLS")
            .why("UCX was built without GPU support, or UCX_TLS leaves it out")
            .then(&[UCX_GPU_SUPPORT])
            .sample(
                "VRAM memory is detected as host by UCX. UCX is likely not configured with CUDA support.",
                "setting=UCX_TLS",
            ),
        row(Consequence, "lost its connection to a NIXL peer")
            .on(&["NIXL_ERR_REMOTE"], "NIXL_ERR_REMOTE_DISCONNECT")
            .sample("nixl._bindings.nixlRemoteDisconnectError: NIXL_ERR_REMOTE_DISCONNECT", ""),
        row(Failure, "had a NIXL call fail")
            .on(&["NIXL_ERR_"], r"(?<reason>NIXL_ERR_(BACKEND|NOT_FOUND|MISMATCH|NOT_ALLOWED|NOT_SUPPORTED|UNKNOWN))\b")
            .why("NIXL does not say why, but its backend does")
            .then(&[
                UCX_GPU_SUPPORT,
                Step::run(
                    "Have NIXL and UCX say more in the next run.",
                    "export NIXL_LOG_LEVEL=DEBUG UCX_LOG_LEVEL=diag",
                ),
            ])
            .sample("nixl._bindings.nixlBackendError: NIXL_ERR_BACKEND", "reason=NIXL_ERR_BACKEND"),
    ],
};
