//! The reports of NCCL's RAS in a log: as text anywhere in it, and as JSON at the start of a file.

use crate::collectives::ras::{self, Report, TextReader};
use crate::collectives::{LineUp, Source};

/// A prompt or a banner may come before the JSON.
const HEAD_BYTES: usize = 4096;
const MAX_JSON_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct RasReports {
    /// Present from the first line of a text report on.
    text: Option<TextReader>,
    /// The file being read, if it is JSON.
    json: Option<Vec<u8>>,
    from_json: Vec<Report>,
    unread: Option<String>,
}

impl RasReports {
    pub(super) fn read_line(&mut self, line: &[u8], is_of_ras: bool) {
        if is_of_ras || self.text.is_some() {
            self.text.get_or_insert_default().read(String::from_utf8_lossy(line).trim());
        }
    }

    /// Takes all of a file's text, a part at a time.
    pub fn read_text(&mut self, text: &[u8], is_start: bool) {
        if is_start && ras::is_json(&text[..text.len().min(HEAD_BYTES)]) {
            self.json = Some(Vec::new());
        }
        if self.json.take_if(|held| held.len() + text.len() > MAX_JSON_BYTES).is_some() {
            self.unread = Some(format!("it is larger than {} MiB", MAX_JSON_BYTES >> 20));
        }
        self.json.iter_mut().for_each(|held| held.extend_from_slice(text));
    }

    pub fn end_file(&mut self) {
        match self.json.take().map(|text| ras::read_json(&text)) {
            Some(Ok(reports)) => self.from_json = self.from_json.pop().into_iter().chain(reports).collect(),
            Some(Err(reason)) => self.unread = Some(reason),
            None => {}
        }
    }

    pub(super) fn finish(self) -> Option<LineUp> {
        // JSON names every rank, and text only the few that stand out.
        let read = ras::line_up(&self.from_json).or_else(|| ras::line_up(&self.text?.finish()));
        let Some(reason) = self.unread else { return read };
        let mut line_up = read.unwrap_or(LineUp { source: Source::Ras, ..LineUp::default() });
        line_up.missing.push(format!("A RAS report was not read: {reason}."));
        Some(line_up)
    }
}
