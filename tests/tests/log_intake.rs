//! Every way in for a log gives the same errors, and stores little else.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use fabricwatch_tests::{AGENT_TOKEN, Agent, Server, Sysfs, program, wait_until};
use serde_json::{Value, json};

const STEP: &str = "time step continuity errors : sum local = 4.1e-09, global = -1.2e-19, cumulative = 3.4e-17\n";
const PORT_ERROR: &str = "[n2:41 :0:41] ib_device.c:466  UCX  WARN  IB Async event on mlx5_0: port error on port 1\n";
const SEGFAULT: &str = "srun: error: n1: task 0: Segmentation fault (core dumped)\n";

/// Lists one job that has just failed, with the fields that it is asked for.
const SQUEUE: &str = r#"#!/bin/bash
[[ $1 == --version ]] && exec echo slurm 24.11.5
declare -A row=([JobID]=$SLURM_JOB_ID [State]=FAILED [StartTime]=1700000000 [EndTime]=$(date +%s) [exit_code]=1:0
    [NodeList]=n1 [UserID]=$(id -u) [GroupID]=$(id -g) [BatchFlag]=1 [BatchHost]=n1 [RestartCnt]=0 [WorkDir]=$PWD [STDOUT]=$LOG)
IFS=, read -ra fields <<<"$SQUEUE_FORMAT2"
for field in "${fields[@]}"; do printf %s "${row[${field%%:*}]}${field#*:}"; done
echo
"#;

struct Site {
    server: Server,
    folder: tempfile::TempDir,
}

