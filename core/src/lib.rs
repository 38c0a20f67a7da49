//! What fabricwatch knows, as pure functions: no I/O, no clock and no async.

#![forbid(unsafe_code)]

pub mod alerts;
pub mod audit;
pub mod backfill;
pub mod collectives;
pub mod cost;
pub mod explain;
pub mod fence;
pub mod flight_recorder;
pub mod kubernetes;
pub mod links;
pub mod linktest;
pub mod logs;
pub mod model;
pub mod physical;
pub mod slurm;
pub mod telemetry;
pub mod text;
pub mod topology;
pub mod ufm;
pub mod verdict;
pub mod wire;
