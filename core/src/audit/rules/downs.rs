//! Link downs. A restart of either end takes a link down too, and resets that end's count. So only what both ends
//! counted is the link's own, and only as far as its neighbours did not count the same.

use std::collections::HashMap;

use super::{Assessment, Problem};
use crate::audit::links::{AuditedEnd, AuditedLink, counted};
use crate::audit::report::Severity;
use crate::audit::snapshot::PortKey;
use crate::model::{CounterMap, DAY, HOUR, Millis, Signal, describe_duration};

/// Fewer ports of a switch show no usual count.
const LEAST_NEIGHBOURS: usize = 4;
/// NVIDIA has a link looked into that goes down twice in a day.
const DOWNS_A_DAY: f64 = 2.0;
/// So many are a fault, whatever time they are spread over.
const MANY: u64 = 50;

#[derive(Clone, Copy, PartialEq)]
enum Period {
    Total,
    BetweenRuns,
}

/// One link's downs in a period.
#[derive(Clone, Copy)]
struct Downs {
    /// The higher count, and its end.
    most: (u64, usize),
    /// Those that no restart explains, if both ends were read.
    own: Option<u64>,
    over: Option<Millis>,
}

/// The sorted counts of the links of each host and each switch.
#[derive(Default)]
struct Neighbours<'a> {
    by_host: HashMap<&'a str, Vec<u64>>,
    by_switch: HashMap<PortKey, Vec<u64>>,
}

/// Returns a sentence on the link downs that are no finding.
pub(super) fn assess(links: &[AuditedLink<'_>], assessments: &mut [Assessment]) -> Option<String> {
    let mut explained = 0;
    let periods = [Period::BetweenRuns, Period::Total].map(|period| {
        let downs = Vec::from_iter(links.iter().map(|link| Downs::of(link, period)));
        (period, Neighbours::of(links, &downs, |it| it.own), Neighbours::of(links, &downs, |it| Some(it.most.0)), downs)
    });
    for (at, (link, assessment)) in
        links.iter().zip(assessments).enumerate().filter(|(_, (link, _))| link.is_cable_in_use())
    {
        let during_run =
            link.ends.iter().position(|end| end.reading().and_then(|it| count(&it.during_run.values())) > Some(0));
        let mut problem = during_run.map(|end| Problem {
            is_recent: true,
            ..Problem::new(Severity::Degraded, end, "it went down while ibdiagnet ran".into())
        });
        for (period, own, most, downs) in &periods {
            let Some(downs) = downs[at] else { continue };
            problem = problem.or_else(|| downs.problem(link, *period, own, most));
            if let Some(text) =
                downs.standing_out(link, *period, most).filter(|_| problem.is_none() && downs.own.is_some())
            {
                match period {
                    Period::Total => assessment
                        .minor
                        .push(format!("{text}, but its other end has not counted them, so they may be old")),
                    // A restart reset the other end's count, but took the links beside it down too.
                    Period::BetweenRuns => {
                        let (level, end) = (downs.most.0 as f64 / MANY as f64, downs.most.1);
                        let severity = if level >= 1.0 { Severity::Degraded } else { Severity::AtRisk };
                        problem = Some(Problem { is_recent: true, level, ..Problem::new(severity, end, text) });
                    }
                }
            }
            // A day between two runs says more than a total does.
            if *period == Period::BetweenRuns && downs.over >= Some(DAY) {
                break;
            }
        }
        explained += usize::from(problem.is_none() && periods[1].3[at].is_some_and(|downs| downs.most.0 > 0));
        assessment.problems.extend(problem);
    }
    (explained > 0).then(|| {
        format!("Link downs on {}. Restarts of hosts or switches can explain them.", counted(explained, "link"))
    })
}

fn count(counts: &CounterMap<u64>) -> Option<u64> {
    counts.iter().find(|(counter, _)| counter.signal() == Signal::LinkDowns).map(|(_, count)| *count)
}

impl Downs {
    fn of(link: &AuditedLink<'_>, period: Period) -> Option<Downs> {
        let read = |end: &AuditedEnd<'_>| match period {
            Period::Total => Some((count(&end.reading()?.counters.values())?, end.reading()?.uptime)),
            Period::BetweenRuns => end.port?.rise.as_ref().and_then(|rise| Some((count(&rise.amounts)?, rise.over))),
        };
        let ends = Vec::from_iter(link.ends.iter().map(read));
        let most = ends.iter().zip(0..).filter_map(|(read, end)| Some((read.as_ref()?.0, end))).max()?;
        let own = match ends[..] {
            // The far end has been up for longer, so it caused none of the link downs of the near one.
            [Some((near, Some(a))), Some((_, Some(b)))] if a < b - HOUR => Some(near),
            [Some((_, Some(a))), Some((far, Some(b)))] if b < a - HOUR => Some(far),
            [Some((near, _)), Some((far, _))] => Some(near.min(far)),
            _ => None,
        };
        let over = ends.iter().flatten().filter_map(|(_, over)| *over).min();
        Some(Downs { most, own, over }).filter(|_| link.is_cable_in_use())
    }

    fn when(self, period: Period) -> String {
        match (self.over, period) {
            (Some(over), _) => format!("in {}", describe_duration(over)),
            (None, Period::BetweenRuns) => "between the runs".to_owned(),
            (None, Period::Total) => "since an unknown time".to_owned(),
        }
    }

    fn problem(
        self,
        link: &AuditedLink<'_>,
        period: Period,
        own: &Neighbours<'_>,
        most: &Neighbours<'_>,
    ) -> Option<Problem> {
        let is_recent = period == Period::BetweenRuns;
        let Some(count) = self.own else {
            let text = self.standing_out(link, period, most)?;
            let problem = Problem {
                is_recent,
                level: self.most.0 as f64 / MANY as f64,
                ..Problem::new(Severity::AtRisk, self.most.1, text)
            };
            return Some(problem.advising(
                "Ask whether its far end restarted that often. If not, reseat the cable, and then replace it.",
            ));
        };
        let usual = own.of_host(link, count, 2).max(own.of_switch(link, count)).unwrap_or(0);
        let excess = count.saturating_sub(usual);
        if excess < if is_recent { 2 } else { 3 } || count <= 2 * usual {
            return None;
        }
        let level = self.over.map_or(excess as f64 / MANY as f64, |over| {
            excess as f64 * DAY as f64 / over.max(DAY) as f64 / DOWNS_A_DAY
        });
        let text = format!("it went down {count} times {}, which no restart explains", self.when(period));
        let severity = if level >= 1.0 { Severity::Degraded } else { Severity::AtRisk };
        Some(Problem { is_recent, level, ..Problem::new(severity, self.most.1, text) })
    }

    /// Describes one end's count, if it is far above those of the links beside it.
    fn standing_out(self, link: &AuditedLink<'_>, period: Period, most: &Neighbours<'_>) -> Option<String> {
        let (count, end) = self.most;
        // Hosts restart often, and a restart takes a link down several times.
        let may_face_a_host = link.ends.get(1 - end).map_or(link.ends[end].host().is_none(), |far| !far.is_switch());
        let least = if may_face_a_host && period == Period::Total { 20 } else { 5 };
        // The switches of one host may have started at different times, so only the highest count can be compared.
        let (usual, factor) = match most.of_host(link, count, 1) {
            Some(highest) => (highest, 2),
            None => (most.of_switch(link, count).unwrap_or(0), 4),
        };
        let beside = if usual > 0 { format!(", where the links beside it have {usual}") } else { String::new() };
        let verb = if period == Period::Total { "is" } else { "rose by" };
        (count.saturating_sub(usual) >= least && count / factor >= usual)
            .then(|| format!("link_downed at {} {verb} {count}{beside}", link.ends[end].name))
    }
}

