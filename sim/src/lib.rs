//! A simulated cluster that talks to a fabricwatch server as agents do. All that it sends is marked as simulated.
//!
//! [`cluster`] is the model, and [`trial`] gives it faults with a known truth: both are seeded, with no I/O or clock.
//! The rest drives it in real time and delivers what it yields.

#![forbid(unsafe_code)]

pub mod cli;
mod client;
pub mod cluster;
mod demo;
mod large;
mod large_past;
mod live;
mod load;
mod past;
mod story;
mod story_past;
pub mod trial;
