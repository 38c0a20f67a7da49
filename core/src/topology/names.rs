//! An admin's own names for nodes, from a node-name map.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Cabling;
use crate::model::Guid;

pub type NodeNames = BTreeMap<Guid, Arc<str>>;

impl Cabling {
    /// This cabling with these names in place of the nodes' own descriptions.
    pub fn named(mut self, names: &NodeNames) -> Cabling {
        for plug in self.cables.iter_mut().flat_map(|cable| &mut cable.ends) {
            if let Some(name) = plug.node_guid.and_then(|guid| names.get(&guid)).or(names.get(&plug.node)) {
                plug.description = name.clone();
            }
        }
        self
    }
}
