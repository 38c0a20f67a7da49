//! A link test named this link, and none has passed since.

use super::link::LinkState;
use super::{AlertContext, Finding, Rule};
use crate::model::{SECOND, Span};

settings! { Warning, quiet: 30 * SECOND }

/// It opens an incident beside any other of the link: those end with time, and this one only with a pass.
pub fn find(context: &AlertContext, state: &LinkState) -> Option<Finding> {
    let detail = format!("On this link, {}.", state.link.remarks.failed_test.as_ref()?.describe());
    Some(Finding { detail, ..state.finding(Rule::LinkTestFailed, Span::at(context.now), "failed a link test") })
}
