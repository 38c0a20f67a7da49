//! A link runs slower than its peers, or than the baseline has it.

use fabricwatch_core::model::{MINUTE, Span};

use super::link::LinkState;
use super::{Finding, Rule, Sight, Stage};

settings! { Warning, quiet: 5 * MINUTE }

/// A link that `has_worse` is called slow only once that is over: one cable is one incident at a time.
pub fn find(sight: &Sight, state: &LinkState, has_worse: bool) -> Option<Finding> {
    let why = state.link.slowness()?;
    // Firmware trains a link as it likes while its host starts.
    let is_off = state.condition.host_off.iter().any(|off| off.contains(sight.now));
    let is_stale = state.agents.iter().any(|agent| !agent.is_reporting(sight.now));
    let is_up =
        state.link.missing_since.is_none() && state.condition.down.iter().all(|down| sight.now - down.to > MINUTE);
    let stage = if has_worse || is_off || is_stale || !is_up { Stage::Holding } else { Stage::Ripe };
    Some(Finding { stage, ..state.finding(Rule::LinkSlow, Span::at(sight.now), &format!("is slow: {why}")) })
}
