//! Reads a node's RDMA counters and events, and streams them to a server through a spool on disk.

mod cli;
mod clock;
mod commands;
mod host;
mod platform;
mod runner;
mod settings;
mod sources;
pub mod spool;
mod sweep;
mod switches;
mod ufm;
mod uplink;

pub use cli::main;
pub use sources::kernel_log;
