//! Failures that no library's row knows, and healthy logs that only look like them.

use super::judge;
use crate::logs::{Fault, Reader};
use crate::model::Outcome;
use crate::model::Verdict::{self, Application, Configuration, Inconclusive, NoFaultFound};
use crate::verdict::Diagnosis;

fn of_job(log: &str, outcome: Outcome) -> Diagnosis {
    let mut reader = Reader::default();
    reader.feed(log.as_bytes());
    judge(&reader.finish(), outcome)
}

fn of(log: &str) -> Diagnosis {
    of_job(log, Outcome::Unknown)
}

fn traceback(outermost: &str, last: &str) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"train.py\", line 9, in {outermost}\n    load()\n  \
         File \"data.py\", line 3, in load\n    Shard: int = read(path)\n                 ^^^^^^^^^^\n{last}\n"
    )
}

fn steps(from: u32) -> String {
    (from..from + 20).map(|step| format!("epoch 1 step {step} loss 0.3\n")).collect()
}

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

#[track_caller]
fn assert_all(logs: impl IntoIterator<Item = impl AsRef<str>>, verdict: Verdict) {
    let judged = logs.into_iter().map(|log| (of(log.as_ref()), log));
    let wrong: Vec<_> = judged
        .filter(|(got, _)| got.verdict != verdict)
        .map(|(got, log)| format!("{}\n  {:?}: {}", log.as_ref(), got.verdict, got.summary))
        .collect();
    assert!(wrong.is_empty(), "wanted {verdict:?}:\n{}", wrong.join("\n"));
}

#[test]
fn an_exception_is_the_users_only_if_a_program_causes_its_kind() {
    let uncaught = |last: &&str| traceback("<module>", last);
    let users = [
        "AssertionError",
        "Exception: bad input",
        "StopIteration",
        "Boom: 3",
        "KeyError: 'timeout'",
        "AttributeError: module 'x' has no attribute 'nccl'",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (3x4 and 5x6)",
        "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
        "FileNotFoundError: [Errno 2] No such file or directory: '/lustre/in.h5'",
    ];
    assert_all(users.iter().map(uncaught), Application);
    let others = [
        "OSError: [Errno 5] Input/output error: '/lustre/data/shard-0042.tar'",
        "OSError: [Errno 116] Stale file handle",
        "BrokenPipeError: [Errno 108] Cannot send after transport endpoint shutdown: '/scratch/x'",
        "ConnectionRefusedError: [Errno 111] Connection refused",
        "TimeoutError",
        "socket.timeout: timed out",
        "urllib3.exceptions.MaxRetryError: HTTPConnectionPool(host='a', port=80): Max retries exceeded",
        "RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED",
        "somelib.engine.Unwell: 7",
        "KeyboardInterrupt",
    ];
    assert_all(others.iter().map(uncaught), Inconclusive);
    let limits = ["OSError: [Errno 122] Disk quota exceeded", "OSError: [Errno 24] Too many open files: 'a'"];
    assert_all(limits.iter().map(uncaught), Configuration);
}

#[test]
fn a_traceback_is_followed_through_any_prefix() {
    let prefixes = [
        "[rank3]: ",
        "  3: ",
        "    ",
        "ERROR 05-02 01:47:57 [core.py:396] ",
        "(VllmWorker rank=0 pid=7) ERROR 05-02 01:47:57 [core.py:396] ",
        "2026-01-31 12:00:00,043 - trainer - ERROR - ",
        "2026-01-31 12:00:00.043 | ERROR    | app.main:run:12 - ",
        "E0512 06:33:46.083428 23050 torch/x/api.py:419] ",
        "2026-01-31T12:00:00.1Z stderr F ",
    ];
    for prefix in prefixes {
        let diagnosis = of(&prefixed(prefix, &traceback("<module>", "Boom")));
        let errors: Vec<_> = diagnosis.errors.iter().map(|error| (error.reason.as_deref(), error.place.line)).collect();
        assert_eq!((diagnosis.verdict, errors), (Application, vec![(Some("Boom"), 7)]), "{prefix}");
    }
    assert_all([prefixed("{worker a} ", &traceback("<module>", "ValueError: no"))], Application);
}

#[test]
fn a_traceback_that_is_cut_is_still_a_failure() {
    let diagnosis = of("Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n");
    assert_eq!((diagnosis.verdict, diagnosis.errors[0].place.line), (Inconclusive, 1));
}

#[test]
fn an_exception_that_only_wraps_the_systems_is_not_the_users() {
    let chain = "\nThe above exception was the direct cause of the following exception:\n\n";
    let log =
        traceback("open", "OSError: [Errno 5] Input/output error") + chain + &traceback("<module>", "ValueError: no");
    let diagnosis = of(&log);
    assert_eq!((diagnosis.verdict, diagnosis.errors[1].fault), (Inconclusive, Fault::Consequence));
}

