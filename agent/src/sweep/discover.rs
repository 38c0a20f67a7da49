//! Walks the subnet outwards from our own port, one ring of nodes at a time.

use std::collections::HashMap;
use std::io;

use fabricwatch_core::model::PortState;
use fabricwatch_core::topology::NodeId;

use super::attributes::{self, NodeInfo, Speeds};
use super::datagram::{Hops, Request, SubnetAttribute};
use super::exchange::{Exchange, Transport};
use super::subnet::{Gap, Node, Socket, Subnet};

pub fn discover(exchange: &mut Exchange<impl Transport>) -> io::Result<Subnet> {
    let here = Hops::default().ending_at(Some(exchange.transport.port_guid()));
    let own = exchange.ask(&[Request::Subnet(here.clone(), SubnetAttribute::NodeInfo)])?.remove(0);
    let own = NodeInfo::decode(&own.map_err(|_| io::Error::other("the adapter itself does not answer"))?);
    let subnet = Subnet { nodes: vec![Node::new(own, here)], ..Subnet::default() };
    let mut walk = Walk { exchange, subnet, known: HashMap::from([(own.id, 0)]) };
    let mut first = 0;
    while first < walk.subnet.nodes.len() {
        let ring: Vec<usize> = (first..walk.subnet.nodes.len()).collect();
        first += ring.len();
        // A node's own port comes first: it shows how to read the others, and whether the node answers.
        let nodes = &walk.subnet.nodes;
        walk.learn(ring.iter().map(|node| (*node, SubnetAttribute::PortInfo(nodes[*node].own_port()))).collect())?;
        walk.learn(walk.details(&ring))?;
        walk.look_beyond(&ring)?;
    }
    // A cable that gave no answer one way may have been found from its other end.
    let Subnet { nodes, gaps, .. } = &mut walk.subnet;
    gaps.retain(|gap| !gap.is_beyond || nodes[gap.at.0].ports[&gap.at.1].peer.is_none());
    Ok(walk.subnet)
}

struct Walk<'a, T> {
    exchange: &'a mut Exchange<T>,
    subnet: Subnet,
    known: HashMap<NodeId, usize>,
}

impl<T: Transport> Walk<'_, T> {
    fn details(&self, ring: &[usize]) -> Vec<(usize, SubnetAttribute)> {
        let mut questions = Vec::new();
        for (index, node) in ring.iter().map(|index| (*index, &self.subnet.nodes[*index])) {
            if node.own_info().is_some() {
                questions.push((0, index, SubnetAttribute::NodeDescription));
                let others = node.ports.keys().filter(|number| **number != node.own_port());
                questions.extend(others.map(|number| (*number, index, SubnetAttribute::PortInfo(*number))));
            }
        }
        questions.sort_by_key(|(turn, ..)| *turn);
        questions.into_iter().map(|(_, index, attribute)| (index, attribute)).collect()
    }

    /// Asks nodes for their descriptions and ports. One that fails to answer is asked again by its detour.
    fn learn(&mut self, questions: Vec<(usize, SubnetAttribute)>) -> io::Result<()> {
        let Subnet { nodes, gaps, .. } = &mut self.subnet;
        let requests: Vec<Request> =
            questions.iter().map(|(node, attribute)| nodes[*node].request(*attribute)).collect();
        let answers = self.exchange.ask(&requests)?;
        let mut again = Vec::new();
        for (((index, attribute), request), answer) in questions.into_iter().zip(requests).zip(answers) {
            let node = &mut nodes[index];
            let number = if let SubnetAttribute::PortInfo(number) = attribute { number } else { node.own_port() };
            match answer {
                Ok(data) if attribute == SubnetAttribute::NodeDescription => {
                    node.description = Some(attributes::description(&data));
                }
                Ok(data) => {
                    if number == node.own_port() {
                        node.speeds = Speeds::decode(&data);
                    }
                    node.ports.entry(number).or_default().info = Some(node.decode_port(number, &data));
                }
                Err(_) if node.detour.is_some() => again.push((index, attribute)),
                Err(_) => gaps.push(Gap { request, at: (index, number), is_beyond: false }),
            }
        }
        for (index, _) in &again {
            if let Some(detour) = nodes[*index].detour.take() {
                nodes[*index].hops = detour;
            }
        }
        if again.is_empty() { Ok(()) } else { self.learn(again) }
    }

    fn look_beyond(&mut self, ring: &[usize]) -> io::Result<()> {
        let mut exits = Vec::new();
        for (index, node) in ring.iter().map(|index| (*index, &self.subnet.nodes[*index])) {
            for (number, port) in node.outer_ports().filter(|(_, port)| port.peer.is_none()) {
                let has_link = port.info.as_ref().is_some_and(|info| info.state != PortState::Down);
                let expected = self.exchange.keys.beyond(node.info.port_guid, number);
                let hops = node.hops.then(number).filter(|_| has_link);
                exits.extend(hops.map(|hops| ((index, number), hops.ending_at(expected))));
            }
        }
        let request = |(_, hops): &(Socket, Hops)| Request::Subnet(hops.clone(), SubnetAttribute::NodeInfo);
        let requests: Vec<Request> = exits.iter().map(request).collect();
        let answers = self.exchange.ask(&requests)?;
        for (((at, hops), request), answer) in exits.into_iter().zip(requests).zip(answers) {
            match answer {
                Ok(data) => self.join(at, hops, NodeInfo::decode(&data)),
                Err(_) => self.subnet.gaps.push(Gap { request, at, is_beyond: true }),
            }
        }
        Ok(())
    }

    fn join(&mut self, near: Socket, hops: Hops, info: NodeInfo) {
        let (nodes, hops) = (&mut self.subnet.nodes, hops.ending_at(Some(info.port_guid)));
        let index = *self.known.entry(info.id).or_insert_with(|| {
            nodes.push(Node::new(info, hops.clone()));
            nodes.len() - 1
        });
        let node = &mut nodes[index];
        match node.ports.get_mut(&info.entry).filter(|port| port.peer.is_none_or(|peer| peer == near)) {
            Some(port) => port.peer = Some(near),
            None => return self.subnet.duplicates.push(near),
        }
        if node.is_switch() && index > near.0 && node.hops != hops {
            node.detour = Some(hops);
        }
        nodes[near.0].ports.entry(near.1).or_default().peer = Some((index, info.entry));
    }
}
