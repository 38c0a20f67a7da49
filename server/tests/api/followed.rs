use fabricwatch_core::logs::{LogPiece, Output, Pass};
use fabricwatch_core::model::{HOUR, MINUTE, Time};
use fabricwatch_core::wire::Batch;
use serde_json::json;

use crate::site::{Agent, START, Site, retry_exceeded};

/// Sends a file that begins with an error of `host`. Each reader is an agent of its own.
async fn send(site: &Site, (reader, generation): (u64, u32), host: &str, written: Time) {
    let excerpts = vec![LogPiece { start: 0, lines_before: 0, text: retry_exceeded(host, "peer").into() }];
    let (job, path, pass) = ("7".into(), "/work/7.out".into(), Pass { reader, generation });
    let output = vec![Output { job, path, inode: 9, pass, written, excerpts, ..Output::default() }];
    let batch = Batch { seq: u64::from(generation) + 1, time: START, output, ..Batch::default() };
    site.upload(&Agent::new(&format!("reader{reader}")), &[batch]).await;
}

async fn hosts(site: &Site, query: &str) -> Vec<String> {
    let errors = site.get(&format!("/api/v1/jobs/7/diagnosis{query}")).await["errors"].clone();
    errors.as_array().unwrap().iter().map(|error| error["host"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn the_same_bytes_count_again_only_after_a_truncation() {
    let site = Site::new().await;
    for (pass, host) in [((1, 0), "n1"), ((2, 0), "n1"), ((2, 1), "n1"), ((1, 1), "n1"), ((3, 0), "n2"), ((1, 2), "n2")]
    {
        send(&site, pass, host, START).await;
    }
    assert_eq!(hosts(&site, "").await, ["n1", "n1", "n2"]);
}

#[tokio::test]
async fn attempts_that_are_announced_late_and_in_any_order_get_their_own_output() {
    for order in [[0, 1, 2], [2, 0, 1], [2, 1, 0]] {
        let site = Site::new().await;
        let start = |run: u32| START - (30 - 10 * i64::from(run)) * MINUTE;
        for run in 0..3 {
            send(&site, (1, run), &format!("n{run}"), start(run) + MINUTE).await;
        }
        for run in order {
            site.ok("PUT", "/api/v1/jobs/7", json!({"nodes": "n[0-2]", "started": start(run)}).to_string()).await;
        }
        assert_eq!(site.get("/api/v1/jobs").await["total"], 3);
        for run in 0..3 {
            assert_eq!(hosts(&site, &format!("?attempt={}", run + 1)).await, [format!("n{run}")], "{order:?}");
        }
    }
}

/// Sends a line of a watched file, whose job is read from its name.
async fn watch(site: &Site, seq: u64, file: (&str, &str), host: &str, written: Time) {
    watch_owned(site, seq, file, Some("ana"), host, written).await;
}

/// With no `owner`, the job was not guessed.
async fn watch_owned(site: &Site, seq: u64, (job, path): (&str, &str), owner: Option<&str>, host: &str, written: Time) {
    let (is_job_guessed, owner) = (owner.is_some(), owner.unwrap_or_default().into());
    let excerpts = vec![LogPiece { start: seq * 1000, lines_before: seq, text: retry_exceeded(host, "peer").into() }];
    let (job, path, pass) = (job.into(), path.into(), Pass { reader: 1, generation: 0 });
    let output = Output { job, is_job_guessed, owner, path, inode: seq, pass, written, excerpts, ..Output::default() };
    site.upload(&Agent::new("login"), &[Batch { seq, time: START, output: vec![output], ..Batch::default() }]).await;
}

/// For each job, the hosts of its errors.
async fn hosts_by_job(site: &Site) -> Vec<String> {
    let mut jobs = Vec::new();
    for job in site.get("/api/v1/jobs").await["items"].as_array().unwrap() {
        let path = format!("/api/v1/jobs/{}/diagnosis?attempt={}", job["id"].as_str().unwrap(), job["attempt"]);
        let errors = site.get(&path).await["errors"].clone();
        jobs.push(errors.as_array().unwrap().iter().map(|error| error["host"].as_str().unwrap()).collect::<String>());
    }
    jobs.sort();
    jobs
}

#[tokio::test]
async fn files_that_share_a_name_or_a_number_are_jobs_of_their_own_until_a_scheduler_claims_the_number() {
    let site = Site::new().await;
    let files = [
        (("train", "/home/ana/train.log"), "a"),
        (("train", "/home/bo/train.log"), "b"),
        (("train", "/home/ana/train.log.1"), "a"),
        (("train", "/home/bo/train.log"), "b"),
        (("7", "/out/slurm-7.out"), "c"),
        (("7", "/out/slurm-7.err"), "c"),
        (("7", "/err/solver-7.log"), "d"),
    ];
    for ((file, host), seq) in files.into_iter().zip(1..) {
        watch(&site, seq, file, host, START).await;
    }
    assert_eq!(hosts_by_job(&site).await, ["aa", "bb", "cc", "d"]);
    site.ok("PUT", "/api/v1/jobs/7", json!({"nodes": "n1", "user": "ana", "started": START}).to_string()).await;
    watch(&site, 8, ("7", "/tmp/more-7.log"), "e", START).await;
    assert_eq!(hosts_by_job(&site).await, ["aa", "bb", "ccde"]);
}

#[tokio::test]
async fn a_file_with_a_guessed_id_joins_only_the_job_that_wrote_it() {
    let files = [
        ("/a/run-7.log", Some("ana"), "a"),
        ("/a/run-7.txt", Some("bo"), "b"),
        ("/c/llama3.1-7b.log", Some("cy"), "c"),
        ("/d/slurm-7.out", Some("bo"), "d"),
        ("/e/solver.o7", Some("1234"), "e"),
        ("/f/train-7.err.1", Some("root"), "f"),
        ("/g/seed-7.log", Some("1234"), "g"),
        ("/h/seed-7.log", Some(""), "h"),
        ("/i/7/rank0.log", None, "i"),
    ];
    for (user, joined) in [("cy", "cefi"), ("", "defi")] {
        for announced_before in [0, 2, files.len()] {
            let site = Site::new().await;
            for (index, (path, owner, host)) in files.into_iter().cycle().take(2 * files.len()).enumerate() {
                if index == announced_before {
                    let job = json!({"nodes": "n1", "user": user, "started": START});
                    site.ok("PUT", "/api/v1/jobs/7", job.to_string()).await;
                }
                watch_owned(&site, index as u64 + 1, ("7", path), owner, host, START).await;
            }
            let mut found = hosts(&site, "").await;
            found.sort();
            assert_eq!(found.concat(), String::from_iter(joined.chars().flat_map(|host| [host; 2])));
            let others = files.iter().filter(|file| !joined.contains(file.2)).map(|file| file.2.repeat(2));
            let mut jobs = hosts_by_job(&site).await;
            jobs.retain(|hosts| !hosts.contains('i'));
            assert_eq!(jobs, Vec::from_iter(others), "{user} {announced_before}");
        }
    }
}

#[tokio::test]
async fn what_a_file_held_before_a_job_is_not_that_jobs_whenever_it_is_announced() {
    for announced_before in 1..=3 {
        let site = Site::new().await;
        for seq in 1..=3 {
            if seq == announced_before {
                site.ok("PUT", "/api/v1/jobs/7", json!({"nodes": "n1", "started": START}).to_string()).await;
            }
            match seq {
                1 => watch(&site, seq, ("7", "/work/7.out"), "old", START - HOUR).await,
                2 => watch(&site, seq, ("7", "/work/7.out"), "new", START).await,
                _ => {}
            }
        }
        assert_eq!(hosts(&site, "").await, ["new"], "{announced_before}");
        assert_eq!(hosts(&site, "?attempt=0").await, ["old"], "{announced_before}");
    }
}

#[tokio::test]
async fn a_ruling_on_a_watched_job_stays_when_the_scheduler_reports_it() {
    let site = Site::new().await;
    send(&site, (1, 0), "n1", START).await;
    site.ok("PUT", "/api/v1/jobs/7/ruling", json!({"verdict": "application", "note": "their bug"}).to_string()).await;
    site.ok("PUT", "/api/v1/jobs/7", json!({"nodes": "n1", "started": START - MINUTE}).to_string()).await;
    let jobs = site.get("/api/v1/jobs").await;
    assert_eq!(
        (&jobs["total"], &jobs["items"][0]["attempt"], &jobs["items"][0]["verdict"]),
        (&json!(1), &json!(1), &json!("application"))
    );
}
