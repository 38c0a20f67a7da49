//! Where attempts begin and end, and how each ended.

use super::*;
use crate::model::PodEnding::*;
use crate::model::*;

const T0: Time = Time(1_800_000_000_000);

fn at(seconds: i64) -> Time {
    T0 + seconds * SECOND
}

fn run(name: &str, index: u32, started: i64, end: Option<(i64, PodEnding)>) -> PodRun {
    let end = end.map(|(time, cause)| PodEnd { time: at(time), cause, exit_code: Some(3), message: None });
    let (pod, uid, node) = (name.into(), name.into(), format!("n{index}"));
    PodRun { pod, uid, node, index: Some(index), gpus: 8, started: at(started), end, ..PodRun::default() }
}

/// The attempts of one job, as a database would keep them.
#[derive(Default)]
struct History(Vec<Attempt>);

impl History {
    fn see(&mut self, now: i64, condition: Condition, runs: &[PodRun]) -> Vec<(Option<&str>, Vec<&str>)> {
        let job =
            SeenJob { id: "a:j".into(), name: "j".into(), workload: Workload::default(), condition, runs: runs.into() };
        let latest = self.0.pop();
        self.0.extend(advance(latest, &job, at(now)));
        self.0.iter().map(|it| (it.run.state.as_deref(), it.pods.iter().map(|run| &*run.pod).collect())).collect()
    }
}

#[test]
fn a_pod_that_is_deleted_after_its_peer_failed_is_a_victim() {
    let (mut history, failed) = (History::default(), run("b", 1, 0, Some((60, Failed))));
    assert_eq!(history.see(61, Condition::Active, &[run("a", 0, 0, None), failed.clone()]), [(None, vec!["a", "b"])]);
    history.see(62, Condition::Failed(at(61)), &[run("a", 0, 0, Some((61, Deleted))), failed.clone()]);
    // The victim has gone from the API, and later the job has.
    history.see(90, Condition::Failed(at(61)), &[failed]);
    history.see(9000, Condition::Deleted, &[]);
    let [Attempt { run, pods }] = &history.0[..] else { panic!("{:?}", history.0) };
    assert_eq!((run.outcome(), run.exit_code, run.ended, run.gpus), (Outcome::Failed, Some(3), Some(at(61)), Some(16)));
    assert_eq!((run.nodes.to_string(), pods[0].end.as_ref().unwrap().cause), ("n[0-1]".into(), Victim));
}

#[test]
fn what_stopped_the_first_pod_is_how_the_job_ended() {
    for (cause, condition, outcome) in [
        (Evicted, Condition::Failed(at(61)), Outcome::Preempted),
        (Preempted, Condition::Active, Outcome::Preempted),
        (NodeLost, Condition::Failed(at(61)), Outcome::NodeFailed),
        (OutOfMemory, Condition::Failed(at(61)), Outcome::OutOfMemory),
        (Deleted, Condition::Failed(at(61)), Outcome::Cancelled),
        (Deleted, Condition::Deleted, Outcome::Cancelled),
        (Deleted, Condition::Suspended, Outcome::Preempted),
        (Deleted, Condition::TimedOut(at(60)), Outcome::TimedOut),
        (Deleted, Condition::Succeeded(at(60)), Outcome::Succeeded),
    ] {
        let (mut history, runs) =
            (History::default(), [run("a", 0, 0, Some((61, Failed))), run("b", 1, 0, Some((60, cause)))]);
        history.see(62, condition, &runs);
        assert_eq!(history.0[0].run.outcome(), outcome, "{cause:?} {condition:?}");
        history.see(900, Condition::Deleted, &[]);
        assert_eq!(history.0[0].run.outcome(), outcome, "once deleted: {cause:?} {condition:?}");
    }
}

