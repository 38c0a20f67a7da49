//! An active test of hosts' links: which ports exchange traffic, and which link a bad result points at.

mod judge;
mod measured;
mod pairing;
#[cfg(test)]
mod tests;

pub use judge::judge;
pub use measured::{Counted, MESSAGE_BYTES, PairResult, PortResult, Sent};
pub use pairing::{Pair, Plan, TestPort};
