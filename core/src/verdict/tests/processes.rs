//! What processes, the kernel's log and traffic say.

use super::*;

fn running() -> Site {
    let mut site = Site::new(6, 1);
    site.start_ranks("7");
    site.carry(3, 1_000_000);
    site
}

fn so_far(site: &Site) -> Diagnosis {
    judge(site, &JobUpdate { ended: None, exit_code: None, ..job(site, "n[1-6]", START) }, "")
}

#[test]
fn a_killed_peer_and_lost_packets_differ_by_who_ended_first_even_within_one_reading() {
    let ending = |peer_after: Millis| {
        let mut site = running();
        site.end_rank("n1", 3000, ExitKind::Code(1));
        site.end_rank("n4", peer_after, ExitKind::Signal(9));
        site.count("n1", 0, GAVE_UP);
        fail(&site, &openib("n1", "n4", 12))
    };
    assert_says(&ending(1000), Application, High, "rank 3");
    assert_eq!(ending(1000).suspects.last().unwrap().to_string(), "program a.out");
    assert_says(&ending(3050), Fabric, Medium, "link n1 mlx5_0:1 ↔ leaf1 port 1");
    assert!(ending(1000).is_witnessed() && !ending(3050).is_witnessed());
    assert_eq!(ending(2950).verdict, Inconclusive);
}

#[test]
fn an_earlier_harmless_retry_does_not_make_a_killed_peer_a_survivor() {
    let ending = |manner: ExitKind, readings_until_it_gives_up: usize| {
        let mut site = running();
        site.count("n1", 0, &[("local_ack_timeout_err", 1)]);
        site.end_rank("n4", 1000, manner);
        (0..readings_until_it_gives_up).for_each(|_| site.count("n1", 0, &[("local_ack_timeout_err", 3)]));
        site.end_rank("n1", 3000, ExitKind::Code(1));
        site.count("n1", 0, GAVE_UP);
        fail(&site, &openib("n1", "n4", 12))
    };
    assert_says(&ending(ExitKind::Signal(9), 1), Application, Medium, "rank 3");
    assert!(ending(ExitKind::Signal(9), 1).chain.unwrap()[1].text.contains("before the retries ran out"));
    // Neither a launcher nor a library ends a process for lost packets before the sender has given up or ended.
    assert_eq!(ending(ExitKind::Signal(9), 0).verdict, Application);
    assert_eq!(ending(ExitKind::Signal(6), 1).verdict, Application);
}

#[test]
fn a_peer_that_aborts_after_its_own_transport_error_is_no_cause() {
    let mut site = running();
    site.end_rank("n4", 1000, ExitKind::Signal(6));
    site.count("n4", 0, GAVE_UP);
    site.count("n1", 0, GAVE_UP);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Fabric);
}

#[test]
fn a_living_peer_blames_the_fabric_only_after_traffic_and_with_settings_unchanged() {
    let mut site = Site::new(6, 1);
    site.start_ranks("7");
    site.count("n1", 0, GAVE_UP);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Inconclusive);
    let mut site = running();
    site.change("n4", 0, |port| port.lid = Some(999));
    site.count("n1", 0, GAVE_UP);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Inconclusive);
}

#[test]
fn another_jobs_processes_and_events_are_no_evidence() {
    let mut site = Site::new(6, 1);
    site.start_ranks("8");
    site.end_rank("n4", 0, ExitKind::Signal(11));
    let event = Event { job: Some("8".into()), ..Event::new(site.now, "mlx5_0", AsyncEvent::QP_ACCESS_ERR) };
    site.seen.reporter_mut("n4").add_event(event.clone());
    site.count("n1", 0, GAVE_UP);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Inconclusive);
    site.seen.reporter_mut("n4").add_event(Event { job: Some("7".into()), ..event });
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Application);
}

#[test]
fn a_job_that_a_scheduler_ends_blames_no_rank() {
    let mut site = running();
    site.end_rank("n2", 0, ExitKind::Signal(15));
    site.pass(5 * SECOND);
    assert_eq!(fail(&site, "step 1\n").verdict, Inconclusive);
}

#[test]
fn the_kernel_tells_of_hardware_and_of_memory() {
    let logging = |text: &str| {
        let mut site = running();
        site.seen.reporter_mut("n4").add_kernel_line(KernelLine { time: site.now, text: text.into() });
        site.count("n1", 0, GAVE_UP);
        fail(&site, &openib("n1", "n4", 12))
    };
    assert_says(&logging("NVRM: Xid (PCI:0000:3b:00): 79, pid=0, GPU has fallen off the bus."), Node, High, "host n4");
    let killed = |pid: u32| logging(&format!("Out of memory: Killed process {pid} (a.out) total-vm:9kB, anon-rss:8kB"));
    assert_eq!((killed(104).verdict, killed(999).verdict), (Application, Fabric));
}

#[test]
fn a_low_memlock_limit_confirms_a_refused_registration() {
    let mut site = running();
    let log = "[1.5] [n1:101  :0] ib_md.c:349  UCX  ERROR ibv_reg_mr(address=0x7f, length=4096, access=0xf) failed: Cannot allocate memory\n";
    assert_eq!(fail(&site, log).confidence, Medium);
    site.seen.reporter_mut("n1").processes[0].memlock_limit = Some(65536);
    assert_says(&fail(&site, log), Configuration, High, "setting memlock");
}

