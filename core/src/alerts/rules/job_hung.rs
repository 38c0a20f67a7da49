//! A running job's traffic has stopped for far longer than is its habit.

use super::{AlertContext, Finding, Rule, TroubledJob};
use crate::model::{MINUTE, Span};

settings! { Info, quiet: 2 * MINUTE }

pub fn find(context: &AlertContext, troubled: &TroubledJob) -> Option<Finding> {
    let listed = &troubled.listed;
    let since = listed.activity.as_ref().filter(|it| it.is_hung() && listed.job.run.ended.is_none())?.since?;
    // `since` is the end of the minute in which the traffic stopped.
    let onset = Span::at(since).widened(MINUTE, 0);
    let what = format!("seems to have hung: its traffic stopped at {}", since.time_of_day());
    Some(Finding { last_seen: context.now, ..troubled.finding(context, Rule::JobHung, onset, &what)? })
}
