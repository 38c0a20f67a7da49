//! Finds the link or adapter that slowed a job: a cause that began when the job's traffic fell, or one that was there
//! from the start and is seen to have been the bottleneck.

use super::facts::usage::JobPort;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::diagnosis::LookBack;
use super::facts::RuleContext;
use super::facts::pace::{Minute, median, quantile};
use super::facts::slowing::{self, SlowingCause};
use super::facts::symptom::Symptom;
use super::facts::traffic::byte_rate;
use super::finding::Finding;
use super::rules::switch;
use super::{CauseKind, Diagnosis};
use crate::links::{Link, LinkIndex};
use crate::model::EvidenceKind::{Counters, Topology};
use crate::model::{
    ChainTest, DAY, Evidence, MINUTE, Millis, SECOND, Slowdown, SlowdownCause, Span, Spans, Suspect, TestName,
    TestResult, Verdict,
};

/// A job is slowed at this share of its earlier traffic, or less.
const SLOWED: f64 = 0.7;
/// The same, for a link that is seen to be a bottleneck: less of a fall is needed to be sure.
const HELD_DOWN: f64 = 0.8;
const LEAST_SLOWED_MINUTES: usize = 3;
const LEAST_EARLIER_MINUTES: usize = 2;
/// The minutes on either side of a cause's start that show whether the traffic fell just then.
const AROUND: usize = 5;
/// A cause that comes back within this has not ended.
const PAUSE: Millis = 2 * MINUTE;
/// With no earlier traffic to compare, the link must be a bottleneck in this share of the job's working minutes.
const OFTEN: f64 = 0.5;
/// A job that reached its time limit is blamed on a slowdown that cost it this share of its run.
const COSTLY: f64 = 0.05;
/// A job with lighter phases is judged by the minutes in which it fills the link, if those are this share of all.
const HEAVY_PHASES: f64 = 0.25;
/// A job with less than this share of a full trunk's rate on its ports hardly needs that trunk.
const TRUNK_SHARE: f64 = 0.05;
/// A route from the forwarding tables has a higher chance than this.
const KNOWN_ROUTE: f64 = 0.75;
const MOST_ROUTED_LINKS: usize = 64;
const MOST_CAUSES: usize = 64;
const MOST_OTHERS: usize = 4;

struct Found<'a> {
    cause: &'a SlowingCause<'a>,
    slowed: Vec<Minute>,
    /// The job's usual traffic before, in bytes a second and port.
    earlier: Option<f64>,
    /// The share of `slowed` in which the link was a bottleneck.
    limiting: f64,
    reach: ChainTest,
}