impl Site {
    fn start() -> Site {
        Site { server: Server::start(&[]), folder: tempfile::tempdir().unwrap() }
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn run(&self, arguments: &str) -> Vec<u8> {
        self.run_with(arguments, &[])
    }

    fn run_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Vec<u8> {
        let mut command = program("fabricwatch");
        command.current_dir(&self.folder).env("FABRICWATCH_TOKEN", AGENT_TOKEN).envs(variables.iter().copied());
        let output = command.env("FABRICWATCH_SERVER", &self.server.url).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    fn epilog(&self, job: &str, log: &str) {
        let squeue = self.write("bin/squeue", SQUEUE);
        fs::set_permissions(&squeue, fs::Permissions::from_mode(0o755)).unwrap();
        let path = format!("{}:/usr/bin:/bin", squeue.parent().unwrap().display());
        let slurm = [("SLURM_JOB_ID", job), ("SLURM_JOB_NODELIST", "n1"), ("SLURMD_NODENAME", "n1")];
        self.run_with("epilog --dir spool", &[&slurm[..], &[("PATH", &path), ("LOG", log)]].concat());
    }

    fn watch(&self, glob: &str, sysfs: &Sysfs) -> Agent {
        Agent::start(&self.server.url, "login", sysfs, &["--watch", self.folder.path().join(glob).to_str().unwrap()])
    }

    fn errors(&self, job: &str) -> Vec<(u64, String)> {
        let answer = self.server.client().request("GET", &format!("/api/v1/jobs/{job}/diagnosis"), &[], b"");
        errors(&serde_json::from_str(&answer.unwrap().1).unwrap())
    }
}

/// The line and host of each.
fn errors(diagnosis: &Value) -> Vec<(u64, String)> {
    let errors = diagnosis["errors"].as_array().into_iter().flatten();
    errors.map(|error| (error["line"].as_u64().unwrap(), error["host"].as_str().unwrap().to_owned())).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn the_same_bytes_give_the_same_errors_in_every_form_and_by_every_way() {
    let (site, sysfs) = (Site::start(), Sysfs::default());
    let log = [PORT_ERROR, &STEP.repeat(7000), SEGFAULT, &STEP.repeat(100), PORT_ERROR].concat();
    let expected = [(1, "n2".to_owned()), (7002, "n1".to_owned()), (7103, "n2".to_owned())];
    let marked = format!("\u{feff}{log}");
    let windows = Vec::from_iter(marked.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes));
    let forms = [
        ("plain.log", log.clone().into_bytes()),
        ("marked.log", marked.clone().into_bytes()),
        ("gzip.log.gz", gzip(log.as_bytes())),
        ("zstd.log.zst", zstd::encode_all(log.as_bytes(), 1).unwrap()),
        ("big-endian.log", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("both.log", gzip(&windows)),
        ("windows.log", windows),
    ];
    let (_agent, api) = (site.watch("*.log*", &sysfs), site.server.client());
    for ((name, bytes), number) in forms.iter().zip(1..) {
        fs::rename(site.write("new", bytes), site.folder.path().join(name)).unwrap();
        let alone = serde_json::from_slice(&site.run(&format!("diagnose --json {name}"))).unwrap();
        assert_eq!(errors(&alone), expected, "diagnose {name}");

        site.run(&format!("job end ended-{name} --nodes n[1-2] --started @1700000000 --log {name}"));
        assert_eq!(site.errors(&format!("ended-{name}")), expected, "job end {name}");

        site.epilog(&format!("{number}"), name);
        assert_eq!(site.errors(&format!("{number}")), expected, "epilog {name}");

        api.put(&format!("/jobs/posted-{name}"), &json!({"nodes": "n[1-2]", "started": "2024-01-01T00:00:00Z"}));
        api.request("POST", &format!("/api/v1/jobs/posted-{name}/log"), &[], bytes).unwrap();
        assert_eq!(site.errors(&format!("posted-{name}")), expected, "POST {name}");

        let (status, page) = api.request("POST", "/diagnose?name=pasted", &[], bytes).unwrap();
        let has_line = |(line, _): &(u64, String)| page.contains(&format!("pasted:{line}"));
        assert!(status == 200 && expected.iter().all(has_line), "paste {name}: {page}");

        let watched = name.split('.').next().unwrap();
        wait_until(&format!("the errors of {name}"), || site.errors(watched).len() >= expected.len());
        assert_eq!(site.errors(watched), expected, "--watch {name}");
    }
}

#[test]
fn a_failure_at_the_end_of_a_chatty_log_is_kept_and_little_else() {
    let site = Site::start();
    let lines = (17 << 20) / STEP.len();
    site.write("job.out", STEP.repeat(lines) + PORT_ERROR);
    site.run("job end 7 --nodes n[1-2] --started @1700000000 --exit-code 134 --log job.out");
    assert_eq!(site.errors("7"), [(lines as u64 + 1, "n2".to_owned())]);

    let saved = site.server.client().post("/jobs/7/log?source=healthy&offset=0", &STEP.repeat(20_000));
    assert!(saved["bytes_kept"].as_u64().unwrap() < 24 << 10, "{saved}");
}

#[test]
fn two_users_files_of_one_name_are_two_jobs() {
    let (site, sysfs) = (Site::start(), Sysfs::default());
    site.write("ana/train.log", PORT_ERROR);
    site.write("bo/train.log", SEGFAULT);
    let (_agent, api) = (site.watch("*/train.log", &sysfs), site.server.client());
    wait_until("two jobs", || api.list("/jobs").len() == 2);
    let mut errors: Vec<_> = api.list("/jobs").iter().map(|job| site.errors(job["id"].as_str().unwrap())).collect();
    errors.sort();
    assert_eq!(errors, [[(1, "n1".to_owned())], [(1, "n2".to_owned())]]);
}

#[test]
fn a_number_in_a_watched_name_gives_the_file_only_to_its_owners_job() {
    let (site, sysfs) = (Site::start(), Sysfs::default());
    site.write("run-2026.log", PORT_ERROR);
    site.write("run-2027.log", SEGFAULT);
    let (_agent, api) = (site.watch("*.log", &sysfs), site.server.client());
    wait_until("both files' errors", || site.errors("2026").len() + site.errors("2027").len() == 2);
    let owner = String::from_utf8(std::process::Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
    site.run("job start 2026 --nodes n5 --user someone-else");
    site.run(&format!("job start 2027 --nodes n1 --user {}", owner.trim()));
    assert_eq!((site.errors("2026"), site.errors("2027")), (vec![], vec![(1, "n1".to_owned())]));
    assert_eq!(api.list("/jobs").len(), 3);
}

#[test]
fn what_a_file_held_at_a_jobs_start_is_left_out_unless_the_job_wrote_it_again() {
    let site = Site::start();
    let cases = [
        (Some([PORT_ERROR, SEGFAULT].concat()), vec![(2, "n1")]),
        (None, vec![]),
        (Some(PORT_ERROR.to_owned()), vec![(1, "n2")]),
        (Some([SEGFAULT, STEP].concat()), vec![(1, "n1")]),
    ];
    for (job, (at_end, expected)) in cases.into_iter().enumerate() {
        site.write("job.out", PORT_ERROR);
        site.run(&format!("job start {job} --nodes n[1-2] --log job.out --log absent.out"));
        if let Some(text) = at_end {
            site.write("job.out", text);
        }
        site.run(&format!("job end {job} --log job.out"));
        let errors = site.errors(&job.to_string());
        assert_eq!(Vec::from_iter(errors.iter().map(|(line, host)| (*line, host.as_str()))), expected, "{job}");
    }
}
