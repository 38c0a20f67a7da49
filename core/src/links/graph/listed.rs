//! Finds the InfiniBand links that a cabling list names too, so that they are not shown twice.

use std::collections::HashMap;

use crate::links::{Link, LinkEnd, LinkIndex, short_switch_name};
use crate::model::short_name;
use crate::topology::wiring::canonical_port;

/// Discovered links by the names of their ends. `None` where several share a name.
#[derive(Default)]
pub(super) struct DiscoveredNames(HashMap<(String, String), Option<LinkIndex>>);

/// Each node and port by which a list may mean this end.
fn names(LinkEnd { end, .. }: &LinkEnd) -> Vec<(String, String)> {
    let ports = match (&end.device, end.port_name.as_ref().or(end.port_label.as_ref())) {
        (Some(device), _) => vec![format!("{device}:{}", end.port)],
        (None, Some(name)) if end.port_name.is_some() => vec![canonical_port(name)],
        // A list leaves out the chip: `2/1` for `1/2/1`.
        (None, Some(label)) if label.contains('/') => {
            let on_chip = label.strip_prefix("1/").filter(|rest| rest.contains('/'));
            [label.as_str()].into_iter().chain(on_chip).map(canonical_port).chain([end.port.to_string()]).collect()
        }
        (None, _) => vec![end.port.to_string()],
    };
    ports.into_iter().map(|port| (short_name(short_switch_name(&end.node)), port)).collect()
}

impl DiscoveredNames {
    pub fn of(links: &[Link]) -> DiscoveredNames {
        let mut known = HashMap::new();
        for (index, link) in links.iter().enumerate() {
            for name in link.ends.iter().flat_map(names) {
                known.entry(name).and_modify(|shared| *shared = None).or_insert(Some(index));
            }
        }
        DiscoveredNames(known)
    }

    pub fn find(&self, listed: &Link) -> Option<LinkIndex> {
        listed.ends.iter().flat_map(names).find_map(|name| *self.0.get(&name)?)
    }
}
