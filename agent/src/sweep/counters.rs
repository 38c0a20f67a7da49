//! Reads every port's counters, at 64 bits where the node has them.

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use fabricwatch_core::model::{Counter, CounterMap};
use fabricwatch_core::topology::NodeId;

use super::datagram::{Data, Failure, PerformanceAttribute, Request};
use super::exchange::{Exchange, Transport};
use super::subnet::{Node, Subnet};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    Errors,
    Wait,
    Traffic,
    Casts,
}

struct Field {
    counter: Counter,
    group: Group,
    /// Offset and width in `PortCounters`.
    narrow: (usize, usize),
    /// Offset in `PortCountersExtended`.
    wide: usize,
}

#[rustfmt::skip]
static FIELDS: LazyLock<[Field; 21]> = LazyLock::new(|| [
    ("symbol_error", Group::Errors, (32, 16), 576),
    ("link_error_recovery", Group::Errors, (48, 8), 640),
    ("link_downed", Group::Errors, (56, 8), 704),
    ("port_rcv_errors", Group::Errors, (64, 16), 768),
    ("port_rcv_remote_physical_errors", Group::Errors, (80, 16), 832),
    ("port_rcv_switch_relay_errors", Group::Errors, (96, 16), 896),
    ("port_xmit_discards", Group::Errors, (112, 16), 960),
    ("port_xmit_constraint_errors", Group::Errors, (128, 8), 1024),
    ("port_rcv_constraint_errors", Group::Errors, (136, 8), 1088),
    ("local_link_integrity_errors", Group::Errors, (152, 4), 1152),
    ("excessive_buffer_overrun_errors", Group::Errors, (156, 4), 1216),
    ("VL15_dropped", Group::Errors, (176, 16), 1280),
    ("port_xmit_wait", Group::Wait, (320, 32), 1344),
    ("port_xmit_data", Group::Traffic, (192, 32), 64),
    ("port_rcv_data", Group::Traffic, (224, 32), 128),
    ("port_xmit_packets", Group::Traffic, (256, 32), 192),
    ("port_rcv_packets", Group::Traffic, (288, 32), 256),
    ("unicast_xmit_packets", Group::Casts, (0, 0), 320),
    ("unicast_rcv_packets", Group::Casts, (0, 0), 384),
    ("multicast_xmit_packets", Group::Casts, (0, 0), 448),
    ("multicast_rcv_packets", Group::Casts, (0, 0), 512),
].map(|(name, group, narrow, wide)| Field { counter: Counter::named(name).expect("a standard counter"), group, narrow, wide }));

/// Those that every port has.
pub fn error_counters() -> impl Iterator<Item = Counter> {
    FIELDS.iter().filter(|field| field.group == Group::Errors).map(|field| field.counter)
}

/// What a node can count, from its `ClassPortInfo`.
#[derive(Clone, Copy, Debug, Default)]
struct Abilities {
    wide_traffic: bool,
    wide_errors: bool,
    casts: bool,
    wait: bool,
}

impl Abilities {
    fn decode(data: &Data) -> Abilities {
        let has = |bit: u32| data.field(16, 16) & (1 << bit) != 0;
        let wide_traffic = has(9) || has(10);
        Abilities {
            wide_traffic,
            wide_errors: wide_traffic && data.field(32, 27) & 2 != 0,
            casts: has(9),
            wait: has(12),
        }
    }

    fn attributes(self, port: u8) -> impl Iterator<Item = PerformanceAttribute> {
        let narrow = (!self.wide_errors).then_some(PerformanceAttribute::Counters(port));
        narrow.into_iter().chain(self.wide_traffic.then_some(PerformanceAttribute::ExtendedCounters(port)))
    }

    /// A counter is always read from the same attribute, since switching would look like a rise.
    fn values(self, data: &Data, is_wide: bool) -> impl Iterator<Item = (Counter, u64)> {
        let is_here = move |field: &&Field| match field.group {
            Group::Errors => self.wide_errors == is_wide,
            Group::Wait => self.wait && self.wide_errors == is_wide,
            Group::Traffic => self.wide_traffic == is_wide,
            Group::Casts => self.casts && is_wide,
        };
        FIELDS.iter().filter(is_here).map(move |field| {
            let (offset, width) = if is_wide { (field.wide, 64) } else { field.narrow };
            (field.counter, data.field(offset, width))
        })
    }
}

/// What one port gave, and the LID at which it was asked.
#[derive(Clone)]
pub struct Sample {
    pub lid: u16,
    pub counters: CounterMap<u64>,
}

impl Sample {
    /// Whether it is plainly the same port as before, with nothing to report: no new error, and no count gone back.
    pub fn quietly_follows(&self, before: &Sample) -> bool {
        let follows = |(counter, now): (Counter, &u64)| {
            before.counters.get(counter).is_some_and(|then| then == now || then < now && counter.signal().is_flow())
        };
        self.lid == before.lid && self.counters.iter().all(follows)
    }
}

pub type Samples = HashMap<(NodeId, u8), Sample>;

#[derive(Default)]
pub struct Reader {
    /// By node and LID: once a LID has moved, an earlier answer may have been another node's.
    abilities: HashMap<(NodeId, u16), Abilities>,
}

