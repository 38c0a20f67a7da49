//! Each library's settings for a second run. `docs/reference/logs.md` gives the source of each.

use crate::logs::Package::*;
use crate::logs::{Library, LogError, Package, Version};
use crate::model::NextStep;
use crate::verdict::log::Case;
use crate::verdict::scheduler::Scheduler;

#[derive(Clone, Copy, PartialEq)]
pub enum SettingPurpose {
    CallStack,
    NoCache,
    NoXrc,
    ConnectAtStart,
    ChooseInterface,
    NoGpuDirect,
    WaitLonger,
    SayMore,
    FindAbsentRank,
}

pub struct Setting {
    aim: SettingPurpose,
    package: Package,
    /// The setting is offered only if the log shows a version in this range. The upper bound is excluded.
    versions: (Version, Version),
    pub variables: &'static str,
}

const FIRST: Version = (0, 0);
const NEVER: Version = (u32::MAX, u32::MAX);

const fn set(aim: SettingPurpose, package: Package, variables: &'static str) -> Setting {
    Setting { aim, package, versions: (FIRST, NEVER), variables }
}

impl Setting {
    const fn during(self, since: Version, before: Version) -> Setting {
        Setting { versions: (since, before), ..self }
    }
}

/// The first row that fits wins, so a package's last row serves where its version is unknown. An empty row says that
/// those versions have no such setting.
pub const SETTINGS: &[Setting] = &[
    set(SettingPurpose::CallStack, OpenMpi, "OMPI_MCA_mpi_abort_print_stack=1").during(FIRST, (2, 0)),
    set(SettingPurpose::CallStack, OpenMpi, "OMPI_MCA_opal_abort_print_stack=1"),
    set(SettingPurpose::CallStack, Mvapich, "").during(FIRST, (2, 0)),
    set(SettingPurpose::CallStack, Mvapich, "MV2_DEBUG_SHOW_BACKTRACE=1").during(FIRST, (3, 0)),
    set(SettingPurpose::CallStack, Mvapich, "MVP_DEBUG_SHOW_BACKTRACE=1").during((3, 0), NEVER),
    set(SettingPurpose::CallStack, Mvapich, "MV2_DEBUG_SHOW_BACKTRACE=1 MVP_DEBUG_SHOW_BACKTRACE=1"),
    set(SettingPurpose::CallStack, Mpich, "MPIR_CVAR_COREDUMP_ON_ABORT=1"),
    set(SettingPurpose::CallStack, Psm2, "HFI_BACKTRACE=1"),
    set(SettingPurpose::CallStack, Ucx, "UCX_HANDLE_ERRORS=bt"),
    set(SettingPurpose::CallStack, Gasnet, "GASNET_BACKTRACE=1"),
    set(SettingPurpose::NoCache, OpenMpi, "OMPI_MCA_mpi_leave_pinned=0"),
    set(SettingPurpose::NoCache, Mvapich, "VIADEV_USE_DREG_CACHE=0").during(FIRST, (2, 0)),
    set(SettingPurpose::NoCache, Mvapich, "MV2_USE_LAZY_MEM_UNREGISTER=0").during(FIRST, (3, 0)),
    set(SettingPurpose::NoCache, Mvapich, "MVP_USE_LAZY_MEM_UNREGISTER=0").during((3, 0), NEVER),
    set(SettingPurpose::NoCache, Mvapich, "MV2_USE_LAZY_MEM_UNREGISTER=0 MVP_USE_LAZY_MEM_UNREGISTER=0"),
    set(SettingPurpose::NoCache, Dapl, "I_MPI_DAPL_TRANSLATION_CACHE=0"),
    set(SettingPurpose::NoCache, IntelMpi, "FI_MR_CACHE_MAX_COUNT=0").during((2019, 0), NEVER),
    set(SettingPurpose::NoCache, Libfabric, "FI_MR_CACHE_MAX_COUNT=0"),
    set(SettingPurpose::NoCache, Psm2, "PSM2_TID=0"),
    set(SettingPurpose::NoCache, Ucx, "UCX_RCACHE_ENABLE=n").during((1, 16), NEVER),
    set(SettingPurpose::NoCache, Ucx, "UCX_RCACHE_ENABLE=n UCX_IB_REG_METHODS=direct"),
    set(SettingPurpose::NoCache, Nccl, "NCCL_LOCAL_REGISTER=0 NCCL_GRAPH_REGISTER=0").during((2, 19), NEVER),
    set(SettingPurpose::NoXrc, OpenMpi, "OMPI_MCA_btl_openib_receive_queues=P,128,256,192,128:S,65536,256,192,128")
        .during(FIRST, (5, 0)),
    set(SettingPurpose::NoXrc, Mvapich, "VIADEV_USE_XRC=0").during(FIRST, (2, 0)),
    set(SettingPurpose::NoXrc, Mvapich, "MV2_USE_XRC=0").during(FIRST, (3, 0)),
    set(SettingPurpose::NoXrc, Mvapich, "MVP_USE_XRC=0").during((3, 0), NEVER),
    set(SettingPurpose::NoXrc, Mvapich, "MV2_USE_XRC=0 MVP_USE_XRC=0"),
    set(SettingPurpose::NoXrc, Libfabric, "FI_VERBS_PREFER_XRC=0"),
    // XRC turns on-demand connections on, whatever the threshold is.
    set(SettingPurpose::ConnectAtStart, Mvapich, "VIADEV_USE_XRC=0 VIADEV_ON_DEMAND_THRESHOLD=100000")
        .during(FIRST, (2, 0)),
    set(SettingPurpose::ConnectAtStart, Mvapich, "MV2_USE_XRC=0 MV2_ON_DEMAND_THRESHOLD=100000").during(FIRST, (3, 0)),
    set(SettingPurpose::ConnectAtStart, Mvapich, "MVP_USE_XRC=0 MVP_ON_DEMAND_THRESHOLD=100000").during((3, 0), NEVER),
    set(
        SettingPurpose::ConnectAtStart,
        Mvapich,
        "MV2_USE_XRC=0 MV2_ON_DEMAND_THRESHOLD=100000 MVP_USE_XRC=0 MVP_ON_DEMAND_THRESHOLD=100000",
    ),
    set(SettingPurpose::ChooseInterface, OpenMpi, "OMPI_MCA_btl_tcp_if_include=INTERFACE"),
    set(SettingPurpose::ChooseInterface, Libfabric, "FI_TCP_IFACE=INTERFACE"),
    set(SettingPurpose::ChooseInterface, Ucx, "UCX_NET_DEVICES=INTERFACE"),
    set(SettingPurpose::ChooseInterface, Nccl, "NCCL_SOCKET_IFNAME=INTERFACE"),
    set(SettingPurpose::ChooseInterface, Gloo, "GLOO_SOCKET_IFNAME=INTERFACE"),
    set(SettingPurpose::ChooseInterface, Nvshmem, "NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME=INTERFACE"),
    set(SettingPurpose::ChooseInterface, Vllm, "GLOO_SOCKET_IFNAME=INTERFACE NCCL_SOCKET_IFNAME=INTERFACE"),
    set(SettingPurpose::NoGpuDirect, Nccl, "NCCL_NET_GDR_LEVEL=LOC"),
    set(SettingPurpose::NoGpuDirect, Ucx, "UCX_IB_GPU_DIRECT_RDMA=no"),
    set(SettingPurpose::WaitLonger, OpenMpi, "OMPI_MCA_btl_openib_ib_timeout=22").during(FIRST, (5, 0)),
    set(SettingPurpose::WaitLonger, Mvapich, "").during(FIRST, (2, 0)),
    set(SettingPurpose::WaitLonger, Mvapich, "").during((3, 0), NEVER),
    set(SettingPurpose::WaitLonger, Mvapich, "MV2_DEFAULT_TIME_OUT=22"),
    set(SettingPurpose::WaitLonger, Nccl, "NCCL_IB_TIMEOUT=22"),
    set(SettingPurpose::SayMore, OpenMpi, "OMPI_MCA_orte_base_help_aggregate=0").during(FIRST, (5, 0)),
    set(SettingPurpose::SayMore, IntelMpi, "I_MPI_DEBUG=5"),
    set(SettingPurpose::SayMore, Libfabric, "FI_LOG_LEVEL=warn"),
    set(SettingPurpose::SayMore, Psm2, "PSM2_IDENTIFY=1 PSM2_TRACEMASK=0x3"),
    set(SettingPurpose::SayMore, Ucx, "UCX_LOG_LEVEL=info").during(FIRST, (1, 9)),
    set(SettingPurpose::SayMore, Ucx, "UCX_LOG_LEVEL=diag"),
    set(SettingPurpose::SayMore, Nccl, "NCCL_DEBUG=INFO"),
    set(SettingPurpose::SayMore, Gloo, "TORCH_CPP_LOG_LEVEL=INFO TORCH_DISTRIBUTED_DEBUG=INFO"),
    set(SettingPurpose::SayMore, Nvshmem, "NVSHMEM_DEBUG=INFO"),
    set(SettingPurpose::SayMore, OneCcl, "CCL_LOG_LEVEL=info"),
    set(SettingPurpose::SayMore, Jax, "JAX_LOGGING_LEVEL=DEBUG JAX_TRACEBACK_FILTERING=off"),
    set(SettingPurpose::SayMore, Vllm, "VLLM_LOGGING_LEVEL=DEBUG"),
    set(SettingPurpose::SayMore, Nixl, "NIXL_LOG_LEVEL=DEBUG UCX_LOG_LEVEL=info"),
    set(SettingPurpose::SayMore, Mooncake, "MC_LOG_LEVEL=TRACE"),
    set(SettingPurpose::FindAbsentRank, PyTorch, "NCCL_DESYNC_DEBUG=1").during(FIRST, (2, 2)),
    set(
        SettingPurpose::FindAbsentRank,
        PyTorch,
        "TORCH_NCCL_DESYNC_DEBUG=1 TORCH_NCCL_DUMP_ON_TIMEOUT=1 TORCH_NCCL_TRACE_BUFFER_SIZE=2000",
    ),
];

