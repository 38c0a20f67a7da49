//! Turns what the Kubernetes API shows into jobs and their attempts.
//!
//! `kinds` lists the objects that are watched, `pod` and `owner` read one object each, `inventory` sorts pods into
//! jobs, and `attempts` decides where one attempt of a job ends and the next begins.

mod attempts;
mod inventory;
mod json;
mod kinds;
mod owner;
mod pod;
#[cfg(test)]
mod tests;

pub use attempts::{Attempt, advance};
pub use inventory::{Change, Inventory, SeenJob};
pub use kinds::{KINDS, Kind, kubectl_name};
pub use owner::Condition;
