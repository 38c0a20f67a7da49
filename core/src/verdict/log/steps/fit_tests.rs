//! The steps fit the subsystem, language and scheduler of the first error, whichever row read it.

use crate::logs::{Advice, Fault, Library, LogError, LogFacts, Reader, Step, Tool};
use crate::model::{Outcome, WcStatus};
use crate::verdict::log::judge;

const INFINIBAND: [&str; 5] = ["symbol_error", "local_ack_timeout_err", "ibv_devinfo", "smpquery", "NCCL_IB_TIMEOUT"];

fn error(fault: Fault, library: Library, text: &str) -> LogError {
    LogError { fault, library, text: text.to_owned(), host: Some("n1".to_owned()), ..LogError::default() }
}

/// Each step's text and command. `shown` is another line of the log.
fn steps_beside(shown: &str, error: LogError) -> String {
    let mut facts = LogFacts::default();
    facts.software.note(shown.as_bytes());
    facts.software.note_error(&error);
    facts.errors.push(error);
    let steps = judge(&facts, Outcome::Unknown).next_steps.into_iter();
    steps.map(|step| format!("{}\n{}\n", step.text, step.command.unwrap_or_default())).collect()
}

fn steps(fault: Fault, library: Library, text: &str) -> String {
    steps_beside("", error(fault, library, text))
}

#[test]
fn each_subsystem_gets_its_own_steps_and_none_of_infinibands() {
    use Fault::*;
    for (fault, library, text, expected) in [
        (ConnectionSetup, Library::Gloo, "Gloo connectFullMesh failed", "GLOO_SOCKET_IFNAME"),
        (Failure, Library::Python, "RuntimeError: Gloo connectFullMesh failed", "GLOO_SOCKET_IFNAME"),
        (TransportTimeout, Library::PyTorch, "unhandled cuda error (run with NCCL_DEBUG=INFO)", "Last error"),
        (ConnectionSetup, Library::Mpich, "OFI addrinfo() failed", "fi_info"),
        (NoAnswer, Library::Gloo, "The client socket has timed out", "TORCH_CPP_LOG_LEVEL"),
        (NoAnswer, Library::Python, "ConnectionRefusedError: Connection refused", "ss -ltnp"),
        (ConnectionSetup, Library::Nccl, "socketPollConnect: No route to host", "NCCL_SOCKET_IFNAME"),
        (ConnectionSetup, Library::OpenMpi, "[btl_tcp_endpoint.c:1] connect() failed", "btl_tcp_if_include"),
        (NoAnswer, Library::Nvshmem, "DeepEP timeout check failed", "NVSHMEM_DEBUG"),
        (NoAnswer, Library::Jax, "DEADLINE_EXCEEDED: Barrier timed out", "JAX_LOGGING_LEVEL"),
        (Failure, Library::OneCcl, "CCL_ERROR", "CCL_LOG_LEVEL"),
        (Failure, Library::Nixl, "NIXL_ERR_BACKEND", "NIXL_LOG_LEVEL"),
        (Failure, Library::Vllm, "EngineCore failed to start", "VLLM_LOGGING_LEVEL"),
        (TransportTimeout, Library::Efa, "", "security group"),
        (TransportTimeout, Library::Libfabric, "libfabric:1:1::efa:cq:f():1<warn> err: 5", "fi_info -p efa"),
        (TransportTimeout, Library::Nccl, "NET/OFI Request completed with error", "FI_LOG_LEVEL"),
        (TransportTimeout, Library::Libfabric, "OFI poll failed (Input/output error - PTLTE_NOT_FOUND)", "cxi_stat"),
        (ResourceRefused, Library::Slingshot, "", "cxi_service list"),
        (Hardware, Library::Kernel, "NVRM: Xid (PCI:0000:8b:00): 79", "nvidia-smi -q"),
        (Hardware, Library::Gpu, "HIP error: uncorrectable ECC error", "rocm-smi"),
        (HostSoftware, Library::Gpu, "", "nvidia-fabricmanager"),
        (Crash, Library::Gpu, "an illegal memory access", "CUDA_LAUNCH_BLOCKING"),
        (OutOfMemory, Library::Other, "CUDA out of memory", "smaller batch"),
        (
            TransportTimeout,
            Library::Lustre,
            "Timed out tx for 192.0.2.87@o2ib: 4 seconds",
            "lctl ping 192.0.2.87@o2ib'",
        ),
        (TransportTimeout, Library::Gpfs, "", "mmdiag --network"),
        (FileSystem, Library::Python, "OSError: Stale file handle: '/data/run/a.pt'", "findmnt -T /data/run'"),
        (LinkDown, Library::OpenSm, "", "iblinkinfo"),
    ] {
        let steps = steps(fault, library, text);
        assert!(steps.contains(expected), "{library:?} {text}\n{steps}");
        assert!(!INFINIBAND.iter().any(|word| steps.contains(word)), "{library:?} {text}\n{steps}");
    }
}

