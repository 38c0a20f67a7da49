//! Hosts that are cloned from one image, and hosts that have one name.

use std::fs;

use fabricwatch::{Role, Settings};
use fabricwatch_core::model::{MINUTE, Millis, SECOND};
use fabricwatch_tests::{ADMIN_TOKEN, AGENT_TOKEN, Agent, Client, Embedded, Fate, Sysfs, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::site::{Site, await_baseline, now, stored_changes, time_of};

#[test]
fn what_a_cloned_spool_held_counts_once_and_each_clone_starts_afresh() {
    let mut site = Site::start(&[]);
    site.relay.set(Fate::Lost);
    (0..3).for_each(|_| site.spool_error());
    let images = [(); 3].map(|()| {
        let image = TempDir::new().unwrap();
        fs::create_dir(image.path().join("spool")).unwrap();
        for file in fs::read_dir(site.agent.spool_dir()).unwrap().flatten() {
            fs::copy(file.path(), image.path().join("spool").join(file.file_name())).unwrap();
        }
        image
    });
    // The original goes on in the stream that the clones hold the start of, and is the last to reach the server.
    site.spool_error();
    let api = site.server.client();
    let clones = images.iter().zip(2..).map(|(image, number)| {
        let (host, sysfs) = (format!("n0{number}"), Sysfs::default());
        let port = sysfs.add_adapter("mlx5_0", number);
        port.set("counters/symbol_error", 100);
        (Agent::start_in(image.path(), &site.server.url, &host, &sysfs, &[]), host, port, sysfs)
    });
    for (agent, host, port, _sysfs) in clones.collect::<Vec<_>>() {
        await_baseline(&api, &host);
        port.set("counters/symbol_error", 101);
        assert_eq!(stored_changes(&api, &host, &agent, 101), [(100, 101)]);
    }
    assert_eq!(api.list("/changes?host=n01").len(), 3);
    assert_eq!(site.assert_each_reading_once(), 5);
    assert_eq!(api.list("/hosts").len(), 4);
}

/// A server on which minutes pass at once.
struct Hastened {
    api: Client,
    server: Embedded,
    _folder: TempDir,
}

impl Hastened {
    fn start() -> Hastened {
        let folder = TempDir::new().unwrap();
        let database = format!("sqlite://{}/fabricwatch.db", folder.path().display());
        let tokens = vec![(Role::Admin, ADMIN_TOKEN.into()), (Role::Agent, AGENT_TOKEN.into())];
        let server = Embedded::start(Settings { database, tokens, ..Settings::default() }, now());
        Hastened { api: Client::new(&server.url, ADMIN_TOKEN), server, _folder: folder }
    }

    fn pass(&self, length: Millis) {
        self.server.clock.set(self.server.clock.now() + length);
        self.server.run_due_tasks();
    }

    fn shared_names(&self) -> Vec<Value> {
        self.api.list("/incidents").into_iter().filter(|incident| incident["name"] == "NameShared").collect()
    }
}

#[test]
fn two_hosts_with_one_name_raise_an_alert_that_tells_them_apart() {
    let (site, trees) = (Hastened::start(), [Sysfs::default(), Sysfs::default()]);
    let ports = [trees[0].add_adapter("mlx5_0", 0xa1), trees[1].add_adapter("mlx5_0", 0xb2)];
    let mut agents = trees.each_ref().map(|sysfs| Agent::start(&site.server.url, "n01", sysfs, &[]));
    // A port's descriptions are kept by their time, and this clock stands still unless it is moved.
    let mut errors = 0;
    wait_until("both hosts' changes", || {
        errors += 1;
        ports.iter().zip([0, 10_000]).for_each(|(port, base)| port.set("counters/symbol_error", base + errors));
        site.pass(15 * SECOND);
        !site.shared_names().is_empty()
    });
    let incident = site.shared_names().swap_remove(0);
    assert_eq!([&incident["summary"], &incident["state"]], ["Several agents report as n01", "firing"]);
    let description = incident["description"].as_str().unwrap();
    assert!(description.contains("0x0002c903000000a1, 0x0002c903000000b2"), "{description}");

    agents[1].process.kill();
    wait_until("the incident to resolve", || {
        site.pass(MINUTE);
        site.shared_names().iter().all(|incident| incident["state"] == "resolved")
    });
    assert_eq!(site.shared_names().len(), 1);
}

#[test]
fn restarts_and_a_late_backlog_are_no_second_host() {
    let site = Hastened::start();
    let send = |stream: i64, seq: i64, age: Millis| {
        let sent = site.server.clock.now();
        let batch = json!({"seq": seq, "time": sent - age, "since": sent - age - 10 * SECOND});
        let upload =
            json!({"version": 1, "stream": stream.to_string(), "host": "n01", "sent": sent, "batches": [batch]});
        assert_eq!(site.api.post("/ingest", &upload.to_string())["stored"], 1);
    };
    for step in 0..36 {
        site.pass(10 * SECOND);
        // Each run lasts a minute, while the backlog of one from before them all trickles in.
        send(1 + step / 6, 1 + step % 6, 0);
        send(0, 1 + step, 7 * MINUTE);
    }
    assert_eq!(site.shared_names(), [] as [Value; 0]);
    let began = site.server.clock.now();
    for step in 0..6 {
        site.pass(10 * SECOND);
        [6, 7].into_iter().for_each(|stream| send(stream, 7 + step, 0));
    }
    assert!(time_of(&site.shared_names()[0]["started"]) >= began);
}
