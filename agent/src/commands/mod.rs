//! The commands that look at this node once, and need no running agent.

pub mod check;
pub mod doctor;
pub mod linktest;
mod node;
