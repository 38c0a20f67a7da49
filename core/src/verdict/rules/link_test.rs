//! A link failed an active test around the time of the job's failure.

use super::steps;
use crate::model::Confidence::Medium;
use crate::model::EvidenceKind::Counters;
use crate::model::{Evidence, HOUR, LinkTest, LinkTestFault, LinkTestOutcome, Millis, Verdict};
use crate::verdict::Diagnosis;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

/// How long before a job's start, or after its end, a test still says something of the job.
pub const NEAR: Millis = HOUR;
const MOST_PASSES_LISTED: usize = 3;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let candidate = |examined: &'c PathLink| {
        let test = failure(context, examined)?;
        let finding =
            Finding::new(Verdict::Fabric, Medium, format!("link {} failed a link test", examined.link.name()))
                .suspect(examined.suspect())
                .because(Counters, sentence(examined, test))
                .then_all(steps::repair(context, examined.link));
        let kind = match test.fault {
            Some(LinkTestFault::Slow) => Kind::SlowLink { was_full: false },
            _ => Kind::LinkErrors { level: 1.0 },
        };
        let when =
            if test.began <= context.timing.run.to { When::Throughout } else { When::Unknown { is_doubted: false } };
        Some(Candidate::new(kind, Place::Link(examined), when, finding))
    };
    context.examined.iter().filter_map(candidate).collect()
}

/// The link's last conclusive test before the job's end, and its first after that.
fn around<'c>(context: &RuleContext<'c>, examined: &PathLink<'c>) -> impl Iterator<Item = &'c LinkTest> + use<'c> {
    let (link, all, end) = (examined.link, context.case.link_tests, context.timing.run.to);
    let near = link.tested_ports().take_while(|_| !all.is_empty()).filter_map(|port| all.get(&port)).flatten();
    let tests = near.chain(link.remarks.failed_test.as_deref()).filter(|test| test.outcome.is_conclusive());
    let (before, after): (Vec<&LinkTest>, Vec<_>) = tests.partition(|test| test.began <= end);
    let first_after = after.into_iter().min_by_key(|test| test.began).filter(|test| test.began - end <= NEAR);
    before.into_iter().max_by_key(|test| test.began).into_iter().chain(first_after)
}

pub fn failure<'c>(context: &RuleContext<'c>, examined: &PathLink<'c>) -> Option<&'c LinkTest> {
    around(context, examined).find(|test| test.outcome == LinkTestOutcome::Fail)
}

fn sentence(examined: &PathLink, test: &LinkTest) -> String {
    format!("On link {}, {}.", examined.link.name(), test.describe())
}

/// Adds the suspects' tests that no finding has given, and the passes of the likeliest links.
pub fn report(context: &RuleContext, diagnosis: &mut Diagnosis) {
    let mut passes = 0;
    for examined in &context.examined {
        for test in around(context, examined) {
            let (text, is_suspect) = (sentence(examined, test), diagnosis.suspects.contains(&examined.suspect()));
            let is_pass = test.outcome == LinkTestOutcome::Pass;
            if !(is_suspect || is_pass && passes < MOST_PASSES_LISTED)
                || diagnosis.evidence.iter().any(|it| it.text == text)
            {
                continue;
            }
            passes += usize::from(is_pass);
            let supports = !is_pass && diagnosis.verdict == Verdict::Fabric;
            diagnosis.evidence.push(if supports {
                Evidence::supporting(Counters, text)
            } else {
                Evidence::context(Counters, text)
            });
        }
    }
}
