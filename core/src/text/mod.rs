//! Turns the bytes of a file into text. Every command, route and agent reads logs through this module.

mod chunks;
mod content;
mod decode;
mod plain;
mod table;

pub use chunks::Chunks;
pub use content::Content;
pub use decode::{MAGIC_BYTES, decode, decoded, is_plain};
pub use plain::{letters, plain};
pub use table::{csv_reader, is_placeholder, line_of, unclosed_quote};

/// The error text that follows a file's name, or "this".
pub const IS_BINARY: &str = "is a binary file, not a log (of packed formats, only gzip and zstd are read)";
