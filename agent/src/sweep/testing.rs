//! A subnet in memory that answers datagrams byte by byte, on a clock of its own.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::time::Duration;

use fabricwatch_core::model::Guid;

use super::datagram::{Class, Data, Datagram};
use super::exchange::Transport;

/// Bytes at their offsets.
pub fn data(fields: &[(usize, &[u8])]) -> Data {
    let mut data = Data([0; _]);
    fields.iter().for_each(|(at, bytes)| data.0[*at..at + bytes.len()].copy_from_slice(bytes));
    data
}

#[derive(Clone, Default)]
pub struct FakeNode {
    pub name: String,
    pub guid: u64,
    pub lid: u16,
    pub ports: u8,
    /// Empty on an adapter.
    pub table: Vec<u8>,
    pub peers: BTreeMap<u8, (usize, u8)>,
    pub symbol_errors: u16,
    pub link_downs: u8,
    /// Set if it claims 64-bit error counters.
    pub wide_symbol_errors: Option<u64>,
    /// Set if it claims FEC counters, and its links are HDR. They are all on lane 1.
    pub corrected_symbols: Option<u32>,
    /// Its empty ports are training, and not polling.
    pub is_training: bool,
    /// It ignores subnet requests with any other key.
    pub m_key: u64,
    /// Class and attribute of the requests that it ignores.
    pub ignores: Vec<(u8, u8)>,
    /// A port through which the node answers only `NodeInfo` requests.
    pub lossy_port: Option<u8>,
}

#[derive(Clone, Default)]
pub struct FakeSubnet {
    /// The first node is the sweeper's own.
    pub nodes: Vec<FakeNode>,
    pub now: Duration,
    /// When each request was sent, and how many were then in flight.
    pub log: Vec<(Duration, Class, usize)>,
    /// The answer to every Nth request is dropped, without even a timeout notice.
    pub loses_every: Option<usize>,
    pub is_broken: bool,
    /// The most requests for counters that awaited an answer from one node.
    pub most_at_one_node: usize,
    /// Class and attribute of each request.
    pub asked: Vec<(u8, u8)>,
    /// Each with the LID that was asked.
    answers: VecDeque<(u16, Datagram)>,
}

pub const NODE_INFO: (u8, u8) = (0x81, 0x11);
pub const TABLE: (u8, u8) = (0x81, 0x19);
pub const FEC: (u8, u8) = (4, 0x1f);
pub const COUNTERS: (u8, u8) = (4, 0x12);

impl FakeSubnet {
    /// `n1` to `n4`, two on each of `leaf1` and `leaf2`, whose ports 3 and 4 lead to `spine1` and `spine2`.
    /// Every switch has 6 ports and a table of three blocks.
    pub fn new() -> FakeSubnet {
        let names = ["n1", "n2", "n3", "n4", "leaf1", "leaf2", "spine1", "spine2"];
        let node = |(lid, name): (u16, &str)| {
            let (ports, table) = if lid > 4 { (6, vec![1; 130]) } else { (1, Vec::new()) };
            FakeNode { name: name.into(), guid: 0x100 + u64::from(lid), lid, ports, table, ..FakeNode::default() }
        };
        let mut subnet = FakeSubnet { nodes: (1..).zip(names).map(node).collect(), ..FakeSubnet::default() };
        for index in 0..4 {
            let (leaf, side) = (4 + index / 2, index % 2);
            subnet.plug((index, 1), (leaf, 1 + side as u8));
            subnet.plug((leaf, 3 + side as u8), (6 + side, leaf as u8 - 3));
        }
        subnet
    }

    pub fn index(&self, name: &str) -> usize {
        self.nodes.iter().position(|node| node.name == name).unwrap()
    }

    pub fn node(&mut self, name: &str) -> &mut FakeNode {
        let index = self.index(name);
        &mut self.nodes[index]
    }

    pub fn plug(&mut self, a: (usize, u8), b: (usize, u8)) {
        self.nodes[a.0].peers.insert(a.1, b);
        self.nodes[b.0].peers.insert(b.1, a);
    }

