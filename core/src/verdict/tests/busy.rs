//! A busy cluster, where something else is always going wrong nearby. Each fault is tried as the cause and as a bystander.

use super::*;

const BUSY: u64 = 100_000_000;
const EXITED: &str = "srun: error: n3: task 1: Exited with exit code 1\n";
const XID: &str = "NVRM: Xid (PCI:0000:db:00): 79, pid=777, GPU has fallen off the bus.";

fn working(rails: usize) -> Site {
    let mut site = Site::new(6, rails);
    site.carry(3, BUSY);
    site
}

fn watchdog(seconds: u32) -> String {
    format!(
        "[rank0]:[E0115 08:00:00.2 ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: \
         WorkNCCL(SeqNum=9, OpType=ALLREDUCE, Timeout(ms)={seconds}000) ran for {seconds}024 milliseconds before timing out.\n"
    )
}

fn raised(last: &str) -> String {
    format!("Traceback (most recent call last):\n  File \"train.py\", line 8, in <module>\n    step()\n{last}\n")
}

fn flap(site: &mut Site, host: &str, rail: usize) {
    site.pull_cable(host, rail);
    site.change(host, rail, |port| port.state = PortState::Active);
}

/// Starts a process of `job` that holds one rail.
fn hold(site: &mut Site, host: &str, pid: u32, job: &str, rail: usize) {
    let (job, devices) = (Some(job.to_owned()), vec![format!("mlx5_{rail}")]);
    site.seen.reporter_mut(host).add_process(Process { pid, started: START, job, devices, ..Process::default() });
}

fn end(site: &mut Site, host: &str, pid: u32, manner: ExitKind) {
    let exit = Exit { span: Span::at(site.now), manner: Some(manner) };
    site.seen.reporter_mut(host).processes.iter_mut().find(|process| process.pid == pid).unwrap().exit = Some(exit);
}

#[track_caller]
fn assert_passed_over(diagnosis: &Diagnosis, verdict: Verdict, failed: TestName) {
    let tests: Vec<_> = diagnosis.nearby.iter().map(|fault| fault.failed).collect();
    assert_eq!((diagnosis.verdict, &tests[..]), (verdict, &[failed][..]), "{diagnosis:#?}");
}

#[test]
fn a_verdict_shows_its_chain() {
    let mut site = working(1);
    site.pull_cable("n4", 0);
    site.count("n1", 0, GAVE_UP);
    let chain = fail(&site, &openib("n1", "n4", 12)).chain.unwrap();
    let results: Vec<_> = chain.iter().map(|test| (test.test, test.result)).collect();
    assert_eq!(results, [TestName::Reach, TestName::Time, TestName::Mechanism].map(|test| (test, TestResult::Holds)));
}

#[test]
fn a_neighbours_retries_are_not_this_jobs() {
    let ending = |neighbours_rail: usize, neighbour_failed: bool| {
        let mut site = working(2);
        for host in ["n1", "n3"] {
            hold(&mut site, host, 7, "7", 1);
        }
        hold(&mut site, "n1", 8, "8", neighbours_rail);
        site.count("n1", neighbours_rail, GAVE_UP);
        if neighbour_failed {
            end(&mut site, "n1", 8, ExitKind::Signal(6));
        }
        site.pass(40 * SECOND);
        judge(&site, &job(&site, "n[1,3]", START), EXITED).summary
    };
    assert!(!ending(0, false).contains("unanswered"), "{}", ending(0, false));
    assert!(!ending(1, true).contains("unanswered"), "{}", ending(1, true));
    assert!(ending(1, false).contains("unanswered"), "{}", ending(1, false));
}

#[test]
fn a_link_counts_only_if_the_job_held_its_adapter() {
    let ending = |rail: usize| {
        let mut site = working(2);
        hold(&mut site, "n2", 7, "7", 0);
        site.pull_cable("n2", rail);
        site.carry(1, 0);
        fail(&site, &watchdog(60))
    };
    assert_says(&ending(0), Fabric, High, "link n2 mlx5_0:1 ↔ leaf1 port 2");
    assert_passed_over(&ending(1), Inconclusive, TestName::Reach);
}

