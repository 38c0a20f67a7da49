//! Decides which pairs did badly, and from that which link is at fault.

use std::collections::{BTreeMap, BTreeSet};

use super::measured::{add_rise, counts_loss};
use super::{PairResult, Plan, Sent, TestPort};
use crate::links::Thresholds;
use crate::model::LinkTestOutcome::{Fail, NotRun, Pass, Suspect};
use crate::model::{CounterMap, HOUR, LinkTest, LinkTestFault, LinkTestOutcome, MINUTE, Millis, SECOND, Signal, Span};

/// A pair is slow below this share of its peers. Half the lanes give a half, and a far NUMA node costs less than a third.
const OF_PEERS: f64 = 2.0 / 3.0;
/// A pair is also slow below this share of its links' speed, which even an old PCIe slot gives.
const OF_SPEED: f64 = 0.2;
/// A pair is lossy from one retransmission in so many messages. RoCE without PFC has a few when it is healthy.
const MESSAGES_PER_LOSS: u64 = 100;
const FEWEST_LOSSES: u64 = 5;

/// A pair that ran, as one of its ports sees it.
struct JudgedPair {
    partner: usize,
    mbps: f64,
    peers_mbps: Option<f64>,
    seconds: u32,
    fault: Option<(LinkTestFault, String)>,
}

/// Each port's pairs that ran, and what it counted.
pub(super) struct Comparison<'a> {
    plan: &'a Plan,
    pairs_run: Vec<Vec<JudgedPair>>,
    /// Each port's results, with its side of each.
    results: Vec<Vec<(&'a PairResult, usize)>>,
}

/// A result for each port of a rail that is in use.
pub fn judge(plan: &Plan, results: &[PairResult], span: Span) -> Vec<LinkTest> {
    let comparison = Comparison::of(plan, results);
    let ports: BTreeSet<usize> = plan.rails.iter().flatten().copied().collect();
    ports.into_iter().map(|port| comparison.test(port, span)).collect()
}