    pub fn unplug(&mut self, name: &str, port: u8) {
        let (far, far_port) = self.node(name).peers.remove(&port).unwrap();
        self.nodes[far].peers.remove(&far_port);
    }

    fn answer(&self, lid: u16, request: &Datagram) -> Option<Data> {
        let (mut node, mut entry, kind) = (&self.nodes[0], 1, (request[1], request[17]));
        if request[1] == 4 {
            node = self.nodes.iter().find(|node| node.lid == lid)?;
        }
        for port in &request[129..][..request[7].into()] {
            let (far, far_port) = *node.peers.get(port)?;
            (node, entry) = (&self.nodes[far], far_port);
        }
        if node.ignores.contains(&kind) || node.lossy_port == Some(entry) && kind != NODE_INFO {
            return None;
        }
        if request[1] != 4 && request[24..32] != node.m_key.to_be_bytes() {
            return None;
        }
        let has_fec = u8::from(node.corrected_symbols.is_some());
        let (guid, modifier) = (node.guid.to_be_bytes(), request[23]);
        Some(match kind {
            (0x81, 0x10) => data(&[(0, node.name.as_bytes())]),
            NODE_INFO => {
                data(&[(2, &[1 + u8::from(node.ports > 1), node.ports]), (12, &guid), (20, &guid), (36, &[entry])])
            }
            (0x81, 0x12) => data(&[(0, &[0xc0, 0]), (6, &(node.table.len() as u16 - 1).to_be_bytes())]),
            (0x81, 0x15) => {
                let states = if modifier == 0 || node.peers.contains_key(&modifier) {
                    [4, 0x50]
                } else {
                    [1, if node.is_training { 0x40 } else { 0x20 }]
                };
                data(&[
                    (16, &node.lid.to_be_bytes()),
                    (31, &[2]),
                    (32, &states),
                    (35, &[0x40]),
                    (22, &[has_fec << 6]),
                    (62, &[0x40]),
                ])
            }
            TABLE => data(&[(0, node.table.chunks(64).nth(modifier.into())?)]),
            (4, 0x01) => {
                data(&[(2, &[0x12 | has_fec << 6, 0]), (7, &[u8::from(node.wide_symbol_errors.is_some()) << 6])])
            }
            COUNTERS => data(&[(4, &node.symbol_errors.to_be_bytes()), (7, &[node.link_downs])]),
            (4, 0x1d) => data(&[(8, &guid), (72, &node.wide_symbol_errors.unwrap_or(0).to_be_bytes())]),
            FEC => {
                let count = node.corrected_symbols.expect("it claims FEC counters").to_be_bytes();
                data(&[(48, &count), (148, &count)])
            }
            _ => panic!("an unknown request: {kind:x?}"),
        })
    }
}

impl Transport for FakeSubnet {
    fn send(&mut self, class: Class, lid: u16, request: &Datagram, _: Duration) -> io::Result<()> {
        assert_eq!(request[3], 1, "the sweep only reads");
        if self.is_broken {
            return Err(io::Error::other("the device has gone"));
        }
        self.log.push((self.now, class, self.answers.len() + 1));
        self.asked.push((request[1], request[17]));
        if class == Class::Performance {
            let awaited = self.answers.iter().filter(|(asked, _)| *asked == lid).count();
            self.most_at_one_node = self.most_at_one_node.max(awaited + 1);
        }
        let mut reply = *request;
        if let Some(Data(data)) = self.answer(lid, request) {
            reply[3] = 0x81;
            reply[64..].copy_from_slice(&data);
        }
        if !self.loses_every.is_some_and(|period| self.log.len().is_multiple_of(period)) {
            self.answers.push_back((lid, reply));
        }
        Ok(())
    }

    /// The newest first, so that answers come out of order.
    fn receive(&mut self, _: Duration) -> io::Result<Option<Datagram>> {
        Ok(self.answers.pop_back().map(|(_, answer)| answer))
    }

    fn port_guid(&self) -> Guid {
        Guid(self.nodes[0].guid)
    }

    fn elapsed(&self) -> Duration {
        self.now
    }

    fn pause(&mut self, length: Duration) {
        self.now += length;
    }
}
