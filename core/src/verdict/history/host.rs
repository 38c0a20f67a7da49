//! Many programs fail at one host.

use std::collections::BTreeSet;

use super::{CERTAIN, History, LIKELY, Program, STRIKE_RATE, listed, ran_on};
use crate::model::Confidence::{High, Medium};
use crate::model::{EvidenceKind, FailureKind, FailureRecord, NextStep, PastJob, Suspect, Verdict, WcStatus};
use crate::verdict::finding::Finding;
use crate::verdict::rules::steps;

const OTHER_OWNERS: usize = 2;

/// The run of a host's jobs, around this one, that is the strongest evidence against the host.
struct Streak<'a> {
    host: &'a str,
    score: f64,
    struck: Vec<&'a PastJob>,
    spared: usize,
}

pub fn find(history: &History, is_path_at_fault: bool) -> Option<Finding> {
    let mut streaks: Vec<Streak> = history.own.parties.iter().map(|host| streak(history, host)).collect();
    streaks.sort_by(|a, b| b.score.total_cmp(&a.score));
    // Programs often crash from their own bugs, so it takes more crashes to blame a host.
    let needed = if history.own.kind == FailureKind::Crashed { CERTAIN + LIKELY / 2.0 } else { LIKELY };
    let worst = streaks.first().filter(|streak| streak.score >= needed)?;
    let programs: BTreeSet<&str> = worst.struck.iter().map(|job| job.name.as_str()).collect();
    let owners = history.other_owners(worst.struck.iter().copied());
    if owners < OTHER_OWNERS {
        return None;
    }
    // Two hosts that always fail together cannot be distinguished.
    let twin = streaks.get(1).filter(|other| worst.score - other.score < LIKELY / 2.0);
    let is_sure = worst.score >= CERTAIN
        && owners > OTHER_OWNERS
        && twin.is_none()
        && history.own.kind != FailureKind::Unanswered;
    let (host, failures) = (worst.host, worst.struck.len());
    let text = |names: &str| {
        format!(
            "{failures} other jobs{names} failed in this way at {host}, while {} ran there without this failure.",
            worst.spared
        )
    };
    let verdict = if is_path_at_fault { Verdict::Fabric } else { Verdict::Node };
    let mut finding = Finding::new(
        verdict,
        if is_sure { High } else { Medium },
        format!("jobs of different programs keep failing on {host}"),
    )
    .because_private(EvidenceKind::History, text(&format!(" ({})", listed(programs))), text(""))
    .then_all(steps::avoid(history.context, host))
    .then(steps::kernel_log(host));
    let hosts = [worst].into_iter().chain(twin).map(|streak| Suspect::Host { name: streak.host.to_owned() });
    let examined = history.context.examined.iter();
    let links = examined
        .filter(|examined| examined.is_on_path() && examined.link.host() == Some(host))
        .map(|examined| examined.suspect());
    finding.suspects = if is_path_at_fault { links.chain(hosts).collect() } else { hosts.chain(links).collect() };
    Some(finding)
}

/// An invalid request means a bug or a bad adapter. Once a second user's job is refused at one host, it could be
/// either.
pub fn doubt(history: &History) -> Option<Finding> {
    const SUSPICIOUS: f64 = 3.0;
    history.own.status.filter(|status| *status == WcStatus::REMOTE_INVALID_REQUEST)?;
    let streaks = history.own.parties.iter().map(|host| streak(history, host));
    let worst = streaks.max_by(|a, b| a.score.total_cmp(&b.score)).filter(|streak| streak.score >= SUSPICIOUS)?;
    let (host, other) = (worst.host, worst.struck.iter().find(|job| history.other_owners([**job]) > 0)?);
    Some(
        Finding::new(Verdict::Inconclusive, Medium, format!("either the program or host {host} is at fault"))
            .suspect(Suspect::Host { name: host.to_owned() })
            .because_private(
                EvidenceKind::History,
                format!("Another program, {}, failed in this way at {host}.", other.name),
                format!("Another user's program failed in this way at {host}."),
            )
            .then(NextStep::advice(format!(
                "Run it again without {host}: if it still fails, the program is at fault."
            ))),
    )
}

fn streak<'a>(history: &History<'a, '_>, host: &'a str) -> Streak<'a> {
    let is_party = |failure: &FailureRecord| failure.parties.iter().any(|party| party == host);
    let is_struck = |job: &'a PastJob| history.alike(job).is_some_and(is_party);
    let elsewhere = || history.jobs.iter().filter(|job| !is_struck(job));
    let usual = history.rate_among(elsewhere());
    let strike = |program: Program<'a>, parties: usize, hosts: usize| {
        // A program that fails everywhere says nothing by failing here.
        let runs: Vec<_> = elsewhere().filter(|job| Program::of(job) == program).collect();
        let own_rate = runs.iter().filter(|job| history.alike(job).is_some()).count() as f64 / (runs.len() + 1) as f64;
        (STRIKE_RATE / (usual.max(own_rate) * (parties as f64 / hosts as f64).min(1.0))).ln()
    };
    let score = |job: &'a PastJob| match history.alike(job).filter(|failure| is_party(failure)) {
        Some(failure) => strike(Program::of(job), failure.parties.len(), job.hosts.len()),
        // A job that failed for another reason had no chance to fail in this way.
        None if job.failure.as_ref().is_some_and(|failure| !history.is_same_kind(failure) || failure.is_explained) => {
            0.0
        }
        None => (1.0 - STRIKE_RATE).ln(),
    };
    let context = history.context;
    let own = strike(history.program(), history.own.parties.len(), context.hosts.len());
    let mut streak = Streak { host, score: own, struck: Vec::new(), spared: 0 };
    let there = history.jobs.iter().filter(|job| ran_on(job, host));
    let (mut before, after): (Vec<_>, Vec<_>) = there.partition(|job| job.ended <= context.timing.run.to);
    before.reverse();
    for side in [before, after] {
        let (mut sum, mut best) = (0.0, (0.0, 0));
        for (count, job) in side.iter().enumerate() {
            sum += score(job);
            if sum > best.0 {
                best = (sum, count + 1);
            } else if sum < -LIKELY {
                break;
            }
        }
        streak.score += best.0;
        streak.struck.extend(side[..best.1].iter().filter(|job| is_struck(job)));
        streak.spared += side[..best.1].iter().filter(|job| !is_struck(job)).count();
    }
    streak
}
