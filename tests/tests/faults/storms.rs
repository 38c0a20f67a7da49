//! Storms of events and of errors. Each is stored or counted as dropped, and other readings get through.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use fabricwatch_core::logs::Progress;
use fabricwatch_tests::{Agent, Client, Server, wait_until};
use serde_json::{Value, json};

use crate::site::{Site, now, retry_exceeded};

/// The most rows that an agent's probe puts in a batch.
const ROWS_PER_BATCH: usize = 250;

fn report(what: &str, site: &Site, began: Instant) {
    let [agent, server] = [&site.agent.process, &site.server.process].map(|it| it.usage().peak_kib / 1024);
    println!("{what}: {:.1?}; at most {agent} MiB in the agent and {server} MiB in the server", began.elapsed());
}

fn await_burst(api: &Client) {
    wait_until("the alert", || api.list("/incidents").iter().any(|incident| incident["name"] == "QpErrorBurst"));
    assert_eq!(api.list("/incidents").iter().filter(|incident| incident["name"] == "QpErrorBurst").count(), 1);
}

/// No made-up device raises events, so these are sent as an agent would if it could fold none into another.
fn storm_of_events(count: usize) {
    let (mut site, began) = (Site::start(&[]), Instant::now());
    let api = site.server.client();
    for (seq, first) in (1..).zip((0..count).step_by(ROWS_PER_BATCH)) {
        let time = json!(now());
        let event =
            |qp| format!(r#"{{"time":{time},"device":"mlx5_0","kind":1,"qp":{qp},"pid":{},"job":"7"}}"#, qp % 250);
        let events = (first..first + ROWS_PER_BATCH).map(event).collect::<Vec<_>>().join(",");
        let batch = format!(r#"{{"seq":{seq},"time":{time},"events":[{events}]}}"#);
        let upload = format!(r#"{{"version":1,"stream":"storm","host":"n02","sent":{time},"batches":[{batch}]}}"#);
        assert_eq!(api.post("/ingest", &upload)["stored"], 1);
        if seq % 20 == 0 {
            assert_eq!(api.post("/ingest", &upload)["repeated"], 1);
            site.count_error();
        }
    }
    await_burst(&api);
    assert_eq!(api.get("/events?limit=1")["total"], count);
    wait_until("the metric to count them", || {
        let metrics = api.request("GET", "/metrics", &[], b"").unwrap().1;
        metrics
            .lines()
            .any(|line| line.starts_with("fabricwatch_async_events_total") && line.ends_with(&format!(" {count}")))
    });
    for page in ["/", "/hosts/n02", "/incidents/1"] {
        assert_eq!(api.request("GET", page, &[], b"").unwrap().0, 200, "{page}");
    }
    site.assert_each_reading_once();
    report(&format!("{count} QP events"), &site, began);
    let began = Instant::now();
    site.restart_server();
    assert_eq!(site.server.client().get("/events?limit=1")["total"], count);
    report("a restart after them", &site, began);
}

fn write_lines(path: &Path, count: usize, line: impl Fn(usize) -> String) {
    let mut file = BufWriter::new(File::options().create(true).append(true).open(path).unwrap());
    (0..count).for_each(|number| file.write_all(line(number).as_bytes()).unwrap());
    file.flush().unwrap();
}

fn diagnosis(api: &Client, job: &str) -> Value {
    serde_json::from_str(&api.request("GET", &format!("/api/v1/jobs/{job}/diagnosis"), &[], b"").unwrap().1).unwrap()
}

fn storm_of_job_errors(count: usize) {
    let folder = tempfile::tempdir().unwrap();
    let (mut site, began) = (Site::start(&["--watch", &format!("{}/*.out", folder.path().display())]), Instant::now());
    let (api, path) = (site.server.client(), |job| folder.path().join(format!("slurm-{job}.out")));
    write_lines(&path(1), count, retry_exceeded);
    write_lines(&path(2), 1, |_| "srun: error: n01: task 0: Segmentation fault (core dumped)\n".into());
    site.count_error();
    await_burst(&api);
    wait_until("the other job's error", || diagnosis(&api, "2")["verdict"] == "application");
    let is_past_limit = fs::metadata(path(1)).unwrap().len() > Progress::MAX_BYTES;
    wait_until("word of the limit, if it was reached", || {
        diagnosis(&api, "1")["missing"].to_string().contains("later ones were dropped") == is_past_limit
    });
    assert_eq!(diagnosis(&api, "1")["errors"][0]["host"], "n01");
    site.assert_each_reading_once();
    report(&format!("{count} errors in a followed file"), &site, began);

    api.put("/jobs/3", &json!({"nodes": "n[01-02]", "started": now()}));
    let (log, began) = (fs::read_to_string(path(1)).unwrap(), Instant::now());
    let saved = api.post("/jobs/3/log", &log);
    assert_eq!(saved["bytes_kept"].as_u64().unwrap() + saved["bytes_dropped"].as_u64().unwrap(), log.len() as u64);
    assert_eq!(diagnosis(&api, "3")["errors"][0]["host"], "n01");
    report(&format!("{count} errors in a posted log"), &site, began);
}

fn storm_of_kernel_lines(count: usize) {
    let mut site = Site::of(Server::start(&[]), |url, sysfs| {
        fs::create_dir(sysfs.dev()).unwrap();
        File::create(sysfs.dev().join("kmsg")).unwrap();
        Agent::start(url, "n01", sysfs, &[])
    });
    let (api, began) = (site.server.client(), Instant::now());
    write_lines(&site.sysfs.dev().join("kmsg"), count, |number| {
        let text = if number == count / 2 {
            "NVRM: Xid (PCI:0000:07:00): 79, GPU has fallen off the bus."
        } else {
            STORM_LINE
        };
        format!("3,{},2000000,-;{text}\n", number + 1)
    });
    let accounted = || {
        let losses = api.list("/hosts")[0]["losses"].take();
        let dropped: u64 = losses.as_array().unwrap().iter().map(|loss| loss["count"].as_u64().unwrap()).sum();
        dropped as usize + api.list("/kernel-log").len()
    };
    wait_until("every line to be stored or counted", || accounted() >= count);
    site.assert_each_reading_once();
    assert_eq!(accounted(), count);
    assert!(api.list("/kernel-log").iter().any(|line| line["text"].as_str().unwrap().contains("Xid")));
    report(&format!("{count} lines in the kernel's log"), &site, began);
}

const STORM_LINE: &str = "pcieport 0000:00:01.0: AER: Uncorrected (Fatal) error received: 0000:00:01.0";

#[test]
fn a_storm_of_events_is_stored_once_and_is_one_alert() {
    storm_of_events(10_000);
}

#[test]
fn a_storm_of_job_errors_is_one_alert_and_hides_no_other_job() {
    storm_of_job_errors(1_000);
}

#[test]
fn a_storm_of_kernel_lines_is_counted_and_hides_no_other_line() {
    storm_of_kernel_lines(5_000);
}

#[test]
#[ignore = "make soak runs it"]
fn a_million_events() {
    storm_of_events(1_000_000);
}

#[test]
#[ignore = "make soak runs it"]
fn a_million_job_errors() {
    storm_of_job_errors(1_000_000);
}

#[test]
#[ignore = "make soak runs it"]
fn a_million_kernel_lines() {
    storm_of_kernel_lines(1_000_000);
}