#[test]
fn a_flap_is_the_cause_of_a_hang_only_if_the_traffic_stopped_at_it() {
    let ending = |minutes_of_work: usize| {
        let mut site = working(1);
        flap(&mut site, "n2", 0);
        site.carry(minutes_of_work, BUSY);
        site.carry(10, 0);
        fail(&site, &watchdog(600))
    };
    assert_says(&ending(0), Fabric, Medium, "link n2 mlx5_0:1 ↔ leaf1 port 2");
    assert_passed_over(&ending(2), Inconclusive, TestName::Time);
}

#[test]
fn a_link_that_goes_down_while_the_job_already_waits_is_no_cause() {
    let mut site = working(1);
    site.carry(5, 0);
    site.pull_cable("n2", 0);
    site.carry(5, 0);
    assert_passed_over(&fail(&site, &watchdog(600)), Inconclusive, TestName::Time);
}

#[test]
fn a_link_that_is_down_explains_an_io_error_and_never_a_key_error() {
    let mut site = working(1);
    site.pull_cable("n2", 0);
    let io_error = raised("OSError: [Errno 5] Input/output error: '/lustre/a'");
    assert_says(&fail(&site, &io_error), Fabric, Medium, "link n2 mlx5_0:1 ↔ leaf1 port 2");
    assert_eq!(judge(&site, &job(&site, "n2", START), &io_error).verdict, Fabric);
    assert_passed_over(&fail(&site, &raised("KeyError: 'lr'")), Application, TestName::Mechanism);
    assert_passed_over(&judge(&site, &job(&site, "n2", START), EXITED), Inconclusive, TestName::Reach);
}

#[test]
fn a_kernel_line_in_the_output_must_be_of_this_job_and_this_time() {
    let site = working(1);
    let old = format!("[Mon Dec 14 08:00:00 2026] {XID}\n");
    assert_passed_over(&fail(&site, &format!("{old}{EXITED}")), Inconclusive, TestName::Time);
    assert_eq!(fail(&site, &(old + &raised("KeyError: 'lr'"))).verdict, Application);
    let elsewhere = judge(&site, &job(&site, "n[1-2]", START), &format!("n6: {XID}\n"));
    assert_passed_over(&elsewhere, Inconclusive, TestName::Reach);
    assert_says(&fail(&site, &format!("n6: {XID}\n{EXITED}")), Node, Medium, "host n6");
}

#[test]
fn another_jobs_gpu_fault_is_not_this_jobs() {
    let ending = |owner: &str| {
        let mut site = working(1);
        hold(&mut site, "n3", 7, "7", 0);
        hold(&mut site, "n3", 777, owner, 0);
        site.seen.reporter_mut("n3").add_kernel_line(KernelLine { time: site.now, text: XID.into() });
        site.pass(5 * SECOND);
        fail(&site, EXITED)
    };
    assert_says(&ending("7"), Node, High, "host n3");
    assert_passed_over(&ending("8"), Inconclusive, TestName::Reach);
}

#[test]
fn errors_that_slow_a_job_are_named_before_its_time_limit() {
    let ending = |errors: u64| {
        let mut site = working(1);
        for _ in 0..10 {
            site.count("n3", 0, &[("port_rcv_errors", errors), ("out_of_sequence", errors)]);
            site.carry(1, BUSY / 8);
        }
        let line = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-15T08:00:00 DUE TO TIME LIMIT ***\n";
        judge(&site, &JobUpdate { state: Some("timeout".into()), ..job(&site, "n[1-6]", START) }, line)
    };
    assert_says(&ending(30_000), Fabric, Medium, "link n3 mlx5_0:1 ↔ leaf1 port 3");
    assert_says(&ending(0), Configuration, High, "setting time limit");
}