#[test]
fn an_exception_that_the_job_outlived_is_no_cause() {
    let caught = traceback("fetch", "ValueError: bad sample") + &steps(0);
    assert_all([&caught], NoFaultFound);
    let retry = "n1:7:9 [0] a.cc:1 NCCL WARN NET/IB : Got completion from peer 192.0.2.4<7> with status=12 opcode=0\n";
    for outlived in [caught.clone(), traceback("<module>", "ValueError: x") + &steps(0), caught.repeat(1200)] {
        assert_all([outlived.clone() + retry], Inconclusive);
        let diagnosis = of(&(outlived + &traceback("<module>", "ValueError: the last")));
        assert_eq!(diagnosis.errors[diagnosis.first_error.unwrap()].text, "ValueError: the last");
    }
    let ignored = format!("Exception ignored in: <function Pool.__del__>\n{}", traceback("__del__", "TypeError: x"));
    assert_all([ignored, prefixed("W0512 06:33:46.08 23 dynamo.py:4] ", &traceback("f", "KeyError: 1"))], NoFaultFound);
}

#[test]
fn output_that_was_buffered_clears_nothing() {
    assert_all([traceback("_run_module_as_main", "KeyError: 1") + &steps(0)], Application);
    let doubtful = [traceback("<module>", "KeyError: 1") + &steps(0), format!("FATAL: no mesh\n{}", steps(0))];
    assert_all(&doubtful, Inconclusive);
    assert_eq!(of_job(&doubtful[0], Outcome::Succeeded).verdict, NoFaultFound);
    let every_ranks_last_step = (0..8).map(|rank| format!("{rank}: step 70 loss 0.{rank}\n")).collect::<String>();
    assert_all([traceback("main", "KeyError: 1") + &every_ranks_last_step], Application);
}

#[test]
fn a_failure_of_no_known_kind_is_quoted_with_its_place() {
    let lines = [
        "F0512 06:33:46.083428 23050 main.cc:41] the mesh is open",
        "2026-01-31 12:00:00.1: F tensorflow/core/x.cc:12] the mesh is open",
        "CRITICAL:root:the mesh is open",
        "[2026-01-31 12:00:00.123] [solver] [critical] the mesh is open",
        "2026-01-31 12:00:00,123 FATAL [main] the mesh is open",
        r#"{"level":"fatal","ts":1.7e9,"msg":"the mesh is open"}"#,
        r#"time="2026-01-31T12:00:00Z" level=fatal msg="the mesh is open""#,
        "mesh.cc:9] Check failed: closed() the mesh is open",
        "ERROR STOP the mesh is open",
        "ERROR: the mesh is open",
        "solver: error: the mesh is open",
    ];
    for line in lines {
        for after in ["", "srun: error: n1: task 0: Exited with exit code 1\n", "Aborted (core dumped)\n"] {
            let diagnosis = of(&format!("starting\n{line}\n{after}"));
            let summary = &diagnosis.summary;
            assert_eq!(diagnosis.verdict, Inconclusive, "{line} {after}: {summary}");
            assert!(summary.contains("the mesh is open") && summary.contains("line 2"), "{line} {after}: {summary}");
        }
    }
    let statuses = [
        "Process finished with exit code 2",
        "exit status 1",
        "make[1]: *** [all] Error 2",
        "run.sh: line 3: solver: command not found",
    ];
    assert_all(statuses, Inconclusive);
}

#[test]
fn other_languages_exceptions_are_judged_as_pythons_are() {
    let bugs = [
        "thread 'main' panicked at src/main.rs:4:5:\nindex out of bounds: the len is 3 but the index is 7",
        "panic: runtime error: invalid memory address or nil pointer dereference",
        "Exception in thread \"main\" java.lang.NullPointerException",
        "ERROR: LoadError: BoundsError: attempt to access 3-element Vector",
        "terminate called after throwing an instance of 'std::runtime_error'\n  what():  no mesh\nAborted (core dumped)",
    ];
    assert_all(bugs, Application);
    let others = [
        "thread 'main' panicked at src/main.rs:4:5:\ncalled `Result::unwrap()` on Os { message: \"Input/output error\" }",
        "panic: dial tcp 192.0.2.1:80: connect: connection refused",
        "terminate called after throwing an instance of 'std::runtime_error'\n  what():  Connection timed out\nAborted (core dumped)",
    ];
    assert_all(others, Inconclusive);
}

#[test]
fn healthy_logs_with_alarming_words_stay_clean() {
    let lines = [
        "L2 error: 0.003",
        "Error = 1e-9",
        "MeanSquaredError: 0.25",
        "Error norms: 1 2 3",
        "F1 score [val] 0.91",
        "0 FATAL, 0 ERROR, 3 WARNING",
        "UVM_FATAL :    0",
        "CRITICAL TIME STEP: 1.2E-6",
        "Critical temperature: 2.269",
        "export CUDA_ERROR_LEVEL=FATAL",
        "MPI_ERRORS_ARE_FATAL is the default handler",
        "No fatal errors were found.",
        "Process finished with exit code 0",
        "[2026-01-31 12:00:00] [info] child 3 returned exit code 1 as the test expects",
        "WARNING:root:TimeoutError: retrying the download",
        "test_assertion_failure ... ok",
        "0 tests failed, timeout 30 s",
    ];
    assert_all(lines.map(|line| format!("starting\n{line}\n")), NoFaultFound);
    let logged = ["ERROR: could not load the optional plugin", "CRITICAL:root:loss is rising", "exit status 1"];
    assert_all(logged[..2].iter().map(|line| format!("{line}\n{}", steps(0))), NoFaultFound);
    assert_eq!(of_job(&format!("{}\n{}", logged[2], steps(0)), Outcome::Succeeded).verdict, NoFaultFound);
    assert_eq!(of_job(logged[0], Outcome::Succeeded).verdict, NoFaultFound);
}

