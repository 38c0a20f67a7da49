//! The messages that we recognise: a file for a family, and a row for a message.

/// Ends a prefix that other words can follow before the message. It stops at a bracket, so it never takes in the next
/// prefix of a glued line.
macro_rules! gap {
    () => {
        r" [^\[\]\n]*?"
    };
}

/// An exception's class, and its message up to the words that a row reads. A row that takes the class in keeps the
/// rows for exceptions in general from blaming the program.
macro_rules! exception {
    () => {
        r"\b[\w.]*(Error|Exception): [^\n]*?"
    };
}

mod dumps;
mod forms;
mod gloo;
mod gpu;
mod harmless;
mod intel_mpi;
mod jax;
mod kernel;
mod libfabric;
mod mpich;
mod mvapich;
mod nccl;
mod nccl_ras;
mod nccl_setup;
mod nvshmem;
mod oneccl;
mod open_mpi;
mod open_mpi_launch;
mod open_mpi_start;
mod openib;
mod openib_help;
mod opensm;
mod parallel_runtimes;
mod provider;
mod psm;
mod pytorch;
mod runtime;
mod serving;
mod slurm;
mod storage;
mod transfer;
mod ucx;
mod unrecognised;
mod verbs;
mod verbs_tools;

use super::row::Family;

/// Where rows of two families match the same text, the earlier wins.
pub fn all() -> impl Iterator<Item = &'static Family> {
    let known = [
        &harmless::FAMILY,
        &openib::FAMILY,
        &openib_help::FAMILY,
        &dumps::FAMILY,
        &provider::FAMILY,
        &ucx::FAMILY,
        &nvshmem::FAMILY,
        &nccl_setup::FAMILY,
        &nccl::FAMILY,
        &nccl_ras::FAMILY,
        &transfer::MOONCAKE,
        &storage::GPFS,
        &storage::LUSTRE,
        &storage::KERNEL_PROTOCOLS,
        &parallel_runtimes::GASNET,
        &parallel_runtimes::CHARM,
        &opensm::FAMILY,
        &intel_mpi::FAMILY,
        &mvapich::FAMILY,
        &psm::FAMILY,
        &libfabric::FAMILY,
        &mpich::FAMILY,
        &oneccl::FAMILY,
        &open_mpi_start::FAMILY,
        &open_mpi_launch::FAMILY,
        &open_mpi::FAMILY,
        &slurm::FAMILY,
        &kernel::FAMILY,
        &gpu::FAMILY,
        &gloo::FAMILY,
        &pytorch::FAMILY,
        &jax::FAMILY,
        &verbs_tools::FAMILY,
        &verbs::FAMILY,
        &transfer::NIXL,
        &serving::VLLM,
        &serving::SGLANG,
        &runtime::FAMILY,
    ];
    known.into_iter().chain([&forms::EXCEPTIONS]).chain(unrecognised::FAMILIES).chain([&forms::FORMS])
}
