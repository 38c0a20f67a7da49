//! Jobs, their attempts and their diagnoses.

pub(crate) mod announcements;
pub(crate) mod arrays;
pub(crate) mod attempts;
mod cost;
pub(crate) mod history;
pub(crate) mod inputs;
mod line_ups;
pub(crate) mod lists;
pub(crate) mod outcomes;
mod pods;
pub(crate) mod queue;
pub(crate) mod records;
mod reports;
mod requeues;
pub(crate) mod reviews;
pub(crate) mod search;
pub(crate) mod troubled;
mod uptime;
