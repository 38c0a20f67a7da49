//! A set of ranks, written as ranges: `0-16,18-31`.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Ranks as ranges, such as `0-16,18-31`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String)]
pub struct Ranks(Vec<RangeInclusive<u32>>);

impl Ranks {
    /// A job has at most this many ranks. Higher numbers are left out of every set.
    pub const MOST: u32 = 1 << 17;

    pub fn len(&self) -> usize {
        self.0.iter().map(|run| (run.end() - run.start()) as usize + 1).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, rank: u32) -> bool {
        self.0.get(self.0.partition_point(|run| *run.end() < rank)).is_some_and(|run| run.contains(&rank))
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().cloned().flatten()
    }

    /// The runs of consecutive ranks, in order.
    pub fn runs(&self) -> &[RangeInclusive<u32>] {
        &self.0
    }

    pub fn first(&self) -> Option<u32> {
        self.iter().next()
    }

    pub fn last(&self) -> Option<u32> {
        self.0.last().map(|run| *run.end())
    }

    pub fn without(&self, other: &Ranks) -> Ranks {
        self.iter().filter(|rank| !other.contains(*rank)).collect()
    }

    pub fn overlaps(&self, other: &Ranks) -> bool {
        self.iter().any(|rank| other.contains(rank))
    }

    /// For a sentence: "rank 3", "ranks 0-2,5", or the first few runs and how many more.
    pub fn describe(&self) -> String {
        const MOST_RUNS: usize = 6;
        let shown = Ranks(self.0.iter().take(MOST_RUNS).cloned().collect());
        match (self.len(), self.len() - shown.len()) {
            (1, _) => format!("rank {self}"),
            (_, 0) => format!("ranks {self}"),
            (_, more) => format!("ranks {shown} and {more} more"),
        }
    }
}

impl FromIterator<u32> for Ranks {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Ranks {
        let mut ranks: Vec<u32> = ranks.into_iter().filter(|rank| *rank < Ranks::MOST).collect();
        ranks.sort_unstable();
        Ranks(ranks.chunk_by(|a, b| b - a <= 1).map(|run| run[0]..=run[run.len() - 1]).collect())
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |run: &RangeInclusive<u32>| match run.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(spell)).join(","))
    }
}

impl From<Ranks> for String {
    fn from(ranks: Ranks) -> String {
        ranks.to_string()
    }
}

impl TryFrom<String> for Ranks {
    type Error = String;

    fn try_from(text: String) -> Result<Ranks, String> {
        let run = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse().ok()?..=last.parse().ok()?).filter(|run| !run.is_empty() && *run.end() < Ranks::MOST)
        };
        let runs: Option<Vec<_>> = text.split_terminator(',').map(run).collect();
        let runs = runs.filter(|runs| runs.is_sorted_by(|a, b| a.end() < b.start()));
        runs.map(Ranks).ok_or_else(|| format!("{text:.40?} is not a list of ascending ranks below {}", Ranks::MOST))
    }
}