#[test]
fn traffic_that_stops_is_a_stall_only_while_retries_climb() {
    let mut site = running();
    site.count("n2", 0, &[("local_ack_timeout_err", 1)]);
    site.carry(3, 1_000_000);
    assert_eq!(so_far(&site).activity.unwrap().state, ActivityState::Active);
    let stopped = site.now;
    site.carry(2, 100);
    let quiet = so_far(&site);
    assert_eq!((quiet.verdict, quiet.suspects.len()), (NoFaultFound, 0));
    assert_eq!(
        quiet.activity,
        Some(Activity { hung_at: Some(stopped + 10 * MINUTE), ..Activity::new(ActivityState::Quiet, Some(stopped)) })
    );
    let began = site.now;
    (0..3).for_each(|_| site.count("n3", 0, &[("local_ack_timeout_err", 9)]));
    let stalled = so_far(&site);
    assert_eq!((stalled.verdict, stalled.confidence), (Fabric, Medium), "{stalled:#?}");
    assert_eq!(
        stalled.activity,
        Some(Activity { hosts: vec!["n3".into()], ..Activity::new(ActivityState::Stalled, Some(began)) })
    );
    let timed_out = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-15T08:00:00 DUE TO TIME LIMIT ***\n";
    assert_eq!(fail(&site, timed_out).verdict, Fabric);
    site.pass(HOUR);
    assert_eq!(so_far(&site).activity.unwrap().state, ActivityState::Unobserved);
}

#[test]
fn a_job_stays_stalled_after_its_adapter_gives_up_whichever_counter_shows_that() {
    let state_after = |counts: &[(&str, u64)]| {
        let mut site = running();
        site.carry(3, 1_000_000);
        site.carry(1, 100);
        site.count("n3", 0, counts);
        site.carry(4, 100);
        so_far(&site).activity.unwrap().state
    };
    let timeouts = ("local_ack_timeout_err", 7);
    assert_eq!(state_after(&[timeouts, ("req_transport_retries_exceeded", 1)]), ActivityState::Stalled);
    assert_eq!(state_after(&[timeouts, ("req_cqe_error", 1)]), ActivityState::Stalled);
    assert_eq!(state_after(&[timeouts]), ActivityState::Quiet);
    assert_eq!(state_after(&[("local_ack_timeout_err", 1), ("req_cqe_error", 1)]), ActivityState::Quiet);
}

#[test]
fn the_schedulers_word_explains_a_job_that_printed_nothing() {
    let mut site = running();
    site.silence("n5");
    site.carry(2, 1_000_000);
    let ended =
        |state: &str| judge(&site, &JobUpdate { state: Some(state.into()), ..job(&site, "n[1-6]", START) }, "step 1\n");
    assert_says(&ended("node_fail"), Node, Medium, "host n5");
    assert_says(&ended("timeout"), Configuration, Medium, "setting time limit");
    assert_eq!((ended("out_of_memory").verdict, ended("cancelled").verdict), (Application, NoFaultFound));
    assert_eq!((ended("failed").verdict, ended("requeued").verdict), (Inconclusive, Inconclusive));
    for state in ["cancelled", "preempted", "requeued"] {
        assert!(ended(state).summary.starts_with(&format!("The job was {state}")), "{}", ended(state).summary);
    }
}

#[test]
fn an_abort_whose_words_are_lost_is_not_the_programs_if_its_adapter_gave_up() {
    let log = "srun: error: n1: task 0: Aborted\n";
    let mut site = running();
    site.end_rank("n1", 1000, ExitKind::Signal(6));
    site.count("n1", 0, &[("local_ack_timeout_err", 7), ("req_cqe_error", 1)]);
    assert_eq!(fail(&site, log).verdict, Fabric);
    assert_eq!(fail(&running(), log).verdict, Application);
}

#[test]
fn a_rank_that_left_long_before_it_was_missed_is_the_cause() {
    let mut site = running();
    site.end_rank("n4", 0, ExitKind::Code(0));
    site.carry(5, 1_000_000);
    site.count("n1", 0, GAVE_UP);
    assert_says(&fail(&site, "step 1\n"), Application, Medium, "rank 3");
}

#[test]
fn a_peer_that_has_not_reported_since_the_retries_is_not_known_to_live() {
    let mut site = running();
    site.silence("n4");
    site.count("n1", 0, GAVE_UP);
    assert_eq!(fail(&site, &openib("n1", "n4", 12)).verdict, Inconclusive);
}

#[test]
fn a_process_in_a_pod_that_was_killed_before_an_error_did_not_print_it() {
    let mut site = running();
    let processes = &mut site.seen.reporter_mut("n1").processes;
    (processes[0].pod, processes[0].rank) = (Some("uid".into()), None);
    let sender = crate::model::Process { pid: 999, ..processes[0].clone() };
    site.end_rank("n1", 500, ExitKind::Signal(9));
    site.seen.reporter_mut("n1").add_process(sender);
    site.pass(5000);
    site.count("n1", 0, GAVE_UP);
    let dated = ucx_retry("n1", "mlx5_0", "dlid=101")
        .lines()
        .map(|line| format!("{} stderr F {line}\n", site.now))
        .collect::<String>();
    assert_eq!(fail(&site, &dated).verdict, Application);
}
