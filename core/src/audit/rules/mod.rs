//! Judges each link. Every rule adds problems, which make a finding, or remarks that are too small for one.

mod downs;
mod errors;
mod signal;
mod speed;
mod state;

use super::links::{AuditedLink, counted};
use super::report::{Finding, Severity};
use crate::links::Thresholds;
use crate::model::{Health, Signal};

#[derive(Default)]
struct Assessment {
    problems: Vec<Problem>,
    /// Clauses.
    minor: Vec<String>,
}

struct Problem {
    severity: Severity,
    /// A clause, with the figures.
    text: String,
    end: usize,
    /// As a multiple of its limit.
    level: f64,
    /// It was seen to happen, and is not only in a total.
    is_recent: bool,
    /// It is of the whole switch at `end`.
    is_of_switch: bool,
    /// Absent if the cable's own advice fits.
    advice: Option<String>,
}

impl Problem {
    fn new(severity: Severity, end: usize, text: String) -> Problem {
        Problem { severity, text, end, level: 1.0, is_recent: false, is_of_switch: false, advice: None }
    }

    fn advising(self, advice: &str) -> Problem {
        Problem { advice: Some(advice.to_owned()), ..self }
    }
}

pub(super) struct Judged {
    /// The worst first.
    pub findings: Vec<Finding>,
    pub minor: Vec<String>,
    pub explained: Vec<String>,
}

pub(super) fn judge(links: &[AuditedLink<'_>], thresholds: &Thresholds) -> Judged {
    let mut assessments = Vec::from_iter(links.iter().map(|_| Assessment::default()));
    state::assess(links, &mut assessments);
    speed::assess(links, &mut assessments);
    signal::assess(links, &mut assessments);
    errors::assess(links, &mut assessments, thresholds);
    let restarts = downs::assess(links, &mut assessments);
    let (mut findings, mut minor) = (Vec::new(), Vec::new());
    for (link, Assessment { mut problems, minor: remarks }) in links.iter().zip(assessments) {
        if problems.is_empty() {
            minor.extend((!remarks.is_empty()).then(|| format!("{}: {}.", link.name(), remarks.join("; "))));
            continue;
        }
        problems.sort_by(|a, b| {
            (a.severity, b.is_recent).cmp(&(b.severity, a.is_recent)).then(b.level.total_cmp(&a.level))
        });
        let level: f64 = problems.iter().map(|problem| problem.level).sum();
        findings.push((problems.iter().any(|problem| problem.is_recent), level, finding(link, problems)));
    }
    findings.sort_by(|a, b| (a.2.severity, b.0).cmp(&(b.2.severity, a.0)).then(b.1.total_cmp(&a.1)));
    let explained = restarts.into_iter().chain(drops(links)).collect();
    Judged { findings: findings.into_iter().map(|(.., finding)| finding).collect(), minor, explained }
}

/// `problems` has the worst first.
fn finding(link: &AuditedLink<'_>, problems: Vec<Problem>) -> Finding {
    let (worst, signal) = (&problems[0], link.signal());
    let mut advice = worst.advice.clone().unwrap_or_else(|| signal.advice_for_errors_at(worst.end).text);
    let mut counts = link.readings().flat_map(|reading| reading.counters.iter());
    if counts.any(|(counter, count)| counter.signal().is_link_error() && count.is_saturated(counter)) {
        advice += " Then clear the port's counters with perfquery -R: a saturated counter shows no new errors.";
    }
    let end = &link.ends[worst.end];
    let modules = signal.ends.iter().filter_map(|end| Some((&end.name, end.measurement.module.as_ref()?.describe())));
    let switch = end.name.rsplit_once(" port ").filter(|_| worst.is_of_switch);
    Finding {
        name: switch.map_or_else(|| link.name(), |(switch, _)| format!("switch {switch}")),
        ends: link.ends.iter().map(|end| end.end.clone()).collect(),
        severity: worst.severity,
        health: match worst.severity {
            Severity::Down => Health::Down,
            Severity::Degraded => Health::Degraded,
            Severity::AtRisk if link.is_observed() => Health::Ok,
            Severity::AtRisk => Health::Unobserved,
        },
        advice,
        command: end
            .lid
            .filter(|_| worst.severity != Severity::Down)
            .map(|lid| format!("perfquery {lid} {}", end.end.port)),
        rate: link.rate.clone(),
        raw_ber: link.readings().filter_map(|reading| reading.measurement.ber.raw).reduce(f64::max),
        modules: modules.filter(|(_, it)| !it.is_empty()).map(|(name, module)| format!("{name}: {module}")).collect(),
        reasons: problems.into_iter().map(|problem| problem.text).collect(),
    }
}

fn drops(links: &[AuditedLink<'_>]) -> Option<String> {
    let ports = links.iter().flat_map(AuditedLink::readings).filter(|reading| {
        let is_drop = |signal| matches!(signal, Signal::Discards | Signal::Misrouted);
        reading.counters.iter().any(|(counter, count)| is_drop(counter.signal()) && count.value() > 0)
    });
    Some(ports.count()).filter(|count| *count > 0).map(|count| {
        format!(
            "Discards or relay errors on {}. They count packets for a port that was down, or congestion, and say nothing of a cable.",
            counted(count, "port")
        )
    })
}

/// The links that have a cable to judge, each with its assessment.
fn cables<'l, 'a, 's>(
    links: &'l [AuditedLink<'a>],
    assessments: &'s mut [Assessment],
) -> impl Iterator<Item = (&'l AuditedLink<'a>, &'s mut Assessment)> {
    links.iter().zip(assessments).filter(|(link, _)| link.is_cable_in_use())
}
