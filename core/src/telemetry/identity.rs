//! Which known host an agent runs on. Names are not enough: one can gain a domain, and two hosts can share one.

use std::collections::BTreeSet;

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

    /// The name to store this machine's readings under, when its agent gives `name` at `time`. `arriving` has the
    /// machines that `seen` does not show yet.
    pub fn stored_name(&self, name: &str, seen: &Observations, arriving: &[(String, Machine)], time: Time) -> String {
        let short = short_name(name);
        let is_namesake = |known: &str| {
            known.split_at_checked(short.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(&short) && (rest.is_empty() || rest.starts_with(['.', '~']))
            })
        };
        let agents = seen.reporters.iter().filter(|(known, agent)| is_namesake(known) && !agent.sweeps());
        let known = agents.map(|(known, agent)| (&**known, Machine::of(known, agent, seen), agent.is_reporting(time)));
        let arriving = arriving
            .iter()
            .filter(|(known, _)| is_namesake(known))
            .map(|(known, machine)| (&**known, machine.clone(), true));
        let namesakes: Vec<_> = known.chain(arriving).collect();
        let is_taken = namesakes.iter().any(|(known, machine, is_reporting)| {
            *known == name && *is_reporting && machine.has_adapters() && !self.is(machine)
        });
        // A name that was generated for a clash is given up once the other host has stopped using the real one.
        let own = namesakes.iter().filter(|(known, machine, _)| self.is(machine) && (is_taken || !known.contains('~')));
        match (own.map(|(known, ..)| *known).min_by_key(|known| (known.len(), *known)), self.guids.first()) {
            (Some(known), _) => known.into(),
            (None, Some(guid)) if is_taken => format!("{short}~{:06x}", guid.0 & 0xff_ffff),
            _ => name.into(),
        }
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
