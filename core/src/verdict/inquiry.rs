//! The failure as the rules see it: who could not talk to whom, when, and what the links between them saw.

use std::collections::{BTreeMap, BTreeSet};

use super::members::Members;
use super::moment::Moment;
use super::pairs::{Pair, Party, Resolver};
use super::symptom::Symptom;
use super::witnesses::{self, MAX_PAIRS};
use super::{Case, activity};
use crate::fabric::{Condition, Link, LinkIndex, PortHistory, Reporter};
use crate::logs::{Fault, LogError};
use crate::model::{Activity, Diagnosis, Evidence, EvidenceKind, Outcome, SECOND, Span, Suspect};

/// With no peer named, the routes to so many of the job's hosts stand for all.
const MAX_GUESSED_PEERS: usize = 32;

pub struct Inquiry<'a> {
    pub case: Case<'a>,
    pub first: Option<&'a LogError>,
    pub symptom: Symptom,
    pub hosts: BTreeSet<String>,
    pub members: Members<'a>,
    /// As of the job's end, or of now.
    pub activity: Activity,
    /// The first error's comes first. With no error there is one, of which nothing is known.
    pub pairs: Vec<Pair>,
    pub moment: Moment,
    /// The links that the failing traffic may have crossed, the likeliest first.
    pub examined: Vec<Examined<'a>>,
}

pub struct Examined<'a> {
    pub link: &'a Link,
    /// The chance that each pair's traffic crossed it.
    pub chances: Vec<f64>,
    /// What it saw when the cause happened.
    pub then: Condition,
}

impl Examined<'_> {
    pub fn chance(&self) -> f64 {
        self.chances.iter().copied().fold(0.0, f64::max)
    }

    pub fn is_on_path(&self) -> bool {
        self.chance() >= 1.0
    }

    /// How many of the failing pairs it would explain.
    pub fn weight(&self) -> f64 {
        self.chances.iter().sum()
    }

    /// Why it is taken to be on the path, where that is not plain.
    pub fn placement(&self) -> Option<Evidence> {
        let (pairs, crossing) = (self.chances.len(), self.chances.iter().filter(|chance| **chance >= 1.0).count());
        let text = match (crossing, self.link.host()) {
            (0, _) | (1, Some(_)) => return None,
            (_, None) if pairs == 1 => "It is on the known route of the failing pair.".to_owned(),
            _ => format!("It is on the known route of {crossing} of the {pairs} failing pairs."),
        };
        Some(Evidence::supporting(EvidenceKind::Topology, text))
    }

    pub fn suspect(&self) -> Suspect {
        Suspect::Link { ends: self.link.public_ends() }
    }
}

