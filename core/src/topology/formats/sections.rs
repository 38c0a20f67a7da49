//! The tables of ibdiagnet's `db_csv`, each between `START_NAME` and `END_NAME`. A row can hold an M_Key, so no
//! reader may quote one.

use std::collections::HashMap;

use csv::StringRecord;

use crate::model::Guid;
use crate::text::{csv_reader, letters};

const DELIMITERS: [char; 3] = [',', ';', '\t'];

pub(crate) struct Sections<'a>(HashMap<&'a str, Section<'a>>);

struct Section<'a> {
    /// The number of the line with its `START_`.
    line: usize,
    text: &'a str,
    is_whole: bool,
}

pub(crate) struct Row<'a> {
    pub line: usize,
    columns: &'a HashMap<String, usize>,
    cells: &'a StringRecord,
}

impl<'a> Sections<'a> {
    /// A line that only a `db_csv` has. A spreadsheet fills each line with empty cells.
    pub const SIGN: &'static str = r#""?START_(?:RUN_INFO|NODES|PORTS|LINKS|PM_INFO|CABLE_INFO)"?[,;\t ]*$"#;

    pub fn of(text: &'a str) -> Sections<'a> {
        let (mut sections, mut open, mut offset) = (HashMap::new(), None, 0);
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            let word = line.trim_matches(|it: char| it == '"' || it.is_whitespace() || DELIMITERS.contains(&it));
            if let Some(name) = word.strip_prefix("START_").filter(|name| !name.contains(DELIMITERS)) {
                open = Some((name, number, offset + line.len()));
            } else if let Some((name, line, from)) = open.take_if(|(name, ..)| word.strip_prefix("END_") == Some(name))
            {
                sections.insert(name, Section { line, text: &text[from..offset], is_whole: true });
            }
            offset += line.len();
        }
        if let Some((name, line, from)) = open {
            // The file was cut, perhaps within a number.
            let (rows, _) = text[from..].rsplit_once('\n').unwrap_or_default();
            sections.insert(name, Section { line, text: rows, is_whole: false });
        }
        Sections(sections)
    }

    pub fn has_all_of(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|section| section.is_whole)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.0.keys().copied()
    }

    /// The section in which the file ends too soon.
    pub fn cut(&self) -> Option<&'a str> {
        self.names().find(|name| !self.has_all_of(name))
    }

    pub fn for_each_row(&self, name: &str, mut take: impl FnMut(&Row<'_>)) {
        let Some(section) = self.0.get(name) else { return };
        let delimiter = section.text.chars().find(|it| DELIMITERS.contains(it)).unwrap_or(',');
        let records = csv_reader(section.text, delimiter as u8).into_records().map_while(Result::ok);
        let mut records = records.filter(|cells| cells.iter().any(|cell| !cell.is_empty()));
        let Some(heading) = records.next() else { return };
        let columns: HashMap<String, usize> = heading.iter().map(letters).zip(0..).collect();
        for cells in records {
            let line = section.line + cells.position().map_or(0, |at| at.line() as usize);
            take(&Row { line, columns: &columns, cells: &cells });
        }
    }
}

impl<'a> Row<'a> {
    /// `title` is spelt as [`letters`] spells it. A missing column reads as empty.
    pub fn text(&self, title: &str) -> &'a str {
        self.columns.get(title).and_then(|column| self.cells.get(*column)).unwrap_or_default()
    }

    pub fn titles(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.columns.keys().map(String::as_str)
    }

    pub fn number<T: TryFrom<u64>>(&self, title: &str) -> Option<T> {
        number(self.text(title))?.try_into().ok()
    }

    pub fn guid(&self, title: &str) -> Option<Guid> {
        self.text(title).parse().ok().filter(|guid: &Guid| guid.0 != 0)
    }

    pub fn port(&self) -> Option<u32> {
        self.number("portnum").or_else(|| self.number("portnumber"))
    }
}

/// Decimal, hex with `0x`, or `2.99E+11`, as a spreadsheet saves a long number. `N/A` and `-1` are absent.
pub(crate) fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if text.contains("E+") => {
            text.replace(',', ".").parse().ok().filter(|it| *it >= 0.0).map(|it: f64| it as u64)
        }
        None => text.parse().ok(),
    }
}
