//! Reads the dumps of PyTorch's flight recorder, one for each rank, and lines the ranks up.
//!
//! `pickle` and `entries` decode a file, `rank` keeps the little that is needed of it, and [`Dumps`] holds those of a
//! job. `positions` says who waits where, and `delays`, `stragglers` and `picture` who was late.

mod delays;
mod entries;
mod pickle;
mod picture;
mod positions;
mod rank;
mod stragglers;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::Read;

use memchr::memmem;

use self::delays::Delays;
use crate::collectives;
use crate::collectives::{Lapse, LineUp, Ranks, Source};
use crate::model::{HOUR, Millis, SECOND, Span, Time};

pub use self::rank::RankDump;

pub const MAX_DUMP_BYTES: u64 = 64 << 20;
pub const MAX_ENTRIES: usize = 100_000;
/// [`is_dump`] looks at this many of a file's first bytes.
pub const HEAD_BYTES: usize = 4096;
/// Past this many times of arrival in all, each rank keeps only its later ones.
const MOST_ARRIVALS: usize = 16 << 20;
const MOST_UNREAD: usize = 3;
/// How far the clocks of a job's hosts may differ.
const CLOCK_ERROR: Millis = 5 * SECOND;

/// Whether a file that begins with these bytes is a dump.
pub fn is_dump(head: &[u8]) -> bool {
    let head = &head[..head.len().min(HEAD_BYTES)];
    let has = |word: &str| memmem::find(head, word.as_bytes()).is_some();
    let mut keys = ["pg_config", "profiling_name", "comm_lib_version", "collective_seq_id"].into_iter();
    match head.trim_ascii_start() {
        [b'{', ..] => keys.any(|key| has(&format!("\"{key}\":"))),
        _ => pickle::is_pickle(head) && (keys.any(has) || has("entries") && has("frames")),
    }
}

/// The rank that a dump's name ends in, before any extension. Nothing inside a dump says whose it is.
pub fn rank_of(path: &str) -> Option<u32> {
    let name = path.rsplit('/').next()?;
    let stem = name.split('.').rfind(|part| part.ends_with(|c: char| c.is_ascii_digit()))?;
    stem[stem.trim_end_matches(|c: char| c.is_ascii_digit()).len()..].parse().ok().filter(|rank| *rank < Ranks::MOST)
}

/// Reads one dump. `written` is when its file was last written. The error is a clause that says why it cannot be read.
pub fn read(path: &str, written: Option<Time>, input: impl Read, buffer: &mut Vec<u8>) -> Result<RankDump, String> {
    let rank = rank_of(path).ok_or_else(|| format!("its name does not end in a rank below {}", Ranks::MOST))?;
    buffer.clear();
    input.take(MAX_DUMP_BYTES + 1).read_to_end(buffer).map_err(|error| error.to_string())?;
    if buffer.len() as u64 > MAX_DUMP_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_DUMP_BYTES >> 20));
    }
    match pickle::is_pickle(buffer) {
        true => RankDump::of(rank, written, entries::of_pickle(&pickle::parse(buffer)?)?),
        false => RankDump::of(rank, written, entries::of_json(buffer)?),
    }
}

/// The dumps of one job.
#[derive(Default)]
pub struct Dumps {
    ranks: BTreeMap<u32, RankDump>,
    arrivals: usize,
    /// The most arrivals that are kept of one rank in one group, once there have been too many.
    limit: Option<usize>,
    unread: Vec<String>,
    unread_ranks: Vec<u32>,
    unread_count: usize,
}

impl Dumps {
    pub fn is_empty(&self) -> bool {
        self.ranks.is_empty() && self.unread_count == 0
    }

    /// Adds what [`read`] gave for `path`. Of two dumps of one rank, the later counts, and else the one with call stacks.
    pub fn add(&mut self, path: &str, dump: Result<RankDump, String>) {
        let mut dump = match dump {
            Ok(dump) => dump,
            Err(reason) => {
                self.unread_count += 1;
                self.unread_ranks.extend(rank_of(path).filter(|_| self.unread_count <= Ranks::MOST as usize));
                self.unread.push(format!("The dump {} was not read: {reason}.", collectives::bounded(path)));
                self.unread.sort();
                return self.unread.truncate(MOST_UNREAD);
            }
        };
        let worth = |dump: &RankDump| (dump.span.map(|span| span.to), dump.has_sites());
        if self.ranks.get(&dump.rank).is_some_and(|held| worth(held) >= worth(&dump)) {
            return;
        }
        self.arrivals += dump.keep_last(self.limit.unwrap_or(MAX_ENTRIES));
        self.ranks.insert(dump.rank, dump);
        while self.arrivals > MOST_ARRIVALS {
            let limit = *self.limit.insert(self.limit.unwrap_or(MAX_ENTRIES) / 2);
            self.arrivals = self.ranks.values_mut().map(|dump| dump.keep_last(limit)).sum();
        }
    }

