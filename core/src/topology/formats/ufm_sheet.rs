//! How the sheets of UFM's NDT plugin and of NVIDIA's cable validation tool differ from other cabling lists.

use std::collections::HashSet;

use csv::StringRecord;

use crate::text::letters;
use crate::topology::wiring::kind_by_interface;
use crate::topology::{NodeKind, Wire, WireEnd};

/// A higher number under `HCA/Port` is a switch's port.
const MOST_ADAPTERS: u32 = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sheet {
    /// `StartDevice`, `StartPort`, `EndDevice` and `EndPort`.
    Ndt,
    /// `Name` and `HCA/Port`, then `Name` and `Port`.
    PointToPoint,
}

impl Sheet {
    /// The sheet with this heading, and the columns of each end's node and port.
    pub fn of(heading: &StringRecord) -> Option<(Sheet, [(usize, usize); 2])> {
        let titles = Vec::from_iter(heading.iter().map(letters));
        let find = |name: &str| titles.iter().position(|title| title.trim_start_matches("fields") == name);
        if let Some(start) = find("startdevice") {
            return Some((Sheet::Ndt, [(start, find("startport")?), (find("enddevice")?, find("endport")?)]));
        }
        let near = find("hcaport")?;
        let far = titles.iter().rposition(|title| ["port", "nameport", "hcaport"].contains(&&**title))?;
        let name_in = |from: usize, to: usize| (from..to).rfind(|column| titles[*column] == "name");
        Some((Sheet::PointToPoint, [(name_in(0, near)?, near), (name_in(near, far)?, far)]))
    }

    /// `None` for the link to a switch's own aggregation node: it is no cable, and all such nodes have one name.
    pub fn adjust(self, mut wire: Wire) -> Option<Wire> {
        if self == Sheet::PointToPoint {
            wire[1].kind = Some(NodeKind::Switch);
        }
        // Ethernet lists use the NDT's headings too, with other names for ports.
        if self == Sheet::PointToPoint || wire.iter().any(|end| end.interface.contains("Port ")) {
            wire.iter_mut().for_each(|end| end.is_infiniband = true);
            wire.iter_mut().filter(|_| self == Sheet::Ndt).for_each(read_ndt_end);
        }
        Some(wire).filter(|wire| wire.iter().all(|end| NodeKind::of_adapter(&end.node) != NodeKind::Sharp))
    }
}

/// An adapter is `n01 mlx5_0` with `Port 1`, or `n01` with `n01 mlx5_0`.
fn read_ndt_end(end: &mut WireEnd) {
    fn adapter(description: &str) -> Option<(&str, &str)> {
        let is_device = |word: &str| word.starts_with("HCA-") || kind_by_interface(word) == Some(NodeKind::Adapter);
        description.split_once(' ').filter(|(_, device)| !device.contains(' ') && is_device(device))
    }
    let port = end.interface.strip_prefix("Port ").unwrap_or(&end.interface);
    let (kind, node, interface) = match (adapter(&end.node), adapter(&end.interface)) {
        (_, Some((_, device))) => (NodeKind::Adapter, end.node.clone(), device.to_owned()),
        (Some((host, device)), _) => (NodeKind::Adapter, host.to_owned(), format!("{device}:{port}")),
        _ => (kind_by_interface(port).unwrap_or(NodeKind::Switch), end.node.clone(), port.to_owned()),
    };
    (end.kind, end.node, end.interface) = (Some(kind), node, interface);
}

/// In a point-to-point sheet, a host's port 1 is `mlx5_0`. The same column holds the ports of switches.
pub(super) fn name_adapters(wires: &mut [(usize, Wire)]) {
    let number = |end: &WireEnd| end.interface.parse::<u32>().ok().filter(|it| (1..=MOST_ADAPTERS).contains(it));
    let is_of_a_host = |end: &WireEnd| {
        end.kind.is_none() && (number(end).is_some() || kind_by_interface(&end.interface) == Some(NodeKind::Adapter))
    };
    let ends = wires.iter().flat_map(|(_, wire)| wire);
    let switches: HashSet<String> = ends.filter(|end| !is_of_a_host(end)).map(|end| end.node.to_lowercase()).collect();
    for (_, [near, _]) in wires {
        let is_switch = switches.contains(&near.node.to_lowercase());
        near.kind = Some(if is_switch { NodeKind::Switch } else { NodeKind::Adapter });
        if let Some(number) = number(near).filter(|_| !is_switch) {
            near.interface = format!("mlx5_{}", number - 1);
        }
    }
}