impl<'a> Comparison<'a> {
    pub(super) fn of(plan: &'a Plan, results: &'a [PairResult]) -> Comparison<'a> {
        let rails = plan.rails.iter().enumerate();
        let rail_of: BTreeMap<usize, usize> =
            rails.flat_map(|(rail, ports)| ports.iter().map(move |port| (*port, rail))).collect();
        let ends = |result: &PairResult| result.pair.map(|port| &plan.ports[port]);
        let group = |result: &PairResult| {
            let models = BTreeSet::from(ends(result).map(|port| &port.info.model));
            (rail_of.get(&result.pair[0]), speed(ends(result)), models)
        };
        // A pair that ran twice counts once, so that a slow port's repeats do not pull its peers' figure down.
        let mut groups = BTreeMap::<_, BTreeMap<BTreeSet<usize>, f64>>::new();
        for (result, mbps) in results.iter().filter_map(|result| Some((result, result.mbps()?))) {
            let best = groups.entry(group(result)).or_default().entry(result.pair.into()).or_default();
            *best = best.max(mbps);
        }
        let usual: BTreeMap<_, _> =
            groups.into_iter().map(|(group, pairs)| (group, upper_quartile(pairs.into_values().collect()))).collect();
        let pairs_run = plan.ports.iter().map(|_| Vec::new()).collect();
        let mut comparison = Comparison { plan, pairs_run, results: vec![Vec::new(); plan.ports.len()] };
        for (result, side) in results.iter().flat_map(|result| [(result, 0), (result, 1)]) {
            let (port, partner) = (result.pair[side], result.pair[1 - side]);
            comparison.results[port].push((result, side));
            if let Some(mbps) = result.mbps() {
                let peers_mbps = usual[&group(result)];
                let fault = fault(result, ends(result), mbps, peers_mbps);
                comparison.pairs_run[port].push(JudgedPair {
                    partner,
                    mbps,
                    peers_mbps,
                    seconds: result.seconds,
                    fault,
                });
            }
        }
        comparison
    }

    /// Whether the port did well with some partner, and counted too few errors to fail.
    pub(super) fn is_proven(&self, port: usize) -> bool {
        self.pairs_run[port].iter().any(|run| run.fault.is_none()) && self.excess_errors(port).is_none()
    }

    fn traffic_ms(&self, port: usize) -> Millis {
        self.pairs_run[port].iter().map(|run| Millis::from(run.seconds) * SECOND).sum()
    }

    /// A port counts link errors only on its own link, so they need no second partner.
    fn excess_errors(&self, port: usize) -> Option<String> {
        let mut rises = CounterMap::default();
        for (result, side) in &self.results[port] {
            result.sides[*side].counted.rises.iter().for_each(|(counter, rise)| add_rise(&mut rises, counter, *rise));
        }
        let (length, rate) = (self.traffic_ms(port), self.plan.ports[port].info.rate.as_ref());
        let limit = |signal| match Thresholds::default().of(signal, rate) {
            Some(limit) if length <= MINUTE => Some(limit.per_hour.min(limit.burst)),
            Some(limit) => Some(limit.per_hour * length.unsigned_abs().div_ceil(HOUR.unsigned_abs())),
            None => (signal == Signal::LinkDowns).then_some(1),
        };
        let excess =
            rises.iter().filter(|(counter, rise)| limit(counter.signal()).is_some_and(|limit| **rise >= limit));
        let excess = Vec::from_iter(excess.map(|(counter, rise)| format!("{counter} rose by {rise}")));
        (!excess.is_empty()).then(|| excess.join(", "))
    }

    /// Whether it did badly with two or more partners and well with none, twice with a partner that is known to be good.
    fn fails_with_good_partners(&self, port: usize) -> bool {
        let pairs_run = &self.pairs_run[port];
        pairs_run.iter().all(|run| run.fault.is_some())
            && pairs_run.iter().filter(|run| self.is_proven(run.partner)).count() > 1
            && self.partners(port).len() > 1
    }

    fn is_at_fault(&self, port: usize) -> bool {
        self.excess_errors(port).is_some() || self.fails_with_good_partners(port)
    }

    fn partners(&self, port: usize) -> Vec<String> {
        let partners: BTreeSet<usize> = self.pairs_run[port].iter().map(|run| run.partner).collect();
        partners.into_iter().map(|partner| self.plan.ports[partner].label()).collect()
    }

    fn why_not_run(&self, port: usize) -> String {
        let TestPort { obstacle, info, .. } = &self.plan.ports[port];
        let mut sides = self.results[port].iter().flat_map(|(result, side)| [*side, 1 - side].map(|at| (*result, at)));
        let of_pair = sides.find_map(|(result, at)| match &result.sides[at].sent {
            Sent::NotRun(reason) => Some(format!("on {}, {reason}", self.plan.ports[result.pair[at]].host)),
            _ => None,
        });
        let state = (!info.state.is_up()).then(|| format!("its state is {}", info.state.as_str()));
        obstacle.clone().or(state).or(of_pair).unwrap_or_else(|| "no other host could drive a port on its rail".into())
    }

    fn decide(&self, port: usize, best: Option<&JudgedPair>) -> (LinkTestOutcome, Option<LinkTestFault>, String) {
        let Some(best) = best else { return (NotRun, None, self.why_not_run(port)) };
        if let Some(errors) = self.excess_errors(port) {
            return (Fail, Some(LinkTestFault::Errors), format!("{errors} under load"));
        }
        let bad = || self.pairs_run[port].iter().filter_map(|run| Some((run.partner, run.fault.as_ref()?)));
        if let Some((partner, (fault, what))) =
            bad().min_by_key(|(_, (fault, _))| *fault).filter(|_| self.fails_with_good_partners(port))
        {
            let (partner, count) = (self.plan.ports[partner].label(), self.partners(port).len());
            return (
                Fail,
                Some(*fault),
                format!("it did badly with each of its {count} partners; with {partner}, {what}"),
            );
        }
        let is_proven = self.is_proven(port);
        // A link that once reached its peers' bandwidth is not slow, but one that lost packets once may do so again.
        let unexplained = bad().find(|(partner, (fault, _))| match is_proven {
            true => self.is_proven(*partner) && *fault != LinkTestFault::Slow,
            false => !self.is_at_fault(*partner),
        });
        if let Some((partner, (fault, what))) = unexplained {
            let partner = self.plan.ports[partner].label();
            return (Suspect, Some(*fault), format!("with {partner}, {what}; the two links were not told apart"));
        }
        if !is_proven {
            return (NotRun, None, "each of its partners has a faulty link".into());
        }
        let mut counted = self.results[port].iter().map(|(result, side)| &result.sides[*side].counted);
        if let Some(counter) = counted.find_map(|counted| counted.saturated.as_ref()) {
            return (NotRun, None, format!("{counter} is saturated, so errors would go unnoticed: clear it"));
        }
        let peers = best
            .peers_mbps
            .map_or("with no peer to compare".into(), |mbps| format!("where its peers reach {}", bandwidth(mbps)));
        let unread = if self.were_counters_read(port) { "" } else { "; its link error counters could not be read" };
        (Pass, None, format!("{} each way, {peers}{unread}", bandwidth(best.mbps)))
    }

    fn were_counters_read(&self, port: usize) -> bool {
        let mut ran = self.results[port].iter().filter(|(result, _)| result.mbps().is_some());
        !self.pairs_run[port].is_empty() && ran.all(|(result, side)| result.sides[*side].counted.reads_errors)
    }

    fn test(&self, port: usize, span: Span) -> LinkTest {
        let best = self.pairs_run[port].iter().max_by(|a, b| a.mbps.total_cmp(&b.mbps));
        let (TestPort { host, name, .. }, (outcome, fault, reason)) = (&self.plan.ports[port], self.decide(port, best));
        LinkTest {
            host: host.clone(),
            device: name.device.clone(),
            port: name.port,
            began: span.from,
            ended: span.to,
            outcome,
            fault,
            reason,
            mbps: best.map(|run| run.mbps),
            peers_mbps: best.and_then(|run| run.peers_mbps),
            partners: self.partners(port),
            traffic_ms: self.traffic_ms(port),
            counters_read: self.were_counters_read(port),
        }
    }
}