/// Adds the job's slowdown, if it has one. That becomes the verdict where nothing worse happened.
pub fn report(context: &RuleContext, diagnosis: &mut Diagnosis) {
    let mut working = Vec::from_iter(context.pace.working().copied());
    // The minutes in which a job writes a checkpoint cannot be compared with those in which its ranks exchange data.
    if 2 * working.iter().filter(|minute| minute.is_exchange()).count() > working.len() {
        working.retain(Minute::is_exchange);
    }
    let (Some(first), Some(last)) = (working.first(), working.last()) else { return };
    if context.hosts.len() < 2 || !context.case.has_all_hosts {
        return;
    }
    let span = first.span.hull(last.span);
    let mut causes: Vec<_> = context.hosts.iter().flat_map(|host| slowing::on_host(context, host, span)).collect();
    causes.extend(between_switches(context, &working, span));
    causes.retain(|cause| cause.during.iter().map(Span::length).sum::<Millis>() >= PAUSE);
    causes.sort_by_key(|cause| cause.kind);
    causes.truncate(MOST_CAUSES);
    look_back(context, &causes, span, diagnosis);
    let limiting: Vec<Spans> = causes.iter().map(|cause| cause.limiting.clone()).collect();
    let of_others =
        |own: usize| limiting.iter().enumerate().filter(|(at, _)| *at != own).flat_map(|(_, it)| it.iter()).collect();
    let judged = causes.iter().enumerate().filter_map(|(at, cause)| {
        let others: Spans = of_others(at);
        judge(context, &working, cause, &others).or_else(|| judge_heavy_phases(context, &working, cause, &others))
    });
    let mut found: Vec<Found> = judged.collect();
    found.sort_by_key(|it| (it.earlier.is_none(), it.limiting < OFTEN, it.cause.kind, Reverse(it.slowed.len())));
    let Some(best) = found.first() else { return };
    let (slowdown, finding) = (best.slowdown(context, last), finding(context, &found));
    let sentence = sentence(context, &slowdown, &finding.cause);
    let is_costly = slowdown.lost_seconds.is_none_or(|lost| (lost * SECOND) as f64 >= COSTLY * span.length() as f64);
    let ran_out_of_time = context.symptom == Symptom::TimeLimit && diagnosis.chain.is_none() && is_costly;
    diagnosis.nearby.retain(|fault| fault.suspect.as_ref().is_none_or(|it| !finding.suspects.contains(it)));
    // A straggler elsewhere is seen to have cost time. A cause with no earlier traffic to compare only may have.
    let straggler = diagnosis.line_up.as_ref().and_then(|it| it.stragglers.first()?.host.as_deref());
    let yields = best.earlier.is_none() && straggler.is_some() && straggler != best.cause.link.host();
    if diagnosis.verdict == Verdict::NoFaultFound && !yields || ran_out_of_time {
        let ending = if ran_out_of_time { " It then reached its time limit." } else { "" };
        (diagnosis.verdict, diagnosis.confidence) = (finding.verdict, finding.confidence);
        (diagnosis.suspects, diagnosis.next_steps) = (finding.suspects, finding.next_steps);
        (diagnosis.summary, diagnosis.evidence) = (sentence + ending, finding.evidence);
        (diagnosis.cause_kind, diagnosis.chain) = (Some(CauseKind::Slowdown), Some(best.chain()));
    } else {
        diagnosis.evidence.push(Evidence::context(Counters, sentence));
    }
    diagnosis.slowdown = Some(slowdown);
}

/// A cause may be older than the readings at hand, and the traffic from before it is the measure.
fn look_back(context: &RuleContext, causes: &[SlowingCause], seen: Span, diagnosis: &mut Diagnosis) {
    let Some(began) = causes.iter().filter_map(|cause| cause.during.iter().next()).map(|it| it.from).min() else {
        return;
    };
    // A running job is diagnosed too often to read weeks of it.
    let is_older = context.case.job.ended.is_some() && began <= seen.from + PAUSE;
    let from = context.timing.run.to - if is_older { 14 * DAY } else { DAY };
    let wanted = diagnosis.look_back.get_or_insert(LookBack { from, hosts: Vec::new() });
    wanted.from = wanted.from.min(from);
    wanted.hosts.extend(causes.iter().filter_map(|cause| cause.link.host()).take(MOST_OTHERS).map(String::from));
}

fn own_links(context: &RuleContext) -> Vec<LinkIndex> {
    context.hosts.iter().flat_map(|host| context.usage.links_of(&context.case, host)).collect()
}

/// Searching the switches is too costly for every healthy job, so it takes a fall in traffic or a full, slow trunk.
fn between_switches<'a>(context: &RuleContext<'a>, working: &[Minute], span: Span) -> Vec<SlowingCause<'a>> {
    let fabric = context.case.fabric;
    let has_fallen = (LEAST_EARLIER_MINUTES..working.len()).any(|at| falls(&working[..at], &working[at..]));
    let is_full = |link: &'a Link| slowing::on_link(context, link, span).iter().any(|it| !it.limiting.is_empty());
    if !has_fallen && !fabric.slow_trunks().any(is_full) {
        return Vec::new();
    }
    let own = own_links(context);
    let trunks = fabric.between(&own, &own).into_iter().map(|(index, _)| &fabric.links[index]);
    trunks.filter(|link| link.host().is_none()).flat_map(|link| slowing::on_link(context, link, span)).collect()
}

fn usual(minutes: &[Minute]) -> f64 {
    median(minutes.iter().map(|minute| minute.bytes)).unwrap_or(0.0)
}

