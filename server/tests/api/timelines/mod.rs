//! Faults as they unfold on a small cluster, and what a receiver is sent.

mod jobs;
mod links;
mod notifications;
mod pace;
mod queue;
mod silences;
mod views;
mod watchers;

use fabricwatch_core::model::*;
use fabricwatch_core::wire::{self, Batch, Recorder, Upload};
use serde_json::{Value, json};

use crate::alerts::{Deliveries, site_with_receiver};
use crate::site::{Agent, INTERVAL, Site};

const HOSTS_PER_LEAF: usize = 4;
const SPINE: u64 = 0xb1;

/// Hosts n1 to n4 are on leaf1, n5 to n8 on leaf2 and so on. Each leaf's port 9 leads to spine1.
struct Cluster {
    site: Site,
    deliveries: Deliveries,
    agents: Vec<Agent>,
    /// The numbers of the hosts whose agents send nothing.
    silent: Vec<usize>,
    sweeper: Option<Sweeper>,
}

fn leaf_of(host: usize) -> (usize, usize) {
    ((host - 1) / HOSTS_PER_LEAF + 1, (host - 1) % HOSTS_PER_LEAF + 1)
}

fn cabling(hosts: usize) -> String {
    let on_leaf =
        |leaf: usize, port: usize| (format!("SW {} {port} {:#x}", 1000 + leaf, 0xa000 + leaf), format!("leaf{leaf}"));
    let of_hosts = (1..=hosts).map(|host| {
        let (leaf, port) = leaf_of(host);
        (on_leaf(leaf, port), (format!("CA {host} 1 {:#x}", 0x1000 + host), format!("n{host} mlx5_0")))
    });
    let trunks =
        (1..=leaf_of(hosts).0).map(|leaf| (on_leaf(leaf, 9), (format!("SW 2000 {leaf} {SPINE:#x}"), "spine1".into())));
    let cables = of_hosts.chain(trunks).flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)]);
    cables.map(|(near, far)| format!("{} 4x HDR - {} ( '{}' - '{}' )\n", near.0, far.0, near.1, far.1)).collect()
}

impl Cluster {
    async fn of(hosts: usize) -> Cluster {
        let (site, deliveries) = site_with_receiver(0).await;
        site.ok("POST", "/api/v1/topology", cabling(hosts)).await;
        let agent = |host: usize| {
            let mut agent = Agent::new(&format!("n{host}"));
            (agent.info.guid, agent.info.lid) = (Some(Guid(0x1000 + host as u64)), Some(host as u32));
            agent.info.rate = Rate::from_lanes(4, "HDR");
            agent
        };
        let agents = (1..=hosts).map(agent).collect();
        let mut cluster = Cluster { site, deliveries, agents, silent: Vec::new(), sweeper: None };
        for host in 1..=hosts {
            cluster.boot(host, "first").await;
        }
        cluster.run(INTERVAL).await;
        cluster
    }

    async fn swept(hosts: usize) -> Cluster {
        let mut cluster = Cluster { sweeper: Some(Sweeper::of(hosts)), ..Cluster::of(hosts).await };
        cluster.run(INTERVAL).await;
        cluster
    }

    fn now(&self) -> Time {
        self.site.clock.now()
    }

