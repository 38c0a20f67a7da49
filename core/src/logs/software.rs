//! Which libraries, languages and schedulers a log shows, and the libraries' versions.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexSet, RegexSetBuilder};

use super::{Library, LogError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Package {
    OpenMpi,
    Mvapich,
    IntelMpi,
    Mpich,
    Dapl,
    Libfabric,
    Psm2,
    Ucx,
    Nccl,
    PyTorch,
    Gloo,
    Nvshmem,
    OneCcl,
    Jax,
    Vllm,
    Nixl,
    Mooncake,
    Gasnet,
    Efa,
    Slingshot,
    /// libfabric's provider for InfiniBand and RoCE.
    VerbsProvider,
    Rocm,
    Lustre,
    Gpfs,
    Python,
    Java,
    Rust,
    Go,
    Slurm,
    Pbs,
    Lsf,
    Flux,
    Kubernetes,
}

/// Major and minor.
pub type Version = (u32, u32);

/// What the log allows a package's version to be. Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Versions {
    pub oldest: Version,
    pub newest: Version,
}

const LAST: u32 = u32::MAX;
const ANY: Versions = Versions { oldest: (0, 0), newest: (LAST, LAST) };

const fn since(major: u32, minor: u32) -> Versions {
    Versions { oldest: (major, minor), ..ANY }
}

const fn until(major: u32, minor: u32) -> Versions {
    Versions { newest: (major, minor), ..ANY }
}

/// A pattern's two groups, if it has them, are the version.
const SIGNS: &[(Package, &str, Versions)] = &[
    (Package::OpenMpi, r"(?:Open MPI v|(?i:open-?mpi)[-/_])(\d)\.(\d+)", ANY),
    (Package::OpenMpi, r"btl_openib|mpi-btl-openib|\bORTE|libopen-rte|orterun", until(4, LAST)),
    (Package::OpenMpi, r"ompi/mca/btl/openib|btl_openib_component_progress\]", until(1, LAST)),
    (Package::OpenMpi, r"\bPRR?TE[ _]|prterun", since(5, 0)),
    (Package::OpenMpi, r"libopen-pal|mca_(?:pml|btl|coll)_|Process received signal|An error occurred in MPI_", ANY),
    (Package::Mvapich, r"(?i:mvapich2?)(?:[-/ ]| Version\W+)(\d)\.(\d+)", ANY),
    (Package::Mvapich, r"viacheck\.c|ch_gen2|VAPI_|\[cm\.c: ?line", until(1, LAST)),
    (Package::Mvapich, r"MV2_", Versions { oldest: (2, 0), newest: (2, LAST) }),
    (Package::Mvapich, r"MVP_", since(3, 0)),
    (Package::Mvapich, r":mpi_rank_\d|:mpispawn_\d", ANY),
    (Package::IntelMpi, r"Intel\(R\) MPI Library,? Version (\d+)(?:\.(\d+))?", ANY),
    (Package::IntelMpi, r"(?:impi|oneapi/mpi)[-/](\d+)\.(\d+)", ANY),
    (Package::IntelMpi, r"MPI startup\(\)|Intel MPI|I_MPI_", ANY),
    (Package::Mpich, r"mpich[-/](\d)\.(\d+)", ANY),
    (Package::Mpich, r"MPICH ERROR|Fatal error in (?:P?MPI|internal)_", ANY),
    (Package::Dapl, r"DAPL|dapl|ofa-v2-", ANY),
    (Package::Libfabric, r"libfabric(?: version: |[-/])(\d)\.(\d+)", ANY),
    (Package::Libfabric, r"libfabric|MPIDI_OFI_|OFI \w+ failed", ANY),
    (Package::Psm2, r"libpsm2|PSM2", ANY),
    (Package::Ucx, r"ucx[-/](\d)\.(\d+)", ANY),
    (Package::Ucx, r"libuc[pst]\.so|uc[pt]_\w+\(|UCX ", ANY),
    (Package::Nccl, r"NCCL version (\d)\.(\d+)", ANY),
    (Package::Nccl, r"NCCL (?:WARN|INFO)|libnccl", ANY),
    (Package::PyTorch, r"torch-(\d)\.(\d+)", ANY),
    (Package::PyTorch, r"ProcessGroupNCCL|/torch/", ANY),
    (Package::Nvshmem, r"nvshmem|NVSHMEM|deep_ep", ANY),
    (Package::Jax, r"/jax/|jaxlib", ANY),
    (Package::Vllm, r"/vllm/", ANY),
    (Package::Nixl, r"NIXL_ERR|/nixl/", ANY),
    (Package::Efa, r"\bEFA\b|:efa:|FI_EFA_|\befa_\w+\(|Unresponsive receiver", ANY),
    (Package::Slingshot, r":cxi:|\bcxi[lp]_|FI_CXI_|PTLTE_|UNDELIVERABLE", ANY),
    (Package::VerbsProvider, r":verbs:|verbs;ofi_rx|\bvrb_", ANY),
    (Package::Rocm, r"\bHIP (?:error|out of)|hipError|amdgpu|HSA_STATUS|fault by GPU node|/rocm", ANY),
    (Package::Lustre, r"Lustre|LNet|/lustre/", ANY),
    (Package::Gpfs, r"mmfs|/gpfs/", ANY),
    (
        Package::Python,
        r#"most recent call (?:last|first)|File "[^"]+", line \d|Fatal Python error|libpython|Killed +python"#,
        ANY,
    ),
    (Package::Java, r#"Exception in thread "|\bjava\.(?:lang|io|net)\.|hs_err_pid|Java Runtime|libjvm"#, ANY),
    (Package::Rust, r"panicked at|RUST_BACKTRACE", ANY),
    (Package::Go, r"goroutine \d+ \[|^panic: |^fatal error: (?:all goroutines|concurrent map)", ANY),
    (Package::Slurm, r"\bsrun: |slurmstepd|slurm_script|\*\*\* (?:JOB|STEP) \d|StepId=", ANY),
    (Package::Pbs, r"PBS: |/mom_priv/|/spool/(?:pbs|torque)", ANY),
    (Package::Lsf, r"Sender: LSF|\bTERM_(?:MEMLIMIT|RUNLIMIT|OWNER|ADMIN|PREEMPT)|\.lsbatch/", ANY),
    (Package::Flux, r"flux-(?:job|shell)", ANY),
    (Package::Kubernetes, r"^\d{4}-\S+ std(?:out|err) [FP] |^\[pod/|\bOOMKilled|\.svc\.cluster\.", ANY),
];

const FILE_NAMES: [(&str, Package); 3] = [
    ("slurm-", Package::Slurm),
    ("/var/log/pods/", Package::Kubernetes),
    ("/var/log/containers/", Package::Kubernetes),
];

static ANY_SIGN: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSetBuilder::new(SIGNS.iter().map(|sign| sign.1)).unicode(false).build().expect("constant patterns")
});

