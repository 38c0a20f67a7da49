//! Unrelated jobs die on one link.

use super::{History, LIKELY, listed};
use crate::model::Confidence::Medium;
use crate::model::{EvidenceKind, FailureKind, HOUR, Millis, PastJob, Verdict};
use crate::verdict::facts::PathLink;
use crate::verdict::finding::Finding;
use crate::verdict::rules::{crossing, steps};

/// Cables are replaced and routes change, so older failures say little.
const NEAR: Millis = 6 * HOUR;

pub fn find(history: &History) -> Option<Finding> {
    if history.own.kind != FailureKind::Unanswered {
        return None;
    }
    let context = history.context;
    let near: Vec<&PastJob> =
        history.jobs.iter().filter(|job| (job.ended - context.timing.run.to).abs() <= NEAR).collect();
    let routed =
        near.iter().filter(|job| history.alike(job).is_some_and(|failure| !failure.crossed.is_empty())).count();
    // A link that was watched from both ends and stayed clean was not at fault this time.
    let is_open = |examined: &&PathLink| {
        examined.chances[0] >= 1.0
            && (examined.then.ends_with_error_counters.len() < 2 || examined.then.error_level > 0.0)
    };
    let patterns = context.examined.iter().filter(is_open).filter_map(|examined| {
        let id = examined.link.id.0;
        let crossing: Vec<&PastJob> = near
            .iter()
            .copied()
            .filter(|job| history.alike(job).is_some_and(|failure| failure.crossed.contains(&id)))
            .collect();
        let score = crossing::surprise(context, history.own.crossed.len(), crossing.len(), routed);
        (history.other_owners(crossing.iter().copied()) >= 2 && score >= LIKELY).then_some((score, examined, crossing))
    });
    let mut patterns: Vec<_> = patterns.collect();
    patterns.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (_, examined, crossing) = patterns.first()?;
    let (link, programs) = (examined.link, listed(crossing.iter().map(|job| job.name.as_str())));
    let count = crossing.len();
    let text = |names: &str| {
        format!("Of {routed} other jobs whose traffic went unanswered within six hours, {count}{names} had crossed it.")
    };
    let mut finding =
        Finding::new(Verdict::Fabric, Medium, format!("unrelated jobs keep failing across link {}", link.name()))
            .because_private(EvidenceKind::History, text(&format!(" ({programs})")), text(""));
    finding.suspects = patterns.iter().map(|(_, examined, _)| examined.suspect()).collect();
    finding.next_steps = steps::repair(context, link);
    Some(finding)
}
