//! The known messages of some files, in the form that is sent to a server for diagnosis.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{LogFacts, Place, Reader, within_quota};
use crate::logs::{LogExcerpts, LogPiece};

/// The approximate size of an excerpt's position, without its file's name.
const PLACE_BYTES: usize = 40;

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Excerpts {
    pub excerpts: Vec<Lines>,
    /// Some of the later ones did not fit.
    #[serde(default)]
    pub is_cut: bool,
}

/// Consecutive lines of one file.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Lines {
    #[serde(flatten)]
    pub place: Place,
    pub text: String,
}

impl Excerpts {
    /// Adds a file's excerpts, and drops what then exceeds `room` bytes.
    pub fn add(&mut self, file: &str, excerpts: LogExcerpts, room: usize) {
        let lines = |piece: LogPiece| Lines {
            place: Place { file: file.to_owned(), line: piece.lines_before + 1 },
            text: String::from_utf8_lossy(&piece.text).into_owned(),
        };
        self.excerpts.extend(excerpts.pieces.iter().flat_map(LogPiece::split).map(lines));
        self.is_cut |= excerpts.dropped > 0;
        let text: usize = self.excerpts.iter().map(|it| it.text.len()).sum();
        let places: usize = self.excerpts.iter().map(|it| it.place.file.len() + PLACE_BYTES).sum();
        if text + places <= room {
            return;
        }
        let piece = |it: &Lines| LogPiece { start: it.place.line, lines_before: 0, text: it.text.clone().into() };
        let pieces: Vec<_> = self.excerpts.iter().map(piece).collect();
        let files: Vec<_> = self.excerpts.iter().map(|it| it.place.file.as_str()).zip(&pieces).collect();
        // An eighth is left free, so that this is not done again for every file.
        let share = (room - room / 8) as u64 * text as u64 / (text + places) as u64;
        let mut is_kept = within_quota(&files, share).into_iter();
        self.excerpts.retain(|_| is_kept.next() == Some(true));
        self.is_cut = true;
    }

    pub fn read(self) -> LogFacts {
        let (mut reader, mut reached) = (Reader::default(), None);
        for Lines { place, text } in self.excerpts {
            if reached.as_ref() != Some(&place) {
                reader.start(place.clone());
            }
            reader.feed(text.as_bytes());
            let lines = super::select::count_newlines(text.as_bytes());
            reached = text.ends_with('\n').then_some(Place { line: place.line + lines, ..place });
        }
        reader.finish()
    }
}
