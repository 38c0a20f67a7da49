//! Puts snapshots in order, groups them into runs, and joins what they say of each port.

use crate::model::DAY;
use crate::topology::Cable;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::formats::Format;
use super::snapshot::{PortKey, Reading, Snapshot};
use crate::model::{CounterMap, HOUR, Millis, Rate, Time, short_name};
use crate::physical::{Module, mlxlink};
use crate::topology::{Cabling, NodeId, NodeKind};

/// Two reports of mlxlink that are closer than this, in seconds, may be of the two ends of one cable.
const LEAST_APART: f64 = 60.0;

/// Only the last two runs are compared, and each may have several reports of ibqueryerrors.
const REPORTS_COMPARED: usize = 8;

#[derive(Default)]
pub(super) struct Site {
    pub cabling: Cabling,
    /// As it was before the last run that has cables. Empty if only one has.
    pub earlier_cabling: Cabling,
    pub ports: BTreeMap<PortKey, Port>,
    /// The last run in which each port had a cable.
    pub cabled_in: HashMap<PortKey, usize>,
    /// How many ports were read and not listed, in reports that no cabling goes with.
    pub unlisted_ports: usize,
    /// The last run that read error counters.
    pub last_counted_run: usize,
    pub has_unrelated_runs: bool,
}

/// The latest that is known of a port, and how that differs from the run before.
#[derive(Default)]
pub(super) struct Port {
    pub now: Reading,
    /// The run that gave its state.
    pub state_run: usize,
    counted_at: Option<Time>,
    /// The run that gave its error counters.
    pub counted_run: Option<usize>,
    module_at: Option<Time>,
    /// A counter fell between the runs, and its node did not restart.
    pub was_cleared: bool,
    /// The totals that a clearing or a restart took away.
    pub lost_counts: CounterMap<u64>,
    pub rise: Option<Rise>,
    pub earlier_module: Option<Module>,
    pub earlier_rate: Option<Rate>,
    pub was_up: bool,
}

pub(super) struct Rise {
    pub amounts: CounterMap<u64>,
    /// The time between the runs, if the files tell it.
    pub over: Option<Millis>,
}

impl Site {
    pub fn of(mut snapshots: Vec<Snapshot>) -> Site {
        identify_by_serial(&mut snapshots);
        let (mut site, mut runs) = (Site::default(), runs(snapshots));
        for (number, run) in runs.iter_mut().enumerate() {
            site.add_cables(number, run);
        }
        site.add_unlisted(&mut runs);
        let sockets = site.sockets_by_other_keys();
        for (number, run) in runs.into_iter().enumerate() {
            let (time, mut readings) = (run[0].time, BTreeMap::<PortKey, Reading>::new());
            for (key, reading) in run.into_iter().flat_map(|snapshot| snapshot.ports) {
                let key = sockets.get(&spelling(&key)).cloned().flatten().unwrap_or(key);
                readings.entry(key).or_default().add(reading, true);
            }
            readings
                .into_iter()
                .for_each(|(key, reading)| site.ports.entry(key).or_default().add(number, time, reading));
        }
        let counted = site.ports.values().filter_map(|port| port.counted_run);
        site.last_counted_run = counted.max().filter(|_| !site.has_unrelated_runs).unwrap_or(0);
        site
    }

