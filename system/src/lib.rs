//! What the agent and the epilog both do on a host: run Slurm's commands, and open users' files with their rights.

pub mod command;
pub mod dumps;
pub mod munge;
pub mod open;
pub mod rights;
pub mod slurm;
