//! Cabling and routes, and what admins said of cables.

pub(crate) mod cables;
pub(crate) mod expectations;
mod findings;
pub(crate) mod link_tests;
pub(crate) mod modules;
pub(crate) mod versions;
