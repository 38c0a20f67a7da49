//! Three hours of an agent's and a server's ordinary life, at 50 times the usual rate of reading.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fabricwatch_core::model::MINUTE;
use fabricwatch_tests::{Fate, Port, Procfs, Task, Usage};
use serde_json::json;
use tempfile::TempDir;

use crate::site::{Site, now, retry_exceeded};

const TICK: Duration = Duration::from_millis(200);
const TICKS_PER_MINUTE: u64 = 300;
/// What memory may gain from the second quarter of the run to the last.
const MOST_GROWTH_PERCENT: u64 = 10;

struct Life {
    site: Site,
    ports: Vec<Port>,
    procfs: Procfs,
    output: TempDir,
    jobs: u64,
}

impl Life {
    fn start() -> Life {
        let (procfs, output) = (Procfs::default(), TempDir::new().unwrap());
        let glob = format!("{}/*.out", output.path().display());
        let site = Site::start(&["--procfs", procfs.root().to_str().unwrap(), "--watch", &glob]);
        let verbs = site.sysfs.root().join("class/infiniband_verbs/uverbs0");
        fs::create_dir_all(&verbs).unwrap();
        fs::write(verbs.join("ibdev"), "mlx5_0\n").unwrap();
        let others = (1..8).map(|number| site.sysfs.add_adapter(&format!("mlx5_{number}"), number + 1));
        Life { ports: others.chain([site.port.clone()]).collect(), site, procfs, output, jobs: 0 }
    }

    fn tick(&mut self, tick: u64) {
        for (port, file) in self.ports.iter().flat_map(|port| [(port, "port_xmit_data"), (port, "port_rcv_data")]) {
            port.set(&format!("counters/{file}"), tick << 24);
        }
        let (rank, api) = (Task::new(100 + self.jobs as u32, "SLURM_PROCID=0"), self.site.server.client());
        match tick % TICKS_PER_MINUTE {
            0 => self.procfs.add(&rank),
            50 => self.site.relay.set(Fate::Lost),
            75 => self.site.relay.set(Fate::ReplyLost),
            100 => self.site.relay.set(Fate::Delivered),
            125 => drop(self.site.sysfs.add_adapter("mlx5_9", 9)),
            150 => self.site.sysfs.remove_device("mlx5_9"),
            175 => self.fail_a_job(&rank),
            _ => {}
        }
        if tick.is_multiple_of(25) {
            self.site.count_error();
            let pages = ["/metrics", "/", "/fabric", "/hosts/n01", "/jobs", "/cables"];
            assert_eq!(api.request("GET", pages[(tick / 25) as usize % pages.len()], &[], b"").unwrap().0, 200);
        }
    }

    fn fail_a_job(&mut self, rank: &Task) {
        self.jobs += 1;
        self.procfs.remove(rank);
        let log = |job| self.output.path().join(format!("slurm-{job}.out"));
        fs::write(log(self.jobs), retry_exceeded(0)).unwrap();
        _ = fs::remove_file(log(self.jobs - 1));
        let job = json!({"nodes": "n01", "started": now() - MINUTE / 2, "ended": now(), "exit_code": 1});
        self.site.server.client().put(&format!("/jobs/{}", self.jobs), &job);
    }
}

/// The first quarter is for caches to fill. Medians pass over what a request holds for a moment.
fn is_flat(program: &str, samples: &[Usage]) -> bool {
    let medians = |value: fn(&Usage) -> u64| {
        [1, 2, 3].map(|quarter| {
            let mut values: Vec<_> =
                samples.chunks(samples.len() / 4).nth(quarter).unwrap().iter().map(value).collect();
            values.sort_unstable();
            values[values.len() / 2]
        })
    };
    let (memory, descriptors, threads) =
        (medians(|it| it.anonymous_kib), medians(|it| it.descriptors), medians(|it| it.threads));
    println!(
        "{program}, in quarters 2 to 4: {memory:?} KiB of anonymous memory, {descriptors:?} descriptors, {threads:?} threads"
    );
    // A pool may open one more connection to the database, which is two files and a thread.
    memory[2] * 100 <= memory[0] * (100 + MOST_GROWTH_PERCENT)
        && descriptors[2] <= descriptors[0] + 2
        && threads[2] <= threads[0] + 2
}

#[test]
#[ignore = "make soak runs it"]
fn memory_and_descriptors_stay_flat() {
    let minutes: u64 =
        env::var("SOAK_MINUTES").map_or(180, |text| text.parse().expect("SOAK_MINUTES is a whole number"));
    let (mut life, began, mut samples) = (Life::start(), Instant::now(), (Vec::new(), Vec::new()));
    for tick in 0..minutes * TICKS_PER_MINUTE {
        life.tick(tick);
        let (agent, server) = (life.site.agent.process.usage(), life.site.server.process.usage());
        if tick.is_multiple_of(5 * TICKS_PER_MINUTE) {
            println!("minute {}: agent {agent:?}, server {server:?}", tick / TICKS_PER_MINUTE);
        }
        samples.extend([(agent, server)]);
        thread::sleep((TICK * (tick as u32 + 1)).saturating_sub(began.elapsed()));
    }
    let are_flat = [is_flat("agent", &samples.0), is_flat("server", &samples.1)];
    let changes = life.site.assert_each_reading_once();
    let api = life.site.server.client();
    assert_eq!([api.list("/jobs").len(), api.list("/processes?exited=true").len()], [life.jobs as usize; 2]);
    for job in 1..=life.jobs {
        assert_eq!(api.get(&format!("/jobs/{job}/diagnosis"))["errors"].as_array().unwrap().len(), 1, "job {job}");
    }
    assert_eq!(api.list("/hosts")[0]["losses"], json!([]));
    println!("{changes} changes and {} jobs were stored once", life.jobs);
    assert_eq!(are_flat, [true, true]);
}
