//! The spool's files are lines: the CRC-32 of some JSON in eight hex digits, a space, and that JSON.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut line = b"00000000 ".to_vec();
    serde_json::to_writer(&mut line, value).expect("spooled types have string keys");
    let checksum = format!("{:08x}", crc32fast::hash(&line[9..]));
    line[..8].copy_from_slice(checksum.as_bytes());
    line.push(b'\n');
    line
}

pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// `None` for a line that is corrupt or unfinished.
pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let (checksum, json) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    (u32::from_str_radix(checksum, 16).ok()? == crc32fast::hash(json.as_bytes()))
        .then(|| serde_json::from_str(json).ok())?
}

/// Decodes a file's first line. A newer agent's file gives an error, so that it is not discarded as corrupt.
pub fn decode_versioned<T: DeserializeOwned>(line: &[u8]) -> io::Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match decode(line) {
        Some(Versioned { version }) if version > VERSION => Err(io::Error::other(format!(
            "a newer agent wrote it, in format {version}: upgrade this agent, or remove the folder"
        ))),
        _ => Ok(decode(line)),
    }
}

/// A reader finds the old content or the new, never a part.
pub fn replace(path: &Path, bytes: &[u8], sync: bool) -> io::Result<()> {
    let aside = path.with_file_name("unfinished");
    let written = File::create(&aside).and_then(|mut file| {
        file.write_all(bytes)?;
        if sync { file.sync_data() } else { Ok(()) }
    });
    written.and_then(|()| fs::rename(&aside, path)).inspect_err(|_| _ = fs::remove_file(&aside))
}

pub fn remove(path: &Path) {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            tracing::warn!("cannot remove {}: {error}", path.display());
        }
        _ => {}
    }
}
