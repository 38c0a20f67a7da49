use std::fs;
use std::os::unix::fs::PermissionsExt;

use fabricwatch_core::model::{HOUR, Time};
use fabricwatch_core::slurm::Listed;

use super::*;

fn epilog_on(node: &str, more: &[(&str, &str)]) -> Option<EndedJob> {
    let set = [("SLURM_JOB_ID", "7"), ("SLURM_NODELIST", "n[1-3]"), ("SLURMD_NODENAME", node)];
    let variable = |name: &str| set.iter().chain(more).find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
    EndedJob::of_epilog(&variable, Time(50)).unwrap()
}

fn listed(id: &str, state: &str, wait_status: u16) -> Listed {
    Listed {
        id: id.into(),
        state: state.into(),
        started: Some(Time(10)),
        ended: Some(Time(40)),
        wait_status: Some(wait_status),
        nodes: "n1".parse().unwrap(),
        batch_host: Some("n1".into()),
        work_dir: "/work".into(),
        ..Listed::default()
    }
}

#[test]
fn only_the_first_node_of_the_first_component_reports() {
    assert!(epilog_on("n1", &[]).is_some() && epilog_on("n1", &[("SLURM_HET_JOB_ID", "7")]).is_some());
    assert!(epilog_on("n2", &[]).is_none() && epilog_on("n1", &[("SLURM_HET_JOB_ID", "6")]).is_none());
}

#[test]
fn an_array_task_reads_its_own_row_and_later_its_final_state() {
    let task = |id, index, state, status| Listed { array: Some(("7".into(), index)), ..listed(id, state, status) };
    let mut job = epilog_on("n1", &[]).unwrap();
    job.learn(vec![task("8", 0, "failed", 256), task("7", 1, "completing", 15)], Vec::new, Time(50));
    let run = job.report.clone().unwrap().run;
    assert_eq!((run.array_task.as_deref(), run.exit_code, run.nodes.len()), (Some("7_1"), Some(143), 3));
    assert_eq!((job.to_read[0].path.as_str(), job.has_final_state()), ("/work/slurm-7_1.out", false));
    job.is_sent = true;
    job.learn(vec![task("7", 1, "cancelled", 15)], Vec::new, Time(60));
    assert_eq!((job.report.unwrap().run.state.as_deref(), job.is_sent), (Some("cancelled"), false));
}

#[test]
fn a_later_attempt_is_not_taken_for_the_one_that_ended() {
    let later = || vec![Listed { started: Some(Time(HOUR)), ..listed("7", "running", 0) }];
    for was_listed in [true, false] {
        let mut job = epilog_on("n1", &[]).unwrap();
        if was_listed {
            job.learn(vec![listed("7", "completing", 0)], Vec::new, Time(50));
        }
        job.learn(later(), || vec![listed("7", "preempted", 0)], Time(2 * HOUR));
        let run = job.report.unwrap().run;
        assert_eq!((run.started, run.state.as_deref()), (Time(10), Some("preempted")));
    }
}

#[test]
fn the_folder_is_private_and_keeps_the_latest_jobs() {
    let parent = tempfile::tempdir().unwrap();
    let (path, limits) = (parent.path().join("kept"), Limits { jobs: 2, bytes: 1 << 20 });
    let folder = Folder::open(&path, limits).unwrap();
    for (id, noticed) in [("9", 9), ("10", 10), ("11", 11), ("11", 11)] {
        folder.save(&EndedJob { id: id.into(), noticed: Time(noticed), ..epilog_on("n1", &[]).unwrap() }).unwrap();
    }
    let ids: Vec<_> = folder.names().unwrap().iter().map(|name| folder.load(name).unwrap().unwrap().id).collect();
    assert_eq!(ids, ["10", "11"]);
    let held = folder.lock().unwrap();
    assert!(held.is_some() && folder.lock().unwrap().is_none());
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(Folder::open(&path, limits).is_err());
}
