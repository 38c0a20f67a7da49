//! A sysfs file that is read at every turn. It stays open, since opening costs more than reading.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::sources::backoff::Backoff;

pub struct OpenFile {
    path: PathBuf,
    file: Option<File>,
    backoff: Backoff,
}

impl OpenFile {
    pub fn new(path: PathBuf) -> OpenFile {
        OpenFile { path, file: None, backoff: Backoff::default() }
    }

    /// Parses the first line. A file that fails, or holds words in place of a value, is tried less and less often.
    pub fn read<T>(&mut self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        if !self.backoff.is_due() {
            return None;
        }
        let value = self.try_read(parse);
        if value.is_some() {
            self.retry_soon();
        } else {
            self.file = None;
            self.backoff.failed();
        }
        value
    }

    pub fn retry_soon(&mut self) {
        self.backoff = Backoff::default();
    }

    fn try_read<T>(&mut self, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        if self.file.is_none() {
            self.file = File::open(&self.path).ok();
        }
        let mut buffer = [0; 64];
        let length = self.file.as_ref()?.read_at(&mut buffer, 0).ok()?;
        parse(str::from_utf8(buffer[..length].split(|byte| *byte == b'\n').next()?.trim_ascii()).ok()?)
    }
}
