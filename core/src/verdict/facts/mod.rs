//! The failure as the rules see it: its symptom, who could not talk to whom, when, and what the job used.

pub mod bonds;
pub mod exits;
pub mod hang;
mod links;
pub mod members;
pub mod pace;
pub mod pairs;
pub mod ranks;
pub mod retries;
mod senders;
pub mod slowing;
pub mod symptom;
pub mod timing;
pub mod traffic;
pub mod usage;

use std::collections::BTreeSet;

pub use self::links::PathLink;
use self::members::Members;
use self::pace::Pace;
use self::pairs::{ConnectionSide, Pair, Resolver};
use self::retries::Retries;
use self::symptom::{Symptom, is_logged_fault};
use self::timing::{RETRY_LAG, Timing, TimingEvidence};
use self::traffic::Traffic;
use self::usage::{JobPort, Usage};
use super::{Case, Diagnosis};
use crate::collectives::LineUp;
use crate::links::{Condition, Link, LinkIndex};
use crate::logs::{Fault, LogError};
use crate::model::{Activity, CLOCK_SLACK, MINUTE, Millis, Outcome, SECOND, Span, Time};
use crate::telemetry::{PortHistory, Reporter};

/// A job whose traffic stopped this long before the scheduler ended it was probably waiting, and not working.
const LONG_QUIET: Millis = 5 * MINUTE;

pub struct RuleContext<'a> {
    pub case: Case<'a>,
    /// The error that ended the job, if its log shows one.
    pub first: Option<&'a LogError>,
    /// The line-up of its ranks, if their waiting is how it failed.
    pub stuck: Option<LineUp>,
    pub symptom: Symptom,
    pub source: Source,
    pub hosts: BTreeSet<String>,
    pub members: Members<'a>,
    pub usage: Usage<'a>,
    pub traffic: Traffic,
    pub pace: Pace,
    pub retries: Retries<'a>,
    /// The job's transport errors all came after the scheduler began to end it, and so are consequences.
    pub was_stopped_first: bool,
    /// The job's activity at its end, or now if it still runs.
    pub activity: Activity,
    /// To be sure of `activity`, the job's traffic is needed from this time on.
    pub habit_from: Option<Time>,
    /// The failing pairs, the first error's first. With no error there is one pair, with both sides unknown.
    pub pairs: Vec<Pair>,
    pub timing: Timing,
    /// The links that the failing traffic may have crossed, the likeliest first.
    pub examined: Vec<PathLink<'a>>,
    /// The other links of the job's hosts.
    pub unused: Vec<PathLink<'a>>,
}

/// What shows the symptom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Log,
    /// The job's adapters ran out of retries, or keep retrying.
    Retries,
    /// The job's traffic stopped long before its end, or it is hung now.
    Traffic,
    /// Only how the job ended, or nothing.
    Outcome,
}

