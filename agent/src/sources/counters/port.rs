//! Reads one port: its state, rate and counters at every turn, and its other attributes now and then.

use super::netdev::ipoib_device;
use fabricwatch_core::model::LinkLayer;
use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use fabricwatch_core::model::{Counter, CounterMap, Gauge, PortInfo, PortName, PortState, Rate, Signal};

use super::attributes::Place;
use super::file::OpenFile;
use super::gauges;
use super::member::Member;
use super::netdev::Netdev;
use super::wiring::Wiring;
use crate::platform::pcie::PcieLink;
use crate::sources::READINGS_PER_RESCAN;

/// `counters_ext` is from vendor kernels; qib, and mlx4 in those, have `diag_counters`.
const FOLDERS: [&str; 4] = ["counters", "counters_ext", "hw_counters", "diag_counters"];
/// A PCIe link is trained as the host starts, and seldom again. The ends of tables are searched as seldom.
const READINGS_PER_FULL_RESCAN: u64 = 10 * READINGS_PER_RESCAN;

pub struct Port {
    name: PortName,
    place: Place,
    /// A device's own counters are reported once, with its first port.
    speaks_for_device: bool,
    state: OpenFile,
    rate: OpenFile,
    counters: BTreeMap<Counter, OpenFile>,
    /// The network device of a RoCE port, unless that is a bond.
    netdev: Option<Netdev>,
    /// The IPoIB device of an InfiniBand port, whose statistics alone show what FEC corrects.
    ipoib: Option<Netdev>,
    members: Vec<Member>,
    info: Arc<PortInfo>,
    readings: u64,
}

pub struct Sample {
    pub name: PortName,
    pub info: Arc<PortInfo>,
    pub counters: CounterMap<u64>,
    pub unreadable: usize,
    /// Empty in most readings.
    pub gauges: Vec<(&'static str, f64)>,
    /// The members of the bond under this port. They have the wire's counters.
    pub members: Vec<Sample>,
}

impl Sample {
    pub fn new(name: PortName, info: Arc<PortInfo>) -> Sample {
        Sample { name, info, counters: CounterMap::default(), unreadable: 0, gauges: Vec::new(), members: Vec::new() }
    }

    pub fn with_members(&self) -> impl Iterator<Item = &Sample> {
        std::iter::once(self).chain(&self.members)
    }
}

impl Port {
    pub fn new(name: PortName, place: Place, speaks_for_device: bool) -> Port {
        let (state, rate) = (OpenFile::new(place.port.join("state")), OpenFile::new(place.port.join("rate")));
        let (counters, info) = (BTreeMap::new(), Arc::default());
        Port {
            name,
            place,
            speaks_for_device,
            state,
            rate,
            counters,
            netdev: None,
            ipoib: None,
            members: Vec::new(),
            info,
            readings: 0,
        }
    }

