//! What sets one site apart: its fabric, how it is watched, and what its users run.

use fabricwatch_core::model::{HOUR, MINUTE, Millis, SECOND};
use fastrand::Rng;

use super::{any_magnitude, chance};
use crate::cluster::{AgentSetup, FatTree, Library, Monitoring, Pods, ProcessSight, Program, Technology};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// Static, and the server has the forwarding tables.
    Known,
    /// Static, and the server has only the cabling.
    NoTables,
    /// The server has the tables, and is told that packets need not follow them.
    Adaptive,
    /// Ethernet switches hash each flow to a path. The server has only the cabling.
    Ecmp,
}

/// A program, and how it is run at one site.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    pub program: Program,
    pub has_several_users: bool,
    /// Its jobs are called `NAME_run1`, `NAME_run2` and so on.
    pub is_numbered: bool,
    /// Its ranks' output never reaches the job's log.
    pub is_redirected: bool,
    pub hangs_on_loss: bool,
    pub hides_warnings: bool,
    pub watchdog: Millis,
    pub load: f64,
}

#[derive(Clone, Debug)]
pub struct Site {
    pub tree: FatTree,
    pub routing: Routing,
    pub monitoring: Monitoring,
    pub codes: Vec<Code>,
    /// Two jobs can have one host: each half of its adapters, or both its only one.
    pub shares_hosts: bool,
    /// How far local time is ahead of UTC.
    pub zone: Millis,
    pub(super) processes: ProcessSight,
}

const FAT_TREE: FatTree = FatTree::plain("n", 3, 24, 6, 3);
const GPU_POD: FatTree = FatTree {
    hosts: 16,
    rails: 8,
    by_rail: true,
    hosts_per_leaf: 8,
    spines: 2,
    technology: Technology::Ndr,
    ..FAT_TREE
};
/// Each with its weight.
const SHAPES: [(FatTree, usize); 8] = [
    (FAT_TREE, 4),
    (FatTree { hosts_per_leaf: 4, spines: 2, pods: Some(Pods { leaves: 3, cores_per_spine: 2 }), ..FAT_TREE }, 3),
    (FatTree { hosts: 18, rails: 2, by_rail: true, technology: Technology::Ndr, ..FAT_TREE }, 3),
    (FatTree { hosts: 16, rails: 2, hosts_per_leaf: 4, ..FAT_TREE }, 2),
    (GPU_POD, 4),
    (FatTree { technology: Technology::Roce, ..GPU_POD }, 2),
    (FatTree { rails: 2, technology: Technology::Roce, ..FAT_TREE }, 2),
    (FatTree { hosts: 288, hosts_per_leaf: 24, spines: 6, technology: Technology::Ndr, ..FAT_TREE }, 1),
];
/// A site of so many hosts gives most of them to one job.
pub(super) const LARGE: usize = 200;
const PROGRAMS: [&str; 12] = [
    "lattice-qcd",
    "protein-md",
    "seismic",
    "climate",
    "halo-solver",
    "pretrain",
    "combustion",
    "ocean",
    "finetune",
    "cosmology",
    "plasma",
    "crash-test",
];
pub(super) const USERS: [&str; 5] = ["user1", "user2", "user3", "user4", "user5"];

impl Code {
    fn draw(name: &'static str, tree: &FatTree, rng: &mut Rng) -> Code {
        let library = match chance(rng, if tree.rails == 8 || tree.hosts >= LARGE { 0.8 } else { 0.2 }) {
            true => Library::Nccl,
            false if tree.is_ethernet() => [Library::Ucx, Library::Ucx, Library::Libfabric][rng.usize(..3)],
            false => Library::ALL[rng.usize(..Library::ALL.len())],
        };
        let (user, ranks_per_host) = (USERS[rng.usize(..USERS.len())], rng.usize(1..=2).max(tree.rails));
        let hangs_on_loss = library == Library::Nccl && chance(rng, 0.6);
        Code {
            program: Program { name, user, library, ranks_per_host, uses_srun: library == Library::Nccl || rng.bool() },
            has_several_users: chance(rng, 0.3),
            is_numbered: chance(rng, 0.3),
            is_redirected: chance(rng, 0.08),
            hangs_on_loss,
            hides_warnings: hangs_on_loss && chance(rng, 0.7),
            watchdog: [2, 5, 10, 10][rng.usize(..4)] * MINUTE,
            load: any_magnitude(rng, 0.02, 0.45),
        }
    }
}

