//! Jobs, their attempts and their diagnoses.

pub(crate) mod announcements;
pub(crate) mod arrays;
pub(crate) mod attempts;
mod cost;
pub(crate) mod history;
mod line_ups;
pub(crate) mod lists;
pub(crate) mod outcomes;
mod pods;
pub(crate) mod records;
mod requeues;
pub(crate) mod search;
pub(crate) mod troubled;