/// Whether the traffic fell between the last of `before` and the first of `after`.
fn falls(before: &[Minute], after: &[Minute]) -> bool {
    after.len() >= LEAST_SLOWED_MINUTES
        && usual(&after[..AROUND.min(after.len())]) <= SLOWED * usual(&before[before.len().saturating_sub(AROUND)..])
}

fn holds(spans: &Spans, minute: &Minute) -> bool {
    spans.within(Span::at(minute.span.from + MINUTE / 2)).next().is_some()
}

/// A link of less capacity holds up only the minutes that need it all, so those are compared with each other.
fn judge_heavy_phases<'a>(
    context: &RuleContext,
    working: &[Minute],
    cause: &'a SlowingCause<'a>,
    others: &Spans,
) -> Option<Found<'a>> {
    let heavy = Vec::from_iter(working.iter().copied().filter(|minute| holds(&cause.limiting, minute)));
    let under_the_cause =
        |minutes: &[Minute]| minutes.iter().filter(|minute| holds(&cause.during, minute)).count() as f64;
    (cause.lowers_capacity() && under_the_cause(&heavy) >= HEAVY_PHASES * under_the_cause(working)).then_some(())?;
    judge(context, &heavy, cause, others).filter(|found| found.earlier.is_some() || holds(&cause.during, &working[0]))
}

/// `others` is when another cause was a bottleneck, so that the traffic says nothing of this one.
fn judge<'a>(
    context: &RuleContext,
    working: &[Minute],
    cause: &'a SlowingCause<'a>,
    others: &Spans,
) -> Option<Found<'a>> {
    let joined: Spans = cause.during.iter().map(|span| span.widened(0, PAUSE)).collect();
    let episodes: Spans = joined.iter().map(|span| span.widened(0, -PAUSE)).collect();
    let phases = Vec::from_iter(working.chunk_by(|a, b| holds(&episodes, a) == holds(&episodes, b)));
    let limiting = |minutes: &[Minute]| {
        minutes.iter().filter(|minute| holds(&cause.limiting, minute)).count() as f64 / minutes.len() as f64
    };
    let (mut slowed, mut before, mut from_the_start) = (Vec::new(), Vec::new(), Vec::new());
    let mut earlier = None;
    let unhindered =
        |minutes: &[Minute]| Vec::from_iter(minutes.iter().copied().filter(|minute| !holds(others, minute)));
    for (at, phase) in phases.iter().enumerate() {
        if !holds(&episodes, &phase[0]) {
            before.extend_from_slice(phase);
            continue;
        }
        // Traffic that stays as low once the cause has gone was not held down by it.
        let after =
            phases.get(at + 1).map(|after| unhindered(after)).filter(|after| after.len() >= LEAST_SLOWED_MINUTES);
        let is_limiting = limiting(phase) >= OFTEN;
        let most = if is_limiting { HELD_DOWN } else { SLOWED };
        let stays_low = after.is_some_and(|after| usual(phase) > most * usual(&after[..after.len().min(2 * AROUND)]));
        if phase.len() < LEAST_SLOWED_MINUTES || stays_low {
            continue;
        }
        // Traffic varies from minute to minute. A full link explains a fall whether or not it was sudden.
        let is_capped = is_limiting && cause.lowers_capacity();
        let before = Some(unhindered(&before))
            .filter(|it| is_limiting && it.len() >= LEAST_EARLIER_MINUTES)
            .unwrap_or(before.clone());
        if before.len() < LEAST_EARLIER_MINUTES {
            from_the_start.extend(phase.iter().filter(|_| is_limiting));
        } else if (is_capped || falls(&before, phase)) && is_slowed(context, &before, phase, is_limiting) {
            earlier.get_or_insert(usual(&before));
            slowed.extend_from_slice(phase);
        }
    }
    let slowed = if earlier.is_some() { slowed } else { from_the_start };
    let reach = reach(context, cause.link);
    if earlier.is_none() && cause.link.host().is_none() {
        // Other jobs may be what fills a trunk.
        let rate = cause.link.rate.as_ref().map_or(0.0, |rate| f64::from(rate.mbps)) * 1e6 / 8.0;
        (reach.result == TestResult::Holds && usual(&slowed) >= TRUNK_SHARE * rate).then_some(())?;
    }
    let limiting = limiting(&slowed);
    (!slowed.is_empty()).then_some(Found { cause, slowed, earlier, limiting, reach })
}

