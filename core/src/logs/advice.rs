//! What one particular message means and what to do about it, where its kind of fault does not say enough.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Advice {
    /// Ends the verdict's summary, after a colon: "the container's /dev/shm is too small".
    pub why: Option<&'static str>,
    /// These come before the steps for its kind of fault.
    pub steps: &'static [Step],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Whole sentences.
    Say(&'static str),
    /// A sentence, and a command to run where the job is submitted.
    Run(&'static str, &'static str),
    /// A sentence without its full stop, and a command to run on the host that printed the message.
    OnHost(&'static str, &'static str),
}