#[test]
fn slurms_lines_are_about_the_job_and_not_the_host_that_printed_them() {
    let summary = |why: &str| {
        of(&format!("slurmstepd: error: *** JOB 7 ON n13 CANCELLED AT 2026-01-31T12:00:00{why} ***")).summary
    };
    assert!(summary("").starts_with("The job was cancelled"), "{}", summary(""));
    assert!(summary(" DUE to SIGNAL Terminated").starts_with("The job was cancelled"));
    assert!(summary(" DUE TO PREEMPTION").starts_with("The job was preempted"));
    assert!(summary(" DUE TO TIME LIMIT").starts_with("The job reached its time limit"));
}

#[test]
fn an_error_of_a_known_source_is_no_warning_for_being_new_to_us() {
    let lines = [
        "NVRM: Xid (PCI:0000:02:00): 201, pid=4411, name=python, something new",
        "LNetError: 105-4: Error -100 starting up LNI o2ib",
        "896261 [75BA8640] 0x01 -> osm_x: ERR 3A08: something new",
        "ofi.c:12 NCCL WARN NET/OFI Something new",
        "n1:7:9 [0] NCCL INFO proxy.cc:698 -> 3",
        "[E socket.cpp:435] [c10d] Something new.",
    ];
    assert_all(lines, Inconclusive);
}

#[test]
fn a_failure_that_says_what_to_set_is_a_matter_of_configuration() {
    let diagnosis = of("FATAL: no way to exchange handles\nfor that, set SOLVER_EXCHANGE=sockets explicitly\n");
    assert_eq!(
        (diagnosis.verdict, diagnosis.suspects[0].to_string().as_str()),
        (Configuration, "setting SOLVER_EXCHANGE")
    );
    assert_all(["FATAL: no mesh. Set SOLVER_LOG_LEVEL=3 for more"], Inconclusive);
}

#[test]
fn the_last_words_of_shells_and_tools_are_failures_also_above_a_footer() {
    let footer = "\n\nreal\t0m1.0s\nuser\t0m0.1s\n=========\nJob ID: 12\nCores: 4\nJob finished at Thu Dec 31\n";
    let lines = [
        "ERROR: cannot open mesh.dat",
        "python3: can't open file 'a.py': [Errno 2] No such file or directory",
        "run.sh: line 1: SCRATCH: unbound variable",
        "a.c:1:12: error: 'x' undeclared",
        "no input at run.pl line 1.",
        "=== 1 failed, 3 passed in 0.02s ===",
        "cp: cannot stat '/lustre/a': Cannot send after transport endpoint shutdown",
        "STOP 1",
    ];
    assert_all(lines.map(|line| format!("{line}{footer}")), Inconclusive);
    assert_all([format!("cp: error writing '/lustre/a': Disk quota exceeded{footer}")], Configuration);
    assert_all(lines.map(|line| format!("{line}\nDone.\n")), NoFaultFound);
}

#[test]
fn an_exception_that_carries_another_is_judged_by_that_one() {
    let io = "OSError: [Errno 5] Input/output error: '/lustre/a'";
    let logs = [
        traceback("<module>", "OSError: Caught OSError in DataLoader worker process 0.") + "Original " + &traceback("f", io),
        traceback("<module>", "ExceptionGroup: unhandled errors (1 sub-exception)") + &prefixed("  | ", &traceback("f", io)),
        "Exception in thread \"main\" java.lang.IllegalStateException: no\nCaused by: java.net.SocketTimeoutException: Read timed out".into(),
        "forrtl: Input/output error\nforrtl: severe (38): error during write, unit 10".into(),
    ];
    assert_all(logs, Inconclusive);
}

#[test]
fn what_the_job_worked_on_after_does_not_explain_its_later_bug() {
    let earlier = [
        "n1:7:9 [0] a.cc:1 NCCL WARN NET/IB : mlx5_1:1 Got non-fatal async event: port error(10)\n".to_owned(),
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n".to_owned(),
        format!("Exception in thread Thread-1:\n{}", traceback("_bootstrap_inner", "ConnectionRefusedError: no")),
    ];
    assert_all(
        earlier.iter().map(|it| format!("{it}{}{}", steps(0), traceback("<module>", "KeyError: 1"))),
        Application,
    );
    for log in earlier {
        assert_eq!(of_job(&(log + &steps(0)), Outcome::Succeeded).verdict, NoFaultFound);
    }
    let serving: String = (1..7).map(|hour| format!("2026-12-31 0{hour}:00:00 INFO Running: 3 requests\n")).collect();
    assert_all([traceback("upload", "KeyError: 1") + &serving], NoFaultFound);
}
