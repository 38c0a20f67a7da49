//! Switch by port: a strip of ports for each switch.

use askama::Template;
use fabricwatch_core::links::LinkId;
use fabricwatch_core::topology::NodeId;

use super::{Bundle, FEW_SWITCHES, closer_url, sum_up};
use crate::heatmap::{Outline, outlines};
use crate::layer::CellDisplay;
use crate::{Cell, Frame, Layer, words};

/// A port's CSS class, width and height. The units are about pixels, and the class's pattern has the same width.
const NARROW_PORT: (&str, usize, usize) = ("ports", 7, 12);
const WIDE_PORT: (&str, usize, usize) = ("wide-ports", 16, 22);
/// A shorter strip would be stretched until its patterns could not be told apart.
const FEWEST_SLOTS: usize = 24;

#[derive(Template)]
#[template(path = "fabric/switches.html")]
pub struct PortMap {
    pub frame: Frame,
    pub layer: Layer,
    pub standouts: Vec<FaultySwitch>,
    pub sections: Vec<Section>,
    /// Host ports whose far end is unknown.
    pub loose: Option<Bundle>,
}

/// A switch or line card with several bad links.
pub struct FaultySwitch {
    pub name: String,
    /// The switch, or the card's worst chip.
    pub switch: NodeId,
    pub bad: usize,
    pub links: usize,
}

/// One tier of one subnet.
pub struct Section {
    pub name: String,
    pub shelves: Vec<ChassisGroup>,
}

/// The switches of one chassis, or those of none.
pub struct ChassisGroup {
    pub chassis: Option<String>,
    /// The chips of each line card. A plain switch counts as a card with one chip.
    pub cards: Vec<Vec<SwitchRow>>,
}

pub struct SwitchRow {
    pub id: NodeId,
    pub name: String,
    /// The part of the name that tells it from its neighbours.
    pub label: String,
    /// One for each slot that has a link, in order.
    pub ports: Vec<Port>,
}

pub struct Port {
    /// Counts from 0.
    pub slot: usize,
    pub cell: Cell,
    /// The link's id and name, for a hyperlink. In a large fabric only the worst ports have one.
    pub link: Option<(LinkId, String)>,
}

impl Section {
    /// The CSS class that gives its switches' names enough room.
    fn name_room(&self) -> &'static str {
        match self.rows().map(|row| row.label.chars().count()).max().unwrap_or(0) {
            ..=11 => "",
            12..=24 => " long-names",
            _ => " longest-names",
        }
    }

    fn rows(&self) -> impl Iterator<Item = &SwitchRow> {
        self.shelves.iter().flat_map(|shelf| &shelf.cards).flatten()
    }

    /// The number of slots in each of the section's strips. They are equally long, so that port numbers line up.
    fn slots(&self) -> usize {
        self.rows().filter_map(|row| row.ports.last()).map(|port| port.slot + 1).fold(FEWEST_SLOTS, usize::max)
    }
}

impl SwitchRow {
    fn outlines(&self, width: &usize, height: &usize) -> Vec<Outline> {
        outlines(self.ports.iter().map(|port| (port.slot, port.cell)), *width, *height)
    }

    fn bad(&self) -> usize {
        self.ports.iter().filter(|port| port.cell.is_bad()).count()
    }
}

impl PortMap {
    fn is_small(&self) -> bool {
        self.sections.iter().flat_map(Section::rows).count() <= FEW_SWITCHES
    }

    fn port_shape(&self) -> (&'static str, usize, usize) {
        if self.is_small() { WIDE_PORT } else { NARROW_PORT }
    }

    fn switch_url(&self, id: &NodeId) -> String {
        closer_url(&self.frame, "switch", &id.to_string())
    }

    fn describe(&self, row: &SwitchRow) -> String {
        format!("{}: {}", row.name, sum_up(row.ports.iter().map(|port| port.cell), self.layer))
    }
}
