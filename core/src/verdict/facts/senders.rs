//! Finds the connections that failed: from the log, and where it names no sender, peer or rail, from what adapters counted.

use std::collections::BTreeSet;

use super::pairs::{ConnectionSide, Pair, Resolver};
use super::retries::Retries;
use super::timing::RETRY_LAG;
use super::traffic::Traffic;
use super::usage::JobPort;
use crate::logs::LogError;
use crate::model::{Side, Signal, Span, Time};
use crate::telemetry::Rise;
use crate::verdict::Case;

const MAX_PAIRS: usize = 64;

/// The job's ports that ran out of retries with no work after it, or that retry in a stall. The earliest comes first.
/// A port that another job held too counts only if it gave up within `timely`, when this job's failure began.
pub fn unanswered(retries: &Retries, traffic: &Traffic, stall: Option<Span>, timely: Span) -> Vec<ConnectionSide> {
    parties(retries.0.iter().filter_map(|it| {
        let is_own = |rise: &&&Rise| !it.port.is_shared || rise.span.overlaps(timely);
        let gave_up = it
            .gave_up
            .iter()
            .rfind(is_own)
            .map(|rise| rise.span.to)
            .filter(|time| !traffic.worked_after(*time + RETRY_LAG));
        Some((gave_up.or_else(|| Some(it.retrying(stall?)?.from))?, it.port))
    }))
}

pub fn add_senders(pairs: &mut Vec<Pair>, senders: Vec<ConnectionSide>, resolver: &Resolver) {
    if pairs.iter().all(|pair| pair.hosts().next().is_none()) {
        *pairs = senders.into_iter().map(|party| resolver.pair_from(party)).collect();
        return;
    }
    for pair in pairs {
        let mut fitting = senders.iter().filter(|party| pair.own.host.is_none() || party.host == pair.own.host);
        if let (Some(party), None) = (fitting.next(), fitting.next())
            && pair.own.links.len() != 1
        {
            *pair = resolver.aligned(party.clone(), pair.peer.clone());
        }
    }
}

/// The peer of a refused request is the one host of the job whose adapter says that it refused one.
pub fn add_refuser(pair: &mut Pair, case: &Case, resolver: &Resolver, run: Span) {
    let refusers = parties(resolver.usage.ports.iter().filter_map(|port| {
        let history = port.history;
        let mut events = case.seen.reporters.get(&history.reporter)?.events_in(run).iter().filter(|event| {
            event.device == history.name.device && event.job.as_deref().is_none_or(|job| job == case.id)
        });
        let counted =
            history.rises_in(run).find(|rise| matches!(rise.counter.signal(), Signal::Failures(Side::Responder, _)));
        let seen = events.find(|event| event.kind.misuse().is_some()).map(|event| event.time);
        Some((seen.or(counted.map(|rise| rise.span.to))?, *port))
    }));
    if let ([refuser], None) = (&refusers[..], &pair.peer.host) {
        *pair = resolver.aligned(pair.own.clone(), refuser.clone());
    }
}

/// The ports as sides of a connection, in order of time.
fn parties<'a>(ports: impl Iterator<Item = (Time, JobPort<'a>)>) -> Vec<ConnectionSide> {
    let party = |port: JobPort| {
        (!port.links.is_empty())
            .then(|| ConnectionSide { host: Some(port.history.reporter.to_string()), links: port.links.to_vec() })
    };
    let mut parties: Vec<_> = ports.filter_map(|(time, port)| Some((time, party(port)?))).collect();
    parties.sort();
    parties.into_iter().take(MAX_PAIRS).map(|(_, party)| party).collect()
}

pub fn distinct_pairs<'a>(resolver: &Resolver, errors: impl Iterator<Item = &'a LogError>) -> Vec<Pair> {
    let mut named = BTreeSet::new();
    let names = |error: &'a LogError| {
        let peer = (&error.peer_host, error.peer_rank, &error.peer_addr, error.peer_lid);
        // Lines with no host or rank may each come from a different sender.
        let line = (error.host.is_none() && error.rank.is_none()).then_some(error.place.line);
        (&error.host, error.rank.filter(|_| error.host.is_none()), &error.device, peer, line)
    };
    let mut pairs: Vec<Pair> = Vec::new();
    for pair in errors.filter(|error| named.insert(names(error))).take(4 * MAX_PAIRS).map(|error| resolver.pair(error))
    {
        // A help block repeats a completion line with fewer details.
        let adds_nothing = |held: &Pair| {
            let is_within = |new: &ConnectionSide, held: &ConnectionSide| {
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
