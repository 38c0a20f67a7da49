//! What one particular message means and what to do about it, where its kind of fault does not say enough.

use crate::model::Audience;
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Advice {
    /// Ends the verdict's summary, after a colon: "the container's /dev/shm is too small".
    pub why: Option<&'static str>,
    /// These come before the steps for its kind of fault.
    pub steps: &'static [Step],
    /// Set where neither the library nor the message's own words show it.
    pub topic: Option<Topic>,
}

/// What a message is about, if not RDMA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Gpu,
    Tcp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub text: &'static str,
    pub action: Action,
    pub audience: Audience,
    /// The settings that the text names, so that no general step repeats them.
    pub settings: &'static [&'static str],
    /// The step is left out where the job's log shows that this tool is not in use.
    pub tool: Option<Tool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Say,
    Run(&'static str),
    OnHost(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Srun,
    NvidiaSmi,
}

impl Step {
    /// `text` is whole sentences.
    pub const fn say(text: &'static str) -> Step {
        Step { text, action: Action::Say, audience: Audience::User, settings: &[], tool: None }
    }

    /// A sentence, and a command to run where the job is submitted.
    pub const fn run(text: &'static str, command: &'static str) -> Step {
        Step { action: Action::Run(command), ..Step::say(text) }
    }

    /// A sentence without its full stop, and a command to run on the host that printed the message.
    pub const fn on_host(text: &'static str, command: &'static str) -> Step {
        Step { action: Action::OnHost(command), ..Step::say(text) }
    }

    pub const fn naming(self, settings: &'static [&'static str]) -> Step {
        Step { settings, ..self }
    }

    pub const fn for_admin(self) -> Step {
        Step { audience: Audience::Admin, ..self }
    }

    pub const fn needs(self, tool: Tool) -> Step {
        Step { tool: Some(tool), ..self }
    }
}
