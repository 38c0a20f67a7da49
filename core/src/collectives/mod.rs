//! Who waited for whom in a job's collectives.
//!
//! A log, flight recorder dumps and NCCL's RAS each say how far the ranks got. `group` lines up the ranks of one process
//! group, and `follow` traces the waiting through all groups back to where it began. The result is a [`LineUp`].

mod follow;
mod group;
mod line_up;
mod ranks;
pub mod ras;
#[cfg(test)]
mod tests;

pub use follow::{RANKS_OF_A_HOST, line_up};
pub use group::{Group, Position};
pub use line_up::{Call, Culprit, Lapse, Lateness, LatenessRow, LineUp, Origin, Source, Straggler, Wait};
pub use ranks::Ranks;

/// Ranks whose collectives' numbers differ by more than this are not in one group of one run.
pub const WIDEST_SPREAD: u64 = 16;
/// The most characters that are kept of a name from a user's file.
const LONGEST_NAME: usize = 120;

/// A name from a user's file, of a bounded length and safe to print.
pub fn bounded(name: &str) -> String {
    name.chars().take(LONGEST_NAME).filter(|c| !c.is_control()).collect()
}
