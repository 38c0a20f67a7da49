use super::*;
use crate::model::{SECOND, Span};

fn job(id: &str, state: &str, started: i64, nodes: &str) -> Listed {
    Listed {
        id: id.into(),
        state: state.into(),
        started: Some(Time(started)),
        ended: Some(Time(9000)),
        wait_status: Some(0),
        nodes: nodes.parse().unwrap(),
        user: "ana".into(),
        batch_host: Some("n1".into()),
        name: "my job".into(),
        work_dir: "/work".into(),
        ..Listed::default()
    }
}

#[test]
fn a_job_keeps_its_nodes_while_it_completes_and_is_reported_only_when_it_changes() {
    let mut known_jobs = KnownJobs::default();
    let step = Step { id: "0".into(), name: "a".into(), nodes: "n1".parse().unwrap(), started: Time(11), ended: None };
    let running = [Listed { steps: vec![step], ..job("1", "running", 10, "n[1-4]") }, job("2", "pending", 99, "")];
    assert_eq!(known_jobs.update(&running, Time(20))[0].run.ended, None);
    assert_eq!(known_jobs.update(&running, Time(30)), []);
    let run = known_jobs.update(&[job("1", "completing", 10, "n3")], Time(40)).remove(0).run;
    assert_eq!((run.nodes.len(), run.ended, run.steps[0].ended), (4, Some(Time(40)), Some(Time(40))));
}

#[test]
fn only_a_completed_job_has_the_exit_code_zero() {
    let cases = [("completed", 0, Some(0)), ("failed", 768, Some(3)), ("failed", 9, Some(137)), ("timeout", 0, None)];
    for (state, status, code) in cases {
        let listing = [Listed { wait_status: Some(status), ..job("1", state, 10, "n1") }];
        let run = KnownJobs::default().update(&listing, Time(9001)).remove(0).run;
        assert_eq!((run.exit_code, run.state.as_deref()), (code, Some(state)));
    }
}

#[test]
fn an_attempt_ends_when_the_job_waits_again_starts_again_or_is_forgotten() {
    for (next, state, ended) in [
        (vec![job("1", "pending", 500, "")], "requeued", 40),
        (vec![job("1", "running", 30, "n2")], "requeued", 30),
        (vec![], "unknown", 40),
    ] {
        let mut known_jobs = KnownJobs::default();
        known_jobs.update(&[job("1", "running", 10, "n1")], Time(20));
        let run = known_jobs.update(&next, Time(40)).remove(0).run;
        assert_eq!((run.started, run.state.as_deref(), run.ended), (Time(10), Some(state), Some(Time(ended))));
        assert_eq!(known_jobs.update(&next, Time(50)), []);
    }
}

#[test]
fn output_paths_are_expanded_as_slurm_does() {
    let paths = |array: Option<u32>, stdout: &str, stderr: &str| {
        let array = array.map(|task| ("2".into(), task));
        paths::of(&Listed { array, stdout: stdout.into(), stderr: stderr.into(), ..job("5", "running", 1, "n1") })
    };
    assert_eq!(paths(None, "", "N/A"), ["/work/slurm-5.out"]);
    assert_eq!(paths(Some(0), "/work/slurm-5.out", "/work/slurm-5.out"), ["/work/slurm-2_0.out"]);
    assert_eq!(paths(Some(3), "%x-%A_%2a.out", "/dev/null"), ["/work/my job-2_03.out"]);
    assert_eq!(paths(None, "/o\\%j", "/e %u %N %n %s %4j %% %é%"), ["/o%j", "/e ana n1 0 batch 0005 % %é%"]);
}

const NOW: Time = Time(200 * SECOND);

/// Each row is `FIELD=VALUE` pairs, beyond those of a job that ran on n1 from 100 to 150.
fn printed(fields: &[&str], rows: &[&str]) -> String {
    let usual = "StartTime=100;Start=100;EndTime=150;End=150;NodeList=n1;UserID=5;UID=5;GroupID=5;GID=5;RestartCnt=0;\
                 HetJobID=N/A;ArrayTaskID=N/A;BatchHost=n1;WorkDir=/work;State=FAILED";
    let value = |row: &str, field: &str| {
        let mut pairs = row.split(';').chain(usual.split(';')).filter_map(|pair| pair.split_once('='));
        format!("{}|", pairs.find(|(name, _)| *name == field).map_or("", |(_, value)| value))
    };
    rows.iter().map(|row| fields.iter().map(|field| value(row, field)).collect::<String>() + "\n").collect()
}

