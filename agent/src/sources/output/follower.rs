//! Polls the files in turn.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use fabricwatch_core::logs::Output;
use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, Time};

use super::trail::{FollowedPath, Taken};
use super::{Positions, Target};

/// How long the read position of a path that jobs reuse is remembered, so that the next job is not given the last
/// one's lines. Each costs room in every checkpoint, so this applies only while there are few files.
const REUSED_PATH_MEMORY: Millis = 7 * DAY;
const MAX_REMEMBERED: usize = 5000;

pub struct Follower {
    trails: BTreeMap<String, FollowedPath>,
    last_poll: Option<Time>,
}

#[derive(Default)]
pub struct Round {
    /// How many files can be read.
    pub files: usize,
    pub problems: Vec<String>,
    /// Some file had more than its turn allows.
    pub is_behind: bool,
    /// The time spent on files that had grown.
    pub reading: Duration,
}

/// Takes a path, its readers' new positions, and the output that was read to get there.
pub type Sink<'a> = dyn FnMut(&str, Vec<Output>, Vec<Output>) + 'a;

impl Follower {
    pub fn resume(positions: Positions, now: Time) -> Follower {
        let trails =
            positions.into_iter().filter_map(|(path, positions)| Some((path, FollowedPath::resume(positions, now)?)));
        Follower { trails: trails.collect(), last_poll: None }
    }

    pub fn poll(&mut self, targets: &[Target], clock: &dyn Fn() -> Time, sink: &mut Sink) -> Round {
        let began = clock();
        for target in targets {
            let new = || FollowedPath::new(target.clone(), began, self.last_poll);
            self.trails.entry(target.path.clone()).or_insert_with(new).list(target, began);
        }
        let mut taken: Taken = self.trails.values().flat_map(FollowedPath::files).collect::<HashSet<_>>();
        let mut round = Round::default();
        let has_room = self.trails.len() <= MAX_REMEMBERED;
        self.trails.retain(|path, trail| {
            // A requeued job may come back to its file, and a file system may be away for a while.
            let absence = began - trail.listed;
            if absence > HOUR && (absence > REUSED_PATH_MEMORY || !has_room || !trail.may_pass_on()) {
                sink(path, Vec::new(), Vec::new());
                return false;
            }
            // A file that has left a glob may have been moved with its last lines unread.
            let lingers = trail.target.claim.is_none() && began - trail.listed < MINUTE;
            if trail.listed != began && !lingers {
                trail.let_go();
                return true;
            }
            let (before, start) = (trail.positions(), Instant::now());
            let output = trail.look(&mut taken, clock());
            let positions = trail.positions();
            if !output.is_empty() || positions != before {
                round.reading += start.elapsed();
                sink(path, positions, output);
            }
            round.is_behind |= trail.is_behind();
            match &trail.refusal {
                Some(reason) => round.problems.push(format!("{path}: {reason}")),
                None => round.files += 1,
            }
            true
        });
        self.last_poll = Some(began);
        round
    }
}