/// Whether `phase` is slower than the job's habit, on most of its ports. Ranks wait for each other, so one slow link
/// holds up them all.
fn is_slowed(context: &RuleContext, before: &[Minute], phase: &[Minute], is_limiting: bool) -> bool {
    let lighter_phases = quantile(before.iter().map(|minute| minute.bytes), 0.2).unwrap_or(0.0);
    let (habit, most) = if is_limiting { (usual(before), HELD_DOWN) } else { (lighter_phases, SLOWED) };
    let ratios = context.pace.ports.iter().filter_map(|port| {
        let rate = |minutes: &[Minute]| {
            let flows = context.case.flows.of(*port).iter();
            let within = flows.filter(|(span, _)| minutes.binary_search_by_key(span, |it| it.span).is_ok());
            median(within.map(|(_, flow)| byte_rate(flow)))
        };
        // An idle rail has nothing to lose.
        Some(rate(phase)? / rate(before).filter(|rate| *rate >= 0.1 * usual(before))?)
    });
    usual(phase) <= most * habit && median(ratios).is_some_and(|ratio| ratio <= most)
}

pub(super) fn reach(context: &RuleContext, link: &Link) -> ChainTest {
    let end = &link.ends[0].end;
    let is_held = end.device.as_deref().and_then(|device| context.usage.holds(&end.node, device));
    let is_shared = |port: &JobPort| {
        port.is_shared && port.links.iter().any(|index| context.case.fabric.links[*index].id == link.id)
    };
    let (result, text) = match link.host() {
        Some(_) if context.usage.ports.iter().any(is_shared) => {
            (TestResult::Unknown, "The job held that adapter, but another job's traffic used it too.".into())
        }
        Some(host) if is_held == Some(true) => {
            (TestResult::Holds, format!("The job's processes on {host} held that adapter, and it carried traffic."))
        }
        Some(host) if context.case.fabric.are_of_one_port(context.case.fabric.links_of_host(host)) => {
            (TestResult::Holds, format!("It belongs to the only port of {host}, one of the job's hosts."))
        }
        Some(host) => (
            TestResult::Unknown,
            format!("It carried traffic while the job ran on {host}. No agent saw which adapters the job held."),
        ),
        None if is_on_a_route(context, link) => {
            (TestResult::Holds, "It is on the known route between two of the job's hosts.".into())
        }
        None => (TestResult::Unknown, "Traffic between the job's hosts can cross that link.".into()),
    };
    ChainTest { test: TestName::Reach, result, text }
}

fn is_on_a_route(context: &RuleContext, trunk: &Link) -> bool {
    let fabric = context.case.fabric;
    let mut rails: BTreeMap<_, Vec<LinkIndex>> = BTreeMap::new();
    for link in own_links(context) {
        rails.entry(&fabric.links[link].ends[0].end.device).or_default().push(link);
    }
    let crosses = |from: LinkIndex, to: LinkIndex| {
        let mut links = fabric.path(from, to).into_iter().flat_map(|path| path.links);
        links.any(|(link, chance)| chance > KNOWN_ROUTE && fabric.links[link].id == trunk.id)
    };
    rails.values().any(|rail| {
        let spread = Vec::from_iter(rail.iter().copied().step_by(rail.len().div_ceil(MOST_ROUTED_LINKS)));
        spread.iter().enumerate().any(|(at, from)| spread[at + 1..].iter().any(|to| crosses(*from, *to)))
    })
}

