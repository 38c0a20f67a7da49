//! What NCCL says as it sets up, fails over or checks on a job. Most of these name their own cause.

use super::nccl;
use crate::logs::Fault::{
    Abort, Consequence, Hardware, HostSoftware, Misconfigured, NoAnswer, Notice, TransportTimeout,
};
use crate::logs::row::{Family, harmless, row};
use crate::logs::{Library, Step, Tool, Topic};

pub const SHARED_MEMORY: Step = Step::on_host("See how large and how full shared memory is", "df -h /dev/shm");
pub const MORE_SHARED_MEMORY: Step = Step::say(
    "In a container, give it more: --shm-size or --ipc=host with Docker, or an emptyDir with medium Memory at /dev/shm \
     in Kubernetes. On a host, remove the files that earlier jobs left there.",
)
.naming(&["/dev/shm"]);
pub const INTERFACES: Step = Step::on_host("List the interfaces and their addresses", "ip -brief address");
const NVLS_STEPS: &[Step] =
    &[Step::run("Until the host is fixed, run without NVLink SHARP.", "export NCCL_NVLS_ENABLE=0")];
const NVLS_WHY: &str = "this points to that host's fabric manager or NVSwitches";

pub static FAMILY: Family = Family {
    library: Library::Nccl,
    prefix: nccl::MESSAGE_PREFIX,
    rows: &[
        // NCCL lowers a warning to this level when it has another way to go on.
        harmless()
            .on(&["NCCL INFO"], r"NCCL INFO [^\[\n]*?(Cuda failure|shared memory|interface found|Failed to|ncclIbRoceGetVersionNum)[^\[\n]*")
            .beside(&["Cuda failure", "shared memory", "interface found", "Failed to", "ncclIbRoce"])
            .sample("n1:7:9 [0] NCCL INFO init.cc:88 Cuda failure 'invalid device ordinal'", ""),
        row(Misconfigured, "could not create a shared memory segment")
            .on(
                &["while creating shared memory", "/dev/shm/nccl", "posix_fallocate"],
                concat!(
                    r"(Error while creating shared memory segment( \S+ \(size \d+\)(, error: {errno})?)?",
                    r"|Error: failed to (extend /dev/shm/nccl\S+ to \d+ bytes|create shared memory file \S+)(, error:? {errno})?",
                    r"|Call to posix_fallocate failed( : {errno})?)"
                ),
            )
            .setting("/dev/shm")
            .why("/dev/shm is full or too small")
            .then(&[SHARED_MEMORY, MORE_SHARED_MEMORY])
            .sample(
                "Error while creating shared memory segment /dev/shm/nccl-Xa3b1c (size 9637888), error: No space left on device (28)",
                "reason=No_space_left_on_device setting=/dev/shm",
            ),
        row(Misconfigured, "could not open another rank's shared memory")
            .on(&["attaching to shared memory"], "Error while attaching to shared memory segment")
            .setting("/dev/shm")
            .why("the ranks on that host do not share one /dev/shm, or the segment was removed")
            .then(&[
                Step::say("Give the containers on one host the same /dev/shm. Outside containers, set RemoveIPC=no in logind.conf.").for_admin().naming(&["/dev/shm"]),
                Step::run("Until then, run without shared memory.", "export NCCL_SHM_DISABLE=1"),
            ])
            .sample("Error while attaching to shared memory segment /dev/shm/nccl-Xa3b1c (size 4096)", "setting=/dev/shm"),
        row(HostSoftware, "could not set up NVLink SHARP")
            .about(Topic::Gpu)
            .on(&["bind NVLink SHARP", "(NVLS) Multicast"], r"Failed to bind NVLink SHARP( \(NVLS\) Multicast memory of size \d+ : CUDA error \d+ '[\w\s]+')?")
            .why(NVLS_WHY)
            .then(NVLS_STEPS)
            .sample("Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152", ""),
        row(HostSoftware, "could not set up NVLink SHARP")
            .about(Topic::Gpu)
            .on(&["nvls.cc"], r"{host}:{pid}(:\d+)? \[-?\d+\] \S*nvls\.cc:\d+ (\(\w+\) )?NCCL WARN Cuda failure (1|101|401|80[02]) '[\w\x20]+'")
            .beside(&["WARN"])
            .why(NVLS_WHY)
            .then(NVLS_STEPS)
            .sample("n1:7:9 [0] transport/nvls.cc:254 NCCL WARN Cuda failure 1 'invalid argument'", "host=n1 pid=7"),
        row(HostSoftware, "could not use NVLink between hosts")
            .about(Topic::Gpu)
            .on(&["(cliqueSize"], r"MNNVL \(cliqueSize \d+\) is available but not (working|supported)")
            .why("that host's IMEX service or channel is not set up")
            .then(&[
                Step::on_host("Check the IMEX domain and its channels", "nvidia-imex-ctl -N; ls /dev/nvidia-caps-imex-channels").for_admin(),
                Step::run("Until that is fixed, run without NVLink between hosts.", "export NCCL_MNNVL_ENABLE=0"),
            ])
            .sample("MNNVL (cliqueSize 8) is available but not working on this system.", ""),
        row(Hardware, "found peer access off between GPUs that NVLink joins")
            .about(Topic::Gpu)
            .on(&["between NVLINK connected"], "P2P is disabled between NVLINK connected GPUs")
            .then(&[Step::on_host("See which NVLinks are up", "nvidia-smi nvlink --status").for_admin().needs(Tool::NvidiaSmi)])
            .sample("P2P is disabled between NVLINK connected GPUs 1 and 0.", ""),
        row(Misconfigured, "could not reach another GPU's memory")
            .on(
                &["peer with device", "cudaIpcGetMemHandle", "peer access is not supported"],
                r"failed to peer with device|cudaIpcGetMemHandle failed|Cuda failure (\d+ )?'peer access is not supported",
            )
            .setting("NCCL_P2P_DISABLE")
            .why("peer access between that host's GPUs does not work, as with ACS, an IOMMU or separate containers")
            .then(&[
                Step::on_host("See which GPUs can reach each other", "nvidia-smi topo -p2p r").needs(Tool::NvidiaSmi),
                Step::run("Until that is fixed, run without peer access.", "export NCCL_P2P_DISABLE=1"),
            ])
            .sample("failed to peer with device 1(=3b000): 217", "setting=NCCL_P2P_DISABLE"),
        row(Misconfigured, "found no network interface to use")
            .on(
                &["socket interface found", ": no interface found", "usable listening", "No IP interface found"],
                "no socket interface found|NET/Socket : no interface found|No usable listening interface found|No IP interface found",
            )
            .setting("NCCL_SOCKET_IFNAME")
            .why("NCCL_SOCKET_IFNAME matches no interface that is up and has an address")
            .then(&[INTERFACES, Step::say("Set NCCL_SOCKET_IFNAME to an interface that every host has, or unset it.").naming(&["NCCL_SOCKET_IFNAME"])])
            .sample("Bootstrap : no socket interface found", "setting=NCCL_SOCKET_IFNAME"),
        row(Misconfigured, "could not use a setting's value")
            .on(&["NCCL_OOB_NET_IFNAME", "NCCL_COMM_ID,"], r"no device found [\w\s.,^=:-]{1,80}, verify {setting}|Invalid {setting}, please use format")
            .sample("Invalid NCCL_COMM_ID, please use format: <ipv4>:<port>", "setting=NCCL_COMM_ID"),
        row(Misconfigured, "could not start the requested network")
            .on(&["initialize any NET plugin", "Error: network "], r"Failed to initialize any NET plugin|Error: network [\w\x20]{1,30} not found")
            .setting("NCCL_NET")
            .why("NCCL_NET or NCCL_NET_PLUGIN names a network whose plugin or adapters are missing")
            .then(&[Step::run("See which plugins and adapters NCCL finds, in the next run.", "export NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET")])
            .sample("Failed to initialize any NET plugin", "setting=NCCL_NET"),
        row(Misconfigured, "runs another version of NCCL than its peer")
            .on(&["Mismatched NCCL version", "NCCL version mismatch"], "Mismatched NCCL version detected|NCCL version mismatch with remote peer")
            .why("every rank must load the same NCCL")
            .then(&[Step::run("Have each host print its version in the next run.", "export NCCL_DEBUG=VERSION")])
            .sample("Mismatched NCCL version detected : rank 0 version 22703 rank 8 version 22105", ""),
        row(Misconfigured, "found that the ranks have different numbers of adapters")
            .on(&["mixed local Net", "mixed local CollNet"], "Detected mixed local (Coll)?Net device counts")
            .setting("NCCL_IB_HCA")
            .why("an adapter is down or hidden on some host, or NCCL_IB_HCA differs between hosts")
            .then(&[Step::on_host("List the ports' states, and compare them between hosts", "grep -H . /sys/class/infiniband/*/ports/*/state")])
            .sample("Detected mixed local Net device counts across ranks (min 7, max 8).", "setting=NCCL_IB_HCA"),
        row(Misconfigured, "could not read the RoCE version of a GID")
            .on(&["ncclIbRoceGetVersionNum"], "(open|read) failed in ncclIbRoceGetVersionNum")
            .setting("NCCL_IB_GID_INDEX")
            .why("that GID is not visible to the job, as in a container with its own network")
            .then(&[Step::on_host("List the GIDs that the job can see, and set NCCL_IB_GID_INDEX to one", "ibv_devinfo -v | grep -E \"hca_id|GID\"").naming(&["NCCL_IB_GID_INDEX"])])
            .sample("NET/IB: read failed in ncclIbRoceGetVersionNum: Invalid argument", "setting=NCCL_IB_GID_INDEX"),
        row(Misconfigured, "could not fit its adapters into the host's topology")
            .on(&["find NET with id"], "Could not find NET with id")
            .setting("NCCL_TOPO_FILE")
            .why("the topology that NCCL was given or detected does not match the adapters that the job sees")
            .sample("n1:7:9 [0] graph/topo.h:230 NCCL WARN Could not find NET with id 0", "host=n1 pid=7 setting=NCCL_TOPO_FILE"),
        row(Abort, "made an NCCL call that the library refused")
            .on(
                &["using the same GPU/Partition", "already checked in", "Invalid rank requested"],
                r"(?<reason>Multiple Ranks are using the same GPU|rank \d+ of \d+ ranks has already checked in|Invalid rank requested)",
            )
            .sample("Bootstrap Root : rank 1 of 8 ranks has already checked in", "reason=rank_1_of_8_ranks_has_already_checked_in"),
        row(Misconfigured, "received a message of another size than it expected")
            .on(&["truncated : receiv", "collective mismatch error"], r"[Mm]essage truncated : receiv(ed|ing) [\d,]+ bytes instead of|collective mismatch error")
            .why("the ranks differ in their NCCL version or settings, or in the size of a collective")
            .then(&[Step::say("Check that every rank has the same NCCL, the same NCCL_ variables and the same tensor sizes.")])
            .sample("Message truncated : received 1024 bytes instead of 256", ""),
        row(TransportTimeout, "gave up on one of its adapters")
            .on(&["Initiating recovery?", "marked as failed. Init"], r"(ncclIb\w+: )?Device \d+ marked as failed\. Initiating")
            .why("a request on it failed, and NCCL moves to another adapter if it has one")
            .sample(
                "n1:7:9 [1] transport/net_ib/p2p_resiliency.cc:325 NCCL WARN NET/IB: Device 0 marked as failed. Initiating recovery? No",
                "host=n1 pid=7",
            ),
        row(TransportTimeout, "had no adapter left to fail over to")
            .on(
                &["failed devices out of", "a functional device", "a replacement QP", "of probing attempts"],
                r"Fatal error\. Detected \d+ failed devices out of|Could not find a (functional device|replacement QP)|Maximum number of probing attempts",
            )
            .sample("Fatal error. Detected 2 failed devices out of 2 devices on the send communicator", ""),
        row(NoAnswer, "was reported dead by NCCL's RAS service")
            .on(&["job process is considered", "job processes are considered"], r"\d+ job process( is|es are) considered dead")
            .details(&[r"Process {pid} on node {host}"])
            .why("it had ended, was stopped or could not be reached, and the report does not say which")
            .then(&[Step::on_host("See whether the kernel killed it or lost a GPU", "dmesg -T | grep -iE \"killed process|Xid\"").for_admin()])
            .sample("1 job process is considered dead (unreachable via the RAS network)\nProcess 41 on node 192.0.2.3 managing GPU 5", "host=192.0.2.3 pid=41"),
        row(NoAnswer, "did not answer NCCL's RAS service")
            .on(&["Missing communicator data"], r"Missing communicator data from \d+")
            .details(&["The missing rank: {rank}"])
            .sample("Missing communicator data from 1 rank\nThe missing rank: 21", "rank=21"),
        row(Consequence, "lost a connection to its proxy thread")
            .on(&["[Proxy Service", "[Service thread]", "[Proxy Progress]"], r"\[(Proxy (Service|Progress)[\w\s]*|Service thread)\] (Failed to execute|Error encountered|Accept failed|Could not receive)")
            .sample("[Proxy Service 3] Failed to execute operation Connect from rank 3, retcode 3", ""),
        // The OFI plugin is in many images, and NCCL goes on to its own transports where the plugin finds no adapter.
        row(Notice, "did not use NCCL's libfabric plugin")
            .on(
                &["NET/OFI"],
                concat!(
                    r"NET/OFI (\S+ initialization failed|Initializing plugin failed|Failed to initialize \w+ protocol|Unable to find a protocol",
                    r"|Only EFA provider|No eligible providers|Couldn't find any optimal provider|OFI fi_getinfo\(\) call failed|Failed to initialize GDRCopy)[^\[\n]*"
                ),
            )
            .beside(&["WARN"])
            .sample("n1:7:9 [0] nccl_net_ofi_create_plugin:316 NCCL WARN NET/OFI aws-ofi-nccl initialization failed", "host=n1 pid=7"),
        row(Notice, "left an adapter unused")
            .on(&["Unable to query port_num", "Unable to query device"], "NET/IB : Unable to query (port_num|device {device})")
            .sample("NET/IB : Unable to query device mlx5_2", "device=mlx5_2"),
    ],
};
