//! A running job's traffic has stopped, and its requests go unanswered.

use super::{AlertContext, Finding, Rule, Stage, TroubledJob};
use crate::model::{Length, MINUTE, SECOND, Span};

settings! { Warning, quiet: 2 * MINUTE, after: Length = Length(30 * SECOND) }

pub fn find(context: &AlertContext, troubled: &TroubledJob) -> Option<Finding> {
    let listed = &troubled.listed;
    let activity =
        listed.activity.as_ref().filter(|activity| activity.is_stalled() && listed.job.run.ended.is_none())?;
    let since = activity.since?;
    // Traffic is summed per minute, so the time at which it stopped is only known to a minute.
    let onset = Span::at(since).widened(0, MINUTE);
    let finding =
        troubled.finding(context, Rule::JobStalled, onset, &format!("has stalled: {}", activity.describe()))?;
    let stage =
        if context.now - since >= context.rules.job_stalled.after.0 { Stage::Confirmed } else { Stage::KeepOpen };
    Some(Finding { stage, last_seen: context.now, ..finding })
}
