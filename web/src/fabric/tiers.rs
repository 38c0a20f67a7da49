//! The fabric in tiers: blocks of switches, each over the blocks that it joins, so that no lines cross.

use std::cmp::Reverse;

use askama::Template;
use fabricwatch_core::topology::NodeId;

use super::{FEW_SWITCHES, closer_url, sum_up};
use crate::heatmap::{Outline, outlines};
use crate::layer::CellDisplay;
use crate::{Cell, Frame, Layer, words};

/// The pattern `strands` has the same width.
const STRAND_WIDTH: usize = 5;
const STRAND_HEIGHT: usize = 30;
const MOST_STRANDS: usize = 24;

#[derive(Template)]
#[template(path = "fabric/tiers.html")]
pub struct TierMap {
    pub frame: Frame,
    pub layer: Layer,
    /// Each subnet's top tier.
    pub tops: Vec<Block>,
    /// Host ports whose far end is unknown.
    pub loose: Option<Bundle>,
}

/// Switches of one tier.
pub struct Block {
    pub name: String,
    pub groups: Vec<ChipGroup>,
    pub up: Option<Bundle>,
    /// The links to the same tier, to SHARP nodes and to routers.
    pub asides: Vec<Bundle>,
    pub hosts: Option<Bundle>,
    pub below: Vec<Block>,
}

pub struct ChipGroup {
    pub chassis: Option<String>,
    pub chips: Vec<Chip>,
}

pub struct Chip {
    pub id: NodeId,
    pub name: String,
    /// The part of the name that tells it from its neighbours.
    pub label: String,
    /// One for each of its links.
    pub cells: Vec<Cell>,
}

/// Links drawn as a few strands.
pub struct Bundle {
    /// The bundle's key in URLs.
    pub key: String,
    /// Such as `uplink`.
    pub noun: &'static str,
    /// One for each link.
    pub cells: Vec<Cell>,
}

#[derive(Template)]
#[template(path = "fabric/block.html")]
struct DrawnBlock<'a> {
    map: &'a TierMap,
    block: &'a Block,
}

#[derive(Template)]
#[template(path = "fabric/bundle.html")]
pub(super) struct DrawnBundle<'a> {
    bundle: &'a Bundle,
    url: String,
    title: String,
    strands: Vec<Cell>,
}

impl TierMap {
    fn is_small(&self) -> bool {
        fn chips(block: &Block) -> usize {
            block.groups.iter().map(|group| group.chips.len()).chain(block.below.iter().map(chips)).sum()
        }
        self.tops.iter().map(chips).sum::<usize>() <= FEW_SWITCHES
    }

    fn draw<'a>(&'a self, block: &'a Block) -> DrawnBlock<'a> {
        DrawnBlock { map: self, block }
    }

    fn chip_url(&self, chip: &Chip) -> String {
        closer_url(&self.frame, "switch", &chip.id.to_string())
    }

    fn describe(&self, chip: &Chip) -> String {
        format!("{}: {}", chip.name, sum_up(chip.cells.iter().copied(), self.layer))
    }
}

impl Block {
    fn is_one_switch(&self) -> bool {
        matches!(&self.groups[..], [group] if group.chips.len() == 1)
    }

    /// Its first and last switch, where no chassis names them.
    fn members(&self) -> Option<String> {
        let [ChipGroup { chassis, chips }] = &self.groups[..] else { return None };
        match &chips[..] {
            [only] => Some(only.label.clone()),
            [first, .., last] if chassis.is_none() => Some(format!("{} … {}", first.label, last.label)),
            _ => None,
        }
    }
}

impl Chip {
    fn class(&self) -> &'static str {
        self.cells.iter().max_by_key(|cell| cell.weight()).map_or("unobserved", |cell| cell.class())
    }
}

impl Bundle {
    pub(super) fn drawn(&self, frame: &Frame, layer: &Layer) -> DrawnBundle<'_> {
        let (url, title) = (closer_url(frame, "bundle", &self.key), sum_up(self.cells.iter().copied(), *layer));
        DrawnBundle { bundle: self, url, title, strands: self.strands() }
    }

    /// The strands to draw, worst first and in proportion. Every cell class that occurs gets at least one.
    fn strands(&self) -> Vec<Cell> {
        let mut cells = self.cells.clone();
        cells.sort_by_key(|cell| Reverse(cell.weight()));
        let share = |alike: &[Cell]| (alike.len() * MOST_STRANDS).div_ceil(cells.len().max(MOST_STRANDS));
        cells.chunk_by(|a, b| a.class() == b.class()).flat_map(|alike| &alike[..share(alike)]).copied().collect()
    }

    fn bad(&self) -> usize {
        self.cells.iter().filter(|cell| cell.is_bad()).count()
    }
}

impl DrawnBundle<'_> {
    fn outlines(&self) -> Vec<Outline> {
        outlines(self.strands.iter().copied().enumerate(), STRAND_WIDTH, STRAND_HEIGHT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bad_link_among_thousands_keeps_a_strand() {
        let cells = [vec![Cell::Clean; 5000], vec![Cell::Unobserved, Cell::Down]].concat();
        let strands = Bundle { key: String::new(), noun: "link", cells }.strands();
        assert_eq!(strands[..3], [Cell::Down, Cell::Unobserved, Cell::Clean]);
        assert_eq!(strands.len(), MOST_STRANDS + 2);
    }
}