    fn configure(&self, text: &str) -> anyhow::Result<()> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        self.site.app.reload(file.path())
    }

    async fn report_with(&mut self, host: usize, rises: &[(&str, u64)], adjust: impl FnOnce(&mut Batch)) {
        let mut batch = self.agents[host - 1].read(self.site.clock.now(), rises);
        adjust(&mut batch);
        self.site.upload(&self.agents[host - 1], &[batch]).await;
    }

    async fn report(&mut self, host: usize, rises: &[(&str, u64)]) {
        self.report_with(host, rises, |_| {}).await;
    }

    async fn boot(&mut self, host: usize, id: &str) {
        self.boot_with_spool(host, id, Some("kept")).await;
    }

    async fn boot_with_spool(&mut self, host: usize, id: &str, spool: Option<&str>) {
        let info = HostInfo {
            boot_id: Some(id.into()),
            spool_id: spool.map(String::from),
            interval_ms: INTERVAL,
            ..HostInfo::default()
        };
        self.silent.retain(|silent| *silent != host);
        self.report_with(host, &[], |batch| (batch.host, batch.since) = (Some(info), None)).await;
    }

    async fn raise(&mut self, host: usize, kind: AsyncEvent, rises: &[(&str, u64)]) {
        let event = Event { port: kind.is_port_event().then_some(1), ..Event::new(self.now(), "mlx5_0", kind) };
        self.report_with(host, rises, |batch| batch.events.push(event)).await;
    }

    /// Its agent tells of it at once, and any sweeper at its next sweep.
    async fn set_link(&mut self, host: usize, state: PortState) {
        self.site.clock.set(self.now() + 1);
        self.agents[host - 1].info.state = state;
        self.sweeper.iter_mut().for_each(|sweeper| sweeper.set_link(host, state));
        match state {
            PortState::Down => self.raise(host, AsyncEvent::PORT_ERR, &[("link_downed", 1)]).await,
            _ => self.raise(host, AsyncEvent::PORT_ACTIVE, &[]).await,
        }
    }

    /// Lets this long pass, and has every watcher report.
    async fn step(&mut self, length: Millis) {
        self.site.clock.set(self.now() + length);
        for host in 1..=self.agents.len() {
            if !self.silent.contains(&host) {
                self.report(host, &[]).await;
            }
        }
        if let Some(sweeper) = self.sweeper.as_mut().filter(|sweeper| !sweeper.is_silent) {
            let batches = vec![sweeper.read(self.site.clock.now())];
            let (stream, host, sent) = ("sweeps".into(), "sweep@head".into(), self.site.clock.now());
            let upload =
                Upload { version: wire::VERSION, stream, host, simulated: false, sent, oldest_seq: 0, batches };
            self.site.ok("POST", wire::PATH, json!(upload).to_string()).await;
        }
        self.site.app.run_due_tasks().await.unwrap();
    }

    /// Long stretches go by in longer steps.
    async fn run(&mut self, length: Millis) {
        let step = if length > MINUTE { 6 * INTERVAL } else { INTERVAL };
        for _ in 0..length / step {
            self.step(step).await;
        }
    }

    async fn start_job(&self, id: &str, nodes: &str) -> Time {
        let job = json!({"name": "solver", "nodes": nodes, "started": self.now()});
        self.site.ok("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
        self.now()
    }

    /// Each notification's name, or `resolved`.
    fn sent(&self) -> Vec<String> {
        let name = |alert: &Value| {
            if alert["status"] == "firing" { &alert["labels"]["alertname"] } else { &alert["status"] }.clone()
        };
        self.deliveries.lock().iter().map(|payload| name(&payload["alerts"][0]).as_str().unwrap().to_owned()).collect()
    }

    /// A label or annotation of the latest notification. Empty if it has none.
    fn last(&self, name: &str) -> String {
        let alert = self.deliveries.lock().last().unwrap()["alerts"][0].clone();
        alert["labels"][name].as_str().or(alert["annotations"][name].as_str()).unwrap_or_default().to_owned()
    }

    async fn only_incident(&self) -> Value {
        let incidents = self.site.get("/api/v1/incidents").await;
        assert_eq!(incidents["total"], 1, "{incidents:#}");
        incidents["items"][0].clone()
    }
}

const NOTHING: [&str; 0] = [];

/// Reads the leaves' ports to hosts, and the spine's.
#[derive(Default)]
struct Sweeper {
    /// By switch and port.
    ports: std::collections::BTreeMap<(u64, usize), PortInfo>,
    failure: Option<&'static str>,
    is_silent: bool,
    recorder: Recorder,
    last: Option<Time>,
    seq: u64,
}

impl Sweeper {
    fn of(hosts: usize) -> Sweeper {
        let mut sweeper = Sweeper::default();
        for host in 1..=hosts {
            sweeper.set_link(host, PortState::Active);
            sweeper.ports.entry((SPINE, leaf_of(host).0)).or_default().state = PortState::Active;
        }
        sweeper
    }

    fn set_link(&mut self, host: usize, state: PortState) {
        let (leaf, port) = leaf_of(host);
        self.ports.entry((0xa000 + leaf as u64, port)).or_default().state = state;
    }

    fn read(&mut self, time: Time) -> Batch {
        let (since, counters) =
            (self.last.replace(time), [(Counter::named("symbol_error").unwrap(), 0)].into_iter().collect());
        let ports = self.ports.iter().filter_map(|((switch, port), info)| {
            self.recorder.record(&PortName::new(Guid(*switch).to_string(), *port as u32), info, &counters, since, time)
        });
        let ports = ports.collect();
        let state = if self.failure.is_some() { SourceState::Failing } else { SourceState::Working };
        let sources = vec![SourceStatus { name: "sweep".into(), state, reason: self.failure.map(String::from) }];
        let host = Some(HostInfo { sweeps: true, interval_ms: INTERVAL, sources, ..HostInfo::default() });
        self.seq += 1;
        Batch { seq: self.seq, time, since, host, ports, ..Batch::default() }
    }
}
