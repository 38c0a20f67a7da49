use super::*;
use crate::logs::Reader;
use crate::model::Suspect;

fn judged(lines: &[&str]) -> Diagnosis {
    let mut reader = Reader::default();
    reader.feed(lines.join("\n").as_bytes());
    judge(&reader.finish(), crate::model::Outcome::Unknown)
}

fn outcome(lines: &[&str]) -> (Verdict, Confidence, Option<usize>) {
    let diagnosis = judged(lines);
    (diagnosis.verdict, diagnosis.confidence, diagnosis.first_error)
}

fn status(number: u8) -> String {
    format!(
        "[[7,1],0][btl_openib_component.c:1:handle_wc] from n1 to: n2 error polling LP CQ with status X status number {number} for wr_id 1"
    )
}

fn event(number: u8) -> String {
    format!("The OpenFabrics stack has reported a network error event.\nLocal host: n2\nError number: {number}")
}

const SEGFAULT: &str = "[n2:5120 :0:5120] Caught signal 11 (Segmentation fault: address not mapped)";

#[test]
fn no_status_alone_blames_the_fabric_or_is_certain() {
    for number in 1..30 {
        let expected = match number {
            1 | 2 | 4 | 6 | 8 | 9 | 10 | 13 => Verdict::Application,
            11 => Verdict::Configuration,
            _ => Verdict::Inconclusive,
        };
        let (verdict, confidence, _) = outcome(&[&status(number)]);
        assert_eq!(verdict, expected, "status {number}");
        assert_ne!(confidence, Confidence::High, "status {number}");
    }
}

#[test]
fn a_death_explains_retries_only_if_it_came_first() {
    assert_eq!(outcome(&[SEGFAULT, &status(12)]), (Verdict::Application, Confidence::Medium, Some(0)));
    assert_eq!(outcome(&[&status(12), SEGFAULT]), (Verdict::Inconclusive, Confidence::Low, Some(0)));
}

#[test]
fn an_abort_after_a_ranks_own_transport_error_is_a_consequence_wherever_it_is_printed() {
    let abort = "mpirun noticed that process rank 0 with PID 9 on node n1 exited on signal 6 (Aborted).";
    assert_eq!(outcome(&[abort, &status(12)]), (Verdict::Inconclusive, Confidence::Low, Some(1)));
    assert_eq!(outcome(&[abort]).0, Verdict::Application);
}

#[test]
fn a_flush_yields_to_the_error_behind_it() {
    assert_eq!(outcome(&[&status(5), &status(10)]), (Verdict::Application, Confidence::Medium, Some(1)));
}

#[test]
fn a_port_error_blames_its_own_host_and_not_the_one_that_retried() {
    let diagnosis = judged(&[&status(12), &event(10)]);
    assert_eq!((diagnosis.verdict, diagnosis.confidence), (Verdict::Fabric, Confidence::High));
    assert_eq!(diagnosis.suspects, [Suspect::Host { name: "n2".to_owned() }]);
}

#[test]
fn the_rank_that_prints_a_refusal_is_a_suspect_only_after_its_peer() {
    assert_eq!(judged(&[&status(10)]).suspects, []);
    let with_peer = "[n1:mpi_rank_0][handle_cqe] Got completion with error 10, vendor code=0x88, dest rank=1";
    let ranks = ["1", "0"].map(|name| Suspect::Rank { name: name.to_owned() });
    assert_eq!(judged(&[with_peer]).suspects, ranks);
}

#[test]
fn a_rival_cause_takes_away_certainty() {
    assert_eq!(outcome(&[&event(10), &status(12), &status(10)]), (Verdict::Fabric, Confidence::Medium, Some(0)));
}

#[test]
fn a_partition_change_matters_only_before_retries() {
    assert_eq!(outcome(&[&event(12)]).0, Verdict::NoFaultFound);
    assert_eq!(outcome(&[&event(12), &status(12)]).0, Verdict::Configuration);
    assert_eq!(outcome(&[&status(12), &event(12)]).0, Verdict::Inconclusive);
}

#[test]
fn only_a_lone_log_misses_counters() {
    assert_eq!(judged(&[&status(2)]).missing, [""; 0]);
    assert!(alone(&LogFacts::default()).missing[0].starts_with("No counters available"));
}

const UNKNOWN: &str = "worker 3: ibv_post_send failed on mlx5_0 with a reason of its own";