#[test]
fn a_job_that_waited_into_its_time_limit_is_not_advised_to_ask_for_more() {
    let mut site = working(1);
    site.carry(20, 0);
    let diagnosis =
        judge(&site, &JobUpdate { state: Some("timeout".into()), ..job(&site, "n[1-6]", START) }, "step 1\n");
    assert!(diagnosis.verdict == Inconclusive && diagnosis.summary.contains("may have hung"), "{diagnosis:#?}");
}

#[test]
fn with_no_pair_named_the_links_between_switches_are_examined_too() {
    let trunks = |nodes: &str| {
        let site = working(1);
        let examined = judge(&site, &job(&site, nodes, START), &watchdog(60)).links_examined;
        examined.iter().filter(|link| link.ends.iter().all(|end| end.device.is_none())).count()
    };
    assert_eq!((trunks("n[1-6]"), trunks("n[1-3]")), (4, 0));
}

#[test]
fn a_host_that_died_and_stayed_dead_is_named_and_three_on_one_switch_name_that() {
    let ending = |hosts: &[&str]| {
        let mut site = working(1);
        hosts.iter().for_each(|host| site.silence(host));
        site.carry(10, 0);
        fail(&site, &watchdog(600))
    };
    assert_says(&ending(&["n5"]), Node, Medium, "host n5");
    assert!(!ending(&["n5"]).is_witnessed(), "a stopped agent beside a deadlock looks the same");
    assert_says(&ending(&["n4", "n5", "n6"]), Fabric, Medium, "switch leaf2");
    assert_eq!(ending(&["n1", "n5"]).verdict, Inconclusive);
}

#[test]
fn nothing_after_the_end_changes_a_verdict() {
    let mut site = working(1);
    site.count("n4", 0, LINK_ERRORS);
    site.count("n1", 0, GAVE_UP);
    let (ended, log) = (job(&site, "n[1-6]", START), openib("n1", "n4", 12));
    site.pass(5 * SECOND);
    let before = judge(&site, &ended, &log);
    site.pull_cable("n1", 0);
    site.event("n4", 0, AsyncEvent::DEVICE_FATAL);
    site.carry(2, 0);
    site.reboot("n4", MINUTE);
    let after = judge(&site, &ended, &log);
    assert_eq!((after.summary, after.suspects, after.confidence), (before.summary, before.suspects, before.confidence));
}

#[test]
fn a_virtual_function_that_leaves_is_no_failed_adapter() {
    let ending = |physical_device: Option<&str>| {
        let mut site = Site::with_ports(6, 2, |_, rail, port| {
            port.physical_device = physical_device.filter(|_| rail == 1).map(str::to_owned)
        });
        site.change("n2", 1, |port| port.gone = true);
        fail(&site, EXITED).verdict
    };
    assert_eq!((ending(None), ending(Some("mlx5_0"))), (Node, Inconclusive));
}

#[test]
fn a_job_that_still_moves_data_has_not_stalled() {
    let state = |packets: u64| {
        let mut site = working(1);
        for _ in 0..3 {
            site.carry(1, packets);
            site.count("n1", 0, &[("local_ack_timeout_err", 6)]);
        }
        let running = JobUpdate { ended: None, exit_code: None, ..job(&site, "n[1-6]", START) };
        judge(&site, &running, "").activity.unwrap().state
    };
    assert_eq!((state(BUSY / 100), state(100)), (ActivityState::Active, ActivityState::Stalled));
}

fn with_ranks() -> Site {
    let mut site = Site::new(6, 1);
    site.start_ranks("7");
    site.carry(3, BUSY);
    site
}

