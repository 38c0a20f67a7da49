//! The widths in which flows are kept, and which of their buckets make up a stretch of time.

use std::ops::Range;

use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, Span, Time};

use crate::Horizons;

/// One resolution of rollups. Stored rows depend on both lengths, so changing either needs a migration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub width: Millis,
    /// The time in one row. Fine buckets share a row, which names each port once and compresses better.
    pub(crate) block: Millis,
}

/// Finest first. Each width divides the next.
pub const LEVELS: [Level; 5] = [
    Level { width: MINUTE, block: 10 * MINUTE },
    Level { width: 10 * MINUTE, block: HOUR },
    Level { width: HOUR, block: HOUR },
    Level { width: 6 * HOUR, block: 6 * HOUR },
    Level { width: DAY, block: DAY },
];
const MOST_BUCKETS: i64 = 360;

/// Buckets of one level that follow each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub level: Level,
    pub time: Range<Time>,
}

impl Level {
    /// The finest level that gives the window no more buckets than a chart can show.
    pub fn for_window(window: Span) -> Level {
        let is_enough = |level: &Level| window.length() <= level.width * MOST_BUCKETS;
        LEVELS.into_iter().find(is_enough).unwrap_or(LEVELS[LEVELS.len() - 1])
    }

    /// The coarsest level whose width divides `step`, or else the finest.
    pub fn dividing(step: Millis) -> Level {
        LEVELS.into_iter().rfind(|level| step >= level.width && step % level.width == 0).unwrap_or(LEVELS[0])
    }

    pub fn kept_since(self, horizons: &Horizons) -> Time {
        match self.width {
            ..=MINUTE => horizons.minutes,
            HOUR.. => horizons.readings,
            _ => horizons.ten_minutes,
        }
    }

    /// This level, or a coarser one if retention has deleted this level for a part of the window that is still stored.
    pub fn or_kept(self, horizons: &Horizons, window: Span) -> Level {
        let from = window.from.max(horizons.readings);
        LEVELS.into_iter().find(|it| it.width >= self.width && it.kept_since(horizons) <= from).unwrap_or(self)
    }

    /// The buckets that the window touches.
    pub fn touching(self, window: Span) -> Run {
        Run { level: self, time: window.from.floor(self.width)..window.to.floor(self.width) + self.width }
    }

    /// The fewest buckets, none coarser than this level, that hold the minutes of the window and no others. Where the
    /// minutes have expired, the ends are rounded out to the finest level that is kept.
    pub fn covering(self, window: Span, horizons: &Horizons, now: Time) -> Vec<Run> {
        let (time, widest) =
            (LEVELS[0].or_kept(horizons, window).touching(window).time, self.or_kept(horizons, window).width);
        // No data follows `now`, so a bucket that is still filling can be used.
        let end = if time.end > now { (time.end - 1).floor(widest) + widest } else { time.end };
        cover(time.start..end, &LEVELS[..LEVELS.partition_point(|level| level.width <= widest)])
    }
}

fn cover(time: Range<Time>, levels: &[Level]) -> Vec<Run> {
    let Some((&level, finer)) = levels.split_last().filter(|_| !time.is_empty()) else { return Vec::new() };
    let whole = (time.start + (level.width - 1)).floor(level.width)..time.end.floor(level.width);
    if whole.is_empty() {
        return cover(time, finer);
    }
    let (before, after) = (cover(time.start..whole.start, finer), cover(whole.end..time.end, finer));
    [before, vec![Run { level, time: whole }], after].concat()
}