impl<'a> Neighbours<'a> {
    fn of(links: &'a [AuditedLink<'_>], downs: &[Option<Downs>], count: fn(Downs) -> Option<u64>) -> Neighbours<'a> {
        let mut all = Neighbours::default();
        for (link, count) in links.iter().zip(downs).filter_map(|(link, downs)| Some((link, count((*downs)?)?))) {
            for end in &link.ends {
                match end.host() {
                    Some(host) => all.by_host.entry(host).or_default().push(count),
                    None => all.by_switch.entry(end.node()).or_default().push(count),
                }
            }
        }
        all.by_host.values_mut().chain(all.by_switch.values_mut()).for_each(|counts| counts.sort_unstable());
        all
    }

    /// Of the host's other links: the highest count if `divisor` is 1, and the median if it is 2.
    fn of_host(&self, link: &AuditedLink<'_>, own: u64, divisor: usize) -> Option<u64> {
        among_others(self.by_host.get(link.ends[0].host()?)?, own, divisor)
    }

    /// The median of the other links of its switch, or the higher of its two switches'.
    fn of_switch(&self, link: &AuditedLink<'_>, own: u64) -> Option<u64> {
        let switches = link.ends.iter().filter_map(|end| self.by_switch.get(&end.node()));
        switches
            .filter(|counts| counts.len() > LEAST_NEIGHBOURS)
            .filter_map(|counts| among_others(counts, own, 2))
            .max()
    }
}

/// The count at `1 / divisor` of the way up a sorted list, with `own` left out.
fn among_others(sorted: &[u64], own: u64, divisor: usize) -> Option<u64> {
    let place = sorted.len().checked_sub(2)? / divisor;
    sorted.get(place + usize::from(sorted.partition_point(|count| *count < own) <= place)).copied()
}
