//! Runs the alert rules of `core::alerts`: `change_tracker` chooses what to check, `evaluation` loads what the rules need and stores
//! the incidents, and `announce` queues notifications.

mod announce;
mod change_tracker;
mod evaluation;

pub use announce::announce;
pub use evaluation::{Evaluator, evaluate};