impl<'a> Inquiry<'a> {
    pub fn new(case: Case<'a>, from_log: &Diagnosis) -> Inquiry<'a> {
        let run = run_of(&case);
        let first = from_log.first_error.map(|index| &case.facts.errors[index]);
        let resolver = Resolver::new(case, run);
        let ports: Vec<_> =
            resolver.hosts.iter().flat_map(|host| case.seen.ports_of(host)).map(|(_, port)| port).collect();
        let activity = activity::of(run, &ports);
        let is_stalled = activity.is_stalled() && case.job.exit_code != Some(0);
        let mut symptom = match first {
            // A job that hangs runs into its time limit.
            Some(error) if error.fault == Fault::TimeLimit && is_stalled => Symptom::Unexplained,
            Some(error) => Symptom::of(error),
            None if case.job.failed()
                || case.job.outcome() == Outcome::Requeued
                || is_stalled
                || witnesses::has_misused_a_queue(&case, &resolver, run) =>
            {
                Symptom::Unexplained
            }
            None => Symptom::None,
        };
        let sought = if symptom == Symptom::Died { Symptom::Unanswered } else { symptom };
        let alike = case.facts.errors.iter().filter(|error| sought.is_open() && Symptom::of(error) == sought);
        let mut pairs = distinct_pairs(&resolver, first.into_iter().chain(alike));
        let senders = witnesses::unanswered(&case, &resolver, run, activity.since.filter(|_| is_stalled));
        // Libraries abort on a transport error, and a log that is cut may show only the abort.
        let is_bare_abort = symptom == Symptom::Died
            && first.is_some_and(|error| error.signal == Some(LogError::SIGABRT))
            && !case.facts.errors.iter().any(|error| Symptom::of(error) == Symptom::Unanswered);
        if (symptom == Symptom::Unexplained || is_bare_abort) && !senders.is_empty() {
            (symptom, pairs) = (Symptom::Unanswered, Vec::new());
        }
        match (symptom, pairs.first_mut()) {
            (Symptom::Unanswered | Symptom::Unexplained, _) => witnesses::add_senders(&mut pairs, senders, &resolver),
            (Symptom::Refused, Some(pair)) => witnesses::add_refuser(pair, &case, &resolver, run),
            _ => {}
        }
        if pairs.is_empty() {
            pairs.push(Pair::default());
        }
        let senders: Vec<_> = pairs[0].own.links.iter().flat_map(|link| ports_of(&case, *link)).collect();
        let moment = Moment::of(run, first, &senders);
        let Resolver { hosts, members, .. } = resolver;
        let mut inquiry =
            Inquiry { case, first, symptom, hosts, members, activity, pairs, moment, examined: Vec::new() };
        inquiry.examined = inquiry.examine();
        inquiry
    }

    fn examine(&self) -> Vec<Examined<'a>> {
        let mut chances: BTreeMap<LinkIndex, Vec<f64>> = BTreeMap::new();
        for (number, pair) in self.pairs.iter().enumerate() {
            for (link, chance) in self.links_of(pair) {
                let held = &mut chances.entry(link).or_insert_with(|| vec![0.0; self.pairs.len()])[number];
                *held = held.max(chance);
            }
        }
        let examine = |(index, chances): (LinkIndex, _)| {
            let link = &self.case.fabric.links[index];
            Examined { link, chances, then: self.condition(link, self.moment.cause) }
        };
        let mut examined: Vec<Examined> = chances.into_iter().map(examine).collect();
        examined.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
        examined
    }

    fn links_of(&self, pair: &Pair) -> Vec<(LinkIndex, f64)> {
        let fabric = self.case.fabric;
        let mut links = Vec::new();
        let unknown = 2 - pair.hosts().count();
        for party in [&pair.own, &pair.peer] {
            links.extend(party.links.iter().map(|link| (*link, 1.0 / party.links.len() as f64)));
        }
        let others = || self.hosts.iter().filter(|host| pair.hosts().all(|known| known != *host));
        let share = (unknown as f64 / others().count() as f64)
            .min(if self.case.has_all_hosts && self.hosts.len() <= 2 { 1.0 } else { 0.9 });
        for rails in others().filter(|_| unknown > 0).map(|host| fabric.links_of_host(host)) {
            links.extend(rails.iter().map(|link| (*link, share / rails.len() as f64)));
        }
        links.extend(self.between(&pair.own.links, &pair.peer.links));
        if self.symptom == Symptom::Unanswered && unknown == 1 {
            let known = if pair.own.host.is_some() { &pair.own } else { &pair.peer };
            let guesses = (MAX_GUESSED_PEERS * 4 / self.pairs.len()).min(MAX_GUESSED_PEERS);
            let peers: Vec<&String> = others().step_by(others().count().div_ceil(guesses).max(1)).collect();
            let mut sums: BTreeMap<LinkIndex, f64> = BTreeMap::new();
            for (link, chance) in peers.iter().flat_map(|peer| self.between(&known.links, fabric.links_of_host(peer))) {
                *sums.entry(link).or_default() += chance / peers.len() as f64;
            }
            links.extend(sums.into_iter().map(|(link, chance)| (link, chance.min(0.9))));
        }
        links
    }

    /// Of several rails, like is paired with like.
    pub fn rails(&self, own: &[LinkIndex], peer: &[LinkIndex]) -> Vec<(LinkIndex, LinkIndex)> {
        let fabric = self.case.fabric;
        let mut rails: Vec<(LinkIndex, LinkIndex)> =
            own.iter().flat_map(|from| peer.iter().map(move |to| (*from, *to))).collect();
        let is_like = |(from, to): &(LinkIndex, LinkIndex)| {
            fabric.links[*from].ends[0].end.device == fabric.links[*to].ends[0].end.device
        };
        if rails.iter().any(is_like) {
            rails.retain(is_like);
        }
        rails
    }

