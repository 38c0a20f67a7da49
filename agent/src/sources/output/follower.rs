//! Polls the files in turn.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use fabricwatch_core::logs::Output;
use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, Time};

use super::followed_path::{FollowedPath, Taken};
use super::{Positions, Target};

/// How long the read position of a path that jobs reuse is remembered, so that the next job is not given the last
/// one's lines. Each takes space in every checkpoint, so this applies only while there are few files.
const REUSED_PATH_MEMORY: Millis = 7 * DAY;
const MAX_REMEMBERED: usize = 5000;

pub struct Follower {
    paths: BTreeMap<String, FollowedPath>,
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
        let paths =
            positions.into_iter().filter_map(|(path, positions)| Some((path, FollowedPath::resume(positions, now)?)));
        Follower { paths: paths.collect(), last_poll: None }
    }

    pub fn poll(&mut self, targets: &[Target], clock: &dyn Fn() -> Time, sink: &mut Sink) -> Round {
        let began = clock();
        for target in targets {
            let new = || FollowedPath::new(target.clone(), began, self.last_poll);
            self.paths.entry(target.path.clone()).or_insert_with(new).list(target, began);
        }
        let mut taken: Taken = self.paths.values().flat_map(FollowedPath::files).collect::<HashSet<_>>();
        let mut round = Round::default();
        let has_few_paths = self.paths.len() <= MAX_REMEMBERED;
        self.paths.retain(|path, followed| {
            // A requeued job may come back to its file, and a file system may be away for a while.
            let absence = began - followed.listed;
            if absence > HOUR && (absence > REUSED_PATH_MEMORY || !has_few_paths || !followed.may_pass_on()) {
                sink(path, Vec::new(), Vec::new());
                return false;
            }
            // A file that has left a glob may have been moved with its last lines unread.
            let is_recently_listed = followed.target.claim.is_none() && began - followed.listed < MINUTE;
            if followed.listed != began && !is_recently_listed {
                followed.close_files();
                return true;
            }
            let (before, start) = (followed.positions(), Instant::now());
            let output = followed.look(&mut taken, clock());
            let positions = followed.positions();
            if !output.is_empty() || positions != before {
                round.reading += start.elapsed();
                sink(path, positions, output);
            }
            round.is_behind |= followed.is_behind();
            match &followed.refusal {
                Some(reason) => round.problems.push(format!("{path}: {reason}")),
                None => round.files += 1,
            }
            true
        });
        self.last_poll = Some(began);
        round
    }
}
