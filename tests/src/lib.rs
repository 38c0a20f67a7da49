//! Runs the built programs as a user would, on loopback and in temporary folders.
//!
//! The programs are taken from `FABRICWATCH_BIN`, or else from the build that made the test.

mod agent;
mod client;
mod disk;
mod dumps;
mod embedded;
mod listener;
mod postgres;
mod process;
mod procfs;
mod relay;
mod server;
mod sysfs;
mod victoria_metrics;
mod wait;
mod webhook;

pub use agent::Agent;
pub use client::Client;
pub use disk::SmallDisk;
pub use dumps::write_dumps;
pub use embedded::Embedded;
pub use listener::{listen, listen_on};
pub use postgres::Postgres;
pub use process::{Process, Usage, program, program_under};
pub use procfs::{Procfs, Task};
pub use relay::{Fate, Relay};
pub use server::{ADMIN_TOKEN, AGENT_TOKEN, READ_TOKEN, Server};
pub use sysfs::{Port, Sysfs};
pub use victoria_metrics::VictoriaMetrics;
pub use wait::{wait_for, wait_until, wait_within};
pub use webhook::Webhook;
