//! A link is within its limits, but its cable is likely to fail.

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage};
use crate::model::{HOUR, MINUTE, Millis, Span};

settings! { Info, quiet: HOUR }

/// A risk is no hurry, and one that passes by itself within this was none.
const LASTS: Millis = 10 * MINUTE;

/// `has_worse` is as for a slow link.
pub fn find(context: &AlertContext, state: &LinkState, has_worse: bool) -> Option<Finding> {
    let found = state.link.remarks.cable.as_ref().filter(|found| !found.degraded)?;
    let mut finding = state.finding(Rule::CableAtRisk, Span::at(context.now), "is at risk");
    finding.scope.exclude.clear();
    let stage = if has_worse || context.now - found.since < LASTS { Stage::KeepOpen } else { Stage::Confirmed };
    Some(Finding { stage, detail: found.finding.explain(), ..finding })
}