impl SettingPurpose {
    fn words(self) -> &'static str {
        match self {
            SettingPurpose::CallStack => "Build with -g, and run again with a call stack at the failure.",
            SettingPurpose::NoCache => "Run again without the registration cache.",
            SettingPurpose::NoXrc => "If the site turned XRC on, run again without it.",
            SettingPurpose::ConnectAtStart => {
                "In a large job, and always with XRC, MVAPICH connects two ranks on demand, so this can come long after \
                 the start. Run again with every connection made at the start, which takes more memory."
            }
            SettingPurpose::ChooseInterface => "Run again with that interface named, on every host.",
            SettingPurpose::NoGpuDirect => {
                "Run again without GPUDirect. If that works, check ACS, the IOMMU and nvidia-peermem."
            }
            SettingPurpose::WaitLonger => {
                "If the links are clean, wait longer for each answer: that helps only against congestion."
            }
            SettingPurpose::SayMore => "Run again with the messages that the library hides by default.",
            SettingPurpose::FindAbsentRank => {
                "Run again and have PyTorch name the rank that did not join the collective."
            }
        }
    }

    /// Whether it must be set in the library that moves the data: a layer above that one would ignore it.
    fn concerns_the_transport(self) -> bool {
        matches!(
            self,
            SettingPurpose::NoCache
                | SettingPurpose::NoXrc
                | SettingPurpose::ConnectAtStart
                | SettingPurpose::WaitLonger
        )
    }
}