    fn add_cables(&mut self, number: usize, run: &mut [Snapshot]) {
        // ibqueryerrors names only some links, and leaves the kind of their far ends to be guessed.
        let is_survey = |snapshot: &Snapshot| snapshot.format != Format::Ibqueryerrors && !snapshot.cables.is_empty();
        let known: HashSet<NodeId> = self.cabled_in.keys().filter_map(node).collect();
        if run.iter().any(is_survey) && !known.is_empty() {
            let mut ends = run.iter().flat_map(|snapshot| &snapshot.cables).flat_map(|cable| &cable.ends);
            match ends.any(|end| known.contains(&end.node)) {
                true => self.earlier_cabling = self.cabling.clone(),
                false => self.has_unrelated_runs = true,
            }
        }
        for snapshot in run.iter_mut().filter(|snapshot| !snapshot.cables.is_empty()) {
            let (is_survey, mut cables) = (is_survey(snapshot), std::mem::take(&mut snapshot.cables));
            if !snapshot.is_complete {
                // A file that is cut names some far ends without their GUIDs. Those are the known cables.
                let described = |cable: &Cable, at: usize| {
                    (cable.ends[at].socket(), cable.ends[1 - at].description.clone(), cable.ends[1 - at].port)
                };
                let held: HashSet<_> =
                    self.cabling.cables.iter().flat_map(|it| [described(it, 0), described(it, 1)]).collect();
                cables.retain(|it| {
                    !(0..2).any(|at| {
                        !known.is_empty() && !known.contains(&it.ends[1 - at].node) && held.contains(&described(it, at))
                    })
                });
            }
            if is_survey {
                self.cabled_in.extend(cables.iter().flat_map(|cable| cable.sockets()).map(|it| (key(it), number)));
            } else {
                cables.retain(|cable| cable.sockets().iter().all(|socket| !self.cabled_in.contains_key(&key(*socket))));
            }
            self.cabling = self.cabling.updated(cables, snapshot.is_complete, Time::default());
        }
    }

    /// A port that ibqueryerrors read and did not list has counted nothing. Its summary does not name those ports, so
    /// that holds only where the report is of the same fabric as the other files, and large enough to cover it.
    fn add_unlisted(&mut self, runs: &mut [Vec<Snapshot>]) {
        let ends = self.cabling.cables.iter().filter(|it| it.missing_since.is_none()).flat_map(|cable| &cable.ends);
        let surveyed = Vec::from_iter(ends.filter(|end| self.cabled_in.contains_key(&key(end.socket()))));
        let mut reports = Vec::from_iter(runs.iter_mut().flatten().filter(|it| it.format == Format::Ibqueryerrors));
        let listed = Vec::from_iter(reports.iter().map(|report| {
            let counted = report.ports.iter().filter(|(_, reading)| !reading.counters.is_empty());
            let ports: BTreeMap<_, _> =
                counted.map(|(key, reading)| (key.clone(), (reading.end.clone(), reading.kind))).collect();
            (report.unlisted.as_ref().map(|(checked, _)| *checked), ports)
        }));
        let cabled_nodes: HashSet<NodeId> = surveyed.iter().map(|end| end.node).collect();
        for (at, report) in reports.iter_mut().enumerate().rev().take(REPORTS_COMPARED) {
            let Some((checked, zeros)) = report.unlisted.take() else { continue };
            let own = &listed[at].1;
            let nodes: HashSet<NodeId> = own.keys().filter_map(node).collect();
            let covers_cabling = !surveyed.is_empty() && checked >= surveyed.len() && nodes.is_subset(&cabled_nodes);
            // With --switch it reads no adapters, and its output does not say so.
            let switches = surveyed.iter().filter(|end| covers_cabling && end.kind == NodeKind::Switch);
            let is_of_same_fabric = |(size, ports): &&(Option<usize>, BTreeMap<PortKey, _>)| {
                let is_alike = (own.is_empty() || ports.is_empty()) && *size == Some(checked);
                is_alike || ports.keys().filter_map(node).any(|node| nodes.contains(&node))
            };
            let of_others = listed.iter().filter(is_of_same_fabric).flat_map(|(_, ports)| ports);
            let of_others = of_others.map(|(key, (end, kind))| {
                (key.clone(), Reading { end: end.clone(), kind: *kind, ..Reading::default() })
            });
            let unlisted =
                switches.map(|end| Reading::of(end)).chain(of_others).filter(|(key, _)| !own.contains_key(key));
            report.ports.extend(unlisted.map(|(key, reading)| (key, Reading { counters: zeros.clone(), ..reading })));
            if !covers_cabling && self.unlisted_ports == 0 {
                self.unlisted_ports = checked.saturating_sub(own.len());
            }
        }
    }