impl Site {
    pub(super) fn draw(rng: &mut Rng) -> Site {
        let lots: Vec<_> = SHAPES.into_iter().flat_map(|(tree, weight)| std::iter::repeat_n(tree, weight)).collect();
        let tree = lots[rng.usize(..lots.len())];
        let is_swept = !tree.is_ethernet() && chance(rng, 0.8);
        let routing = match chance(rng, if tree.technology == Technology::Ndr { 0.7 } else { 0.3 }) {
            _ if tree.is_ethernet() => Routing::Ecmp,
            true => Routing::Adaptive,
            false if is_swept || rng.bool() => Routing::Known,
            false => Routing::NoTables,
        };
        let processes =
            [ProcessSight::Off, ProcessSight::Polled, ProcessSight::Exact, ProcessSight::Exact][rng.usize(..4)];
        Site { shares_hosts: chance(rng, 0.4), ..Site::equip(tree, routing, is_swept, processes, rng) }
    }

    pub(super) fn equip(
        tree: FatTree,
        routing: Routing,
        is_swept: bool,
        processes: ProcessSight,
        rng: &mut Rng,
    ) -> Site {
        let agent = |_| {
            let size =
                if chance(rng, 0.15) { any_magnitude(rng, 500.0, 2.0 * HOUR as f64) as Millis } else { rng.i64(0..50) };
            let skew = if rng.bool() { size } else { -size };
            AgentSetup { skew, processes: if chance(rng, 0.04) { ProcessSight::Off } else { processes } }
        };
        let agents = (0..tree.hosts).map(agent).collect();
        let monitoring = Monitoring { interval: 5 * SECOND, agents, sweep: is_swept.then_some(30 * SECOND) };
        let codes = PROGRAMS.map(|name| Code::draw(name, &tree, rng)).into();
        let zone = [0, 0, 1, -7, 8][rng.usize(..5)] * HOUR;
        Site { tree, routing, monitoring, codes, shares_hosts: false, zone, processes }
    }

    pub(super) fn code_of(&self, program: Program) -> Code {
        *self.codes.iter().find(|code| code.program.name == program.name).expect("a site runs only its own programs")
    }

    /// The ways in which it can differ from another, each in a few words.
    pub fn traits(&self) -> [&'static str; 5] {
        let shape = match self.tree {
            FatTree { hosts: LARGE.., .. } => "fabric: hundreds of hosts",
            FatTree { rails: 8, .. } => "fabric: eight rails",
            FatTree { by_rail: true, .. } => "fabric: two rails",
            FatTree { pods: Some(_), .. } => "fabric: three tiers",
            _ => "fabric: two tiers",
        };
        let routing = match self.routing {
            Routing::Known => "routing: known",
            Routing::NoTables => "routing: no tables",
            Routing::Adaptive => "routing: adaptive",
            Routing::Ecmp => "routing: RoCE with ECMP",
        };
        let processes = match self.processes {
            ProcessSight::Off => "processes: unseen",
            ProcessSight::Polled => "processes: polled",
            ProcessSight::Exact => "processes: exact",
        };
        [
            shape,
            routing,
            if self.monitoring.sweep.is_some() { "switches: swept" } else { "switches: unswept" },
            processes,
            if self.shares_hosts { "hosts: shared" } else { "hosts: exclusive" },
        ]
    }
}