pub fn step(case: &Case, aim: SettingPurpose) -> Option<NextStep> {
    let mut packages = packages(case).into_iter();
    let setting = match aim {
        // Only the library that made the connection chose its interface. PyTorch's store takes the address it is given.
        SettingPurpose::ChooseInterface if case.first.library == Library::Gloo && !mentions_gloo(case.first) => None,
        SettingPurpose::ChooseInterface => fitting(case, aim, *layers(case.first).1.first()?),
        _ if aim.concerns_the_transport() => fitting(case, aim, packages.next()?),
        _ => packages.find_map(|package| fitting(case, aim, package)),
    }?;
    let variables = Some(setting.variables).filter(|variables| !variables.is_empty())?;
    let cores = if aim == SettingPurpose::CallStack { "ulimit -c unlimited; " } else { "" };
    Some(NextStep::run(format!("{}{}", aim.words(), passing_on(case, setting)), format!("{cores}export {variables}")))
}

/// Slurm gives every rank the shell's variables. A launcher that uses ssh does not, and neither does Kubernetes.
fn passing_on(case: &Case, setting: &Setting) -> &'static str {
    match Scheduler::shown_by(case.facts) {
        Some(Scheduler::Slurm) => "",
        Some(Scheduler::Kubernetes) => " Set it in the pods' env.",
        _ if setting.package == Mvapich => " With mpirun_rsh, put it before the program's name.",
        _ if setting.package != OpenMpi && case.facts.software.names(OpenMpi) => " Pass it on with mpirun -x.",
        _ => "",
    }
}

