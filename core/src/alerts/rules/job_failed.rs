//! A job has just failed, and its diagnosis blames the fabric or a node on more than logs.

use super::{AlertContext, Finding, Rule, TroubledJob};
use crate::model::{Confidence, MINUTE, Outcome, Span, Verdict};

settings! {
    Critical,
    quiet: 5 * MINUTE,
    /// The lowest confidence of a diagnosis that raises this alert.
    confidence: Confidence = Confidence::Medium,
}

pub fn find(context: &AlertContext, troubled: &TroubledJob) -> Option<Finding> {
    let TroubledJob { listed, brief, noticed } = troubled;
    let what = match listed.verdict.filter(|_| brief.is_witnessed)? {
        Verdict::Fabric => "failed because of the fabric",
        Verdict::Node => "failed because of a node",
        _ => return None,
    };
    let run = &listed.job.run;
    if brief.is_of_a_slowdown && !run.failed() {
        return None;
    }
    let failed = match listed.job.is_unreported_by_scheduler() {
        true => brief.cause?.to.min(context.now),
        false => run.ended.filter(|_| run.outcome() != Outcome::Succeeded)?,
    };
    // An admin who has overruled the verdict already knows about the job, so do not alert.
    let is_sure = listed.overruled.is_none() && listed.confidence? >= context.rules.job_failed.confidence;
    let onset = brief.cause.unwrap_or(Span::at(failed));
    let finding = troubled.finding(context, Rule::JobFailed, onset, what).filter(|_| is_sure)?;
    Some(Finding { last_seen: failed, noticed: *noticed, ..finding })
}