    /// Cabled ports by their LIDs and devices. `None` where two have the same.
    fn sockets_by_other_keys(&self) -> HashMap<PortKey, Option<PortKey>> {
        let mut sockets = HashMap::new();
        for end in self.cabling.cables.iter().flat_map(|cable| &cable.ends) {
            let device = end.description.split_once(' ').filter(|_| end.kind == NodeKind::Adapter && end.port == 1);
            let device = device.map(|(host, device)| PortKey::Device(short_name(host), device.into()));
            for other in end.lid.map(|lid| PortKey::Lid(lid, end.port)).into_iter().chain(device) {
                sockets.entry(other).and_modify(|shared| *shared = None).or_insert(Some(key(end.socket())));
            }
        }
        sockets
    }
}

pub(super) fn key((node, port): (NodeId, u32)) -> PortKey {
    PortKey::Socket(node, port)
}

fn node(key: &PortKey) -> Option<NodeId> {
    if let PortKey::Socket(node, _) = key { Some(*node) } else { None }
}

fn spelling(key: &PortKey) -> PortKey {
    if let PortKey::Device(host, device) = key {
        PortKey::Device(short_name(host), device.clone())
    } else {
        key.clone()
    }
}

/// A new run begins at another time or, where the files state none, in another folder. It also begins where a tool reads
/// the same thing again, unless that tool has a folder for each run, in which it may have run with several options.
fn runs(snapshots: Vec<Snapshot>) -> Vec<Vec<Snapshot>> {
    let mut folders = HashMap::<Format, HashSet<String>>::new();
    for snapshot in snapshots.iter().filter(|it| it.time.is_none() && !it.format.is_of_one_host()) {
        folders.entry(snapshot.format).or_default().insert(snapshot.folder.clone());
    }
    // Those with a time are sorted among themselves, and the others keep their places.
    let has_time = Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.time.is_some()));
    let (mut dated, undated): (Vec<_>, Vec<_>) = snapshots.into_iter().partition(|snapshot| snapshot.time.is_some());
    dated.sort_by_key(|snapshot| snapshot.time);
    let (mut dated, mut undated) = (dated.into_iter(), undated.into_iter());
    let (mut runs, mut read) = (Vec::<Vec<Snapshot>>::new(), HashSet::new());
    for snapshot in has_time.into_iter().filter_map(|has_time| if has_time { dated.next() } else { undated.next() }) {
        let subjects = subjects(&snapshot);
        let goes_on = |first: &Snapshot| {
            let is_by_folder = folders.get(&snapshot.format).is_some_and(|folders| folders.len() > 1);
            let is_alike = first.time == snapshot.time && (first.time.is_some() || first.folder == snapshot.folder);
            is_alike && (is_by_folder && first.time.is_none() || read.is_disjoint(&subjects))
        };
        match runs.last_mut().filter(|run| goes_on(&run[0])) {
            Some(run) => run.push(snapshot),
            None => {
                read.clear();
                runs.push(vec![snapshot]);
            }
        }
        read.extend(subjects);
    }
    runs.iter_mut().for_each(|run| run.sort_by_key(|snapshot| snapshot.format));
    runs
}

/// What a snapshot read. One tool's files differ in whether they have a port's counters, and in their width.
fn subjects(snapshot: &Snapshot) -> HashSet<(Format, Option<PortKey>, Option<bool>)> {
    let of_port = |(key, reading): &(PortKey, Reading)| {
        let is_wide = reading.counters.iter().map(|(_, count)| count.is_only_wide()).min();
        (snapshot.format, Some(key.clone()), is_wide)
    };
    let cabled = snapshot.cables.iter().map(|cable| (snapshot.format, Some(key(cable.sockets()[0])), None));
    let whole = (snapshot.format == Format::Ibqueryerrors).then_some((snapshot.format, None, None));
    snapshot.ports.iter().map(of_port).chain(cabled).chain(whole).collect()
}

