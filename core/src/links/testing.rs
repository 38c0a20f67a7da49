//! A small site for tests: hosts `n1`… three to a leaf, under two spines, each with an agent that reads every 5 s.

use std::collections::BTreeMap;

use super::Fabric;
use crate::model::*;
use crate::telemetry::{Flow, Observations, PortFlows};
use crate::topology::{Cable, CableEnd, Cabling, NodeKind, Routes};
use crate::wire::{Batch, Recorder};

const INTERVAL: Millis = 5 * SECOND;

pub struct Site {
    pub cabling: Cabling,
    pub routes: Routes,
    pub seen: Observations,
    pub flows: PortFlows,
    pub now: Time,
    agents: BTreeMap<String, Agent>,
}

#[derive(Default)]
struct Agent {
    info: HostInfo,
    ports: Vec<(PortInfo, CounterMap<u64>)>,
    recorder: Recorder,
    last_reading: Option<Time>,
    silent: bool,
}

impl Site {
    pub fn new(hosts: usize, rails: usize) -> Site {
        Site::with_ports(hosts, rails, |_, _, _| {})
    }

    /// Host `nH` has, on rail R, the device `mlx5_R`, the LID 100(R+1)+H and the address 10.0.0.H.
    pub fn with_ports(hosts: usize, rails: usize, adjust: impl Fn(usize, usize, &mut PortInfo)) -> Site {
        let switch = |name: &str, number: usize, port: usize| {
            let guid = Guid(if name == "leaf" { 0xa000 } else { 0xb000 } + number as u64);
            CableEnd::new(NodeKind::Switch, guid, port as u32, &format!("{name}{number}"))
        };
        let rate = Rate::from_lanes(4, "HDR");
        let (mut cables, mut agents) = (Vec::new(), BTreeMap::new());
        for host in 1..=hosts {
            let addresses = vec![[10, 0, 0, host as u8].into()];
            let info = HostInfo {
                boot_id: Some("boot".into()),
                spool_id: Some("spool".into()),
                interval_ms: INTERVAL,
                addresses,
                ..HostInfo::default()
            };
            let mut agent = Agent { info, ..Agent::default() };
            for rail in 0..rails {
                let (guid, lid) = (Guid((0x100 + host * 16 + rail) as u64), Some((100 * (rail + 1) + host) as u32));
                let adapter =
                    CableEnd { lid, ..CableEnd::new(NodeKind::Adapter, guid, 1, &format!("n{host} mlx5_{rail}")) };
                cables.push(Cable::new(
                    [adapter, switch("leaf", host.div_ceil(3), (host - 1) % 3 + 1 + 10 * rail)],
                    rate.clone(),
                ));
                let (state, link_layer, pkeys) = (PortState::Active, LinkLayer::InfiniBand, vec![0xffff]);
                let mut info = PortInfo {
                    state,
                    link_layer,
                    pkeys,
                    guid: Some(guid),
                    lid,
                    rate: rate.clone(),
                    ..PortInfo::default()
                };
                adjust(host, rail, &mut info);
                agent.ports.push((info, Counter::all().map(|counter| (counter, 0)).collect()));
            }
            agents.insert(format!("n{host}"), agent);
        }
        for (leaf, spine) in (1..=hosts.div_ceil(3)).flat_map(|leaf| [(leaf, 1), (leaf, 2)]) {
            cables.push(Cable::new([switch("leaf", leaf, 30 + spine), switch("spine", spine, leaf)], rate.clone()));
        }
        let mut site = Site {
            cabling: Cabling { cables },
            routes: Routes::default(),
            seen: Observations::default(),
            flows: PortFlows::default(),
            now: Time(1_800_000_000_000),
            agents,
        };
        site.pass(2 * INTERVAL);
        site
    }

    /// RoCE hosts with no topology. Port 0 of each is the RDMA port `mlx5_0`, over a bond of `eth1` and `eth2`.
    pub fn with_bonds(hosts: usize, adjust: impl Fn(usize, usize, &mut PortInfo)) -> Site {
        let mut site = Site::with_ports(hosts, 3, |host, port, info| {
            (info.link_layer, info.lid, info.guid) = (LinkLayer::Ethernet, None, None);
            info.netdev = Some(if port == 0 { "bond0".into() } else { format!("eth{port}") });
            info.bond = (port > 0).then(|| BondMembership { rdma_port: PortName::new("mlx5_0", 1), in_use: true });
            adjust(host, port, info);
        });
        site.cabling.cables.clear();
        site
    }

    pub fn fabric(&self) -> Fabric {
        Fabric::build(&self.cabling, &self.seen, self.now).with_routes(self.routes.clone().into(), None)
    }

    /// Fills the forwarding tables, so that traffic for host `nH` goes by the spine that `spine` gives for H.
    pub fn route(&mut self, spine: impl Fn(usize) -> usize) {
        let mut tables: BTreeMap<Guid, Vec<u8>> = BTreeMap::new();
        let host_cables = self.cabling.cables.iter().filter(|cable| cable.ends[0].kind == NodeKind::Adapter);
        for Cable { ends: [adapter, leaf], .. } in host_cables {
            let lid = adapter.lid.unwrap() as usize;
            for switch in self.cabling.cables.iter().map(|cable| cable.ends[1].node) {
                let port = match switch.0 {
                    _ if switch == leaf.node => leaf.port as usize,
                    0xb000.. => leaf.node.0 as usize - 0xa000,
                    _ => 30 + spine(lid % 100),
                };
                tables.entry(switch).or_insert_with(|| vec![Routes::NO_PORT; 1000])[lid] = port as u8;
            }
        }
        self.routes = tables.into_iter().collect();
    }

