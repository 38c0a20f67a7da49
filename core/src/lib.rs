//! What fabricwatch knows, as pure functions: no I/O, no clock and no async.

#![forbid(unsafe_code)]

pub mod explain;
pub mod fabric;
pub mod logs;
pub mod model;
pub mod slurm;
pub mod text;
pub mod verdict;
