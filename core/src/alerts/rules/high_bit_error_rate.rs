//! A link's raw or effective bit error rate is past its limit.

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage};
use crate::model::{MINUTE, Span};

settings! { Warning, quiet: 30 * MINUTE }

/// `has_worse` is as for a slow link.
pub fn find(context: &AlertContext, state: &LinkState, has_worse: bool) -> Option<Finding> {
    let detail = state.link.degrading_finding()?.explain();
    let finding = state.finding(Rule::HighBitErrorRate, Span::at(context.now), "has a high bit error rate");
    Some(Finding { stage: if has_worse { Stage::KeepOpen } else { Stage::Confirmed }, detail, ..finding })
}
