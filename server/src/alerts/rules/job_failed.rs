//! A job has just failed, and its diagnosis blames the fabric or a node on more than logs.

use fabricwatch_core::model::{Confidence, MINUTE, Outcome, Span, Verdict};

use super::{Finding, Rule, Sight, TroubledJob};

settings! {
    Critical,
    quiet: 5 * MINUTE,
    /// The least that the diagnosis must have.
    confidence: Confidence = Confidence::Medium,
}

pub fn find(sight: &Sight, troubled: &TroubledJob) -> Option<Finding> {
    let TroubledJob { listed, inquest } = troubled;
    let what = match listed.verdict.filter(|_| inquest.is_witnessed)? {
        Verdict::Fabric => "was failed by the fabric",
        Verdict::Node => "was failed by a node",
        _ => return None,
    };
    let run = &listed.job.run;
    let failed = match listed.job.is_unannounced() {
        true => inquest.cause?.to.min(sight.now),
        false => run.ended.filter(|_| run.outcome() != Outcome::Succeeded)?,
    };
    // An admin who overrules a verdict knows of the job.
    let is_sure = listed.overruled.is_none() && listed.confidence? >= sight.rules.job_failed.confidence;
    let onset = inquest.cause.unwrap_or(Span::at(failed));
    let finding = troubled.finding(sight, Rule::JobFailed, onset, what).filter(|_| is_sure)?;
    Some(Finding { last_seen: failed, ..finding })
}
