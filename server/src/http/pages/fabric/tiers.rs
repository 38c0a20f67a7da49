//! The view of the fabric in tiers.

use fabricwatch_core::links::heatmap::{Cell, Layer};
use fabricwatch_core::links::{Fabric, Switch, short_switch_name};
use fabricwatch_web::{Block, Bundle, Chip, ChipGroup, Frame, TierMap};

use super::blocks::{self, Blocks, LOOSE, Reach};

/// `cells` has each link's cell, or `None` if the link is not shown.
pub fn map(frame: &Frame, layer: Layer, fabric: &Fabric, blocks: &Blocks, cells: &[Option<Cell>]) -> TierMap {
    let mut bundles = vec![[const { Vec::new() }; Reach::ALL.len()]; blocks.all.len()];
    for (link, cell) in fabric.links.iter().zip(cells).filter_map(|(link, cell)| Some((link, (*cell)?))) {
        if let Some((block, reach)) = blocks.bundle_of(link) {
            bundles[block][reach as usize].push(cell);
        }
    }
    let mut drawing = Drawing { fabric, blocks, cells, bundles };
    let tops = blocks.tops.iter().flat_map(|top| drawing.block(*top)).collect();
    TierMap { frame: frame.clone(), layer, tops, loose: loose(fabric, cells) }
}

pub fn loose(fabric: &Fabric, cells: &[Option<Cell>]) -> Option<Bundle> {
    let unplaced = fabric.links.iter().zip(cells).filter(|(link, _)| link.switches().next().is_none());
    let cells: Vec<Cell> = unplaced.filter_map(|(_, cell)| *cell).collect();
    (!cells.is_empty()).then(|| Bundle { key: LOOSE.into(), noun: "host link", cells })
}

struct Drawing<'a> {
    fabric: &'a Fabric,
    blocks: &'a Blocks<'a>,
    cells: &'a [Option<Cell>],
    bundles: Vec<[Vec<Cell>; Reach::ALL.len()]>,
}

impl Drawing<'_> {
    /// Draws a block. If none of its links is shown, returns the blocks below it instead.
    fn block(&mut self, at: usize) -> Vec<Block> {
        let blocks = self.blocks;
        let below = blocks.all[at].below.iter().flat_map(|lower| self.block(*lower)).collect();
        let groups = blocks::by_chassis(blocks.layout, blocks.switches(at)).map(|(chassis, members)| ChipGroup {
            chips: members.into_iter().filter_map(|switch| self.chip(switch, chassis.as_deref())).collect(),
            chassis: chassis.map(|name| short_switch_name(&name).into()),
        });
        let groups: Vec<_> = groups.filter(|group| !group.chips.is_empty()).collect();
        let count: usize = groups.iter().map(|group| group.chips.len()).sum();
        if count == 0 {
            return below;
        }
        let [up, within, sharp, hosts] = Reach::ALL.map(|reach| {
            let cells = std::mem::take(&mut self.bundles[at][reach as usize]);
            (!cells.is_empty()).then(|| Bundle { key: blocks.key(at, reach), noun: reach.names().1, cells })
        });
        // Every switch may have a SHARP link, and it is no cable, so it takes room only when it is at fault.
        let sharp = sharp.filter(|bundle| bundle.cells.iter().any(|cell| cell.is_bad()));
        let rail = blocks.switches(at).next().and_then(|switch| blocks::rail(blocks.layout, switch));
        let rail = rail.map(|device| format!(", rail {device}")).unwrap_or_default();
        let name = format!("{count} {}{rail}", blocks::tier_name(blocks.all[at].tier, count));
        vec![Block { name, groups, up, asides: within.into_iter().chain(sharp).collect(), hosts, below }]
    }

    fn chip(&self, switch: &Switch, chassis: Option<&str>) -> Option<Chip> {
        let cells: Vec<Cell> =
            blocks::links_of(self.fabric, switch.id).iter().filter_map(|at| self.cells[*at]).collect();
        (!cells.is_empty()).then(|| Chip {
            id: switch.id,
            name: switch.name.clone(),
            label: blocks::label(self.fabric, switch, chassis),
            cells,
        })
    }
}
