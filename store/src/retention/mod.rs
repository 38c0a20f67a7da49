//! How long data is kept, and deleting what is older.

pub(crate) mod delete;
mod partitions;
pub(crate) mod plan;
pub(crate) mod settings;