impl<'a> RuleContext<'a> {
    /// `from_log` has the error that ended the job, and the line-up of its ranks.
    pub fn new(case: Case<'a>, from_log: &Diagnosis) -> RuleContext<'a> {
        let (first, stuck) = (from_log.first_error, from_log.line_up.clone().filter(|line_up| line_up.is_stuck));
        let run = run_of(&case);
        let resolver = Resolver::new(case, run);
        let traffic = Traffic::of(run, case.job.ended.is_some(), &resolver.usage.ports, case.flows);
        let retries = Retries::of(&case, &resolver.members, &resolver.usage, run);
        let was_stopped_first = retries.followed_the_scheduler(&case, &resolver.members, run);
        let retries = if was_stopped_first { Retries(Vec::new()) } else { retries };
        let pace = Pace::of(run, case.job.ended.is_some(), &resolver.usage.ports, case.flows);
        let (activity, habit_from) =
            hang::judge(&case, &resolver.members, &traffic, &pace, retries.activity(&traffic, run));
        let stall = activity.since.filter(|_| activity.is_stalled()).map(|since| Span::new(since, run.to));

        let errors = first.map_or(&[][..], |index| &case.log.errors[index..]);
        // When the scheduler ends a job, the errors that the job then prints are only consequences.
        let is_ended_by_scheduler = case.job.outcome().was_ended_by_scheduler();
        let logged = errors.first().filter(|it| {
            !is_ended_by_scheduler || !matches!(it.fault, Fault::Consequence | Fault::Killed) || it.reason.is_some()
        });
        let stated = logged.map_or_else(|| of_outcome(&case, &resolver, &activity, run), Symptom::of);
        let stated = if stuck.is_some() && stated != Symptom::Explained { Symptom::Hung } else { stated };
        let clues = TimingEvidence { symptom: stated, errors, rises: &[], traffic_stopped: traffic.stopped() };
        let timely =
            if stated.is_of_a_connection() { run } else { Timing::of(run, clues).likely.widened(0, RETRY_LAG) };
        let senders = senders::unanswered(&retries, &traffic, stall, timely);
        // These symptoms can be all that shows of a transport error whose own line was lost, or never printed.
        let could_hide_retries = match stated {
            // One host needs no network, unless its log says so.
            _ if case.has_all_hosts && resolver.hosts.len() == 1 && !case.has_several_pods() => false,
            Symptom::TimeLimit | Symptom::Interrupted => traffic.state != traffic::State::Flowing,
            Symptom::Aborted => {
                errors[0].signal.is_some() && !errors.iter().any(|error| Symptom::of(error) == Symptom::Unanswered)
            }
            Symptom::TransportError => errors[0].wc_status.is_none(),
            other => matches!(other, Symptom::Unexplained | Symptom::Hung),
        };
        let has_waited = traffic.stopped().is_some_and(|stopped| run.to - stopped.to >= LONG_QUIET);
        let (symptom, source) = match stated {
            _ if could_hide_retries && !senders.is_empty() => (Symptom::Unanswered, Source::Retries),
            Symptom::TimeLimit | Symptom::Interrupted if has_waited => (Symptom::Hung, Source::Traffic),
            Symptom::Hung if logged.is_none() => (Symptom::Hung, Source::Traffic),
            _ => (stated, if logged.is_some() { Source::Log } else { Source::Outcome }),
        };

        let errors = if source == Source::Log { errors } else { &[] };
        let sought = if matches!(symptom, Symptom::Aborted | Symptom::Crashed) { Symptom::Unanswered } else { symptom };
        let is_alike =
            |error: &&LogError| sought.is_open() && sought.is_of_a_connection() && Symptom::of(error) == sought;
        let alike =
            case.log.errors.iter().filter(|error| source == Source::Log && !is_logged_fault(error)).filter(is_alike);
        let mut pairs = senders::distinct_pairs(&resolver, errors.first().into_iter().chain(alike));
        match (symptom, pairs.first_mut()) {
            (Symptom::Unanswered | Symptom::TransportError, _) => senders::add_senders(&mut pairs, senders, &resolver),
            (Symptom::Refused, Some(pair)) => senders::add_refuser(pair, &case, &resolver, run),
            _ => {}
        }
        if pairs.is_empty() {
            pairs.push(Pair::default());
        }

        let of_sender = retries.0.iter().filter(|it| it.port.is_on(&pairs[0].own.links));
        let rises: Vec<_> = of_sender.flat_map(|it| it.rises.iter().copied()).collect();
        let timing =
            Timing::of(run, TimingEvidence { symptom, errors, rises: &rises, traffic_stopped: traffic.stopped() });
        let Resolver { hosts, members, usage, .. } = resolver;
        let first = first.map(|index| &case.log.errors[index]);
        let (examined, unused) = (Vec::new(), Vec::new());
        let mut context = RuleContext {
            case,
            first,
            stuck,
            symptom,
            source,
            hosts,
            members,
            usage,
            traffic,
            pace,
            retries,
            was_stopped_first,
            activity,
            habit_from,
            pairs,
            timing,
            examined,
            unused,
        };
        (context.examined, context.unused) = links::examine(&context);
        context
    }

    /// When the job's traffic stopped, if it then hung or stalled.
    pub fn hung_since(&self) -> Option<Time> {
        let since = self.traffic.stopped().map(|stopped| stopped.from).or(self.activity.since);
        since.filter(|_| self.symptom == Symptom::Hung || self.activity.is_stalled())
    }

    /// The links that rules look at: those that the failing traffic may have crossed, then the hosts' others.
    pub fn links(&self) -> impl Iterator<Item = &PathLink<'a>> {
        self.examined.iter().chain(&self.unused)
    }

    /// The pairs of an own link and a peer's link that traffic may use. Devices of the same name are paired if
    /// possible.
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

