//! Reads what FEC corrected, from `PortExtendedSpeedsCounters`. A node that ignores the request must not slow the sweep.

use std::collections::HashMap;
use std::io;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use fabricwatch_core::model::{Counter, Rate};
use fabricwatch_core::topology::NodeId;

use super::counters::Samples;
use super::datagram::{Data, Failure, PerformanceAttribute, Request};
use super::exchange::{Exchange, Transport};
use super::subnet::{Node, Port};

/// Only FDR and later links have FEC.
const SLOWEST_LANE_MBPS: u32 = 14_000;
/// Untried nodes are asked in groups that fit the default window, so a silent group costs one timeout.
const NODES_TRIED_AT_ONCE: usize = 64;
const READINGS_BEFORE_ANOTHER_TRY: u64 = 120;
const MOST_UNANSWERED: usize = 16;
/// Offsets in bits, with Reed-Solomon FEC.
const FIRST_LANE: usize = 352;
const CORRECTED_BLOCKS: usize = 1120;
const UNCORRECTED_BLOCKS: usize = 1152;
const CORRECTED_SYMBOLS: usize = 1184;

/// Each counter with its offset: the port's two, and then the lanes'.
static FIELDS: LazyLock<Vec<(Counter, usize)>> = LazyLock::new(|| {
    let of_port = [("fec_corrected_symbols", CORRECTED_SYMBOLS), ("fec_uncorrected_blocks", UNCORRECTED_BLOCKS)];
    let lanes = (0..8).map(|lane| (format!("fec_corrected_symbols_lane{lane}"), FIRST_LANE + 32 * lane));
    let fields = of_port.map(|(name, offset)| (name.to_owned(), offset)).into_iter().chain(lanes);
    fields.map(|(name, offset)| (Counter::named(&name).expect("a standard counter"), offset)).collect()
});

/// Without Reed-Solomon FEC the lanes' fields mean something else, and the port's are reserved. So a count in the
/// port's shows the layout, also on the devices that have no `PortInfoExtended` to tell their FEC.
fn values(data: &Data, lanes: u8) -> impl Iterator<Item = (Counter, u64)> {
    let is_reed_solomon =
        [CORRECTED_BLOCKS, UNCORRECTED_BLOCKS, CORRECTED_SYMBOLS].iter().any(|offset| data.field(*offset, 32) > 0);
    let fields = FIELDS.iter().take(if is_reed_solomon { 2 + usize::from(lanes) } else { 0 });
    fields.map(|(counter, offset)| (*counter, data.field(*offset, 32)))
}

#[derive(Clone, Copy, PartialEq)]
enum Support {
    Answers,
    /// Until this reading.
    Silent(u64),
}

struct Question {
    node: NodeId,
    lid: u16,
    port: u8,
    lanes: u8,
}

impl Question {
    fn request(&self) -> Request {
        Request::Performance(self.lid, PerformanceAttribute::FecCounters(self.port))
    }
}

#[derive(Default)]
pub struct FecReader {
    support: HashMap<NodeId, Support>,
    readings: u64,
}

impl FecReader {
    /// Adds to the samples of `nodes`, which claim these counters. A port with no sample is not asked.
    pub fn read(
        &mut self,
        exchange: &mut Exchange<impl Transport>,
        nodes: &[(&Node, u16)],
        samples: &mut Samples,
    ) -> io::Result<()> {
        self.readings += 1;
        self.support.retain(|_, support| *support != Support::Silent(self.readings));
        let mut questions = Vec::new();
        for &(node, lid) in nodes {
            let read = node.outer_ports().filter(|(number, _)| samples.contains_key(&(node.info.id, *number)));
            let question = |(port, it)| Some(Question { node: node.info.id, lid, port, lanes: lanes_with_fec(it)? });
            questions.extend(read.filter_map(question).enumerate());
        }
        let untried = questions.iter().filter(|(turn, it)| *turn == 0 && !self.support.contains_key(&it.node));
        self.try_nodes(exchange, &untried.map(|(_, question)| question).collect::<Vec<_>>())?;
        questions.retain(|(_, question)| self.support.get(&question.node) == Some(&Support::Answers));
        questions.sort_by_key(|(turn, _)| *turn);
        let (requests, mut unanswered) = (Vec::from_iter(questions.iter().map(|(_, it)| it.request())), 0);
        exchange.ask_until(&requests, |index, answer| {
            let Question { node, port, lanes, .. } = questions[index].1;
            match (answer, samples.get_mut(&(node, port))) {
                (Ok(data), Some(sample)) => {
                    values(&data, lanes).for_each(|(counter, value)| _ = sample.counters.insert(counter, value));
                }
                (Err(Failure::Unanswered), _) => {
                    self.support.remove(&node);
                    unanswered += 1;
                }
                _ => {}
            }
            if unanswered < MOST_UNANSWERED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(())
    }

    /// Asks one port of each node. After a group that was mostly silent, the rest wait for the next sweep.
    fn try_nodes(&mut self, exchange: &mut Exchange<impl Transport>, firsts: &[&Question]) -> io::Result<()> {
        let silent = Support::Silent(self.readings + READINGS_BEFORE_ANOTHER_TRY);
        for group in firsts.chunks(NODES_TRIED_AT_ONCE) {
            let answers = exchange.ask(&group.iter().map(|question| question.request()).collect::<Vec<_>>())?;
            for (question, answer) in group.iter().zip(&answers) {
                self.support.insert(question.node, if answer.is_ok() { Support::Answers } else { silent });
            }
            if 2 * answers.iter().filter(|answer| **answer == Err(Failure::Unanswered)).count() > group.len() {
                break;
            }
        }
        Ok(())
    }
}

fn lanes_with_fec(port: &Port) -> Option<u8> {
    let Rate { mbps, lanes, .. } = port.info.as_ref()?.rate.as_ref()?;
    lanes.filter(|lanes| *mbps >= SLOWEST_LANE_MBPS * u32::from(*lanes))
}
