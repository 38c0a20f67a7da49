//! What agents uploaded, the journal of it, and checkpoints.

pub(crate) mod changes;
pub(crate) mod checkpoint;
pub(crate) mod digest;
pub(crate) mod entries;
pub(crate) mod journal;
pub(crate) mod observations;
pub(crate) mod processes;
pub(crate) mod received;
pub(crate) mod streams;
