//! Turns observations into incidents.
//!
//! `watch` chooses what to check, `rules` find what is wrong there, `grouping` decides which findings are one fault,
//! and `lifecycle` opens, updates and resolves incidents. `evaluation` does their I/O, and `announce` queues
//! notifications.

mod affected;
mod announce;
mod evaluation;
mod finding;
mod grouping;
mod incident;
mod lifecycle;
mod rules;
mod silence;
mod watch;
mod wording;

pub use announce::announce;
pub use evaluation::{Evaluator, evaluate};
pub use finding::Severity;
pub use incident::{Acknowledgement, AffectedJob, Alert, Incident, Scope};
pub use rules::Rules;
pub use silence::{ActiveSilences, Silence};
