//! Finds holders of devices that no notice reported, without listing every process's descriptors each time.
//!
//! A program mostly opens its devices as it starts. So a process is checked when it is new, then less and less often.

use std::collections::HashMap;
use std::io;

use super::registry::{Found, Registry};
use crate::sources::READINGS_PER_RESCAN;

#[derive(Default)]
pub struct Search {
    /// By PID and inode: the round in which each was first listed, or `None` if it needs no further look.
    known: HashMap<(u32, u64), Option<u64>>,
    newest_pid: Option<u32>,
    round: u64,
}

impl Search {
    pub fn run(&mut self, registry: &Registry) -> io::Result<()> {
        self.round += 1;
        let newest_pid = registry.procfs().newest_pid();
        if newest_pid.is_none() || newest_pid != self.newest_pid {
            let first_listed = |id| (id, self.known.get(&id).copied().unwrap_or(Some(self.round)));
            self.known = registry.procfs().pids()?.into_iter().map(first_listed).collect();
            self.newest_pid = newest_pid;
        }
        for ((pid, _), first_listed) in &mut self.known {
            if first_listed.is_some_and(|first| is_due(*pid, self.round - first))
                && registry.look_at(*pid) == Found::InheritingFork
            {
                // Do not check it again: once its parent is gone it would look like a holder.
                *first_listed = None;
            }
        }
        Ok(())
    }
}

/// The PID spreads the old processes over the rounds.
fn is_due(pid: u32, age: u64) -> bool {
    match age {
        ..READINGS_PER_RESCAN => age == 0 || age.is_power_of_two(),
        _ => (age + u64::from(pid)).is_multiple_of(READINGS_PER_RESCAN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_thin_out_and_old_processes_take_turns() {
        assert_eq!((0..80).filter(|age| is_due(100, *age)).collect::<Vec<_>>(), [0, 1, 2, 4, 8, 16, 44, 68]);
        assert_eq!((0..2400).filter(|pid| is_due(*pid, 1000)).count(), 100);
    }
}
