//! Finds holders of devices that no notice reported, without listing every process's descriptors each time.
//!
//! A program mostly opens its devices as it starts. So a process is checked when it is new, then less and less often.
//! An older one is listed only if the number of its descriptors has changed.

use std::collections::HashMap;
use std::io;

use super::registry::{Found, Registry};
use crate::platform::Stamp;
use crate::sources::READINGS_PER_RESCAN;

/// A process can close as many descriptors as it opens, so they are listed once in this many looks whatever their number.
const LOOKS_PER_LISTING: u32 = 10;
/// A process is listed at every look up to this age, since it opens and closes many files as it starts.
const STARTING_ROUNDS: u64 = 4;

#[derive(Default)]
pub struct Search {
    /// In the order of procfs.
    known: Vec<Known>,
    newest_pid: Option<u32>,
    round: u64,
}

struct Known {
    /// The PID and its folder's inode.
    id: (u32, u64),
    /// The round in which it was first listed, or `None` if it needs no further look.
    first_listed: Option<u64>,
    /// Of its descriptors, when they were last listed.
    stamp: Option<Stamp>,
    looks: u32,
}

impl Search {
    pub fn run(&mut self, registry: &Registry) -> io::Result<()> {
        self.round += 1;
        let newest_pid = registry.procfs().newest_pid();
        if newest_pid.is_none() || newest_pid != self.newest_pid {
            self.relist(registry.procfs().pids()?);
            self.newest_pid = newest_pid;
        }
        for known in &mut self.known {
            let (pid, age) = (known.id.0, known.first_listed.map(|first| self.round - first));
            let Some(age) = age.filter(|age| is_due(pid, *age)) else { continue };
            known.looks += 1;
            let stamp = registry.procfs().descriptors_stamp(pid);
            let is_unchanged = stamp.is_some() && stamp == known.stamp;
            if is_unchanged && age > STARTING_ROUNDS && !(known.looks + pid).is_multiple_of(LOOKS_PER_LISTING) {
                continue;
            }
            known.stamp = stamp;
            if registry.look_at(pid) == Found::InheritingFork {
                // Do not check it again: once its parent is gone it would look like a holder.
                known.first_listed = None;
            }
        }
        Ok(())
    }

    fn relist(&mut self, ids: Vec<(u32, u64)>) {
        if !ids.iter().eq(self.known.iter().map(|known| &known.id)) {
            let mut before: HashMap<_, _> = self.known.drain(..).map(|known| (known.id, known)).collect();
            let new = |id| Known { id, first_listed: Some(self.round), stamp: None, looks: 0 };
            self.known = ids.into_iter().map(|id| before.remove(&id).unwrap_or_else(|| new(id))).collect();
        }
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
