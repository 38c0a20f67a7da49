//! The three tests that every candidate cause must pass: the job used that thing (`reach`), it came at the right moment
//! (`time`), and it can produce this symptom (`mechanism`).

mod mechanism;
mod reach;
mod time;
mod waiting;

use super::candidate::Candidate;
use super::facts::RuleContext;
use super::facts::symptom::Symptom;
use crate::model::{Chain, ChainTest, Confidence, TestName, TestResult};

/// How far a test that cannot be judged still supports a candidate. One that holds gives 1, and one that fails 0.
const PROBABLE: f64 = 0.7;
const PLAUSIBLE: f64 = 0.6;
const POSSIBLE: f64 = 0.45;
const UNLIKELY: f64 = 0.2;

/// The product of the three tests and the strength of the evidence must reach these.
const FOR_HIGH: f64 = 0.9;
const FOR_MEDIUM: f64 = 0.28;

/// One test's answer, with its reason as a sentence.
struct Answer(f64, String);

fn holds(reason: impl Into<String>) -> Answer {
    Answer(1.0, reason.into())
}

fn unknown(support: f64, reason: impl Into<String>) -> Answer {
    Answer(support, reason.into())
}

fn fails(reason: impl Into<String>) -> Answer {
    Answer(0.0, reason.into())
}

pub struct Tested<'c> {
    /// Its confidence is now that of the whole chain.
    pub candidate: Candidate<'c>,
    pub chain: Chain,
    /// From 0, where a test failed, to 1.
    pub support: f64,
}

pub fn test<'c>(context: &RuleContext, mut candidate: Candidate<'c>) -> Tested<'c> {
    let mechanism = match context.symptom {
        Symptom::None => fails("The job has not failed."),
        _ => mechanism::test(context, &candidate),
    };
    let reach = reach::test(context, &candidate);
    let reach = waiting::limit(context, &candidate).filter(|limit| limit.0 < reach.0).unwrap_or(reach);
    let time = time::test(context, &candidate, reach.0 >= 1.0);
    let strength = match candidate.finding.confidence {
        Confidence::High => 1.0,
        Confidence::Medium => PLAUSIBLE,
        Confidence::Low => UNLIKELY,
    };
    let support = strength * reach.0 * time.0 * mechanism.0;
    candidate.finding.confidence = match support {
        FOR_HIGH.. => Confidence::High,
        FOR_MEDIUM.. => Confidence::Medium,
        _ => Confidence::Low,
    };
    let shown = |test, Answer(support, text)| {
        let result = match support {
            1.0.. => TestResult::Holds,
            0.0 => TestResult::Fails,
            _ => TestResult::Unknown,
        };
        ChainTest { test, result, text }
    };
    let chain = [shown(TestName::Reach, reach), shown(TestName::Time, time), shown(TestName::Mechanism, mechanism)];
    Tested { candidate, chain: chain.into(), support }
}