    pub fn read(&mut self, after_event: bool) -> Sample {
        let state = self.state.read(|text| text.split(':').next()?.parse().ok());
        let state = state.map_or(PortState::Unknown, PortState::from_number);
        if state != self.info.state {
            // Some files fail only while the link is down.
            self.counters.values_mut().chain([&mut self.rate]).for_each(OpenFile::retry_soon);
        }
        let rate = self.rate.read(Rate::from_sysfs);
        // A device that fails to give its state will probably fail the other reads too, and log each failure.
        let period = READINGS_PER_RESCAN * if state == PortState::Unknown { 10 } else { 1 };
        // A device that has just appeared may still be adding files.
        let is_due = self.readings == 1 || self.readings.is_multiple_of(period);
        let has_changed = after_event || state != self.info.state || rate != self.info.rate;
        let is_rescan = is_due || has_changed;
        if is_rescan {
            // Reading the PCIe link can wake a sleeping device, but no device sleeps while its port is up.
            let is_pcie_due = !self.info.state.is_up() || self.readings.is_multiple_of(READINGS_PER_FULL_RESCAN);
            let pcie = if state.is_up() && is_pcie_due {
                PcieLink::narrowest(&self.place.device.join("device")).map(|link| link.current.into())
            } else {
                self.info.pcie
            };
            // An Ethernet port's GIDs come and go with its addresses, and leave gaps in their table.
            let is_routine = !has_changed
                && self.info.link_layer == LinkLayer::InfiniBand
                && !self.readings.is_multiple_of(READINGS_PER_FULL_RESCAN);
            self.info =
                Arc::new(PortInfo { state, rate, pcie, ..self.place.attributes(is_routine.then_some(&self.info)) });
            self.find_counters();
            // A port that is down may not name its network device, and that is when its counters matter most.
            if let Some(name) = self.info.netdev.clone() {
                self.find_netdevs(&name);
            } else if self.info.link_layer == LinkLayer::InfiniBand {
                let name = ipoib_device(&self.place.device, self.name.port);
                let held = self.ipoib.take().filter(|held| Some(&held.name) == name.as_ref());
                self.ipoib = held.or_else(|| Some(Netdev::open(&self.place.netdevs, name?)));
            }
        }
        let is_gauge_due = state != PortState::Unknown && self.readings.is_multiple_of(Gauge::READINGS_PER_SAMPLE);
        let gauges = if is_gauge_due { gauges::read(&self.place) } else { Vec::new() };
        self.readings += 1;
        let values = self.counters.iter_mut().filter_map(|(counter, file)| Some((*counter, file.read(number)?)));
        let mut counters: CounterMap<u64> = values.collect();
        let unreadable = self.counters.len() - counters.len();
        // The RDMA device counts the port's own traffic, which the network device would mix with TCP's.
        let of_wire = self.netdev.as_mut().map(Netdev::read).unwrap_or_default();
        let of_wire =
            of_wire.iter().filter(|(counter, _)| !matches!(counter.signal(), Signal::SentData | Signal::ReceivedData));
        of_wire.for_each(|(counter, value)| _ = counters.insert(counter, *value));
        let of_fec = self.ipoib.as_mut().map(Netdev::read).unwrap_or_default();
        // Firmware may list these and leave them empty.
        if of_fec.iter().any(|(counter, bits)| counter.signal() == Signal::ReceivedBits && *bits > 0) {
            of_fec
                .iter()
                .filter(|(it, _)| it.signal().is_of_fec())
                .for_each(|(it, value)| _ = counters.insert(it, *value));
        }
        let members = self.members.iter_mut().map(|member| member.read(&self.name, &self.info, is_rescan)).collect();
        Sample { name: self.name.clone(), info: Arc::clone(&self.info), counters, unreadable, gauges, members }
    }

    /// Looks again at what `netdev` is made of, and at which counters that has.
    fn find_netdevs(&mut self, netdev: &str) {
        let wiring = Wiring::of(&self.place, &self.name, netdev);
        // A bond that has lost all but one of its members is still a bond.
        let is_bond =
            wiring.is_bond || !self.members.is_empty() && !wiring.is_beside_others && wiring.devices != [netdev];
        let mut known: Vec<Netdev> =
            self.members.drain(..).map(|member| member.netdev).chain(self.netdev.take()).collect();
        let mut found = wiring.devices.into_iter().map(|name| {
            let held = known.iter().position(|held| held.name == name).map(|at| known.swap_remove(at));
            let mut netdev = held.unwrap_or_else(|| Netdev::open(&self.place.netdevs, name));
            netdev.forget_names();
            netdev
        });
        if is_bond {
            self.members = found.map(Member::new).collect();
        } else {
            self.netdev = found.next();
        }
        Arc::make_mut(&mut self.info).mac = self.netdev.as_ref().and_then(|own| own.mac.clone());
        if let Some(own) = self.netdev.as_ref().filter(|_| wiring.is_beside_others) {
            Arc::make_mut(&mut self.info).netdev = Some(own.name.clone());
        }
    }

    fn find_counters(&mut self) {
        let mut known = std::mem::take(&mut self.counters);
        let parents = [Some(&self.place.port), self.speaks_for_device.then_some(&self.place.device)];
        for folder in parents.into_iter().flatten().flat_map(|parent| FOLDERS.map(|name| parent.join(name))) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if let Some(counter) = entry.file_name().to_str().and_then(Counter::named) {
                    let file = || known.remove(&counter).unwrap_or_else(|| OpenFile::new(entry.path()));
                    self.counters.entry(counter).or_insert_with(file);
                }
            }
        }
        let has = |name| Counter::named(name).is_some_and(|whole| self.counters.contains_key(&whole));
        let repeats: Vec<_> = self.counters.keys().copied().filter(|it| it.spec().part_of.is_some_and(has)).collect();
        self.counters.retain(|counter, _| !repeats.contains(counter));
    }
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok()
}