/// mlxlink does not name its port. A report is of an earlier one's port if the module is the same and every count has
/// gone on from there.
fn identify_by_serial(snapshots: &mut [Snapshot]) {
    let mut last = HashMap::<String, (PortKey, mlxlink::Report)>::new();
    for (key, reading) in snapshots.iter_mut().flat_map(|snapshot| &mut snapshot.ports) {
        let (PortKey::Anonymous(..), Some(report)) = (&*key, &reading.report) else { continue };
        let Some(module) = report.measurement.module.as_ref().filter(|it| !it.serial.is_empty()) else { continue };
        let earlier =
            last.get(&module.serial).filter(|(_, earlier)| seconds_between(earlier, report) >= Some(LEAST_APART));
        earlier.into_iter().for_each(|(earlier, _)| *key = earlier.clone());
        last.insert(module.serial.clone(), (key.clone(), (**report).clone()));
    }
}

fn seconds_between(earlier: &mlxlink::Report, later: &mlxlink::Report) -> Option<f64> {
    Some(later.counts.as_ref()?.since(earlier.counts.as_ref()?)?.seconds)
}

impl Port {
    pub fn is_module_old(&self) -> bool {
        self.counted_at.zip(self.module_at).is_some_and(|(counted, read)| counted - read > DAY)
    }

    fn add(&mut self, run: usize, time: Option<Time>, mut later: Reading) {
        let mut over = time.zip(self.counted_at).map(|(now, then)| now - then).filter(|over| *over > 0);
        if let Some((earlier, report)) = self.now.report.as_deref().zip(later.report.as_deref()) {
            over = seconds_between(earlier, report).map(|seconds| (seconds * 1000.0) as Millis);
            // A short time without errors does not clear a link.
            let recent = report.since(Some(earlier));
            if recent.ber.raw.is_some() && (over >= Some(HOUR) || recent.ber.raw > later.measurement.ber.raw) {
                later.measurement = recent;
            }
        }
        let has_errors =
            |reading: &Reading| reading.counters.iter().any(|(counter, _)| counter.signal().is_link_error());
        // The earlier totals stay, with their own uptime. mlxlink counts link downs from another start than they do.
        if has_errors(&self.now) && (later.report.is_some() || !has_errors(&later)) {
            (later.counters, later.uptime) = Default::default();
        }
        if !later.counters.is_empty() {
            let is_restarted = later.uptime.zip(over.or(self.now.uptime)).is_some_and(|(uptime, least)| uptime < least);
            self.lost_counts = later.counters.fallen_from(&self.now.counters);
            self.was_cleared = !is_restarted && !self.lost_counts.is_empty();
            // With no times, a fall may only mean that the runs are in the wrong order.
            let is_comparable = !self.now.counters.is_empty() && (!self.was_cleared || over.is_some());
            self.rise = is_comparable.then(|| match is_restarted {
                true => Rise { amounts: later.counters.values(), over: later.uptime },
                false => Rise { amounts: later.counters.since(&self.now.counters), over },
            });
            (self.counted_at, self.counted_run) = (time, has_errors(&later).then_some(run));
            later.uptime = later.uptime.filter(|_| !self.was_cleared);
            if is_restarted {
                self.now.counters = Default::default();
            }
        }
        if later.measurement.module.is_some() {
            (self.earlier_module, self.module_at) = (self.now.measurement.module.take(), time);
        }
        if later.state.is_some() {
            let earlier = self.now.state.take().filter(|state| state.logical.is_up());
            (self.state_run, self.was_up, self.earlier_rate) = (run, earlier.is_some(), earlier.and_then(|it| it.rate));
        }
        self.now.add(later, false);
    }
}
