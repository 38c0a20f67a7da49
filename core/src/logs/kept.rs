//! The lines that a reader looked at, kept so that another reader can find the same facts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{LogFacts, Place, Reader};

/// About what an excerpt's place takes, beside its file's name.
const PLACE_BYTES: usize = 40;

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Excerpts {
    pub excerpts: Vec<Lines>,
    /// Later ones did not fit.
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
    pub fn read(self) -> LogFacts {
        let mut reader = Reader::default();
        for Lines { place, text } in self.excerpts {
            reader.start(place);
            reader.feed(text.as_bytes());
        }
        reader.finish()
    }
}

#[derive(Default)]
pub struct Keeper {
    pub kept: Excerpts,
    /// In bytes.
    pub room: usize,
    pub file: String,
}

impl Keeper {
    pub fn keep(&mut self, text: &[u8], line: u64, continues: bool) {
        if self.kept.is_cut {
            return;
        }
        let text = String::from_utf8_lossy(text);
        let size = text.len() + if continues { 0 } else { self.file.len() + PLACE_BYTES };
        self.kept.is_cut = size > self.room;
        self.room = self.room.saturating_sub(size);
        match self.kept.excerpts.last_mut() {
            _ if self.kept.is_cut => {}
            Some(last) if continues => last.text += &text,
            _ => self.kept.excerpts.push(Lines { place: Place { file: self.file.clone(), line }, text: text.into() }),
        }
    }
}