#[test]
fn a_peer_that_times_out_after_the_failed_pod_was_replaced_belongs_to_the_same_attempt() {
    let mut history = History::default();
    let mut runs = vec![run("a", 0, 0, None), run("b", 1, 0, Some((60, Failed))), run("b2", 1, 70, None)];
    assert_eq!(history.see(300, Condition::Active, &runs), [(None, vec!["a", "b", "b2"])]);
    runs[0] = run("a", 0, 0, Some((660, Failed)));
    assert_eq!(history.see(661, Condition::Active, &runs), [(Some("failed"), vec!["a", "b", "b2"])]);
    assert!(history.0[0].is_unsettled());
    runs.push(run("a2", 0, 680, None));
    let both = [(Some("failed"), vec!["a", "b"]), (None, vec!["b2", "a2"])];
    assert_eq!(history.see(681, Condition::Active, &runs), both);
    assert_eq!(history.see(9000, Condition::Active, &runs), both);
    assert_eq!((history.0[0].run.ended, history.0[1].run.started), (Some(at(660)), at(660)));
}

#[test]
fn a_retry_that_is_stopped_at_once_is_no_attempt() {
    let (mut history, failed) = (History::default(), run("a", 0, 0, Some((60, Failed))));
    let again = |end| PodRun { restarts: 1, ..run("a", 0, 61, end) };
    history.see(62, Condition::Active, &[failed.clone(), again(None)]);
    assert_eq!(
        history.see(99, Condition::Failed(at(62)), &[failed, again(Some((62, Deleted)))]),
        [(Some("failed"), vec!["a", "a"])]
    );
}

#[test]
fn a_history_that_is_seen_at_once_has_its_attempts() {
    let runs = [("a", 0, 10, Failed), ("b", 20, 30, OutOfMemory), ("c", 50, 90, Succeeded)];
    let runs = runs.map(|(name, started, ended, cause)| run(name, 0, started, Some((ended, cause))));
    let (mut history, all) = (
        History::default(),
        [(Some("failed"), vec!["a"]), (Some("out_of_memory"), vec!["b"]), (Some("completed"), vec!["c"])],
    );
    assert_eq!(history.see(999, Condition::Succeeded(at(91)), &runs), all);
    assert_eq!(history.see(1999, Condition::Succeeded(at(91)), &runs), all);
}

#[test]
fn pods_that_outlive_a_replaced_peer_go_on_in_the_next_attempt() {
    let (mut history, runs) =
        (History::default(), [run("a", 0, 0, None), run("b", 1, 0, Some((60, Evicted))), run("b2", 1, 70, None)]);
    history.see(100, Condition::Active, &runs);
    assert_eq!(
        history.see(2000, Condition::Active, &runs),
        [(Some("evicted"), vec!["b", "a"]), (None, vec!["a", "b2"])]
    );
}

#[test]
fn a_pod_that_was_scaled_away_long_ago_does_not_hide_a_failure() {
    let (mut history, runs) =
        (History::default(), [run("a", 0, 0, Some((9000, Failed))), run("b", 1, 0, Some((60, Deleted)))]);
    assert_eq!(history.see(9001, Condition::Failed(at(9000)), &runs), [(Some("failed"), vec!["a", "b"])]);
    assert_eq!(history.0[0].pods[1].end.as_ref().unwrap().cause, Deleted);
}

#[test]
fn a_job_that_vanished_unseen_has_not_succeeded() {
    let mut history = History::default();
    history.see(10, Condition::Active, &[run("a", 0, 0, None)]);
    assert_eq!(history.see(500, Condition::Deleted, &[]), [(Some("unknown"), vec!["a"])]);
}

#[test]
fn a_retry_that_is_preempted_at_once_is_an_attempt() {
    let runs = [run("a", 0, 0, Some((60, Failed))), run("a2", 0, 70, Some((74, Preempted)))];
    let both = [(Some("failed"), vec!["a"]), (Some("preempted"), vec!["a2"])];
    assert_eq!(History::default().see(99, Condition::Failed(at(75)), &runs), both);
}

#[test]
fn a_replacement_that_ends_along_with_its_peer_is_no_attempt() {
    let runs = [
        run("a", 0, 0, Some((10, Preempted))),
        run("b", 1, 0, Some((60, Failed))),
        run("a2", 0, 12, Some((61, Failed))),
    ];
    assert_eq!(
        History::default().see(99, Condition::Failed(at(62)), &runs),
        [(Some("preempted"), vec!["a", "b", "a2"])]
    );
}
