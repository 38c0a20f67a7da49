//! The M_Key for each port. Keys go into requests and nowhere else, so no type here can be printed or serialised.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::{Context, ensure};
use fabricwatch_core::model::Guid;
use fabricwatch_core::text::decoded;

/// OpenSM's record of which port is cabled to which. A node's key is needed before it tells its GUID.
const NEIGHBOURS: &str = "neighbors";

#[derive(Default)]
pub struct Keys {
    /// For the ports that the file does not list.
    given: Option<u64>,
    file: Option<PathBuf>,
    modified: [Option<SystemTime>; 2],
    by_port: HashMap<Guid, u64>,
    /// The key that every port in the file has, if they share one.
    shared: Option<u64>,
    neighbours: HashMap<(Guid, u8), Guid>,
}

impl Keys {
    /// `file` is OpenSM's `guid2mkey`.
    pub fn new(given: Option<u64>, file: Option<PathBuf>) -> anyhow::Result<Keys> {
        let mut keys = Keys { given, file, ..Keys::default() };
        keys.reload()?;
        Ok(keys)
    }

    /// No other key is ever tried, since a wrong one sends the subnet manager a trap.
    pub fn of(&self, port: Option<Guid>) -> u64 {
        port.and_then(|port| self.by_port.get(&port).copied()).or(self.given).or(self.shared).unwrap_or(0)
    }

    /// The port that OpenSM last saw at the other end of a cable.
    pub fn beyond(&self, port: Guid, number: u8) -> Option<Guid> {
        self.neighbours.get(&(port, number)).copied()
    }

    /// Reads the files if they were written since, and returns whether they differ. After an error the old keys stay.
    pub fn reload(&mut self) -> anyhow::Result<bool> {
        let Some(file) = &self.file else { return Ok(false) };
        let beside = file.with_file_name(NEIGHBOURS);
        let modified = [file, &beside].map(|path| fs::metadata(path).and_then(|it| it.modified()).ok());
        if std::mem::replace(&mut self.modified, modified) == modified && !self.by_port.is_empty() {
            return Ok(false);
        }
        let by_port = pairs(file, "a port's GUID and its key", |guid, key| Some((Guid(number(guid)?), number(key)?)))?;
        ensure!(!by_port.is_empty(), "{} holds no key", file.display());
        let socket = |text: &str| {
            text.split_once(':').and_then(|(guid, port)| Some((Guid(number(guid)?), port.parse::<u8>().ok()?)))
        };
        let neighbours = match modified[1] {
            Some(_) => pairs(&beside, "two ports as GUID:NUMBER", |near, far| Some((socket(near)?, socket(far)?.0)))?,
            None => HashMap::new(),
        };
        let differs = (&by_port, &neighbours) != (&self.by_port, &self.neighbours);
        self.shared = by_port.values().next().copied().filter(|first| by_port.values().all(|key| key == first));
        (self.by_port, self.neighbours) = (by_port, neighbours);
        Ok(differs)
    }
}

/// As in OpenSM's files: hexadecimal after `0x`, and else decimal.
pub fn number(text: &str) -> Option<u64> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Reads lines of two words. An error gives the line's number and never its text.
fn pairs<K: Eq + std::hash::Hash, V>(
    path: &Path,
    expected: &str,
    read: impl Fn(&str, &str) -> Option<(K, V)>,
) -> anyhow::Result<HashMap<K, V>> {
    let text = fs::File::open(path).and_then(|file| io::read_to_string(decoded(file)));
    let text = text.with_context(|| format!("cannot read {}", path.display()))?;
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let pair = |(number, line): (usize, &str)| {
        let pair = line.split_once(char::is_whitespace).and_then(|(first, second)| read(first, second.trim()));
        pair.with_context(|| format!("line {number} of {} is not {expected}", path.display()))
    };
    lines.map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str, given: Option<u64>) -> anyhow::Result<Keys> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("guid2mkey"), text).unwrap();
        Keys::new(given, Some(folder.path().join("guid2mkey")))
    }

    #[test]
    fn an_unlisted_port_gets_the_given_key_or_the_one_that_all_share() {
        let of = |text, given| {
            let keys = load(text, given).unwrap();
            [Some(Guid(1)), Some(Guid(9)), None].map(|port| keys.of(port))
        };
        assert_eq!(of("0x01 0xA1\r\n\r\n0x02\t0xa2\r\n", None), [0xa1, 0, 0]);
        assert_eq!(of("0x01 0xa1\n\n0x02 0xa1\n", None), [0xa1; 3]);
        assert_eq!(of("0x01 0xa1\n", Some(7)), [0xa1, 7, 7]);
    }

    #[test]
    fn a_bad_file_is_refused_without_its_text() {
        let refusal = format!("{:#}", load("0x01 0xa1\n0x02 0x5ec2e7 more\n", None).err().unwrap());
        assert!(refusal.starts_with("line 2 of ") && !refusal.contains("5ec2e7"), "{refusal}");
        assert!(load("\n", None).is_err());
    }
}
