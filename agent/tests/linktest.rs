//! `linktest` on several hosts that are processes of this machine, with a script in place of perftest.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use fabricwatch_tests::Sysfs;
use serde_json::Value;

/// Starts one host for each fault, of `hosts` in all, and returns each one's exit status and report.
fn run(hosts: usize, faults: &[&str]) -> (Vec<Option<i32>>, Vec<Value>) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    // It never answers, and is held so that the address is ours.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = |(index, fault): (usize, &&str)| {
        let sysfs = Sysfs::default();
        sysfs.add_adapter("mlx5_0", index as u16 + 1);
        let perftest = if *fault == "no-perftest" { "missing" } else { "perftest-stand-in" };
        let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwatch-agent"));
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("FAULT", fault)
            .env("SLURM_JOB_NODELIST", format!("n[1-{hosts}]"));
        command.args([
            "linktest",
            "--json",
            "--for=2s",
            "--wait=4s",
            "--coordinator=127.0.0.1",
            "--env-file=/dev/null",
        ]);
        command.args([format!("--hostname=n{}", index + 1), format!("--port={port}")]);
        command.arg(format!("--perftest={}/tests/{perftest}", env!("CARGO_MANIFEST_DIR")));
        command.arg("--sysfs").arg(sysfs.root()).arg("--state-dir").arg(sysfs.root());
        if let Some(token) = fault.strip_prefix("token ") {
            command.env("FABRICWATCH_TOKEN", token).arg(format!("--server=http://{}", server.local_addr().unwrap()));
        }
        (command.stdout(Stdio::piped()).spawn().unwrap(), sysfs)
    };
    let started = Vec::from_iter(faults.iter().enumerate().map(start));
    let outputs = started.into_iter().map(|(child, _sysfs)| child.wait_with_output().unwrap());
    outputs.map(|output| (output.status.code(), serde_json::from_slice(&output.stdout).unwrap_or_default())).unzip()
}

#[track_caller]
fn assert_exits(hosts: usize, faults: &[&str], expected: &[i32], words: &str) {
    let (statuses, reports) = run(hosts, faults);
    let reports = Value::from(reports);
    assert_eq!(Vec::from_iter(statuses.into_iter().flatten()), expected, "{reports:#}");
    assert!(reports.to_string().contains(words), "{reports:#}");
}

#[test]
fn good_links_pass_and_a_slow_one_alone_fails() {
    assert_exits(3, &["", "", ""], &[0, 0, 0], "188.7 Gb/s each way, where its peers reach 188.7 Gb/s");
    assert_exits(4, &["", "", "slow", ""], &[0, 0, 1, 0], "the bandwidth was 47.2 Gb/s");
}

#[test]
fn two_hosts_are_not_told_apart() {
    assert_exits(2, &["", "unanswered"], &[3, 3], "not told apart");
}

#[test]
fn a_host_that_never_starts_fails_nobody() {
    assert_exits(3, &["", ""], &[0, 0], "n3 did not join");
    assert_exits(2, &[""], &[2], "no other host could drive a port");
}

#[test]
fn without_perftest_a_host_could_not_run() {
    assert_exits(3, &["no-perftest", "", ""], &[2, 0, 0], "install perftest");
}

#[test]
fn a_partner_that_dies_is_no_failure() {
    assert_exits(2, &["unanswered", "receiver-killed"], &[2, 2], "perftest was ended by signal");
    assert_exits(2, &["unanswered", "host-dies"], &[2], "on n2, linktest stopped answering");
    assert_exits(2, &["host-dies", "unanswered"], &[2], "n1 stopped coordinating");
}

#[test]
fn a_perftest_that_hangs_is_ended() {
    assert_exits(2, &["", "hangs"], &[2, 2], "perftest did not end in time");
}

#[test]
fn another_token_cannot_join_and_a_silent_server_changes_no_result() {
    let (statuses, reports) = run(3, &["token ours", "token ours", "token other"]);
    assert_eq!(statuses, [Some(0), Some(0), Some(2)], "{reports:#?}");
    assert!(reports[0]["uploaded"] == false && reports[0].to_string().contains("does not answer in time"));
    assert!(reports[2].to_string().contains("the same agent token"), "{}", reports[2]);
}