fn fitting(case: &Case, aim: SettingPurpose, package: Package) -> Option<&'static Setting> {
    let known = case.facts.software.versions(package);
    SETTINGS.iter().find(|setting| {
        let (since, before) = setting.versions;
        (setting.aim, setting.package) == (aim, package)
            && since <= known.oldest
            && (before == NEVER || known.newest < before)
    })
}

fn mentions_gloo(error: &LogError) -> bool {
    error.text.to_lowercase().contains("gloo")
}

/// The libraries that may lie beneath the one that printed `error`, and that library's own.
fn layers(error: &LogError) -> (&'static [Package], &'static [Package]) {
    match error.library {
        // Python passes these on as plain exceptions.
        Library::Python | Library::PyTorch | Library::Other if mentions_gloo(error) => (&[], &[Gloo]),
        Library::Openib => (&[], &[OpenMpi]),
        Library::OpenMpi => (&[Ucx, Libfabric, Psm2], &[OpenMpi]),
        Library::Mvapich => (&[], &[Mvapich]),
        Library::IntelMpi => (&[Dapl, Libfabric], &[IntelMpi]),
        Library::Mpich => (&[Mvapich, Dapl, Libfabric, Ucx, IntelMpi], &[Mpich]),
        Library::Libfabric | Library::Efa | Library::Slingshot => (&[], &[Libfabric]),
        Library::Psm => (&[], &[Psm2]),
        Library::Ucx => (&[], &[Ucx]),
        Library::Nccl if error.text.contains("NET/OFI") => (&[], &[Libfabric, Nccl]),
        Library::Nccl => (&[], &[Nccl]),
        Library::PyTorch => (&[], &[Nccl, PyTorch]),
        Library::Gloo => (&[], &[Gloo]),
        Library::Nvshmem => (&[], &[Nvshmem]),
        Library::OneCcl => (&[], &[OneCcl]),
        Library::Jax => (&[], &[Jax]),
        Library::Vllm => (&[], &[Vllm]),
        Library::Nixl => (&[], &[Nixl, Ucx]),
        Library::Mooncake => (&[], &[Mooncake]),
        Library::Gasnet => (&[Libfabric], &[Gasnet]),
        _ => (&[], &[]),
    }
}

/// The job's libraries, beginning with the one that moved the data for the first error.
fn packages(case: &Case) -> Vec<Package> {
    let named = |packages: &'static [Package]| packages.iter().copied().filter(|p| case.facts.software.names(*p));
    let mut packages = Vec::new();
    for (beneath, own) in std::iter::once(case.first).chain(&case.facts.errors).map(layers) {
        packages.extend(named(beneath).chain(own.iter().copied()));
    }
    packages.extend(named(&[Nixl, Nvshmem, Vllm, Jax, Nccl, Ucx, Dapl, Libfabric, Psm2]));
    packages.extend(named(&[Mvapich, IntelMpi, OpenMpi, Mpich, PyTorch]));
    packages
}