#[test]
fn a_completion_status_keeps_infinibands_counters() {
    let retries = error(Fault::Completion, Library::Nccl, "NET/IB: Got completion from peer, for a GPU");
    let steps = steps_beside("FI_EFA_FORK_SAFE=1", LogError { wc_status: Some(WcStatus::RETRY_EXCEEDED), ..retries });
    assert!(steps.contains("local_ack_timeout_err"), "{steps}");
}

#[test]
fn the_lines_around_an_error_show_its_network_and_scheduler() {
    let failed = "n1:4:9 [5] ofi_process_cq:1039 NCCL WARN NET/OFI Request 0x7f completed with error. RC: 20.\n";
    let killed = "run.sh: line 9:  4727 Killed  ./solver\n";
    for (log, expected) in [
        (format!("step 1\n{failed}libfabric:45:1668011255::efa:cq:f():243<warn> err: 20\n"), "fi_info -p efa"),
        (format!("Sender: LSF System <lsfadmin@n1>\n{}{killed}", "step\n".repeat(99)), "bhist"),
    ] {
        let mut reader = Reader::default();
        reader.feed(log.as_bytes());
        let steps = format!("{:?}", judge(&reader.finish(), Outcome::Failed).next_steps);
        assert!(steps.contains(expected), "{steps}");
    }
}

#[test]
fn an_interface_is_named_only_to_the_library_that_chose_it() {
    let steps = steps_beside("NCCL version 2.21", error(Fault::NoAnswer, Library::Python, "requests ConnectTimeout"));
    assert!(!steps.contains("IFNAME"), "{steps}");
}

#[test]
fn only_compiled_code_is_rebuilt() {
    for (shown, expected) in [
        ("Fatal Python error: Segmentation fault", "PYTHONFAULTHANDLER"),
        ("Exception in thread \"main\" java.lang.Error", "Caused by"),
        ("thread 'main' panicked at src/main.rs:2:5:", "RUST_BACKTRACE"),
        ("goroutine 1 [running]:", "GOTRACEBACK"),
    ] {
        for fault in [Fault::Crash, Fault::Abort, Fault::Failure] {
            let steps = steps_beside(shown, error(fault, Library::OpenMpi, ""));
            assert!(steps.contains(expected) && !steps.contains(" -g"), "{steps}");
        }
    }
    assert!(steps(Fault::Crash, Library::Python, "AssertionError").contains("traceback"));
    assert!(steps(Fault::Crash, Library::Other, "").contains("with -g"));
}

#[test]
fn slurms_commands_give_way_to_the_scheduler_that_the_log_shows() {
    use Fault::*;
    for (shown, own) in [
        ("=>> PBS: job killed", ["qsub", "qstat", "pbsnodes", "walltime"]),
        ("Sender: LSF System <lsfadmin@n1>", ["bsub", "bhist", "bhosts", "-W"]),
        ("flux-job: task(s) exited", ["flux run", "flux job", "flux resource", "--time-limit"]),
        ("2026-01-31T12:00:00.1Z stderr F x", ["kubectl exec", "kubectl describe", "get nodes", "activeDeadline"]),
    ] {
        let faults = [ResourceRefused, Cancelled, HostLost, TimeLimit, OutOfMemory, Hardware, Killed];
        let all = faults.map(|fault| steps_beside(shown, error(fault, Library::Other, ""))).concat();
        assert!(own.iter().all(|word| all.contains(word)), "{all}");
        assert!(!["srun", "sbatch ", "sacct", "scontrol", "sinfo", "slurm"].iter().any(|it| all.contains(it)), "{all}");
    }
    assert!(steps(Cancelled, Library::Scheduler, "*** STEP 71.0 ON n1 CANCELLED").contains("sacct -j 71 "));
}

