//! Turns observations into incidents.
//!
//! `rules` find what is wrong, `grouping` decides which findings are one fault, and `lifecycle` opens, updates and
//! resolves incidents.

pub mod affected;
pub mod finding;
mod grouping;
mod incident;
pub mod lifecycle;
pub mod rules;
mod silence;
mod switches;
#[cfg(test)]
mod tests;
mod wording;

pub use finding::Severity;
pub use incident::{Acknowledgement, AffectedJob, Alert, Incident, Scope};
pub use rules::{LoggedErrors, Rule, Rules};
pub use silence::{Silence, Silences};
