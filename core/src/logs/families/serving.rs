//! vLLM and SGLang. Their front ends only report that an engine died, and the engine's own exception says why.

use super::gpu::GPUS;
use crate::logs::Fault::{Consequence, Misconfigured, NoAnswer, Notice, Watchdog};
use crate::logs::row::{Family, row};
use crate::logs::{Library, Step};

pub static VLLM: Family = Family {
    library: Library::Vllm,
    prefix: exception!(),
    rows: &[
        row(Misconfigured, "found less free GPU memory than it was configured to use")
            .on(&["Free memory on device"], r"Free memory on device (\S+ )?\([^\(\)]*\) on startup is less than")
            .setting("--gpu-memory-utilization")
            .why("another process holds memory on that GPU")
            .then(&[GPUS, Step::say("End that process, or lower --gpu-memory-utilization.").naming(&["--gpu-memory-utilization"])])
            .sample(
                "ValueError: Free memory on device (3.27/15.98 GiB) on startup is less than desired GPU memory utilization",
                "setting=--gpu-memory-utilization",
            ),
        row(Misconfigured, "had too little GPU memory left for its KV cache")
            .on(
                &["for the cache blocks", "model's max seq len", "models's max seq len"],
                r"No available memory for the cache blocks|(To serve at least one request with the|The) models?'s max seq len",
            )
            .setting("--max-model-len")
            .why("the model and its longest sequence do not fit the memory that vLLM may use")
            .then(&[Step::say("Lower --max-model-len, or raise --gpu-memory-utilization or --tensor-parallel-size.").naming(&["--gpu-memory-utilization", "--max-model-len"])])
            .sample("ValueError: No available memory for the cache blocks.", "setting=--max-model-len"),
        row(Watchdog, "timed out waiting for its workers")
            .on(&["RPC call to", "Engine iteration timed"], r"RPC call to \w+ timed out|Engine iteration timed out")
            .beside(&["timed out"])
            .sample("TimeoutError: RPC call to sample_tokens timed out.", ""),
        row(Notice, "waited long for a worker")
            .on(&["memory broadcast block"], "No available shared memory broadcast block")
            .sample("No available shared memory broadcast block found in 60 seconds.", ""),
        row(Consequence, "lost its engine")
            .on(
                &["EngineDeadError", "EngineCore failed", "EngineCore encountered", "core initialization failed", "Engine process failed", "WorkerProc", "died unexpectedly"],
                concat!(
                    r"\b(Async|MQ)?EngineDeadError\b(: EngineCore encountered an issue)?|EngineCore (failed to start|encountered a)|Engine (core initialization|process) failed",
                    r"|WorkerProc (initialization failed|failed to start|hit an exception)|(Worker|Engine core) proc \S+ died unexpectedly"
                ),
            )
            .sample("RuntimeError: Engine core initialization failed. See root cause above.", ""),
    ],
};

pub static SGLANG: Family = Family {
    library: Library::Sglang,
    prefix: exception!(),
    rows: &[
        row(Misconfigured, "had too little GPU memory left for its KV cache")
            .on(&["--mem-fraction-static"], r"Not enough memory\. Please try to increase --mem-fraction-static")
            .setting("--mem-fraction-static")
            .then(&[GPUS, Step::say("Raise --mem-fraction-static, or spread the model over more GPUs with --tp-size.").naming(&["--mem-fraction-static"])])
            .sample("RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.", "setting=--mem-fraction-static"),
        row(Misconfigured, "found that its GPUs differ in free memory")
            .on(&["capacity is unbalanced"], "Error: The memory capacity is unbalanced")
            .why("another process holds memory on some of them")
            .then(&[GPUS])
            .sample("ValueError: The memory capacity is unbalanced. Some GPUs may be occupied by other processes.", ""),
        row(Watchdog, "made no progress until SGLang's watchdog ended it")
            .on(&["self.watchdog_timeout"], r"[Ww]atchdog timeout \(self\.watchdog_timeout=[\d.e-]+(\)|, self\.soft=False)")
            .then(&[Step::say("Compare the stacks that the ranks printed before it. If they were compiling or loading, raise --watchdog-timeout.")])
            .sample("Scheduler watchdog timeout (self.watchdog_timeout=300, self.soft=False)", ""),
        row(NoAnswer, "could not move a KV cache between prefill and decode")
            .on(&["transfer failed for request", "bootstrap failed for request", "handshake failed for request", "KVTransferError"], r"(Prefill|Decode) (transfer|bootstrap|handshake) failed for request[^\n]*|\bKVTransferError\b")
            .then(&[Step::say("Diagnose the prefill and decode instances' output together, since the transfer engine's own error may be in either.")])
            .sample("Decode transfer failed for request rank=0", ""),
        row(Consequence, "lost one of its processes")
            .on(
                &["hit an exception:", "sigquit from a child", "SIGQUIT received"],
                r"(Scheduler|TpModelWorkerClient|DetokenizerManager|DataParallelController) hit an exception|Received sigquit from a child|SIGQUIT received\.",
            )
            .sample("Received sigquit from a child process. It usually means the child failed.", ""),
    ],
};