fn queue(version: Version, rows: &[&str]) -> Listing {
    squeue::jobs(&printed(&squeue::job_fields(version), rows), version, "|", NOW).unwrap()
}

fn accounted(rows: &[&str]) -> Vec<Listed> {
    sacct::jobs(&printed(&sacct::fields(Version(24, 11)), rows), Version(24, 11), "|").unwrap()
}

#[test]
fn exit_codes_are_read_in_both_forms() {
    for (text, code) in [
        ("3:0", Some(3)),
        ("139:0", Some(139)),
        ("0:9", Some(137)),
        ("768", Some(3)),
        ("9", Some(137)),
        ("", None),
        ("-2", None),
    ] {
        let listing = queue(Version(24, 11), &[&format!("JobID=1;exit_code={text}")]);
        assert_eq!(KnownJobs::default().update_from(&listing, NOW)[0].run.exit_code, code, "{text}");
    }
}

#[test]
fn gpus_are_counted_once_whether_the_site_accounts_for_their_total_or_their_types() {
    for (tres, gpus) in [
        ("cpu=16,mem=64G,node=2,billing=16,gres/gpu=8,gres/gpu:h100=8", Some(8)),
        ("cpu=16,gres/gpu:a100=4,gres/gpu:h100=2", Some(6)),
        ("cpu=16,gres/gpumem=8000,gres/gpuutil=90", None),
        ("N/A", None),
    ] {
        let listing = queue(Version(22, 5), &[&format!("JobID=1;tres-alloc={tres}")]);
        assert_eq!(KnownJobs::default().update_from(&listing, NOW)[0].run.gpus, gpus, "{tres}");
        assert_eq!(accounted(&[&format!("JobIDRaw=1;AllocTRES={tres}")])[0].gpus, gpus, "{tres}");
    }
    let components = ["JobID=7;HetJobID=7;tres-alloc=gres/gpu=8", "JobID=8;HetJobID=7;tres-alloc=gres/gpu=2"];
    assert_eq!(queue(Version(25, 11), &components).jobs[0].gpus, Some(10));
}

#[test]
fn an_unreadable_row_costs_that_row_and_does_not_end_its_job() {
    let mut known_jobs = KnownJobs::default();
    known_jobs.update_from(&queue(Version(22, 5), &["JobID=1;State=RUNNING"]), NOW);
    let listing = queue(Version(22, 5), &["JobID=1;UserID=?", "JobID=2;UserID=-2147483648;GroupID=-2"]);
    assert_eq!((listing.jobs[0].uid, listing.jobs[0].gid), (1 << 31, u32::MAX - 1));
    assert_eq!(listing.unread, [("1".to_owned(), "its UserID is \"?\"".to_owned())]);
    assert_eq!(known_jobs.update_from(&listing, NOW).iter().map(|it| &it.id).collect::<Vec<_>>(), ["2"]);
    assert_eq!(known_jobs.get("1").unwrap().run.state, None);
}

#[test]
fn a_heterogeneous_job_is_one_job_that_ends_as_its_failing_component() {
    let second = "JobID=8;HetJobID=7;NodeList=n[3-4];State=OUT_OF_MEMORY;exit_code=0:9;EndTime=160";
    let listing = queue(Version(24, 11), &[second, "JobID=7;HetJobID=7;State=COMPLETED;exit_code=0:0"]);
    let [report] = &KnownJobs::default().update_from(&listing, NOW)[..] else { panic!("{listing:?}") };
    assert_eq!((report.id.as_str(), report.run.nodes.to_string().as_str()), ("7", "n[1,3-4]"));
    assert_eq!((report.run.state.as_deref(), report.run.exit_code), (Some("out_of_memory"), Some(137)));
    assert_eq!(report.run.ended, Some(Time(160 * SECOND)));
    assert_eq!(paths::of(&listing.jobs[0]), ["/work/slurm-7.out"]);

    let mut listing = queue(Version(24, 11), &[second, "JobID=7;HetJobID=7;State=RUNNING"]);
    listing.add_steps(&squeue::steps("7|7.0+0|110|n1|a|\n8|8.0+1|110|n3|b|\n7|7.batch|100|n1|batch|\n", "|").unwrap());
    let run = KnownJobs::default().update_from(&listing, NOW).remove(0).run;
    assert_eq!((run.ended, run.steps.len(), run.steps[0].nodes.to_string().as_str()), (None, 1, "n[1,3]"));
}

