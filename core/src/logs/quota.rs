//! Chooses what to drop when the excerpts of all a job's files exceed its limit.

use std::collections::HashMap;

use super::excerpt_lines::messages;
use crate::logs::LogPiece;

/// A file keeps this many bytes of its first excerpts for each byte of its last.
const FIRST_PER_LAST: u64 = 3;
/// Ordinary lines rank as if they were this much further from a file's ends, so that they are dropped before errors.
const ORDINARY_PENALTY: u64 = 64 << 10;

/// Which of these pieces, each with its file, fit in `room` bytes. The middles of the longest files go first, so that
/// every file keeps its first errors and its last lines.
pub fn within_quota(pieces: &[(&str, &LogPiece)], mut room: u64) -> Vec<bool> {
    let size = |index: usize| pieces[index].1.text.len() as u64;
    let mut order: Vec<usize> = (0..pieces.len()).collect();
    order.sort_by_key(|index| pieces[*index].1.start);
    // For each file, its bytes before and after the piece at hand.
    let mut sides: HashMap<&str, (u64, u64)> = HashMap::new();
    for index in &order {
        sides.entry(pieces[*index].0).or_default().1 += size(*index);
    }
    let rank = |index: usize| {
        let (file, piece) = pieces[index];
        let (before, after) = sides.entry(file).or_default();
        *after -= size(index);
        let depth = (*before).min(FIRST_PER_LAST * *after);
        *before += size(index);
        (depth + if messages(&piece.text).is_empty() { ORDINARY_PENALTY } else { 0 }, index)
    };
    let mut ranked: Vec<_> = order.into_iter().map(rank).collect();
    ranked.sort_unstable();
    let mut is_kept = vec![false; pieces.len()];
    for (_, index) in ranked {
        let Some(left) = room.checked_sub(size(index)) else { break };
        (room, is_kept[index]) = (left, true);
    }
    is_kept
}

#[cfg(test)]
mod tests {
    use super::*;

    const ERROR: &str = "srun: error: n01: task 0: Segmentation fault (core dumped)\n";

    fn piece(number: u64, text: &str) -> LogPiece {
        LogPiece { start: number * 1000, lines_before: number, text: text.into() }
    }

    #[test]
    fn a_flood_loses_its_middle_and_a_short_file_nothing() {
        let pieces: Vec<_> = (0..100).map(|number| piece(number, ERROR)).collect();
        let files: Vec<_> = pieces.iter().map(|it| ("flood", it)).chain([("short", &pieces[7])]).collect();
        let is_kept = within_quota(&files, 9 * ERROR.len() as u64);
        assert_eq!(Vec::from_iter((0..=100).filter(|index| is_kept[*index])), [0, 1, 2, 3, 4, 5, 98, 99, 100]);
    }

    #[test]
    fn healthy_files_give_way_to_an_error() {
        let (healthy, failed) = (piece(0, &"step\n".repeat(20)), piece(0, ERROR));
        let files = [("rank0", &healthy), ("rank1", &healthy), ("rank2", &failed)];
        assert_eq!(within_quota(&files, 200), [true, false, true]);
    }
}
