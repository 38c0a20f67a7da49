//! A link went down.

use super::steps;
use crate::links::{Condition, DownEvent, LinkEnd};
use crate::model::Confidence::High;
use crate::model::EvidenceKind::Counters;
use crate::model::{CLOCK_SLACK, Span, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    context.links().filter_map(|examined| of_link(context, examined)).collect()
}

fn of_link<'c>(context: &RuleContext, examined: &'c PathLink) -> Option<Candidate<'c>> {
    let link = examined.link;
    let (when, condition) = when(context, examined)?;
    let began = when.began()?;
    let is_then = |down_event: &&DownEvent| down_event.span.overlaps(began.widened(CLOCK_SLACK, CLOCK_SLACK));
    let mut finding = match condition.down_events.iter().any(|down_event| is_then(&down_event)) {
        true => {
            Finding::new(Verdict::Fabric, High, format!("link {} went down at {}", link.name(), began.to.time_of_day()))
        }
        false => Finding::new(Verdict::Fabric, High, format!("link {} was down", link.name()))
            .because(Counters, format!("Its port was not active from {} or earlier.", began.to.time_of_day())),
    };
    let mut listed: Vec<&DownEvent> = Vec::new();
    for down_event in condition.down_events.iter().filter(is_then) {
        if !listed.iter().any(|earlier| earlier.is_like(down_event)) {
            listed.push(down_event);
        }
    }
    // These are signs of one event, so they make one piece of evidence.
    if let Some(first) = listed.first() {
        let at_end = |(end, of_link): (usize, &LinkEnd)| {
            let signs = Vec::from_iter(listed.iter().filter(|it| it.end == end).map(|it| it.sign.to_string()));
            (!signs.is_empty()).then(|| format!("at {}, {}", of_link.end, signs.join(", ")))
        };
        let signs = Vec::from_iter(link.ends.iter().enumerate().filter_map(at_end)).join("; ");
        finding = finding
            .because_shareable(first.witness, format!("The link went down at {}: {signs}.", began.to.time_of_day()));
    }
    let errors = Vec::from_iter(examined.then.link_error_rises().map(|increase| increase.describe(link)));
    if !errors.is_empty() {
        finding = finding.because(Counters, format!("It also had errors: {}.", errors.join("; ")));
    }
    let finding = finding.suspect(examined.suspect()).then_all(steps::repair(context, link));
    Some(Candidate::new(Kind::LinkDown, Place::Link(examined), when, finding))
}

/// Of the times that the link went down, the one that best fits the failure, with what the link saw around it.
pub fn when(context: &RuleContext, examined: &PathLink) -> Option<(When, Condition)> {
    let (timing, then) = (&context.timing, &examined.then);
    let condition = examined
        .link
        .has_changed(context.case.seen, timing.nearby())
        .then(|| context.condition(examined.link, timing.nearby()));
    let condition = condition.unwrap_or_else(|| then.clone());
    // Several watchers see one change, and the one that read most often gives the most exact time.
    let spans = || condition.down_events.iter().map(|down_event| down_event.span);
    let is_best = |span: &Span| {
        !spans().any(|other| other.length() < span.length() && other.overlaps(span.widened(CLOCK_SLACK, CLOCK_SLACK)))
    };
    let fit = |span: &Span| (span.from <= timing.cause.to, timing.chance_in_time(*span) >= 0.5, span.to);
    let began = match spans().filter(is_best).max_by_key(fit) {
        Some(began) => began,
        // A port that was never up is unused, and no fault, unless the failing connection needed it.
        None if examined.is_on_path()
            || examined.link.ends[0].ports(context.case.seen).any(|port| port.was_ever_up) =>
        {
            then.down.iter().next()?;
            Span::at(timing.nearby().from - 1)
        }
        None => return None,
    };
    // An event comes at once, and the state is only read at the end of an interval.
    let read = spans().filter(|span| span.overlaps(began.widened(CLOCK_SLACK, CLOCK_SLACK))).map(|span| span.to).max();
    let outage = condition
        .down
        .iter()
        .find(|down| down.to >= began.to && down.from <= read.unwrap_or(timing.nearby().from) + CLOCK_SLACK);
    let last_seen = condition.watched.within(timing.cause).next_back().map_or(timing.cause.to, |watched| watched.to);
    let when = match outage {
        Some(outage) if outage.to >= last_seen => When::Lasting { began },
        None if read
            .is_some_and(|read| read > last_seen && examined.link.down_at(context.case.seen, read).is_some()) =>
        {
            When::Lasting { began }
        }
        outage => When::Passing { began, until: outage.map_or(began.to, |outage| outage.to) },
    };
    Some((when, condition))
}
