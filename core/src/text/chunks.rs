//! Reads a log a part at a time, so that it is never held whole.

use std::io::{self, Read};

use super::{Content, decode};

/// Each chunk may wake a thread, and in a virtual machine that can take as long as searching 100 KiB.
const CHUNK_BYTES: usize = 1 << 20;

/// The decoded text of a log. It stops early at an error, after what came before it, and gives nothing of a binary file.
pub struct Chunks<'a> {
    /// The kind of the first chunk that is not blank. Setting it to `Text` beforehand accepts any bytes.
    pub content: Content,
    /// Why the log's end was not reached.
    pub error: Option<io::Error>,
    text: Option<Box<dyn Read + Send + 'a>>,
}

impl<'a> Chunks<'a> {
    pub fn new(input: impl Read + Send + 'a, max_unpacked: u64) -> Self {
        match decode(input, max_unpacked) {
            Ok(text) => Chunks { content: Content::Blank, error: None, text: Some(text) },
            Err(error) => Chunks { content: Content::Blank, error: Some(error), text: None },
        }
    }
}

impl Iterator for Chunks<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let (mut text, mut chunk) = (self.text.take()?, Vec::with_capacity(CHUNK_BYTES));
        self.error = text.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk).err();
        if self.content == Content::Blank {
            self.content = Content::of(&chunk);
        }
        if self.content == Content::Binary || chunk.is_empty() {
            return None;
        }
        self.text = (self.error.is_none() && chunk.len() == CHUNK_BYTES).then_some(text);
        Some(chunk)
    }
}