    /// The links between switches that join two hosts' ports.
    fn between(&self, own: &[LinkIndex], peer: &[LinkIndex]) -> Vec<(LinkIndex, f64)> {
        let (fabric, rails) = (self.case.fabric, self.rails(own, peer));
        let crossed = rails.iter().filter_map(|(from, to)| fabric.path(*from, *to)).flat_map(|path| path.links);
        crossed.map(|(link, chance)| (link, chance / rails.len() as f64)).collect()
    }

    pub fn condition(&self, link: &Link, window: Span) -> Condition {
        Condition::of(link, self.case.seen, window, self.case.thresholds)
    }

    pub fn reporter(&self, host: &str) -> Option<&'a Reporter> {
        self.case.seen.reporters.get(host)
    }

    pub fn ports(&self, party: &Party) -> Vec<&'a PortHistory> {
        party.links.iter().flat_map(|link| ports_of(&self.case, *link)).collect()
    }

    /// The peer's come first. Where it is unknown, it may be any of the job's hosts.
    pub fn ports_of_pair(&self, pair: &Pair) -> Vec<&'a PortHistory> {
        let anyones =
            self.hosts.iter().filter(|_| pair.peer.host.is_none()).flat_map(|host| self.case.seen.ports_of(host));
        self.ports(&pair.peer).into_iter().chain(self.ports(&pair.own)).chain(anyones.map(|(_, port)| port)).collect()
    }

    /// The hosts of the failing pairs, and then the job's others.
    pub fn hosts_by_relevance(&self) -> Vec<&str> {
        let mut listed = BTreeSet::new();
        let all = self.pairs.iter().flat_map(Pair::hosts).chain(self.hosts.iter().map(String::as_str));
        all.filter(|host| listed.insert(*host)).collect()
    }

    pub fn is_party(&self, host: &str) -> bool {
        self.pairs.iter().flat_map(Pair::hosts).any(|party| party == host)
    }

    /// The parts of the time of the cause in which a host's agent was not watching.
    pub fn unwatched(&self, host: &str) -> Vec<Span> {
        let Some(reporter) = self.reporter(host) else { return vec![self.moment.cause] };
        let mut gaps = reporter.coverage.gaps(self.moment.cause);
        // A reading may still be on its way, and an agent may start a moment after the job.
        let is_ever_seen = reporter.coverage.within(self.moment.cause).next().is_some();
        let is_pending = |gap: &Span| gap.to == self.moment.cause.to && reporter.is_reporting(self.case.now);
        gaps.retain(|gap| !is_pending(gap) && (!is_ever_seen || gap.length() > reporter.patience()));
        gaps
    }
}

/// Schedulers round times down to the second.
fn run_of(case: &Case) -> Span {
    let run = case.job.span(case.now);
    run.widened(0, if run.to.floor(SECOND) == run.to { SECOND - 1 } else { 0 })
}

fn ports_of<'a>(case: &Case<'a>, link: LinkIndex) -> impl Iterator<Item = &'a PortHistory> + use<'a> {
    let seen = case.seen;
    // A sweep reads the same port, but none of its transport counters.
    let end = &case.fabric.links[link].ends[0];
    end.ports(seen).filter(|port| *port.reporter == *end.end.node)
}

fn distinct_pairs<'a>(resolver: &Resolver, errors: impl Iterator<Item = &'a LogError>) -> Vec<Pair> {
    let mut named = BTreeSet::new();
    let names = |error: &'a LogError| {
        let peer = (&error.peer_host, error.peer_rank, &error.peer_addr, error.peer_lid);
        // Lines that name nobody may each have another sender.
        let line = (error.host.is_none() && error.rank.is_none()).then_some(error.place.line);
        (&error.host, error.rank.filter(|_| error.host.is_none()), &error.device, peer, line)
    };
    let mut pairs: Vec<Pair> = Vec::new();
    for pair in errors.filter(|error| named.insert(names(error))).take(4 * MAX_PAIRS).map(|error| resolver.pair(error))
    {
        // A help block repeats a completion line, and names less.
        let adds_nothing = |held: &Pair| {
            let is_within = |new: &Party, held: &Party| {
                new.host.is_none() || new.host == held.host && held.links.iter().all(|link| new.links.contains(link))
            };
            is_within(&pair.own, &held.own) && is_within(&pair.peer, &held.peer)
        };
        if pairs.len() < MAX_PAIRS && !pairs.iter().any(adds_nothing) {
            pairs.push(pair);
        }
    }
    pairs
}