#[test]
fn an_unrecognised_rdma_error_never_clears_the_network() {
    assert_eq!(outcome(&[UNKNOWN]), (Verdict::Inconclusive, Confidence::Low, Some(0)));
    assert_eq!(outcome(&[UNKNOWN, "Aborted (core dumped)"]).0, Verdict::Inconclusive);
    assert_eq!(outcome(&[UNKNOWN, SEGFAULT]), (Verdict::Application, Confidence::Low, Some(1)));
    assert_eq!(
        outcome(&["export NCCL_IB_HCA=mlx5_0 NCCL_IB_TIMEOUT=22", "relative error 1e-5"]).0,
        Verdict::NoFaultFound
    );
}

#[test]
fn a_protection_error_is_the_hosts_set_up_only_with_gpu_buffers() {
    let nccl = "n1:7:9 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion with error 4, opcode 0, len 0, vendor err 81";
    assert_eq!(outcome(&[nccl]).0, Verdict::Configuration);
    assert_eq!(outcome(&["# Send Buffer on DEVICE (D)", &status(4)]).0, Verdict::Configuration);
    assert_eq!(outcome(&[&status(4).replace("n1", "gpu1")]).0, Verdict::Application);
}

#[test]
fn a_link_that_is_down_as_its_host_starts_is_no_fault() {
    let kernel = |time: &str, text: &str| format!("[{time}] mlx5_core 0000:3b:00.0 ens1: {text}");
    let (start, date) = (kernel("Thu Aug 27 10:01:23 2026", "renamed from eth0"), "Thu Aug 27 10:01:29 2026");
    assert_eq!(outcome(&[&kernel("   12.100000", "Link down")]).0, Verdict::NoFaultFound);
    assert_eq!(outcome(&[&kernel("90012.100000", "Link down")]).0, Verdict::Fabric);
    assert_eq!(outcome(&[&start, &kernel(date, "Link down")]).0, Verdict::NoFaultFound);
    assert_eq!(outcome(&[&start, &kernel(date, "Link up"), &kernel(date, "Link down")]).0, Verdict::Fabric);
}

#[test]
fn the_host_that_prints_a_cancellation_is_not_the_one_that_failed() {
    let cancelled = "slurmstepd: error: *** JOB 7 ON n4 CANCELLED AT 2023-04-18T05:02:11 DUE TO NODE FAILURE ***";
    assert_eq!((judged(&[cancelled]).verdict, judged(&[cancelled]).suspects), (Verdict::Node, Vec::new()));
    let suspects = judged(&[cancelled, "srun: error: Node failure on n29"]).suspects;
    assert_eq!(suspects, [Suspect::Host { name: "n29".to_owned() }]);
}

#[test]
fn a_lost_daemon_explains_retries_only_on_their_peer() {
    let lost = |host: &str| format!("ORTE has lost communication with its daemon located on node:\n hostname: {host}");
    assert_eq!(outcome(&[&status(12), &lost("n2")]).0, Verdict::Node);
    assert_eq!(outcome(&[&status(12), &lost("n9")]).0, Verdict::Inconclusive);
}

#[test]
fn pytorchs_exception_yields_to_the_nccl_warning_that_it_quotes() {
    let raised =
        "[rank0]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, unhandled system error";
    assert_eq!(outcome(&[raised]).0, Verdict::Inconclusive);
    assert_eq!(outcome(&[raised, "Last error:", "Call to ibv_reg_mr failed"]).0, Verdict::Configuration);
}

#[test]
fn ranks_that_the_launcher_killed_yield_to_the_one_that_crashed() {
    let killed = "srun: error: n1: task 0: Killed";
    assert_eq!(outcome(&[killed]).0, Verdict::Inconclusive);
    assert_eq!(outcome(&[killed, SEGFAULT]), (Verdict::Application, Confidence::Medium, Some(1)));
}

#[test]
fn an_interrupted_set_up_call_blames_no_setting() {
    let refused = |errno: &str| format!("n1.18455hfi_userinit: assign_context command failed: {errno}");
    assert_eq!(outcome(&[&refused("Interrupted system call")]).0, Verdict::Inconclusive);
    assert_eq!(outcome(&[&refused("Device or resource busy")]).0, Verdict::Configuration);
    assert_eq!(outcome(&[&refused("Network is down")]).0, Verdict::Fabric);
}

#[test]
fn a_memory_kill_names_its_rank_and_says_that_the_peer_died_first() {
    let step =
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some of the step tasks have been OOM Killed.";
    let summary = judged(&[step, "srun: error: n2: task 6: Out Of Memory", &status(12)]).summary;
    assert!(summary.starts_with("Rank 6 on n2 was killed for lack of memory before its peers' retries"), "{summary}");
    assert!(judged(&[step]).summary.starts_with("A process was killed for lack of memory:"));
}
