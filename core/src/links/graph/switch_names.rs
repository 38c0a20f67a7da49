//! Switches' names for rows and drawings: as short as they can be while no two are the same.

use std::collections::HashMap;

use crate::links::{Fabric, Link, LinkEnd};
use crate::model::End;
use crate::topology::{NodeId, NodeKind};

/// A switch's description without what all of its kind share: `LG25` of `MF0;LG25:MQM8700/U1`.
pub fn short_switch_name(name: &str) -> &str {
    let Some(own) = name.strip_prefix("MF0;") else { return name };
    // The chips of a chassis differ in their slot, which follows the model.
    own.rsplit_once(':').filter(|(_, model)| model.matches('/').count() < 2).map_or(own, |(host, _)| host)
}

fn labels(links: &[Link]) -> HashMap<NodeId, String> {
    let names: HashMap<NodeId, &str> =
        links.iter().flat_map(Link::switches).map(|(node, end)| (node, end.end.node.as_str())).collect();
    let (mut whole, mut short) = (HashMap::<&str, usize>::new(), HashMap::<&str, usize>::new());
    for name in names.values() {
        *whole.entry(name).or_default() += 1;
        *short.entry(short_switch_name(name)).or_default() += 1;
    }
    let label = |node: NodeId, name: &str| match short_switch_name(name) {
        own if short[own] == 1 => own.to_owned(),
        _ if whole[name] == 1 => name.trim_start_matches("MF0;").to_owned(),
        // Unmanaged switches all have their maker's description.
        own => format!("{own} {node}"),
    };
    names.into_iter().map(|(node, name)| (node, label(node, name))).collect()
}

impl Fabric {
    /// The switch's short name, with its chip or its GUID where that name is shared.
    pub fn switch_label(&self, switch: NodeId) -> &str {
        self.switch_labels.get_or_init(|| labels(&self.links)).get(&switch).map_or("", String::as_str)
    }

    /// The end as a row names it.
    pub fn end_label(&self, end: &LinkEnd) -> String {
        match (end.kind, end.node) {
            (NodeKind::Switch, Some(node)) => {
                End { node: self.switch_label(node).into(), ..end.end.clone() }.to_string()
            }
            _ => end.end.to_string(),
        }
    }

    /// The link as a row names it.
    pub fn link_label(&self, link: &Link) -> String {
        link.ends.iter().map(|end| self.end_label(end)).collect::<Vec<_>>().join(" ↔ ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::testing::Site;
    use crate::model::Guid;

    #[test]
    fn a_short_name_keeps_what_tells_switches_apart() {
        let names = ["MF0;LG25:MQM8700/U1", "MF0;core:MCS8500/L11/U2", "MF0;core:MCS8500", "leaf:1"];
        assert_eq!(names.map(short_switch_name), ["LG25", "core:MCS8500/L11/U2", "core", "leaf:1"]);
    }

    #[test]
    fn no_two_switches_get_one_label() {
        let names = [
            (0xa001, "MF0;LG25:MQM8700/U1", "LG25"),
            (0xa002, "MF0;x800:Q3400_RA/U1", "x800:Q3400_RA/U1"),
            (0xa003, "MF0;x800:Q3400_RA/U2", "x800:Q3400_RA/U2"),
            (0xb001, "Quantum Mellanox Technologies", "Quantum Mellanox Technologies 0x000000000000b001"),
            (0xb002, "Quantum Mellanox Technologies", "Quantum Mellanox Technologies 0x000000000000b002"),
        ];
        let mut site = Site::new(9, 1);
        site.cabling = site.cabling.named(&names.map(|(guid, name, _)| (Guid(guid), name.into())).into());
        let fabric = site.fabric();
        for (guid, _, label) in names {
            assert_eq!(fabric.switch_label(Guid(guid)), label);
        }
        for (index, link) in fabric.links.iter().enumerate() {
            for printed in [fabric.link_label(link), link.name()] {
                assert!(fabric.links_named(&printed).contains(&index), "{printed}");
            }
            assert_eq!(fabric.links_named(&fabric.link_label(link)).len(), 1);
        }
    }
}
