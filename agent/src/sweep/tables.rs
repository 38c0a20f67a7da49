//! Keeps a copy of every switch's forwarding table, without reading them all at each sweep.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::ControlFlow;

use fabricwatch_core::topology::{NodeId, Routes};

use super::attributes::table_length;
use super::datagram::{Request, SubnetAttribute};
use super::exchange::{Exchange, Transport};
use super::subnet::{Node, Subnet};

const BLOCK: usize = 64;
/// The subnet manager reroutes some time after a change, and switch by switch.
const READINGS_AFTER_A_CHANGE: u8 = 3;

#[derive(Default)]
pub struct Tables {
    /// Each LID's port. A block that could not be read holds no routes: an old one might be wrong.
    pub by_switch: BTreeMap<NodeId, Vec<u8>>,
    pub incomplete: BTreeSet<NodeId>,
    readings_due: u8,
    sweeps: usize,
}

impl Tables {
    pub fn read_once_more(&mut self) {
        self.readings_due = self.readings_due.max(1);
    }

    pub fn expect_rerouting(&mut self) {
        self.readings_due = READINGS_AFTER_A_CHANGE;
    }

    /// Returns the switches whose tables are new or changed.
    pub fn refresh(&mut self, exchange: &mut Exchange<impl Transport>, subnet: &Subnet) -> io::Result<Vec<NodeId>> {
        let mut switches: Vec<&Node> = subnet.nodes.iter().filter(|node| node.is_switch()).collect();
        self.sweeps += 1;
        if self.readings_due == 0 && self.samples_differ(exchange, &switches)? {
            self.expect_rerouting();
        }
        if self.readings_due == 0 {
            switches.retain(|switch| self.incomplete.contains(&switch.info.id));
        }
        let tables = self.read(exchange, &switches)?;
        self.readings_due = self.readings_due.saturating_sub(1);
        let mut changed = Vec::new();
        for (id, table) in switches.iter().map(|switch| switch.info.id).zip(tables) {
            if self.by_switch.get(&id) != Some(&table) {
                changed.push(id);
                self.by_switch.insert(id, table);
            }
        }
        Ok(changed)
    }

    /// Compares one block of each table: another at each switch and each sweep, since rerouting touches many.
    fn samples_differ(&self, exchange: &mut Exchange<impl Transport>, switches: &[&Node]) -> io::Result<bool> {
        let (mut requests, mut expected) = (Vec::new(), Vec::new());
        for (turn, switch) in (self.sweeps..).zip(switches).filter(|(_, it)| !self.incomplete.contains(&it.info.id)) {
            let Some(table) = self.by_switch.get(&switch.info.id) else { return Ok(true) };
            requests.push(switch.request(SubnetAttribute::SwitchInfo));
            expected.push((table.len(), None));
            if let Some(block) = turn.checked_rem(table.len().div_ceil(BLOCK)) {
                requests.push(switch.request(SubnetAttribute::TableBlock(block as u16)));
                expected.push((table.len(), table.chunks(BLOCK).nth(block)));
            }
        }
        exchange.ask_until(&requests, |index, answer| match (answer, expected[index]) {
            (Ok(data), (length, None)) if table_length(&data) != length => ControlFlow::Break(()),
            (Ok(data), (_, Some(block))) if !data.0.starts_with(block) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        })
    }

    fn read(&mut self, exchange: &mut Exchange<impl Transport>, switches: &[&Node]) -> io::Result<Vec<Vec<u8>>> {
        let requests: Vec<Request> =
            switches.iter().map(|switch| switch.request(SubnetAttribute::SwitchInfo)).collect();
        let (mut tables, mut blocks, mut incomplete) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (index, answer) in exchange.ask(&requests)?.into_iter().enumerate() {
            incomplete.extend(answer.is_err().then_some(switches[index].info.id));
            let length = answer.map_or(0, |data| table_length(&data));
            tables.push(vec![Routes::NO_PORT; length]);
            blocks.extend((0..length.div_ceil(BLOCK)).map(|block| (block, index)));
        }
        blocks.sort_unstable();
        let request =
            |(block, index): &(usize, usize)| switches[*index].request(SubnetAttribute::TableBlock(*block as u16));
        exchange.ask_until(&blocks.iter().map(request).collect::<Vec<_>>(), |position, answer| {
            let (block, index) = blocks[position];
            match answer {
                Ok(data) => {
                    tables[index][block * BLOCK..].iter_mut().zip(&data.0[..BLOCK]).for_each(|(to, port)| *to = *port)
                }
                Err(_) => _ = incomplete.insert(switches[index].info.id),
            }
            ControlFlow::Continue(())
        })?;
        self.incomplete = incomplete;
        Ok(tables)
    }
}
