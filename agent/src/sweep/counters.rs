//! Reads every port's counters: traffic at 64 bits where the node has that, and errors at both widths.

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use fabricwatch_core::model::{Counter, CounterMap};
use fabricwatch_core::topology::NodeId;

use super::datagram::{Data, Failure, PerformanceAttribute, Request};
use super::exchange::{Exchange, Transport};
use super::fec::FecReader;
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
    fec: bool,
}

impl Abilities {
    /// `model` is the PCI device id.
    fn decode(data: &Data, model: u32) -> Abilities {
        let has = |bit: u32| data.field(16, 16) & (1 << bit) != 0;
        let wide_traffic = has(9) || has(10);
        Abilities {
            wide_traffic,
            wide_errors: wide_traffic && data.field(32, 27) & 2 != 0,
            casts: has(9),
            // Linux's mlx5 driver answers for Connect-IB, ConnectX-4 and later, and BlueField. It fills in the wait,
            // and claims only wide traffic.
            wait: has(12) || matches!(model, 0x1011..=0x102f | 0xa2d2..=0xa2df),
            fec: has(14),
        }
    }

    fn attributes(self, port: u8) -> impl Iterator<Item = PerformanceAttribute> {
        let wide = self.wide_traffic.then_some(PerformanceAttribute::ExtendedCounters(port));
        [PerformanceAttribute::Counters(port)].into_iter().chain(wide)
    }

    /// Traffic is always read from the same attribute, since switching would look like a rise.
    fn add_values(self, data: &Data, is_wide: bool, sample: &mut Sample) {
        for field in FIELDS.iter() {
            let (is_here, has_two) = match field.group {
                Group::Errors => (self.wide_errors || !is_wide, true),
                Group::Wait => (self.wait && (self.wide_errors || !is_wide), true),
                Group::Traffic => (self.wide_traffic == is_wide, false),
                Group::Casts => (self.casts && is_wide, false),
            };
            if is_here {
                let (offset, width) = if is_wide { (field.wide, 64) } else { field.narrow };
                let values = if is_wide && has_two { &mut sample.wide } else { &mut sample.counters };
                values.insert(field.counter, data.field(offset, width));
            }
        }
    }
}

/// What one port gave, and the LID at which it was asked.
#[derive(Clone, Default)]
pub struct Sample {
    pub lid: u16,
    pub counters: CounterMap<u64>,
    /// The 64-bit registers of the counters that have two.
    pub wide: CounterMap<u64>,
}

impl Sample {
    /// Whether it is plainly the same port as before, with nothing to report: no new error, and no count gone back.
    pub fn quietly_follows(&self, before: &Sample) -> bool {
        let follows = |now: &CounterMap<u64>, before: &CounterMap<u64>| {
            now.iter().all(|(counter, now)| {
                before.get(counter).is_some_and(|then| then == now || then < now && counter.signal().is_flow())
            })
        };
        self.lid == before.lid && follows(&self.counters, &before.counters) && follows(&self.wide, &before.wide)
    }
}

pub type Samples = HashMap<(NodeId, u8), Sample>;

