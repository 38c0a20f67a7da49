//! The notation of rows: a regular expression with three differences.
//!
//! - A space stands for any run of blanks and line breaks, or none. `\x20` is a real space.
//! - `{host}` captures a field in its usual shape, and `(?<host>...)` in another. A field may appear many times.
//! - Other brackets only group.

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

use super::fields::{self, Field};

pub struct Pattern {
    regex: Regex,
    /// The field of each capture group.
    fields: Vec<&'static Field>,
    /// It tells some digits from others, or counts them.
    pub reads_digits: bool,
}

pub struct Match {
    pub range: Range<usize>,
    /// Each captured field, and where it is.
    pub values: Vec<(&'static Field, Range<usize>)>,
}

impl Pattern {
    /// Panics on a malformed pattern. The tests compile every row.
    pub fn new(notation: &str) -> Pattern {
        let (mut source, mut fields) = (String::new(), Vec::new());
        translate(notation, &mut source, &mut fields);
        let regex = RegexBuilder::new(&source).unicode(false).multi_line(true).build();
        let reads_digits = source.replace(r"\x20", "").replace("0-9", "").contains(|it: char| it.is_ascii_digit());
        Pattern { regex: regex.unwrap_or_else(|error| panic!("{notation}: {error}")), fields, reads_digits }
    }

    pub fn find_at(&self, text: &[u8], from: usize) -> Option<Range<usize>> {
        self.regex.find_at(text, from).map(|found| found.range())
    }

    pub fn read_at(&self, text: &[u8], from: usize) -> Option<Match> {
        let groups = self.regex.captures_at(text, from)?;
        let values = self.fields.iter().zip(groups.iter().skip(1));
        let values = values.filter_map(|(field, group)| Some((*field, group?.range())));
        Some(Match { range: groups.get_match().range(), values: values.collect() })
    }
}

fn translate(notation: &str, source: &mut String, captured: &mut Vec<&'static Field>) {
    let mut rest = notation;
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        if let Some((field, after)) = named(rest, "{", '}') {
            captured.push(field);
            source.push('(');
            translate(&field.shape.notation(), source, captured);
            source.push(')');
            length = rest.len() - after.len();
        } else if let Some((field, after)) = named(rest, "(?<", '>') {
            captured.push(field);
            source.push('(');
            length = rest.len() - after.len();
        } else {
            match next {
                ' ' => source.push_str(r"\s*"),
                '(' if !rest.starts_with("(?") => source.push_str("(?:"),
                '\\' => {
                    length = 2;
                    source.push_str(&rest[..length]);
                }
                _ => source.push(next),
            }
        }
        rest = &rest[length..];
    }
}

/// The field named at the start of `text`, and what follows it.
fn named<'a>(text: &'a str, open: &str, close: char) -> Option<(&'static Field, &'a str)> {
    let (name, after) = text.strip_prefix(open)?.split_once(close)?;
    Some((fields::by_name(name)?, after))
}