#[test]
fn a_pod_is_not_reached_by_ssh_or_drained() {
    let steps = steps_beside("[pod/train-0/main] x", error(Fault::Hardware, Library::Gpu, ""));
    assert!(
        steps.contains("kubectl get pods -o wide") && !steps.contains("ssh") && !steps.contains("cordon"),
        "{steps}"
    );
}

#[test]
fn the_setting_that_the_line_names_comes_first() {
    for (text, expected) in [
        (
            "LE resources not recovered. FI_CXI_RX_MATCH_MODE=[hybrid|software] is required",
            "export FI_CXI_RX_MATCH_MODE=hybrid",
        ),
        ("Disable it by setting NCCL_NVLS_ENABLE=0.", "export NCCL_NVLS_ENABLE=0"),
        (
            "try setting PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to",
            "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
        ),
        ("No device matches NCCL_IB_HCA=mlx5_9", "printenv NCCL_IB_HCA"),
        ("Please increase NVSHMEM_SYMMETRIC_SIZE", "printenv NVSHMEM_SYMMETRIC_SIZE"),
        ("Please set UCX_MODULE_DIR=tmp/x", "printenv UCX_MODULE_DIR"),
        ("Please set LD_PRELOAD=x.so", ""),
        ("failed with CUDA_ERROR_UNKNOWN", ""),
    ] {
        assert_eq!(steps(Fault::Misconfigured, Library::Other, text).lines().nth(1), Some(expected), "{text}");
    }
    let shm = LogError { setting: Some("/dev/shm".to_owned()), ..error(Fault::Misconfigured, Library::Nccl, "") };
    assert!(steps_beside("", shm).contains("srun bash -c 'df -h /dev/shm'"));
}

#[test]
fn a_limit_that_an_exception_names_is_looked_up() {
    for (exception, expected) in [
        ("OSError: [Errno 28] No space left on device: '/data/run/a.pt'", "df -h /data/run; df -i /data/run"),
        ("OSError: [Errno 122] Disk quota exceeded", "quota -s"),
        ("OSError: [Errno 24] Too many open files", "srun bash -c 'ulimit -Sn; ulimit -Hn'"),
        ("OSError: [Errno 98] Address already in use", "ss -ltnp"),
    ] {
        let mut reader = Reader::default();
        reader.feed(
            format!("Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n{exception}\n").as_bytes(),
        );
        assert_eq!(judge(&reader.finish(), Outcome::Failed).next_steps[0].command.as_deref(), Some(expected));
    }
}

#[test]
fn a_rows_own_advice_is_not_repeated() {
    const STEPS: &[Step] = &[Step::run("Run again.", "export NCCL_DEBUG=WARN")];
    let advice = Advice { steps: STEPS, ..Advice::default() };
    let vague = LogError { advice, ..error(Fault::Failure, Library::Nccl, "run with NCCL_DEBUG=INFO") };
    assert_eq!(steps_beside("", vague).matches("NCCL_DEBUG").count(), 1);
}

#[test]
fn a_rows_own_tool_is_run_once_and_only_where_it_exists() {
    const STEPS: &[Step] = &[
        Step::on_host("Read", "dmesg | grep 'Xid'"),
        Step::on_host("Look", "nvidia-smi topo -m").needs(Tool::NvidiaSmi),
        Step::run("List.", "srun --mpi=list").needs(Tool::Srun),
    ];
    let advice = Advice { steps: STEPS, ..Advice::default() };
    let steps = |shown| steps_beside(shown, LogError { advice, ..error(Fault::Hardware, Library::Gpu, "") });
    let counts = |shown| ["dmesg", "nvidia-smi", "srun"].map(|tool| steps(shown).matches(tool).count());
    assert_eq!([counts(""), counts("HIP error"), counts("PBS: job killed")], [[1, 2, 1], [1, 0, 1], [1, 2, 0]]);
}

#[test]
fn a_lost_hosts_journal_is_that_of_the_boot_before() {
    assert!(steps(Fault::HostLost, Library::Scheduler, "").contains("journalctl -b -1 "));
}