#[derive(Default)]
pub struct Reader {
    /// By node and LID: once a LID has moved, an earlier answer may have been another node's.
    abilities: HashMap<(NodeId, u16), Abilities>,
    fec: FecReader,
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
                ports.push(((node.info.id, number), Sample { lid: *lid, ..Sample::default() }));
            }
        }
        // Nodes take turns, so that none is flooded. A node that answers neither of its first two requests is skipped.
        questions.sort_by_key(|(turn, ..)| *turn);
        let rest = questions.split_off(questions.partition_point(|(turn, ..)| *turn < 2));
        let (mut is_heard, mut half_read) = (vec![false; nodes.len()], Vec::new());
        for mut round in [questions, rest] {
            round.retain(|(turn, node, ..)| *turn < 2 || is_heard[*node]);
            let requests =
                round.iter().map(|(_, node, .., attribute)| Request::Performance(nodes[*node].1, *attribute));
            exchange.ask_until(&requests.collect::<Vec<_>>(), |index, answer| {
                let (_, node, port, abilities, attribute) = round[index];
                is_heard[node] |= !matches!(answer, Err(Failure::Unanswered));
                let is_wide = matches!(attribute, PerformanceAttribute::ExtendedCounters(_));
                match &answer {
                    Ok(data) => abilities.add_values(data, is_wide, &mut ports[port].1),
                    Err(Failure::Unanswered) if abilities.wide_errors => half_read.push(ports[port].0),
                    Err(_) => {}
                }
                ControlFlow::Continue(())
            })?;
        }
        // Drop a port whose error counters were not read: with traffic alone, or with only the register that does not
        // move, it would look clean.
        let has_errors = |values: &CounterMap<u64>| error_counters().any(|counter| values.get(counter).is_some());
        ports.retain(|(_, sample)| has_errors(&sample.counters) || has_errors(&sample.wide));
        let mut samples: Samples = ports.into_iter().collect();
        half_read.iter().for_each(|port| _ = samples.remove(port));
        let claims_fec =
            |(node, lid): &(&Node, u16)| self.abilities.get(&(node.info.id, *lid)).is_some_and(|it| it.fec);
        let claiming: Vec<_> = nodes.into_iter().filter(claims_fec).collect();
        self.fec.read(exchange, &claiming, &mut samples)?;
        Ok(samples)
    }

    /// A node that was away is asked again: it may have new firmware.
    fn learn_abilities(&mut self, exchange: &mut Exchange<impl Transport>, nodes: &[(&Node, u16)]) -> io::Result<()> {
        let present: HashSet<(NodeId, u16)> = nodes.iter().map(|(node, lid)| (node.info.id, *lid)).collect();
        self.abilities.retain(|key, _| present.contains(key));
        let is_new = |(node, lid): &&(&Node, u16)| !self.abilities.contains_key(&(node.info.id, *lid));
        let new: Vec<_> = nodes.iter().filter(is_new).collect();
        let requests: Vec<_> =
            new.iter().map(|(_, lid)| Request::Performance(*lid, PerformanceAttribute::ClassPortInfo)).collect();
        for ((node, lid), answer) in new.into_iter().zip(exchange.ask(&requests)?) {
            let abilities = match answer {
                Ok(data) => Abilities::decode(&data, node.info.model),
                Err(Failure::Refused) => Abilities::default(),
                Err(Failure::Unanswered) => continue,
            };
            self.abilities.insert((node.info.id, *lid), abilities);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sweep::testing::data;

    fn read(mask: u16, more: u8, narrow: bool, wide: bool) -> impl Fn(&str) -> Option<u64> {
        let abilities = Abilities::decode(&data(&[(2, &mask.to_be_bytes()), (7, &[more])]), 0);
        let narrow = narrow.then(|| data(&[(4, &[1, 2, 3, 4]), (19, &[0x5f]), (27, &[6]), (43, &[7])]));
        let wide = wide.then(|| data(&[(8, &[1]), (47, &[8]), (77, &[1, 0, 0]), (175, &[9])]));
        let mut sample = Sample::default();
        narrow.iter().for_each(|data| abilities.add_values(data, false, &mut sample));
        wide.iter().for_each(|data| abilities.add_values(data, true, &mut sample));
        move |name| {
            let counter = Counter::named(name).unwrap();
            sample.wide.get(counter).or(sample.counters.get(counter)).copied()
        }
    }

    #[test]
    fn an_mlx5_adapter_gives_its_wait_without_claiming_it() {
        let has_wait = |model| Abilities::decode(&data(&[(2, &[2, 0])]), model).wait;
        assert_eq!([0x1003, 0x1017, 0x1021, 0xa2dc, 0xcb20].map(has_wait), [false, true, true, true, false]);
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