#[test]
fn retries_after_the_schedulers_signal_are_its_doing() {
    let ending = |state: &str, retried_before: bool| {
        let mut site = with_ranks();
        if retried_before {
            site.pull_cable("n4", 0);
            site.count("n1", 0, GAVE_UP);
        }
        site.end_rank("n4", 1000, ExitKind::Signal(15));
        site.pass(5 * SECOND);
        site.count("n1", 0, GAVE_UP);
        let why = if state == "timeout" { " DUE TO TIME LIMIT" } else { "" };
        let cancelled = format!("slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-15T08:03:00{why} ***\n");
        let job = JobUpdate { state: Some(state.into()), ..job(&site, "n[1-6]", START) };
        judge(&site, &job, &(cancelled + &openib("n1", "n4", 12)))
    };
    assert!(ending("cancelled", false).summary.contains("cancelled"), "{:#?}", ending("cancelled", false));
    assert!(!matches!(ending("cancelled", false).verdict, Application | Fabric));
    assert_eq!(ending("timeout", false).verdict, Configuration);
    assert_eq!(ending("cancelled", true).verdict, Fabric);
}

#[test]
fn an_exception_that_every_rank_survived_does_not_hide_a_pulled_cable() {
    let ending = |rank_died: bool| {
        let mut site = with_ranks();
        if rank_died {
            site.end_rank("n4", 1000, ExitKind::Code(1));
            site.pass(10 * SECOND);
        }
        site.pull_cable("n4", 0);
        site.count("n1", 0, GAVE_UP);
        fail(&site, &(raised("KeyError: 'wandb'") + "continuing without wandb\n" + &openib("n1", "n4", 12)))
    };
    assert_says(&ending(false), Fabric, Medium, "link n4 mlx5_0:1 ↔ leaf2 port 1");
    assert!(evidence(&ending(false)).contains("KeyError"));
    assert_eq!(ending(true).verdict, Application);
}

#[test]
fn a_peers_vanished_adapter_is_known_by_its_lid_and_outranks_link_errors() {
    let mut site = Site::with_ports(6, 1, |host, _, port| port.lid = Some(900 + host as u32));
    site.carry(3, BUSY);
    let mut lid = None;
    site.change("n4", 0, |port| (lid, port.gone, port.state) = (port.lid, true, PortState::Unknown));
    site.count("n1", 0, &[("symbol_error", 200)]);
    site.count("n1", 0, GAVE_UP);
    let diagnosis = fail(&site, &ucx_retry("n1", "mlx5_0", &format!("dlid={}", lid.unwrap())));
    assert_says(&diagnosis, Node, Medium, "host n4");
}

#[test]
fn a_gpu_fault_belongs_to_the_job_that_failed_at_once() {
    let ending = |own_delay: Millis| {
        let mut site = working(2);
        hold(&mut site, "n3", 7, "7", 0);
        hold(&mut site, "n3", 8, "8", 1);
        let line = KernelLine { time: site.now, text: XID.replace("pid=777", "pid='<unknown>'") };
        site.seen.reporter_mut("n3").kernel_lines.push(line);
        end(&mut site, "n3", 8, ExitKind::Signal(6));
        site.pass(own_delay);
        end(&mut site, "n3", 7, ExitKind::Signal(11));
        judge(&site, &job(&site, "n[1,3]", START), "srun: error: n3: task 1: Segmentation fault\n").verdict
    };
    assert_eq!([5 * SECOND, 25 * SECOND].map(ending), [Node, Application]);
}

#[test]
fn the_kernels_line_is_the_cause_of_a_job_that_ran_out_of_memory() {
    let mut site = working(1);
    hold(&mut site, "n3", 7, "7", 0);
    let text = "Memory cgroup out of memory: Killed process 7 (solver) total-vm:9kB, anon-rss:8kB".into();
    site.seen.reporter_mut("n3").kernel_lines.push(KernelLine { time: site.now, text });
    let diagnosis = fail(&site, "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n");
    assert_eq!((diagnosis.verdict, diagnosis.chain.is_some(), diagnosis.nearby.len()), (Application, true, 0));
}