#[test]
fn patterns_mean_what_the_version_makes_of_them() {
    let job = |version, more: &str| {
        let row = format!("{more};JobID=1;RestartCnt=2;SLUID=s5K1KKYAYG5D00;STDOUT=%N-%r-%S");
        queue(version, &[&row]).jobs.remove(0)
    };
    let old = Listed { batch_host_name: Some("rack4.example".into()), ..job(Version(25, 5), "") };
    assert_eq!((paths::needs_host_name(&old), paths::of(&old)), (true, vec!["/work/rack4-%r-%S".into()]));
    let new = job(Version(25, 11), "");
    assert_eq!((paths::needs_host_name(&new), paths::of(&new)), (false, vec!["/work/n1-2-s5K1KKYAYG5D00".into()]));
    let being_requeued = job(Version(26, 5), "State=COMPLETING;EndTime=9000");
    assert_eq!(paths::of(&being_requeued), ["/work/n1-1-s5K1KKYAYG5D00"]);
}

#[test]
fn accounting_gives_the_attempts_that_ended_in_an_absence() {
    let mut known_jobs = KnownJobs::default();
    known_jobs.update_from(&queue(Version(24, 11), &["JobID=1", "JobID=2;State=RUNNING"]), NOW);
    let rows = accounted(&[
        "JobIDRaw=1;JobID=1",
        "JobIDRaw=2;JobID=2;State=CANCELLED by 5",
        "JobIDRaw=4;JobID=3_0;State=PREEMPTED",
        "JobIDRaw=4;JobID=3_0;Start=160;End=170",
        "JobIDRaw=5;JobID=5+0",
        "JobIDRaw=6;JobID=5+1;NodeList=n2",
        "JobIDRaw=7;JobID=7;State=RUNNING;End=Unknown",
        "JobIDRaw=8;JobID=8;State=CANCELLED by 5;Start=None;NodeList=None assigned",
        "JobIDRaw=9;JobID=9",
        "JobIDRaw=10;JobID=10;End=110",
    ]);
    let (latest, earlier) =
        known_jobs.missed(rows, &queue(Version(24, 11), &["JobID=9"]), Span::new(Time(120 * SECOND), NOW));
    let latest: Vec<_> = latest.iter().map(|job| (job.id.as_str(), job.state.as_str(), job.nodes.len())).collect();
    assert_eq!(latest, [("4", "failed", 1), ("2", "cancelled", 1), ("5", "failed", 2)]);
    let [report] = &earlier[..] else { panic!("{earlier:?}") };
    assert_eq!((report.run.state.as_deref(), report.run.array_task.as_deref()), (Some("preempted"), Some("3_0")));
}

#[test]
fn accounting_tells_what_ended_a_requeued_attempt() {
    let mut known_jobs = KnownJobs::default();
    known_jobs.update_from(&queue(Version(24, 11), &["JobID=1;State=RUNNING"]), NOW);
    let mut report =
        known_jobs.update_from(&queue(Version(24, 11), &["JobID=1;State=PENDING;NodeList="]), NOW).remove(0);
    amend(&mut report, &accounted(&["JobIDRaw=1;Start=50;State=PREEMPTED", "JobIDRaw=1;State=NODE_FAIL"]));
    assert_eq!((report.run.state.as_deref(), report.run.ended), (Some("node_fail"), Some(Time(150 * SECOND))));
}

#[test]
fn the_version_and_the_settings_are_read() {
    assert_eq!(("slurm-wlm 22.05.8\n".parse(), "slurm 26.05.0-0rc1".parse()), (Ok(Version(22, 5)), Ok(Version(26, 5))));
    assert_eq!(Site::of("AccountingStorageType   = (null)\nSlurmctldParameters = (null)"), Site::default());
    let site =
        Site::of("AccountingStorageType = accounting_storage/slurmdbd\nSlurmctldParameters = a=1,enable_stepmgr");
    assert_eq!(site, Site { has_accounting: true, has_step_managers: true });
}
