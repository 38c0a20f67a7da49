//! The lines of a file that could not be used. They are shown and sent on, so they must hold no key.

use std::sync::LazyLock;

use regex::Regex;

use super::{ImportError, pattern};

const LINES_SHOWN: usize = 10;
const LONGEST_LINE: usize = 160;

/// What follows a key's name, or the flag by which infiniband-diags take an M_Key.
static NAMED_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)((?:m|sa|vs|cc)[_ -]?key|\s-[a-z]*y).+"));
/// A key with no name, as in `guid2mkey` or a row of a `db_csv`, looks like any GUID.
static LONG_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)0x[0-9a-f]{5,}"));

#[derive(Debug, Default)]
pub struct Unknown {
    pub count: usize,
    /// The first few, with their numbers.
    pub examples: Vec<(usize, String)>,
    /// How many of them list a link.
    links: usize,
    first_link: Option<(usize, String)>,
}

fn without_keys(line: &str) -> String {
    let line: String = line.trim().chars().take(2 * LONGEST_LINE).collect();
    LONG_NUMBER.replace_all(&NAMED_KEY.replace(&line, "$1…"), "0x…").chars().take(LONGEST_LINE).collect()
}

impl Unknown {
    pub(super) fn add(&mut self, number: usize, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        self.count += 1;
        if self.examples.len() < LINES_SHOWN {
            self.examples.push((number, without_keys(line)));
        }
    }

    pub(super) fn add_link(&mut self, number: usize, line: &str) {
        self.add(number, line);
        self.links += 1;
        self.first_link.get_or_insert_with(|| (number, without_keys(line)));
    }

    /// How many lines list a link and could not be read.
    pub(crate) fn links(&self) -> usize {
        self.links
    }

    /// Refuses a file in which more links were lost than the `read` ones.
    pub(super) fn check_against(&self, read: usize) -> Result<(), ImportError> {
        match self.first_link.clone().filter(|_| self.links > read) {
            Some((line, text)) => Err(ImportError::MostlyUnread { read, listed: read + self.links, line, text }),
            None => Ok(()),
        }
    }
}