/// The first of `found`, with the others as further suspects.
fn finding(context: &RuleContext, found: &[Found]) -> Finding {
    let best = &found[0];
    let mut finding = best.cause.finding(context);
    let gigabits = |bytes: f64| format!("{:.1} Gb/s", bytes * 8.0 / 1e9);
    let (during, minutes) = (gigabits(usual(&best.slowed)), best.slowed.len());
    finding.evidence.push(match best.earlier {
        Some(earlier) => Evidence::supporting(
            Counters,
            format!("The job's ports averaged {} before, and {during} in {minutes} slowed minutes.", gigabits(earlier)),
        ),
        None => Evidence::context(
            Counters,
            format!("The job's ports averaged {during}. There is no earlier traffic to compare that with."),
        ),
    });
    // A switch whose buffers are full pauses all of its hosts.
    let leaf = |it: &Found| Some(it.cause.link.switches().next()?.1.end.node.clone());
    let paused = found.iter().filter(|it| it.cause.kind == SlowdownCause::Paused && leaf(it) == leaf(best));
    let hosts = BTreeSet::from_iter(paused.filter_map(|it| it.cause.link.host())).len();
    if let Some(name) = leaf(best).filter(|_| best.cause.kind == SlowdownCause::Paused && hosts >= switch::MANY) {
        finding.cause = format!("switch {name} paused {hosts} of the job's hosts for most of the time");
        let text = format!("{hosts} hosts on {name} were paused together, which points to the switch and not a cable.");
        finding.evidence.insert(0, Evidence::supporting(Topology, text));
        finding.suspects.insert(0, Suspect::Switch { name });
    }
    for other in found[1..].iter().take(MOST_OTHERS).map(|it| it.cause.finding(context)) {
        finding.evidence.push(Evidence::context(Counters, format!("Also, {}.", other.cause)));
        let new = other.suspects.into_iter().next().filter(|suspect| !finding.suspects.contains(suspect));
        finding.suspects.extend(new);
    }
    finding
}

fn sentence(context: &RuleContext, slowdown: &Slowdown, cause: &str) -> String {
    let since = slowdown.since.time_of_day();
    let is_from_the_start = context.pace.minutes[0].span.from - context.timing.run.from <= AROUND as Millis * MINUTE;
    match (slowdown.amount(), slowdown.until) {
        (Some(amount), None) => format!("The job has been slowed since {since}, to {amount}: {cause}."),
        (Some(amount), Some(until)) => {
            format!("The job was slowed from {since} to {}, to {amount}: {cause}.", until.time_of_day())
        }
        (None, until) => format!(
            "The job {} slowed {}: {cause}. There is no earlier traffic to say by how much.",
            if until.is_some() { "was" } else { "has been" },
            if is_from_the_start { "from its start" } else { "for as far back as its traffic was read" },
        ),
    }
}

impl Found<'_> {
    fn slowdown(&self, context: &RuleContext, last_working: &Minute) -> Slowdown {
        let span = self.slowed.iter().map(|minute| minute.span).reduce(Span::hull).unwrap_or_default();
        let lasts = context.case.job.ended.is_none() && last_working.span.to - span.to <= PAUSE;
        let traffic_share = self.earlier.map(|earlier| (1000.0 * usual(&self.slowed) / earlier).round() / 1000.0);
        let lost_share = traffic_share.map(|share| 1.0 - share).or(self.cause.loss.map(|loss| loss * self.limiting));
        let slowed_seconds = self.slowed.len() as i64 * MINUTE / SECOND;
        let span = Span::new(span.from, (span.to + 1).floor(SECOND).min(context.timing.run.to));
        Slowdown { traffic_share, ..self.cause.slowdown(span, lasts, slowed_seconds, lost_share) }
    }

    fn chain(&self) -> Vec<ChainTest> {
        let time = match self.earlier {
            Some(_) => format!("The job's traffic fell when it began, at {}.", self.slowed[0].span.from.time_of_day()),
            None => "It was there from the job's first traffic on.".to_owned(),
        };
        let (result, mechanism) = match 100.0 * self.limiting {
            percent if self.limiting >= OFTEN => {
                (TestResult::Holds, format!("In {percent:.0}% of the slowed minutes, {}.", self.cause.limit()))
            }
            _ => (
                TestResult::Unknown,
                format!(
                    "A job can be slowed by {}, but a minute's totals do not show that it was the bottleneck.",
                    self.cause.kind.describe()
                ),
            ),
        };
        vec![
            self.reach.clone(),
            ChainTest { test: TestName::Time, result: TestResult::Holds, text: time },
            ChainTest { test: TestName::Mechanism, result, text: mechanism },
        ]
    }
}
