//! JAX's coordination service and XLA. A task is a process, and the service ends every task when one fails.

use super::gpu::GPUS;
use crate::logs::Fault::{Consequence, Misconfigured, NoAnswer, Notice, OutOfMemory, Watchdog};
use crate::logs::row::{Family, row};
use crate::logs::{Library, Step};

macro_rules! task {
    () => {
        r"/job:\w+/replica:\d+/task:{peer_rank}"
    };
}

pub static FAMILY: Family = Family {
    library: Library::Jax,
    prefix: exception!(),
    rows: &[
        row(NoAnswer, "missed the heartbeats of a JAX process")
            .on(
                &["heartbeat timeout.", "stopped sending heartbeats"],
                concat!("Task ", task!(), r" heartbeat timeout|tasks are unhealthy \(stopped sending heartbeats\)(: ", task!(), ")?"),
            )
            .why("that process had crashed, was preempted or was stalled")
            .then(&[Step::say("Read the end of that process's own output. If it was only slow, raise heartbeat_timeout_seconds in jax.distributed.initialize.")])
            .sample("UNAVAILABLE: Task /job:jax_worker/replica:0/task:3 heartbeat timeout. This indicates", "peer_rank=3"),
        row(NoAnswer, "waited for JAX processes that did not come")
            .on(
                &["Barrier timed out", "Shutdown barrier", "/RegisterTask", "GetKeyValue()"],
                r"DEADLINE_EXCEEDED: (Barrier timed out|GetKeyValue\(\) timed out)|Shutdown barrier (in coordination service )?has failed|CoordinationService/RegisterTask",
            )
            .then(&[Step::say("Check that every process started, with the same coordinator_address and num_processes, and read the output of those that are missing.")])
            .sample("jaxlib.xla_extension.XlaRuntimeError: DEADLINE_EXCEEDED: Barrier timed out. Id: PjRT_Client_Connect", ""),
        // The process aborts itself next, which is no crash of the program.
        row(NoAnswer, "was stopped because another JAX process had failed or could not be reached")
            .on(
                &["JAX distributed service", "coordinator detected missing", "RPC to coordination"],
                r"Terminating process because the (JAX distributed service detected|coordinator detected missing)|Failed to send RPC to coordination service",
            )
            .sample("Terminating process because the JAX distributed service detected fatal errors.", ""),
        row(Consequence, "was notified that another JAX process had failed")
            .on(
                &["Polled an error from", "ERROR in coordination", "with a different incarnation"],
                "Polled an error from coordination|has been set to ERROR in coordination|tried to connect with a different incarnation",
            )
            .sample("Polled an error from coordination service (this can be an error from this or another task).", ""),
        row(Watchdog, "timed out waiting for its other GPUs in XLA")
            .on(&["Termination timeout for"], "Termination timeout for `")
            .sample("Termination timeout for `all reduce` of 40 seconds exceeded.", ""),
        // XLA says this of a slow compilation too, and then that it was a false alarm.
        row(Notice, "waited long for its other GPUs in XLA")
            .on(&["and may be stuck"], "seconds and may be stuck")
            .sample("This thread has been waiting for `acquire clique` for 10 seconds and may be stuck.", ""),
        row(OutOfMemory, "ran out of device memory")
            .on(&["RESOURCE_EXHAUSTED"], r"RESOURCE_EXHAUSTED: (Out of memory|Failed to allocate|Error allocating|XLA:TPU compile permanent error)")
            .why("the job needs more device memory than was free")
            .then(&[Step::say("Use a smaller batch or shard the arrays further. JAX takes only the share of a GPU that XLA_PYTHON_CLIENT_MEM_FRACTION allows.").naming(&["XLA_PYTHON_CLIENT_MEM_FRACTION"])])
            .sample("jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.", ""),
        row(Misconfigured, "could not start JAX on its GPUs")
            .on(&["to initialize backend '"], r"RuntimeError: Unable to initialize backend '(cuda|rocm|gpu)'")
            .why("the job sees no GPU that is free and fits JAX's CUDA plugin")
            .then(&[GPUS])
            .sample("RuntimeError: Unable to initialize backend 'cuda': INTERNAL: no supported devices found for platform CUDA", ""),
    ],
};