/// Not the median: one bad link spoils two of the three pairs that three hosts make.
fn upper_quartile(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    (values.len() > 1).then(|| values[values.len() * 3 / 4])
}

/// Of the slower link, in Mb/s.
fn speed(ends: [&TestPort; 2]) -> Option<u32> {
    ends.map(|port| port.info.rate.as_ref().map(|rate| rate.mbps)).into_iter().min().flatten()
}

fn fault(result: &PairResult, ends: [&TestPort; 2], mbps: f64, peers: Option<f64>) -> Option<(LinkTestFault, String)> {
    if result.sides.iter().any(|side| side.messages() == 0) {
        return Some((LinkTestFault::Loss, "the traffic went unanswered".into()));
    }
    let messages = result.sides[0].messages().saturating_add(result.sides[1].messages());
    let rises = result.sides.iter().flat_map(|side| side.counted.rises.iter());
    let worst = rises.filter(|(counter, _)| counts_loss(*counter)).max_by_key(|(_, rise)| **rise);
    if let Some((counter, rise)) = worst.filter(|(_, rise)| **rise >= FEWEST_LOSSES.max(messages / MESSAGES_PER_LOSS)) {
        return Some((
            LinkTestFault::Loss,
            format!("packets were lost ({counter} rose by {rise} in {messages} messages)"),
        ));
    }
    let slow = |than: String| (LinkTestFault::Slow, format!("the bandwidth was {} where {than}", bandwidth(mbps)));
    if let Some(peers) = peers.filter(|peers| mbps < peers * OF_PEERS) {
        return Some(slow(format!("its peers reach {}", bandwidth(peers))));
    }
    // A software device or a virtual function shows a speed that it need not reach.
    let is_physical = ends.iter().all(|port| port.info.pci_address.is_some() && port.info.physical_device.is_none());
    let speed = speed(ends).map(f64::from).filter(|speed| is_physical && mbps < speed * OF_SPEED)?;
    Some(slow(format!("the links run at {}", bandwidth(speed))))
}

fn bandwidth(mbps: f64) -> String {
    if mbps < 1000.0 { format!("{mbps:.1} Mb/s") } else { format!("{:.1} Gb/s", mbps / 1000.0) }
}