static EACH_SIGN: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    SIGNS.iter().map(|sign| Regex::new(&format!("(?-u){}", sign.1)).expect("a constant pattern")).collect()
});

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Software(BTreeMap<Package, Versions>);

impl Software {
    /// Each sign narrows the range of versions. One that contradicts earlier signs is ignored.
    pub fn note(&mut self, line: &[u8]) {
        for index in ANY_SIGN.matches(line) {
            let (package, _, implied) = SIGNS[index];
            let stated = (implied == ANY).then(|| stated_version(&EACH_SIGN[index], line)).flatten();
            let sign = stated.map_or(implied, |version| Versions { oldest: version, newest: version });
            let known = self.0.entry(package).or_insert(ANY);
            let both = Versions { oldest: known.oldest.max(sign.oldest), newest: known.newest.min(sign.newest) };
            if both.oldest <= both.newest {
                *known = both;
            }
        }
    }

    pub fn note_error(&mut self, error: &LogError) {
        self.note(error.text.as_bytes());
        // A file's path can show the scheduler, but not what the job ran.
        if let Some((_, package)) = FILE_NAMES.iter().find(|(sign, _)| error.place.file.contains(sign)) {
            self.0.entry(*package).or_insert(ANY);
        }
        let implied = match error.library {
            Library::Efa => Some(Package::Efa),
            Library::Slingshot => Some(Package::Slingshot),
            Library::Python | Library::PyTorch | Library::Jax | Library::Vllm | Library::Sglang => {
                Some(Package::Python)
            }
            _ => None,
        };
        if let Some(package) = implied {
            self.0.entry(package).or_insert(ANY);
        }
        // A help block does not name its transport.
        if error.library == Library::Openib {
            self.note(b"btl_openib");
        }
    }

    /// A scheduler's report or a container runtime's prefix shows in a file's first line.
    pub fn note_first_line(&mut self, text: &[u8]) {
        const ENOUGH: usize = 200;
        let start = &text[..text.len().min(ENOUGH)];
        start.split(|byte| *byte == b'\n').take(1).for_each(|line| self.note(line));
    }

    pub fn names(&self, package: Package) -> bool {
        self.0.contains_key(&package)
    }

    pub fn versions(&self, package: Package) -> Versions {
        self.0.get(&package).copied().unwrap_or(ANY)
    }
}

fn stated_version(sign: &Regex, line: &[u8]) -> Option<Version> {
    let found = (sign.captures_len() > 1).then(|| sign.captures(line))??;
    let part = |group| str::from_utf8(found.get(group)?.as_bytes()).ok()?.parse().ok();
    Some((part(1)?, part(2).unwrap_or(0)))
}