    /// From the first entry of any dump to the last.
    pub fn span(&self) -> Option<Span> {
        self.ranks.values().filter_map(|dump| dump.span).reduce(Span::hull)
    }

    /// Whether the dumps hold call stacks, as pickles do and JSON does not.
    pub fn has_sites(&self) -> bool {
        self.ranks.values().any(RankDump::has_sites)
    }

    /// Why no dump at all could be read.
    pub fn refusal(&self) -> Option<String> {
        (self.ranks.is_empty() && self.unread_count > 0).then(|| self.unread.join(" "))
    }

    /// `None` if there was no dump.
    pub fn line_up(mut self) -> Option<LineUp> {
        if self.is_empty() {
            return None;
        }
        let stale = self.drop_earlier_jobs();
        let stated = self.ranks.values().filter_map(|dump| dump.highest_rank).max();
        let highest = stated.max(self.ranks.keys().last().copied());
        let ranks: Ranks = highest.into_iter().flat_map(|highest| 0..=highest).collect();
        let unreported: Ranks = ranks.iter().filter(|rank| !self.ranks.contains_key(rank)).collect();
        // A rank whose dump is there, and cannot be read, is not silent.
        let silent = unreported.without(&self.unread_ranks.iter().copied().collect());

        let mut line_up = collectives::line_up(&positions::groups(&self.ranks, &ranks, &silent, &unreported));
        // Gloo may retire a collective only after its caller has gone on, so one that every rank entered proves no wait.
        let shows_completion =
            self.ranks.values().flat_map(|dump| dump.groups.values()).all(|it| it.shows_completion || it.entered == 0);
        if !shows_completion && !line_up.is_misuse() && line_up.waits.iter().all(|wait| wait.absent.is_empty()) {
            line_up = LineUp::default();
        }
        for culprit in line_up.culprits.iter_mut().filter(|culprit| culprit.lapse != Lapse::OtherCollective) {
            let last = culprit.ranks.first().and_then(|rank| self.ranks.get(&rank)?.last_call());
            (culprit.call, culprit.site) =
                last.map_or((None, None), |last| (Some(last.call.clone()), last.site.clone()));
        }
        let has_waited = line_up.waiting.iter().filter_map(|rank| self.ranks.get(&rank)).any(|dump| dump.has_waited);
        line_up.is_stuck = has_waited || line_up.is_misuse();

        let delays = Delays::of(&self.ranks);
        (line_up.stragglers, line_up.missing) = stragglers::find(&delays);
        line_up.lateness = picture::draw(&delays, &self.ranks, &ranks, &line_up);
        line_up.missing.append(&mut self.unread);
        let more = self.unread_count.saturating_sub(MOST_UNREAD);
        line_up.missing.extend((more > 0).then(|| format!("{more} more dumps were not read.")));
        let earlier = format!("The dumps of {} are from an earlier job, and were left out.", stale.describe());
        line_up.missing.extend((!stale.is_empty()).then_some(earlier));
        Some(LineUp { source: Source::Dumps, ranks, is_size_known: stated.is_some(), unreported, ..line_up })
    }

    /// Jobs overwrite each other's dumps, so a rank that wrote none leaves the last job's in place. Returns those ranks.
    fn drop_earlier_jobs(&mut self) -> Ranks {
        let mut latest: Vec<_> = self.ranks.values().filter_map(|dump| Some((dump.span?, dump.has_wrapped))).collect();
        latest.sort_by_key(|(span, _)| std::cmp::Reverse(span.to));
        // The very latest may be from a host whose clock is wrong.
        let Some((span, has_wrapped)) = latest.get(usize::from(latest.len() > 2)).copied() else {
            return Ranks::default();
        };
        // A buffer that has wrapped does not show when its job began.
        let began = span.from - if has_wrapped { HOUR } else { CLOCK_ERROR };
        let stale = self.ranks.extract_if(.., |_, dump| dump.span.is_some_and(|span| span.to < began));
        stale.map(|(rank, _)| rank).collect()
    }
}
