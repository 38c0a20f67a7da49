//! Reads single attributes in sysfs and procfs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

/// A file that the kernel writes in one piece. [`fs::read`] also asks for its size and reads on after its end, which takes as
/// long again.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut buffer) = (File::open(path)?, [0; 4096]);
    let length = file.read(&mut buffer)?;
    let mut bytes = buffer[..length].to_vec();
    if length == buffer.len() {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

pub fn text(path: &Path) -> Option<String> {
    Some(str::from_utf8(&read(path).ok()?).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn link_target(path: &Path) -> Option<String> {
    Some(fs::read_link(path).ok()?.file_name()?.to_string_lossy().into_owned())
}
