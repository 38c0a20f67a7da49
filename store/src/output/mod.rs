//! Excerpts of jobs' output, and the files that they came from.

pub(crate) mod earlier;
pub(crate) mod excerpts;
pub(crate) mod files;
pub(crate) mod guessed;
