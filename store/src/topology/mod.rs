//! Cabling and routes, and what admins said of cables.

pub(crate) mod cables;
pub(crate) mod expectations;
pub(crate) mod versions;
