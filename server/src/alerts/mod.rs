//! From what the server sees to incidents.
//!
//! `watch` chooses what to look at, `rules` find what is wrong there, `grouping` says which findings are one fault, and
//! `lifecycle` what that does to the incidents. `evaluation` does their I/O, and `announce` hands the news to receivers.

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
pub use silence::{Hush, Silence};