impl Reader {
    /// A port that gave nothing is left out.
    pub fn read(&mut self, exchange: &mut Exchange<impl Transport>, subnet: &Subnet) -> io::Result<Samples> {
        let nodes = subnet.addressable();
        self.learn_abilities(exchange, &nodes)?;
        let (mut ports, mut questions) = (Vec::new(), Vec::new());
        for (index, (node, lid)) in nodes.iter().enumerate() {
            let Some(&abilities) = self.abilities.get(&(node.info.id, *lid)) else { continue };
            let mut turns = 0_u16..;
            for (number, _) in node.outer_ports() {
                let asked = abilities.attributes(number).zip(&mut turns);
                questions.extend(asked.map(|(attribute, turn)| (turn, index, ports.len(), abilities, attribute)));
                ports.push(((node.info.id, number), Sample { lid: *lid, counters: CounterMap::default() }));
            }
        }
        // Nodes take turns, so that none is flooded. A node that answers neither of its first two requests is skipped.
        questions.sort_by_key(|(turn, ..)| *turn);
        let rest = questions.split_off(questions.partition_point(|(turn, ..)| *turn < 2));
        let mut is_heard = vec![false; nodes.len()];
        for mut round in [questions, rest] {
            round.retain(|(turn, node, ..)| *turn < 2 || is_heard[*node]);
            let requests =
                round.iter().map(|(_, node, .., attribute)| Request::Performance(nodes[*node].1, *attribute));
            exchange.ask_until(&requests.collect::<Vec<_>>(), |index, answer| {
                let (_, node, port, abilities, attribute) = round[index];
                is_heard[node] |= !matches!(answer, Err(Failure::Unanswered));
                if let Ok(data) = &answer {
                    let values = abilities.values(data, matches!(attribute, PerformanceAttribute::ExtendedCounters(_)));
                    values.for_each(|(counter, value)| _ = ports[port].1.counters.insert(counter, value));
                }
                ControlFlow::Continue(())
            })?;
        }
        // Drop a port whose error counters were not read: with traffic alone it would look clean.
        ports.retain(|(_, sample)| error_counters().any(|counter| sample.counters.get(counter).is_some()));
        Ok(ports.into_iter().collect())
    }

    /// A node that was away is asked again: it may have new firmware.
    fn learn_abilities(&mut self, exchange: &mut Exchange<impl Transport>, nodes: &[(&Node, u16)]) -> io::Result<()> {
        let present: HashSet<(NodeId, u16)> = nodes.iter().map(|(node, lid)| (node.info.id, *lid)).collect();
        self.abilities.retain(|key, _| present.contains(key));
        let keys = nodes.iter().map(|(node, lid)| (node.info.id, *lid));
        let new: Vec<_> = keys.filter(|key| !self.abilities.contains_key(key)).collect();
        let requests: Vec<_> =
            new.iter().map(|(_, lid)| Request::Performance(*lid, PerformanceAttribute::ClassPortInfo)).collect();
        for (key, answer) in new.into_iter().zip(exchange.ask(&requests)?) {
            let abilities = match answer {
                Ok(data) => Abilities::decode(&data),
                Err(Failure::Refused) => Abilities::default(),
                Err(Failure::Unanswered) => continue,
            };
            self.abilities.insert(key, abilities);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sweep::testing::data;

    fn read(mask: u16, more: u8, narrow: bool, wide: bool) -> impl Fn(&str) -> Option<u64> {
        let abilities = Abilities::decode(&data(&[(2, &mask.to_be_bytes()), (7, &[more])]));
        let narrow = narrow.then(|| data(&[(4, &[1, 2, 3, 4]), (19, &[0x5f]), (27, &[6]), (43, &[7])]));
        let wide = wide.then(|| data(&[(8, &[1]), (47, &[8]), (77, &[1, 0, 0]), (175, &[9])]));
        let narrow = narrow.iter().flat_map(|data| abilities.values(data, false));
        let counters: CounterMap<u64> =
            narrow.chain(wide.iter().flat_map(|data| abilities.values(data, true))).collect();
        move |name| counters.get(Counter::named(name).unwrap()).copied()
    }

    const NAMES: [&str; 4] = ["symbol_error", "port_xmit_wait", "port_xmit_data", "unicast_xmit_packets"];

    #[test]
    fn each_counter_comes_from_the_widest_field_that_the_node_claims() {
        assert_eq!(NAMES.map(read(0, 0x12, true, false)), [Some(0x102), None, Some(6), None]);
        assert_eq!(NAMES.map(read(0x1400, 0x12, true, true)), [Some(0x102), Some(7), Some(1 << 56), None]);
        assert_eq!(NAMES.map(read(0x1200, 0x52, false, true)), [Some(0x1_0000), Some(9), Some(1 << 56), Some(8)]);
        let small =
            ["link_error_recovery", "link_downed", "local_link_integrity_errors", "excessive_buffer_overrun_errors"];
        assert_eq!(small.map(read(0, 0, true, false)), [3, 4, 5, 15].map(Some));
    }

    #[test]
    fn a_narrow_value_never_stands_in_for_an_unread_wide_one() {
        assert_eq!(NAMES.map(read(0x1200, 0, true, false)), [Some(0x102), Some(7), None, None]);
    }
}
