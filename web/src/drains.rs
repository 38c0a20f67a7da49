//! The hosts that were drained, or would be.

use askama::Template;
use fabricwatch_core::fence::{Drain, DrainState, Mode, Settings};

use crate::{Frame, Range, words};

#[derive(Template)]
#[template(path = "drains.html")]
pub struct DrainsPage {
    pub frame: Frame,
    pub range: Range,
    pub settings: Settings,
    pub drains: Vec<Drain>,
    pub total: usize,
}

impl DrainsPage {
    fn mode(&self) -> &'static str {
        match self.settings.mode {
            Mode::Off => "The fence is off. Set mode = \"dry_run\" under [fence] to see what it would drain.",
            Mode::DryRun => "This is a dry run: nothing is drained.",
            Mode::Approve => "Each drain waits for an admin.",
            Mode::On => "A host is drained for a fault that an agent, a sweep or a switch saw.",
        }
    }

    /// The badge's class and words.
    fn state(&self, drain: &Drain) -> (&'static str, &'static str) {
        match drain.state {
            DrainState::WouldDrain => ("degraded", "Would drain"),
            DrainState::Held => ("degraded", "Held"),
            DrainState::Ordered => ("degraded", "Waits for the fence service"),
            DrainState::Drained => ("down", "Drained"),
            DrainState::Resuming => ("degraded", "Resuming"),
            DrainState::Resumed => ("ok", "Resumed"),
            DrainState::LeftAlone => ("unobserved", "Left alone"),
            DrainState::Dropped => ("unobserved", "Not drained"),
        }
    }
}
