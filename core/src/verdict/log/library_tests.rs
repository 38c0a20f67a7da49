//! Complete failures as libraries print them, each with its wrappers and follow-on errors.

use super::alone;
use crate::logs::{Fault, Library, LogError, Reader};
use crate::model::Verdict::{self, Application, Configuration, Fabric, Inconclusive, NoFaultFound, Node};

const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n    step()\n";
const ABORTED: &str = "Fatal Python error: Aborted";

fn judged(log: &str) -> (Verdict, Option<LogError>) {
    let mut reader = Reader::default();
    reader.feed(log.as_bytes());
    let facts = reader.finish();
    let diagnosis = alone(&facts);
    (diagnosis.verdict, diagnosis.first_error.map(|first| facts.errors[first].clone()))
}

fn assert_all(cases: &[(String, Verdict, Fault, Library)]) {
    let mut wrong = String::new();
    for (log, verdict, fault, library) in cases {
        let (found, first) = judged(log);
        if (found, first.as_ref().map(|first| (first.fault, first.library))) != (*verdict, Some((*fault, *library))) {
            wrong += &format!("{log}\n  gave {found:?} from {:?}\n\n", first.map(|it| (it.fault, it.library, it.text)));
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

fn nccl_raises(result: &str, last_error: &str) -> String {
    format!(
        "{TRACEBACK}torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:93, {result} (run with \
         NCCL_DEBUG=INFO for details), NCCL version 2.27.3\nLast error:\n{last_error}\n"
    )
}

#[test]
fn nccls_last_error_is_the_answer() {
    let (system, cuda) = ("unhandled system error", "unhandled cuda error");
    let full = "Error while creating shared memory segment /dev/shm/nccl-a1 (size 9637888)";
    let cases = [
        (system, full, Configuration, Fault::Misconfigured, Library::Nccl),
        ("internal error", "Bootstrap : no socket interface found", Configuration, Fault::Misconfigured, Library::Nccl),
        ("invalid usage", "Duplicate GPU detected : rank 0 and rank 1", Application, Fault::Abort, Library::Nccl),
        (cuda, "Cuda failure 802 'system not yet initialized'", Node, Fault::HostSoftware, Library::Gpu),
        (cuda, "Cuda failure 2 'out of memory'", Application, Fault::OutOfMemory, Library::Gpu),
        (cuda, "Cuda failure 214 'uncorrectable ECC error encountered'", Node, Fault::Hardware, Library::Gpu),
        (cuda, "Cuda failure 999 'unknown error'", Inconclusive, Fault::Failure, Library::Gpu),
        (cuda, "", Inconclusive, Fault::Failure, Library::PyTorch),
    ];
    assert_all(
        &cases.map(|(result, last, verdict, fault, library)| (nccl_raises(result, last), verdict, fault, library)),
    );
    assert_eq!(judged(&nccl_raises(system, full)).1.unwrap().setting.as_deref(), Some("/dev/shm"));
}

#[test]
fn a_gpu_error_is_the_programs_only_if_a_program_causes_it() {
    let cases = [
        ("uncorrectable NVLink error detected during the execution", Node, Fault::Hardware),
        ("system has unsupported display driver / cuda driver combination", Node, Fault::HostSoftware),
        ("no kernel image is available for execution on the device", Configuration, Fault::Misconfigured),
        ("an illegal memory access was encountered", Application, Fault::Crash),
        ("unspecified launch failure", Inconclusive, Fault::Failure),
    ];
    let raised = |text| format!("{TRACEBACK}RuntimeError: CUDA error: {text}\n");
    let thrown = |text| {
        format!(
            "terminate called after throwing an instance of 'c10::DistBackendError'\n  what():  [PG ID 0 Rank 1] Process \
             group watchdog thread terminated with exception: CUDA error: {text}\n{ABORTED}\n"
        )
    };
    assert_all(&cases.map(|(text, verdict, fault)| (raised(text), verdict, fault, Library::Gpu)));
    assert_all(&cases.map(|(text, verdict, fault)| (thrown(text), verdict, fault, Library::Gpu)));
}

#[test]
fn a_tcp_failure_is_neither_the_programs_nor_rdmas() {
    let cases = [
        (
            "RuntimeError: [../gloo/transport/tcp/pair.cc:534] Connection closed by peer [192.0.2.7]:4410",
            Fault::Consequence,
        ),
        (
            "RuntimeError: [../gloo/transport/tcp/pair.cc:799] connect [192.0.2.7]:4410: Connection refused",
            Fault::NoAnswer,
        ),
        ("torch.distributed.DistNetworkError: Failed to recv, got 0 bytes.", Fault::Consequence),
        ("torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError", Fault::NoAnswer),
        (
            "torch.distributed.DistBackendError: [3] is setting up NCCL communicator and retrieving ncclUniqueId from [0] \
             via c10d key-value store by key '0', but store->get('0') got error: wait timeout after 600000ms",
            Fault::NoAnswer,
        ),
    ];
    assert_all(&cases.map(|(text, fault)| (format!("{TRACEBACK}{text}\n"), Inconclusive, fault, Library::Gloo)));
    let thrown = format!("terminate called after throwing an instance of 'gloo::IoException'\n{ABORTED}");
    assert_all(&[(thrown, Inconclusive, Fault::Consequence, Library::Gloo)]);
}

#[test]
fn a_wrapper_or_an_abort_does_not_hide_what_a_library_said() {
    let engine = "RuntimeError: Engine core initialization failed. See root cause above.";
    let cases = [
        (
            format!("ERROR 05-02 01:47:57 [core.py:396] EngineCore failed to start.\n{TRACEBACK}ValueError: No available memory for the cache blocks.\n{TRACEBACK}{engine}"),
            Configuration, Fault::Misconfigured, Library::Vllm,
        ),
        (format!("{TRACEBACK}{engine}"), Inconclusive, Fault::Consequence, Library::Vllm),
        (
            format!("F0929 17:42:48.594200 1044529 client.h:77] Terminating process because the JAX distributed service detected fatal errors.\n{ABORTED}"),
            Inconclusive, Fault::NoAnswer, Library::Jax,
        ),
        (
            format!("DeepEP timeout check failed: rank = 3, thread = 0, value = 1024)\n{TRACEBACK}RuntimeError: CUDA error: unspecified launch failure"),
            Inconclusive, Fault::Watchdog, Library::Nvshmem,
        ),
        (
            "@ 3> snd status=TIMEOUT opcode=0 dst_node=9 dst_qp=0\n*** FATAL ERROR (proc 3): aborting on reap of failed send\n\
             *** Caught a fatal signal (proc 3): SIGABRT(6)".to_owned(),
            Inconclusive, Fault::Completion, Library::Gasnet,
        ),
        (
            "*** An error occurred in MPI_Init\nThe application appears to have been direct launched using \"srun\",\nbut OMPI was \
             not built with SLURM's PMI support and therefore cannot\nsrun: error: n1: task 0: Exited with exit code 1".to_owned(),
            Configuration, Fault::Misconfigured, Library::OpenMpi,
        ),
    ];
    assert_all(&cases);
}

#[test]
fn verbs_words_are_read_in_any_programs_line() {
    let cases = [
        ("put failed: transport retry counter exceeded".to_owned(), Inconclusive, Fault::Completion),
        (
            "E0512 06:33:49.996039 22996 cq.cc:96] bad completion: IBV_WC_LOC_PROT_ERR".to_owned(),
            Application,
            Fault::Completion,
        ),
        ("rtrs_client: send CQE has status WR flushed".to_owned(), Inconclusive, Fault::Completion),
        ("[warn] async event on mlx5_1: port error".to_owned(), Fabric, Fault::AsyncEvent),
        ("smc: mlx5_0 got event device fatal error".to_owned(), Node, Fault::AsyncEvent),
    ];
    assert_all(&cases.map(|(log, verdict, fault)| (log, verdict, fault, Library::Other)));
    let raised = format!("{TRACEBACK}RuntimeError: put failed: transport retry counter exceeded");
    assert_all(&[(raised, Inconclusive, Fault::Completion, Library::Python)]);
}

#[test]
fn words_that_are_not_about_rdma_state_no_status_or_event() {
    let lines = [
        "vpn: remote access error for user a",
        "serial port error on event 3",
        "RDMA benchmark: fatal error: cannot open input",
        "HTTP status: general error",
        "    if (wc.status == IBV_WC_RETRY_EXC_ERR) {",
        "    case IBV_EVENT_PORT_ERR:",
        "    return \"IBV_EVENT_PORT_ERR\";",
        "    { CQE_REMOTE_ACCESS_ERR, IBV_WC_REM_ACCESS_ERR },",
        " * On IBV_EVENT_DEVICE_FATAL the call succeeds",
        "printf(\"%s: transport retry counter exceeded\\n\", name);",
        "mlx5_0 local length error: 0",
    ];
    for line in lines {
        let first = judged(line).1;
        assert!(first.as_ref().is_none_or(|it| it.wc_status.is_none() && it.async_event.is_none()), "{first:?}");
    }
}

#[test]
fn what_healthy_jobs_print_is_no_fault() {
    let lines = [
        "n1:7:9 [0] nccl_net_ofi_create_plugin:316 NCCL WARN NET/OFI aws-ofi-nccl initialization failed",
        "n1:7:9 [0] NCCL INFO NET/Plugin: Failed to find ncclNetPlugin_v8 symbol.",
        "n1:7:9 [0] NCCL INFO Failed to initialize NET plugin Libfabric",
        "n1:7:9 [0] NCCL INFO NCCL_IB_TIMEOUT set by environment to 22.",
        "[W socket.cpp:464] [c10d] The server socket cannot be initialized on [::]:29500 (errno: 97 - Address family not supported by protocol).",
        "[W socket.cpp:663] [c10d] The client socket has failed to connect to [n1]:29500 (errno: 22 - Invalid argument).",
        "[Gloo] Rank 0 is connected to 7 peer ranks. Expected number of connected peer ranks is : 7",
        "2026-01-31 12:00:00.1: E external/local_xla/xla/stream_executor/cuda/cuda_dnn.cc:9261] Unable to register cuDNN factory: Attempting to register factory",
        "2026-01-31 12:00:00.1: E cuda_driver.cc:282] failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
        "I0305 14:57:34.730122 1405 xla_bridge.py:353] Unable to initialize backend 'cuda': FAILED_PRECONDITION: No visible GPU devices.",
        "2026:01:31-12:00:00:(41) |CCL_WARN| could not get local_idx/count from environment variables, trying to get them from ATL",
        "WARN: ibgda_alloc_and_map_qp_uar with GPU as handler failed. We may need to enter the CPU fallback path.",
        "W0512 06:33:58.189013 3344 worker_pool.cpp:419] Worker: Received context async event client reregistration for context mlx5_1",
        "server_args=ServerArgs(mem_fraction_static=0.88, watchdog_timeout=300, dist_timeout=None)",
        "INFO 07-12 02:35:01 [shm_broadcast.py:705] No available shared memory broadcast block found in 60 seconds.",
        "2026-01-31_12:00:00.000+0100: [I] VERBS RDMA connected to 192.0.2.9 (nsd1) on mlx5_0 port 1 fabnum 0 sl 0 index 3",
        "A requested component was not found, or was unable to be opened.\n\nHost: n1\nFramework: psec\nComponent: munge",
        "export FI_CXI_RX_MATCH_MODE=hybrid FI_EFA_FORK_SAFE=1 NVSHMEM_SYMMETRIC_SIZE=4G",
    ];
    let flagged: Vec<_> = lines.iter().filter(|line| judged(line).0 != NoFaultFound).collect();
    assert!(flagged.is_empty(), "{flagged:#?}");
}