    pub fn condition(&self, link: &Link, window: Span) -> Condition {
        Condition::of(link, self.case.seen, window, self.case.thresholds)
    }

    pub fn reporter(&self, host: &str) -> Option<&'a Reporter> {
        self.case.seen.reporters.get(host)
    }

    pub fn ports(&self, party: &ConnectionSide) -> Vec<&'a PortHistory> {
        party.links.iter().flat_map(|link| ports_of(&self.case, *link)).collect()
    }

    /// The ports of a pair, the peer's first. An unknown peer may be any of the job's hosts.
    pub fn ports_of_pair(&self, pair: &Pair) -> Vec<&'a PortHistory> {
        let anyones =
            self.hosts.iter().filter(|_| pair.peer.host.is_none()).flat_map(|host| self.case.seen.ports_of(host));
        self.ports(&pair.peer).into_iter().chain(self.ports(&pair.own)).chain(anyones.map(|(_, port)| port)).collect()
    }

    /// The hosts of the failing pairs, and then the job's others.
    pub fn hosts_by_relevance(&self) -> Vec<&str> {
        let mut listed = BTreeSet::new();
        let mut hosts = Vec::from_iter(self.pairs.iter().flat_map(Pair::hosts).filter(|host| listed.insert(*host)));
        hosts.extend(self.hosts.iter().map(String::as_str).filter(|host| !listed.contains(host)));
        hosts
    }

    /// Whether only counters show the symptom, and those of a port that another job used too.
    pub fn rests_on_shared_counters(&self) -> bool {
        let is_senders = |port: &&JobPort| port.is_on(&self.pairs[0].own.links);
        self.source == Source::Retries && self.usage.ports.iter().filter(is_senders).any(|port| port.is_shared)
    }

    /// Whether the failing traffic was addressed to an adapter that has left this host.
    pub fn is_vanished_peer(&self, host: &str) -> bool {
        let mut versions = self.case.seen.ports_of(host).filter_map(|(_, port)| port.version_at(self.timing.run.to));
        let peer = &self.pairs[0].peer;
        peer.host.as_deref() == Some(host)
            && peer.links.is_empty()
            && versions.any(|version| version.info.gone && !version.info.in_container)
    }

    pub fn is_party(&self, host: &str) -> bool {
        self.pairs.iter().flat_map(Pair::hosts).any(|party| party == host)
    }

    /// The parts of the time of the cause in which a host's agent was not watching.
    pub fn unwatched(&self, host: &str) -> Vec<Span> {
        let cause = self.timing.cause;
        self.reporter(host).map_or_else(|| vec![cause], |agent| agent.silences(cause, self.case.now))
    }

    /// Whether a reporter's reading of the time of the failure is still on its way.
    pub fn awaits_reading(&self, reporter: &Reporter) -> bool {
        (self.case.job.failed() || self.timing.error.is_some())
            && reporter.is_reporting(self.case.now)
            && reporter.last_heard().is_some_and(|heard| heard + CLOCK_SLACK < self.timing.cause.to)
    }
}

/// The symptom of a job whose log shows no error of its own.
fn of_outcome(case: &Case, resolver: &Resolver, activity: &Activity, run: Span) -> Symptom {
    let mut events = (resolver.hosts.iter().filter_map(|host| case.seen.reporters.get(host.as_str())))
        .flat_map(|reporter| reporter.events_in(run));
    let has_misused_a_queue =
        events.any(|event| event.job.as_deref() == Some(case.id) && event.kind.misuse().is_some());
    match case.job.outcome() {
        Outcome::Failed | Outcome::Requeued | Outcome::OutOfMemory => Symptom::Unexplained,
        Outcome::NodeFailed => Symptom::HostFailed,
        Outcome::TimedOut => Symptom::TimeLimit,
        Outcome::Cancelled | Outcome::Preempted => Symptom::Interrupted,
        _ if has_misused_a_queue => Symptom::Unexplained,
        _ if activity.is_hung() => Symptom::Hung,
        Outcome::Running | Outcome::Unknown if activity.is_stalled() || case.log.errors.iter().any(is_logged_fault) => {
            Symptom::Unexplained
        }
        Outcome::Running | Outcome::Unknown | Outcome::Succeeded => Symptom::None,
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
    let bond = end.bond.and_then(|bond| seen.ports.get(&bond));
    bond.into_iter().chain(end.ports(seen)).filter(|port| *port.reporter == *end.end.node)
}
