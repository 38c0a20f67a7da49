//! Switches' forwarding tables: the port by which each sends a packet for a LID.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::NodeId;
use crate::model::Time;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Routes {
    tables: BTreeMap<NodeId, Table>,
    /// Switches that may pick another port than their table's.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    adaptive: BTreeSet<NodeId>,
    /// Switches that are reported to follow their tables, with no adaptive routing.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    fixed: BTreeSet<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Table {
    /// The output port for each LID.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    ports: Arc<[u8]>,
    /// When the switch's table was first learnt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_read: Option<Time>,
    /// Only some LIDs were read, so the table says nothing of the others.
    #[serde(skip)]
    is_partial: bool,
}

/// Each switch's ports by LID, with [`Routes::NO_PORT`] where it has none.
impl FromIterator<(NodeId, Vec<u8>)> for Routes {
    fn from_iter<I: IntoIterator<Item = (NodeId, Vec<u8>)>>(tables: I) -> Routes {
        let mut routes = Routes::default();
        tables.into_iter().for_each(|(switch, ports)| routes.add(switch, &ports, false, None));
        routes
    }
}

impl Routes {
    pub const NO_PORT: u8 = 255;

    /// How many switches have a table.
    pub fn len(&self) -> usize {
        self.tables.len()
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    pub fn switches(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.tables.keys().copied()
    }

    pub fn has_table(&self, switch: NodeId) -> bool {
        self.tables.contains_key(&switch)
    }

    pub fn port(&self, switch: NodeId, lid: u32) -> Option<u32> {
        let port = *self.tables.get(&switch)?.ports.get(lid as usize)?;
        (port != Routes::NO_PORT).then_some(port.into())
    }

    pub(crate) fn uses_port(&self, switch: NodeId, port: u32) -> bool {
        let port = u8::try_from(port).ok().filter(|port| *port != Routes::NO_PORT);
        self.tables.get(&switch).zip(port).is_some_and(|(table, port)| table.ports.contains(&port))
    }

    pub(crate) fn first_read(&self, switch: NodeId) -> Option<Time> {
        self.tables.get(&switch)?.first_read
    }

    pub fn is_adaptive(&self, switch: NodeId) -> bool {
        self.adaptive.contains(&switch)
    }

    pub fn is_static(&self, switch: NodeId) -> bool {
        self.fixed.contains(&switch)
    }

    pub fn set_adaptive(&mut self, switch: NodeId, is_adaptive: bool) {
        _ = if is_adaptive { self.adaptive.insert(switch) } else { self.adaptive.remove(&switch) };
        _ = if is_adaptive { self.fixed.remove(&switch) } else { self.fixed.insert(switch) };
    }

    /// A partial table is laid over the one that is held; a whole one replaces it.
    pub(crate) fn add(&mut self, switch: NodeId, ports: &[u8], is_partial: bool, time: Option<Time>) {
        let held = self.tables.get(&switch);
        let mut merged = held.filter(|_| is_partial).map_or(Vec::new(), |held| held.ports.to_vec());
        if merged.is_empty() {
            merged.extend_from_slice(ports);
        } else {
            merged.resize(merged.len().max(ports.len()), Routes::NO_PORT);
            let read = merged.iter_mut().zip(ports).filter(|(_, port)| **port != Routes::NO_PORT);
            read.for_each(|(entry, port)| *entry = *port);
        }
        merged.truncate(merged.iter().rposition(|port| *port != Routes::NO_PORT).map_or(0, |last| last + 1));
        let table = Table {
            ports: merged.into(),
            first_read: held.map_or(time, |held| held.first_read),
            is_partial: is_partial && time.is_none() && held.is_none_or(|held| held.is_partial),
        };
        self.tables.insert(switch, table);
    }

    /// The tables in groups of about that many entries, each with all that is known of adaptive routing.
    pub(crate) fn split(mut self, entries: usize) -> Vec<Routes> {
        /// What a table's switch and field names cost, as so many entries.
        const HEADING: usize = 32;
        let (mut groups, mut used) = (Vec::new(), 0);
        for (switch, table) in std::mem::take(&mut self.tables) {
            let length = table.ports.len() + HEADING;
            if groups.is_empty() || used + length > entries {
                groups.push(self.clone());
                used = 0;
            }
            used += length;
            let last = groups.len() - 1;
            groups[last].tables.insert(switch, table);
        }
        groups
    }

    /// These routes with the tables of `read` merged in.
    pub fn updated(&self, read: &Routes, time: Time) -> Routes {
        let mut routes = self.clone();
        read.tables.iter().for_each(|(switch, table)| routes.add(*switch, &table.ports, table.is_partial, Some(time)));
        routes
    }

    /// Whether these routes only add to `earlier`, and contradict none of it.
    pub fn only_adds_to(&self, earlier: &Routes) -> bool {
        earlier.adaptive.is_subset(&self.adaptive)
            && earlier.tables.iter().all(|(switch, table)| self.tables.get(switch) == Some(table))
    }
}

fn to_base64<S: Serializer>(ports: &Arc<[u8]>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(ports))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<[u8]>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Arc::from).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Guid;

    #[test]
    fn a_whole_table_replaces_and_a_partial_one_overlays() {
        let switch = Guid(7);
        let held = Routes::default().updated(&[(switch, vec![255, 1, 2, 3])].into_iter().collect(), Time(0));
        let ports = |routes: &Routes| [1, 2, 3].map(|lid| routes.port(switch, lid));
        let mut part = Routes::default();
        part.add(switch, &[255, 255, 9], true, None);
        assert_eq!(ports(&held.updated(&part, Time(1))), [Some(1), Some(9), Some(3)]);
        let whole = held.updated(&[(switch, vec![255, 255, 9])].into_iter().collect(), Time(1));
        assert_eq!(ports(&whole), [None, Some(9), None]);
        assert!(!whole.only_adds_to(&held));
    }

    #[test]
    fn the_same_table_again_changes_nothing_however_it_is_padded_or_stored() {
        let read = |ports: &[u8]| [(Guid(7), ports.to_vec())].into_iter().collect::<Routes>();
        let held = Routes::default().updated(&read(&[255, 1]), Time(0));
        let stored: Routes = serde_json::from_str(&serde_json::to_string(&held).unwrap()).unwrap();
        assert_eq!(stored.updated(&read(&[255, 1, 255, 255]), Time(9)), held);
    }
}
