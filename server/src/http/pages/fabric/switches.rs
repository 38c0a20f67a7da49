//! The view of switches by port.

use fabricwatch_core::links::heatmap::{Cell, Layer};
use std::cmp::Reverse;

use fabricwatch_core::links::{Fabric, Layout, LinkIndex, Switch, short_switch_name};
use fabricwatch_web::{ChassisGroup, FaultySwitch, Frame, Port, PortMap, Section, SwitchRow};

use super::{blocks, tiers};

/// Each link that opens from its ports adds some 600 bytes to the page.
const MOST_LINKED: usize = 300;
const MOST_STANDOUTS: usize = 8;
/// Higher port numbers are not positions on a faceplate.
const MOST_SLOTS: u32 = 256;

/// `cells` has each link's cell, or `None` if the link is not shown.
pub fn map(frame: &Frame, layer: Layer, fabric: &Fabric, layout: &Layout, cells: &[Option<Cell>]) -> PortMap {
    let is_linked = linked(cells);
    let section = |members: &[Switch]| {
        let shelves = blocks::by_chassis(layout, members.iter()).map(|(chassis, members)| {
            let rows = members.iter().map(|switch| SwitchRow {
                id: switch.id,
                name: switch.name.clone(),
                label: blocks::label(fabric, switch, chassis.as_deref()),
                ports: ports(fabric, switch, cells, &is_linked),
            });
            let cards = cards(rows.filter(|row| !row.ports.is_empty()), chassis.is_some());
            ChassisGroup { chassis: chassis.map(|name| short_switch_name(&name).into()), cards }
        });
        let Switch { subnet, tier, .. } = members[0];
        let subnet = if layout.subnets.len() > 1 { format!("Subnet {}, tier", subnet + 1) } else { "Tier".into() };
        let kind = if tier <= 3 { format!(": {}", blocks::tier_name(tier, 2)) } else { String::new() };
        let shelves = shelves.filter(|shelf| !shelf.cards.is_empty()).collect();
        let rail = blocks::rail(layout, &members[0]).map(|device| format!(", rail {device}")).unwrap_or_default();
        Section { name: format!("{subnet} {tier}{kind}{rail}"), shelves }
    };
    let place = |switch: &Switch| (switch.subnet, switch.tier, blocks::rail(layout, switch).and(switch.rail));
    let mut switches = layout.switches.clone();
    switches.sort_by_key(place);
    let sections = switches.chunk_by(|a, b| place(a) == place(b)).map(section);
    let sections: Vec<_> = sections.filter(|section| !section.shelves.is_empty()).collect();
    PortMap {
        frame: frame.clone(),
        layer,
        standouts: standouts(&sections),
        sections,
        loose: tiers::loose(fabric, cells),
    }
}

/// Which links get a hyperlink: all in a small fabric, and the worst in a large one.
fn linked(cells: &[Option<Cell>]) -> Vec<bool> {
    let mut shown: Vec<(LinkIndex, Cell)> = (0..).zip(cells).filter_map(|(at, cell)| Some((at, (*cell)?))).collect();
    if shown.len() > MOST_LINKED {
        shown.retain(|(_, cell)| cell.is_bad() || *cell == Cell::NoCounters);
        shown.sort_by_key(|(_, cell)| Reverse(cell.weight()));
    }
    let mut is_linked = vec![false; cells.len()];
    shown.iter().take(MOST_LINKED).for_each(|(at, _)| is_linked[*at] = true);
    is_linked
}

fn ports(fabric: &Fabric, switch: &Switch, cells: &[Option<Cell>], is_linked: &[bool]) -> Vec<Port> {
    let ends = blocks::links_of(fabric, switch.id).into_iter().flat_map(|at| {
        fabric.links[at].switches().filter(|(id, _)| *id == switch.id).map(move |(_, end)| (&end.end, at))
    });
    let mut ends: Vec<_> = ends.collect();
    ends.sort_by(|(a, _), (b, _)| match (&a.port_name, &b.port_name) {
        (Some(a), Some(b)) => natord::compare(a, b),
        _ => (a.port_name.is_some(), a.port).cmp(&(b.port_name.is_some(), b.port)),
    });
    let is_numbered = ends.iter().all(|(end, _)| end.port_name.is_none() && (1..=MOST_SLOTS).contains(&end.port));
    // A port may have had a cable that is now missing, as well as today's.
    let sockets = ends.chunk_by(|(a, _), (b, _)| a == b).enumerate().filter_map(|(place, cables)| {
        let shown = cables.iter().filter_map(|(_, at)| Some((*at, cells[*at]?)));
        let (at, cell) = shown.max_by_key(|(_, cell)| cell.weight())?;
        let slot = if is_numbered { cables[0].0.port as usize - 1 } else { place };
        Some(Port { slot, cell, link: is_linked[at].then(|| (fabric.links[at].id, fabric.links[at].name())) })
    });
    sockets.collect()
}

/// The card of a chip: `L11` of `L11/U2`, and `S201` of `S201A`.
fn card(label: &str) -> &str {
    let lettered = || label.strip_suffix(char::is_alphabetic).filter(|stem| stem.ends_with(char::is_numeric));
    label.split_once('/').map(|(card, _)| card).or_else(lettered).unwrap_or(label)
}

fn cards(rows: impl Iterator<Item = SwitchRow>, is_chassis: bool) -> Vec<Vec<SwitchRow>> {
    let mut cards: Vec<Vec<SwitchRow>> = Vec::new();
    for row in rows {
        match cards.last_mut().filter(|chips| is_chassis && card(&chips[0].label) == card(&row.label)) {
            Some(chips) => chips.push(row),
            None => cards.push(vec![row]),
        }
    }
    cards
}

/// A bad switch gives each of its neighbours a few bad links too, so only those near the worst share are named.
fn standouts(sections: &[Section]) -> Vec<FaultySwitch> {
    let bad = |row: &SwitchRow| row.ports.iter().filter(|port| port.cell.is_bad()).count();
    let shelves = sections.iter().flat_map(|section| &section.shelves);
    let each =
        shelves.flat_map(|shelf| shelf.cards.iter().map(move |chips| (shelf, chips))).filter_map(|(shelf, chips)| {
            let worst = chips.iter().max_by_key(|row| bad(row)).filter(|row| bad(row) > 0)?;
            let name = shelf.chassis.as_ref().map_or(worst.label.clone(), |it| format!("{it} {}", card(&worst.label)));
            let (bad, links) = (chips.iter().map(bad).sum(), chips.iter().map(|row| row.ports.len()).sum());
            (bad > 1).then_some(FaultySwitch { name, switch: worst.id, bad, links })
        });
    let share = |standout: &FaultySwitch| 1000 * standout.bad / standout.links;
    let mut found: Vec<FaultySwitch> = each.collect();
    found.sort_by_key(|standout| Reverse((share(standout), standout.bad)));
    let worst = found.first().map_or(0, share);
    found.into_iter().filter(|standout| 3 * share(standout) > worst).take(MOST_STANDOUTS).collect()
}
