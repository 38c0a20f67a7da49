//! Flight recorder dumps that are given to `diagnose`, or found beside a job's output.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use fabricwatch_core::model::{HOUR, SECOND, Time};
use fabricwatch_tests::{AGENT_TOKEN, Agent, Process, Server, Sysfs, program, wait_until, write_dumps};
use serde_json::Value;

const TIMEOUT: &str = "[rank0]:[E ProcessGroupNCCL.cpp:563] [Rank 0] Watchdog caught collective operation timeout: \
    WorkNCCL(SeqNum=2, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for 600001 milliseconds before timing out.\n";

fn now() -> Time {
    Time(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64)
}

fn diagnosis(server: &Server, job: u32) -> Value {
    let body = server.client().request("GET", &format!("/api/v1/jobs/{job}/diagnosis"), &[], b"").unwrap().1;
    serde_json::from_str(&body).unwrap()
}

/// Reports a job of the last ten minutes, with its output in `folder`.
fn end(server: &Server, folder: &Path, job: u32, exit_code: u32) -> Value {
    let log = folder.join(format!("{job}.out"));
    fs::write(&log, if exit_code == 0 { "done\n" } else { TIMEOUT }).unwrap();
    let mut command = program("fabricwatch");
    command
        .env("FABRICWATCH_TOKEN", AGENT_TOKEN)
        .env("FABRICWATCH_SERVER", &server.url)
        .env("HOME", folder.join(".home"));
    command.args([
        "job",
        "end",
        &job.to_string(),
        "--nodes",
        "n[1-2]",
        "--started",
        "10m ago",
        "--exit-code",
        &exit_code.to_string(),
    ]);
    let mut process = Process::spawn(command.arg("--log").arg(log));
    assert!(process.wait().success(), "{}", process.output());
    diagnosis(server, job)
}

fn culprit(diagnosis: &Value) -> Option<&str> {
    diagnosis["suspects"].as_array()?.iter().find(|it| it["kind"] == "rank")?["name"].as_str()
}

#[test]
fn diagnose_reads_a_folder_and_names_a_dump_that_it_cannot_read() {
    let folder = tempfile::tempdir().unwrap();
    write_dumps(folder.path(), 1, now() - HOUR);
    let cut = File::options().write(true).open(folder.path().join("trace_rank_3")).unwrap();
    cut.set_len(cut.metadata().unwrap().len() - 9).unwrap();
    let output = program("fabricwatch").args(["diagnose", "--json"]).arg(folder.path()).output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((culprit(&found), &found["line_up"]["source"]), (Some("1"), &"dumps".into()));
    assert!(found["missing"].to_string().contains("trace_rank_3 was not read: it is cut short"), "{found:#}");
}

#[test]
fn a_job_gets_the_dumps_that_were_written_as_it_ended_and_no_others() {
    let server = Server::start(&[]);
    for (job, place) in [(1, "."), (2, "outputs/comm_traces/iteration_9"), (3, ".home/.cache/torch")] {
        let folder = tempfile::tempdir().unwrap();
        write_dumps(&folder.path().join(place), job, now() - 90 * SECOND);
        assert_eq!(culprit(&end(&server, folder.path(), job, 1)), Some(&*job.to_string()), "{place}");
    }

    let [began_before, written_before, two_runs] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    write_dumps(began_before.path(), 1, now() - HOUR);
    write_dumps(written_before.path(), 1, now() - 90 * SECOND);
    for entry in fs::read_dir(&written_before).unwrap() {
        File::open(entry.unwrap().path())
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis((now() - HOUR).0 as u64))
            .unwrap();
    }
    assert_eq!(culprit(&end(&server, began_before.path(), 4, 1)), None);
    assert_eq!(culprit(&end(&server, written_before.path(), 5, 1)), None);

    write_dumps(&two_runs.path().join("run-6"), 1, now() - 200 * SECOND);
    write_dumps(&two_runs.path().join("run-7"), 2, now() - 90 * SECOND);
    assert_eq!(culprit(&end(&server, two_runs.path(), 6, 1)), Some("1"));
    assert_eq!(culprit(&end(&server, two_runs.path(), 7, 1)), Some("2"));
}

#[test]
fn dumps_beside_several_jobs_count_only_for_the_one_that_failed() {
    let (server, folder) = (Server::start(&[]), tempfile::tempdir().unwrap());
    write_dumps(folder.path(), 2, now() - 90 * SECOND);
    end(&server, folder.path(), 1, 0);
    assert_eq!(culprit(&end(&server, folder.path(), 2, 1)), Some("2"));
    assert_eq!(diagnosis(&server, 1)["verdict"], "no_fault_found");

    assert_eq!(culprit(&end(&server, folder.path(), 3, 1)), None);
    let doubted = diagnosis(&server, 2);
    assert!(
        culprit(&doubted).is_none() && doubted["missing"].to_string().contains("job 3 may have written them"),
        "{doubted:#}"
    );
}

#[test]
fn an_agent_finds_the_dumps_beside_watched_output_and_they_follow_the_job_when_it_is_reported() {
    let (server, folder, sysfs) = (Server::start(&[]), tempfile::tempdir().unwrap(), Sysfs::default());
    let log = folder.path().join("slurm-7.out");
    fs::write(&log, "").unwrap();
    let _agent =
        Agent::start(&server.url, "login", &sysfs, &["--watch", folder.path().join("slurm-*.out").to_str().unwrap()]);
    wait_until("the file to be followed", || diagnosis(&server, 7)["verdict"].is_string());
    write_dumps(folder.path(), 3, now());
    fs::write(&log, TIMEOUT).unwrap();
    wait_until("the culprit", || culprit(&diagnosis(&server, 7)) == Some("3"));

    let mut start = program("fabricwatch");
    start.env("FABRICWATCH_TOKEN", AGENT_TOKEN).env("FABRICWATCH_SERVER", &server.url);
    assert!(start.args(["job", "start", "7", "--nodes", "n1", "--started", "5m ago"]).status().unwrap().success());
    assert_eq!(culprit(&diagnosis(&server, 7)), Some("3"));
}
