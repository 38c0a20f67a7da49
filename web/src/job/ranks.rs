//! Who waited for whom: the ranks over time, and the collectives that they did not get out of.

use askama::Template;
use fabricwatch_core::collectives::{Culprit, Lateness, LatenessRow, LineUp, Ranks, Source};
use fabricwatch_core::model::describe_duration;
use fabricwatch_core::verdict::{self, Diagnosis};

use crate::words;

/// The strip of all ranks has at most this many cells, so that one rank among thousands still shows.
const MOST_STRIP_CELLS: usize = 192;

#[derive(Template)]
#[template(path = "job/ranks.html")]
pub(super) struct RanksView<'a> {
    line_up: &'a LineUp,
    blamed: Ranks,
}

/// Neighbouring cells of one kind.
struct Run {
    class: &'static str,
    start: usize,
    length: usize,
}

fn runs(cells: &[char]) -> Vec<Run> {
    let mut start = 0;
    let run = |run: &[char]| {
        let class = match run[0] {
            LatenessRow::LATE => "late",
            LatenessRow::WAITING => "waiting",
            LatenessRow::ON_TIME => "on-time",
            _ => "unrecorded",
        };
        start += run.len();
        Run { class, start: start - run.len(), length: run.len() }
    };
    cells.chunk_by(|a, b| a == b).map(run).collect()
}

impl<'a> RanksView<'a> {
    pub fn of(diagnosis: &'a Diagnosis) -> Option<RanksView<'a>> {
        let has_any = |it: &&LineUp| it.lateness.is_some() || !it.waits.is_empty() || !it.culprits.is_empty();
        diagnosis.line_up.as_ref().filter(has_any).map(|line_up| RanksView { line_up, blamed: line_up.blamed() })
    }

    fn source(&self) -> &'static str {
        match self.line_up.source {
            Source::Dumps => "the flight recorder's dumps",
            Source::Log => "the log",
            Source::Ras => "NCCL's RAS",
        }
    }

    fn cells(&self, row: &LatenessRow) -> Vec<Run> {
        runs(&Vec::from_iter(row.cells.chars()))
    }

    fn columns(&self, lateness: &Lateness) -> usize {
        lateness.rows.first().map_or(1, |row| row.cells.len())
    }

    /// The column at which the last wait begins.
    fn ending(&self, lateness: &Lateness) -> Option<usize> {
        let cells = Some(lateness.last_wait_cells).filter(|cells| (1..self.columns(lateness)).contains(cells))?;
        Some(self.columns(lateness) - cells)
    }

    fn length(&self, lateness: &Lateness) -> String {
        let length = lateness.span.length();
        if length < 2000 { format!("{length} ms") } else { describe_duration(length) }
    }

    fn is_singled_out(&self, row: &LatenessRow) -> bool {
        let is_straggler = |rank| self.line_up.stragglers.iter().any(|it| it.rank == rank);
        row.ranks.len() == 1 && row.ranks.iter().any(|rank| self.blamed.contains(rank) || is_straggler(rank))
    }

    /// Where nothing has times: all the ranks side by side, as they stood at the end, and how many cells that takes.
    fn strip(&self) -> Option<(Vec<Run>, usize)> {
        let ranks = Some(Vec::from_iter(self.line_up.ranks.iter())).filter(|ranks| ranks.len() > 1)?;
        let cell = |band: &[u32]| match () {
            _ if band.iter().any(|rank| self.blamed.contains(*rank)) => LatenessRow::LATE,
            _ if band.iter().any(|rank| self.line_up.waiting.contains(*rank)) => LatenessRow::WAITING,
            _ => LatenessRow::NOTHING,
        };
        let cells: Vec<char> = ranks.chunks(ranks.len().div_ceil(MOST_STRIP_CELLS)).map(cell).collect();
        Some((runs(&cells), cells.len()))
    }

    fn who(&self, culprit: &Culprit) -> String {
        verdict::ranks::words::who(culprit)
    }

    fn lapse(&self, culprit: &Culprit) -> &'static str {
        verdict::ranks::words::lapse(culprit.lapse, self.line_up.source)
    }

    /// The culprits are listed above the waits, and not among the ranks that only waited.
    fn only_waiting(&self, ranks: &Ranks) -> String {
        let waiting = Some(ranks.without(&self.blamed)).filter(|it| !it.is_empty()).unwrap_or(ranks.clone());
        if waiting.len() > 1 {
            format!("{} ({})", waiting.describe(), words::grouped(waiting.len()))
        } else {
            waiting.describe()
        }
    }
}
