//! The use cases, which the API, the pages and the background tasks share. None of them knows HTTP.

pub mod access;
pub mod alerts;
mod app;
pub mod backfill;
pub mod baseline;
pub mod cables;
pub mod counters;
mod csv_file;
mod error;
pub mod fence;
pub mod incidents;
pub mod ingest;
pub mod job_output;
pub mod jobs;
pub mod kubernetes;
pub mod link_tests;
pub mod links;
pub mod node_status;
pub mod notify;
pub mod overview;
pub mod replaced;
pub mod report;
pub mod retention;
pub mod retired;
pub mod submissions;
pub mod topology;

pub use app::App;
pub use error::{ServiceError, ServiceResult, check_text};
