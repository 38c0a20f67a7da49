//! What a sweeper found of its subnet's cabling and routes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Cable, Cabling, NodeId, Routes, Wire};
use crate::model::Time;

/// Adds to what the server knows. A cable or table that is left out did not change, or could not be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Discovery {
    pub cables: Vec<Cable>,
    /// The ports that reported no link.
    pub unplugged: Vec<(NodeId, u32)>,
    pub routes: Routes,
    /// Ethernet cables, from the switches' LLDP neighbours.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wires: Vec<Wire>,
}

impl Discovery {
    /// The discovered cables, plus the `known` ones that were found unplugged, marked as missing. A cable that was
    /// only unreachable is left out.
    pub fn cables_after(&self, known: &Cabling, time: Time) -> Vec<Cable> {
        let unplugged: HashSet<_> = self.unplugged.iter().copied().collect();
        let taken: HashSet<_> = self.cables.iter().flat_map(Cable::sockets).collect();
        let has_end_in = |sockets: &HashSet<_>, cable: &Cable| cable.sockets().iter().any(|end| sockets.contains(end));
        let pulled = known.cables.iter().filter(|cable| has_end_in(&unplugged, cable) && !has_end_in(&taken, cable));
        let missing = pulled.map(|cable| Cable { missing_since: cable.missing_since.or(Some(time)), ..cable.clone() });
        missing.chain(self.cables.iter().cloned()).collect()
    }
}
