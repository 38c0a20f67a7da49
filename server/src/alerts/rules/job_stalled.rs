//! A running job's traffic has stopped, and its requests go unanswered.

use fabricwatch_core::model::{MINUTE, SECOND, Span};

use super::{Finding, Rule, Sight, Stage, TroubledJob};
use crate::config::Length;

settings! { Warning, quiet: 2 * MINUTE, after: Length = Length(30 * SECOND) }

pub fn find(sight: &Sight, troubled: &TroubledJob) -> Option<Finding> {
    let listed = &troubled.listed;
    let activity =
        listed.activity.as_ref().filter(|activity| activity.is_stalled() && listed.job.run.ended.is_none())?;
    let since = activity.since?;
    // Traffic is summed over a minute or so, and its stop is timed no better.
    let onset = Span::at(since).widened(0, MINUTE);
    let finding = troubled.finding(sight, Rule::JobStalled, onset, &format!("has stalled: {}", activity.describe()))?;
    let stage = if sight.now - since >= sight.rules.job_stalled.after.0 { Stage::Ripe } else { Stage::Holding };
    Some(Finding { stage, last_seen: sight.now, ..finding })
}
