//! A link's physical layer: bit error rates and the modules at its ends, and what they say of its cable.
//!
//! `eeprom` and `mlxlink` read a [`Measurement`]. `judge` sets a link's against `limits`, its peers and its past, and
//! gives a [`CableFinding`] with `advice`. The server and `audit` both judge here.

mod advice;
pub mod eeprom;
mod finding;
mod histogram;
mod judge;
mod limits;
mod measurement;
pub mod mlxlink;
mod module;
mod peers;
#[cfg(test)]
mod tests;
mod trend;

pub use advice::{Action, Advice};
pub use finding::{CableFinding, Symptom, SymptomKind};
pub use histogram::Prediction;
pub use judge::{EndSignal, LinkSignal};
pub use limits::{BerLimits, line_rate};
pub use measurement::{Ber, Counts, Fec, Measurement, scientific};
pub use module::{Levels, Medium, Module};
pub use peers::Peers;
pub use trend::Decline;