    fn agent(&mut self, host: &str) -> &mut Agent {
        self.agents.get_mut(host).unwrap()
    }

    /// Lets time pass, with a reading from each agent at the start and the end of it.
    pub fn pass(&mut self, length: Millis) {
        for step in [length - INTERVAL, INTERVAL].into_iter().filter(|step| *step > 0) {
            self.now = self.now + step;
            for (host, agent) in self.agents.iter_mut().filter(|(_, agent)| !agent.silent) {
                let (time, since) = (self.now, agent.last_reading.replace(self.now));
                let readings = agent.ports.iter().enumerate().filter_map(|(rail, (info, counters))| {
                    let device = if info.bond.is_some() { format!("eth{rail}") } else { format!("mlx5_{rail}") };
                    agent.recorder.record(&PortName::new(device, 1), info, counters, since, time)
                });
                let ports = readings.collect();
                let host_info = since.is_none().then(|| agent.info.clone());
                self.seen.add_batch(host, &Batch { time, since, host: host_info, ports, ..Batch::default() });
            }
        }
    }

    /// Raises counters, and lets the next reading see it.
    pub fn count(&mut self, host: &str, rail: usize, rises: &[(&str, u64)]) {
        let counters = &mut self.agent(host).ports[rail].1;
        for (name, amount) in rises {
            let counter = Counter::named(name).unwrap();
            counters.insert(counter, counters.get(counter).unwrap() + amount);
        }
        self.pass(INTERVAL);
    }

    /// Leaves the port with these counters only, at these totals.
    pub fn set_counters(&mut self, host: &str, rail: usize, totals: &[(&str, u64)]) {
        self.agent(host).ports[rail].1 =
            totals.iter().map(|(name, total)| (Counter::named(name).unwrap(), *total)).collect();
        self.pass(INTERVAL);
    }

    pub fn change(&mut self, host: &str, rail: usize, edit: impl FnOnce(&mut PortInfo)) {
        edit(&mut self.agent(host).ports[rail].0);
        self.pass(INTERVAL);
    }

    pub fn event(&mut self, host: &str, rail: usize, kind: AsyncEvent) {
        let event =
            Event { port: kind.is_port_event().then_some(1), ..Event::new(self.now, format!("mlx5_{rail}"), kind) };
        self.seen.reporter_mut(host).add_event(event);
    }

    pub fn pull_cable(&mut self, host: &str, rail: usize) {
        self.event(host, rail, AsyncEvent::PORT_ERR);
        self.agent(host).ports[rail].0.state = PortState::Down;
        self.count(host, rail, &[("link_downed", 1)]);
    }

    /// Lets whole minutes pass, in each of which every port receives this many packets.
    pub fn carry(&mut self, minutes: usize, received_packets: u64) {
        for _ in 0..minutes {
            let flow = Flow { watched_ms: MINUTE as u64, received_packets, ..Flow::default() };
            let span = Span::new(self.now, self.now + MINUTE);
            self.flows.extend(self.seen.ports.keys().map(|port| (*port, span, flow)));
            self.pass(MINUTE);
        }
    }

    /// Starts rank H-1 of the job on each host `nH`, with the pid 100+H, and has the agents watch processes.
    pub fn start_ranks(&mut self, job: &str) {
        for (rank, (host, agent)) in (0..).zip(&mut self.agents) {
            agent.info.sources =
                vec![SourceStatus { name: Process::SOURCE.into(), state: SourceState::Working, reason: None }];
            let reporter = self.seen.reporter_mut(host);
            reporter.add_version(self.now, agent.info.clone().into());
            let (job, program) = (Some(job.into()), Some("a.out".into()));
            reporter.add_process(Process {
                pid: 101 + rank,
                started: self.now,
                job,
                rank: Some(rank),
                program,
                ..Process::default()
            });
        }
    }

    pub fn end_rank(&mut self, host: &str, after: Millis, manner: ExitKind) {
        let exit = Exit { span: Span::at(self.now + after), manner: Some(manner) };
        self.seen.reporter_mut(host).processes[0].exit = Some(exit);
    }

    pub fn silence(&mut self, host: &str) {
        self.agent(host).silent = true;
    }

    pub fn resume(&mut self, host: &str) {
        self.agent(host).silent = false;
    }

    /// The agent's next start finds no spool.
    pub fn lose_spool(&mut self, host: &str) {
        self.agent(host).info.spool_id = Some(format!("spool of {}", self.now));
    }

    pub fn reboot(&mut self, host: &str, downtime: Millis) {
        self.silence(host);
        self.pass(downtime);
        let boot_id = Some(format!("boot at {}", self.now));
        let agent = self.agent(host);
        (agent.info.boot_id, agent.recorder, agent.last_reading, agent.silent) =
            (boot_id, Recorder::default(), None, false);
        self.pass(INTERVAL);
    }
}
