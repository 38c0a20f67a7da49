//! The fabricwatch server and command line.

#![forbid(unsafe_code)]

mod alerts;
mod app;
mod cables;
pub mod cli;
mod clock;
mod config;
#[cfg(test)]
#[path = "../tests/database/mod.rs"]
mod database;
mod duties;
mod evidence;
mod http;
mod incidents;
mod ingest;
mod jobs;
mod links;
mod listener;
mod live;
mod metrics;
mod notify;
mod pages;
mod retention;
mod status;
mod store;
mod tokens;
mod topology;

pub use app::{App, Settings};
pub use clock::Clock;
pub use http::router;
pub use tokens::Role;
