use fabricwatch_core::slurm::Listed;

use super::*;

fn job(id: &str, state: &str, started: i64, nodes: &str) -> Listed {
    Listed {
        id: id.into(),
        state: state.into(),
        started: Some(Time(started)),
        nodes: nodes.parse().unwrap(),
        batch_host: Some("n1".into()),
        work_dir: "/work".into(),
        ..Listed::default()
    }
}

#[test]
fn a_path_is_the_latest_jobs_unless_several_write_to_it_at_once() {
    let owners = |first_state: &str| {
        let shared = |job: Listed| Listed { stdout: "out".into(), ended: Some(Time(20)), ..job };
        let listing = [shared(job("1", first_state, 10, "n1")), shared(job("2", "running", 20, "n2"))];
        let mut known_jobs = KnownJobs::default();
        known_jobs.update(&listing, Time(30));
        let (targets, refusals) = Targets::default().update(&listing, &known_jobs, Time(30));
        (targets.into_iter().map(|target| target.job).collect::<Vec<_>>(), refusals.len())
    };
    assert_eq!(owners("completed"), (vec!["2".to_owned()], 0));
    assert_eq!(owners("running"), (vec![], 2));
}

#[test]
fn a_state_that_was_saved_with_no_time_still_opens() {
    let Saved(_, _, complete_until) = serde_json::from_str("[{}, {}]").unwrap();
    assert_eq!(complete_until, None);
}
