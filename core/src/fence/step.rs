//! What to do about a node, given how its scheduler shows it. Repeating a step changes nothing.

use super::{Drain, DrainState};

/// What Slurm sets by itself, and clears when the node is back.
const UNRESPONSIVE: &str = "Not responding";

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The scheduler's name for it.
    pub name: String,
    /// It is drained, down or cordoned.
    pub is_out: bool,
    pub reason: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Drain,
    Resume,
    /// Nothing is to be done, and this is how the drain stands.
    Report(DrainState, String),
}

pub fn step(drain: &Drain, node: Option<&Node>) -> Step {
    use DrainState::*;
    let Some(node) = node else {
        let state = if drain.state == Ordered { Dropped } else { LeftAlone };
        return Step::Report(state, "The scheduler has no such node.".into());
    };
    let (is_ours, reason) = (node.is_out && node.reason == drain.reason, &node.reason);
    match drain.state {
        Resuming if is_ours => Step::Resume,
        _ if is_ours => Step::Report(Drained, String::new()),
        Ordered if !node.is_out => Step::Drain,
        LeftAlone if !node.is_out => Step::Report(Dropped, "It was out for another reason, and is back.".into()),
        Ordered if reason == UNRESPONSIVE => Step::Report(Ordered, "The node is not responding.".into()),
        Resuming if drain.ordered.is_none() => Step::Report(Dropped, drain.note.clone()),
        Resuming if !node.is_out => Step::Report(Resumed, drain.note.clone()),
        _ if !node.is_out => Step::Report(Resumed, "Someone resumed it in the scheduler.".into()),
        _ if reason.is_empty() => Step::Report(LeftAlone, "Someone else has taken it out.".into()),
        _ => Step::Report(LeftAlone, format!("It is out for another reason: {reason:.200}")),
    }
}
