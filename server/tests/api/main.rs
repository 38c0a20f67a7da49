//! The server through its routes, on a real database and a clock that the tests set.

mod access;
mod admin;
mod alerts;
mod backfill;
mod bad_input;
mod cables;
mod followed;
mod gauges;
mod identity;
mod jobs;
mod links;
mod loose_log;
mod metrics;
mod openapi;
mod physical;
mod processes;
mod readings;
mod records;
mod retention;
mod roce;
mod schema;
mod site;
mod status;
mod timelines;
mod tokens;
mod topology;
