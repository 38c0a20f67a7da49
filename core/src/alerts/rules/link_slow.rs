//! A link runs slower than its peers, or than the baseline has it.

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage};
use crate::model::{MINUTE, Span};

settings! { Warning, quiet: 5 * MINUTE }

/// With `has_worse`, the link has a worse finding and opens no incident for slowness: one incident per cable at a
/// time.
pub fn find(context: &AlertContext, state: &LinkState, has_worse: bool) -> Option<Finding> {
    let why = state.link.slowness()?;
    // While a host boots, firmware may train its link at any speed.
    let is_off = state.condition.host_off.iter().any(|off| off.contains(context.now));
    let is_stale = state.agents.iter().any(|agent| !agent.is_reporting(context.now));
    let is_up =
        state.link.missing_since.is_none() && state.condition.down.iter().all(|down| context.now - down.to > MINUTE);
    let stage = if has_worse || is_off || is_stale || !is_up { Stage::KeepOpen } else { Stage::Confirmed };
    Some(Finding { stage, ..state.finding(Rule::LinkSlow, Span::at(context.now), &format!("is slow: {why}")) })
}
