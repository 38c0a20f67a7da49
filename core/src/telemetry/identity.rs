//! Which known host an agent runs on. Names are not enough: one can gain a domain, and two hosts can share one.

use std::collections::BTreeSet;
use std::collections::HashMap;

use super::{Observations, Reporter};
use crate::model::{Guid, PortInfo, Time, short_name};
use crate::wire::Batch;

/// What tells one machine from another.
#[derive(Clone, Debug)]
pub struct Machine {
    guids: BTreeSet<Guid>,
    boot_id: Option<String>,

    simulated: bool,
}

impl Machine {
    /// `None` unless the batch describes a host and every port that it lists, as the first of a run does.
    pub fn described_by(batch: &Batch, simulated: bool) -> Option<Machine> {
        let info = batch.host.as_ref().filter(|info| !info.sweeps)?;
        let ports: Option<Vec<&PortInfo>> =
            batch.ports.iter().map(|port| Some(&port.snapshot.as_ref()?.info)).collect();
        Some(Machine { guids: guids_of(ports?), boot_id: info.boot_id.clone(), simulated })
    }

    fn of(name: &str, agent: &Reporter, seen: &Observations) -> Machine {
        let ports = seen.ports_of(name).filter_map(|(_, port)| Some(&port.versions.last()?.info));
        let boot_id = agent.versions.last().and_then(|(_, info)| info.boot_id.clone());
        Machine { guids: guids_of(ports), boot_id, simulated: agent.simulated }
    }

    fn has_adapters(&self) -> bool {
        !self.guids.is_empty()
    }

    fn is(&self, other: &Machine) -> bool {
        let is_same_boot =
            !self.has_adapters() && !other.has_adapters() && self.boot_id.is_some() && self.boot_id == other.boot_id;
        self.simulated == other.simulated && (is_same_boot || !self.guids.is_disjoint(&other.guids))
    }
}

/// The known hosts that some arriving agents could be, by short name.
#[derive(Default)]
pub struct Namesakes(HashMap<String, Vec<Namesake>>);

struct Namesake {
    name: String,
    machine: Machine,
    is_reporting: bool,
}

impl Namesakes {
    pub fn of<'a>(names: impl Iterator<Item = &'a str>, seen: &Observations, now: Time) -> Namesakes {
        let mut namesakes: HashMap<String, Vec<Namesake>> = names.map(|name| (short_name(name), Vec::new())).collect();
        for (name, agent) in seen.reporters.iter() {
            let short = short_name(name.split('~').next().unwrap_or(name));
            if let Some(found) = namesakes.get_mut(&short).filter(|_| !agent.sweeps()) {
                found.push(Namesake {
                    name: name.to_string(),
                    machine: Machine::of(name, agent, seen),
                    is_reporting: agent.is_reporting(now),
                });
            }
        }
        Namesakes(namesakes)
    }

    /// Chooses the name to store a machine's readings under, when its agent gives `name`.
    pub fn admit(&mut self, name: &str, machine: Machine) -> String {
        let short = short_name(name);
        let known = self.0.entry(short.clone()).or_default();
        let is_taken = known
            .iter()
            .any(|it| it.name == name && it.is_reporting && it.machine.has_adapters() && !machine.is(&it.machine));
        // A name that was generated for a clash is given up once the other host has stopped using the real one.
        let own = known.iter().filter(|it| machine.is(&it.machine) && (is_taken || !it.name.contains('~')));
        let name = match (own.map(|it| &it.name).min_by_key(|name| (name.len(), *name)), machine.guids.first()) {
            (Some(own), _) => own.clone(),
            (None, Some(guid)) if is_taken => format!("{short}~{:06x}", guid.0 & 0xff_ffff),
            _ => name.into(),
        };
        known.push(Namesake { name: name.clone(), machine, is_reporting: true });
        name
    }
}

/// The name to store readings under until their machine is described: a new name with a domain is most likely the known
/// host without one.
pub fn likely_name(name: &str, seen: &Observations) -> String {
    let bare = || Some(short_name(name)).filter(|bare| seen.reporters.contains_key(&**bare));
    (!seen.reporters.contains_key(name)).then(bare).flatten().unwrap_or_else(|| name.into())
}

fn guids_of<'a>(ports: impl IntoIterator<Item = &'a PortInfo>) -> BTreeSet<Guid> {
    ports.into_iter().filter_map(|port| port.guid).filter(|guid| guid.0 != 0).collect()
}
