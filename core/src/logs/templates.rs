//! Reads a flood of messages that differ only in their numbers, without matching each against the rows again.
//!
//! Where the rows matched in one line is kept as a template, counted from the numbers in that line. A later line of the
//! same shape, between neighbours of the same shapes, has its fields at the same places. So it still gives an error with
//! its own host, rank and status.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::quality::FixedState;

use super::clean::Piece;
use super::fields::Field;
use super::pattern::Match;
use super::reading::Reading;
use super::row::{RULES, Role, Rule, RuleId};
use super::view::Entry;

/// This many anchored lines are read by the rows alone. Few logs have more, and the others need no templates.
const LINES_BEFORE_USE: usize = 2000;
const MAX_TEMPLATES: usize = 4096;

/// A piece without its numbers. A number begins with a digit or after `0x`, and may be hexadecimal.
pub struct Shape {
    hash: u64,
    length: usize,
    numbers: Vec<Range<usize>>,
}

impl Shape {
    pub fn of(piece: &Piece) -> Shape {
        let text = &piece.text[..];
        let (mut rest, mut numbers, mut at) = (Vec::with_capacity(text.len() + 2), Vec::with_capacity(16), 0);
        while at < text.len() {
            let follows_0x =
                text[..at].ends_with(b"0") && matches!(text[at..], [b'x', next, ..] if next.is_ascii_hexdigit());
            let other =
                if follows_0x { 1 } else { text[at..].iter().take_while(|byte| !byte.is_ascii_digit()).count() };
            rest.extend_from_slice(&text[at..at + other]);
            let start = at + other;
            let digits = text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let more = text[start + digits..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            at = start + digits + more;
            if at > start {
                numbers.push(start..at);
                rest.push(if more > 0 || follows_0x { b'1' } else { b'0' });
            }
        }
        rest.extend([u8::from(piece.ends_line), piece.label.level.map_or(0, |level| 1 + level as u8)]);
        Shape { hash: FixedState::default().hash_one(rest), length: text.len(), numbers }
    }

    /// `None` within a number.
    fn place(&self, offset: usize) -> Option<Place> {
        let numbers = self.numbers.partition_point(|number| number.start < offset);
        Some(Place { numbers, bytes: offset.checked_sub(self.end_of(numbers)?)? })
    }

    /// Where the first `numbers` numbers end.
    fn end_of(&self, numbers: usize) -> Option<usize> {
        Some(self.numbers.get(..numbers)?.last().map_or(0, |last| last.end))
    }
}

/// A place in any line of one shape: after so many numbers, and so many more bytes.
#[derive(Hash)]
struct Place {
    numbers: usize,
    bytes: usize,
}

/// All that decides where the rows match in a line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u64);

/// A line beside the one that is read.
pub struct Neighbour<'a> {
    pub shape: &'a Shape,
    /// The two lines' widths allow that a terminal wrapped one into the other.
    pub may_be_wrapped: bool,
}

impl Key {
    /// `rules` are anchored in the line. `text` gives it with the lines that may continue it.
    pub fn new(
        shape: &Shape,
        neighbours: [Option<Neighbour>; 2],
        rules: &[RuleId],
        text: impl FnOnce() -> Vec<u8>,
    ) -> Key {
        let (mut hasher, text) = (FixedState::default().build_hasher(), LazyCell::new(text));
        (shape.hash, neighbours.map(|it| it.map(|it| (it.shape.hash, it.may_be_wrapped))), rules).hash(&mut hasher);
        // Some rows match only particular numbers, such as a GPU's Xid 79, or only numbers of some length.
        let patterns =
            rules.iter().map(|rule| &RULES[*rule]).filter(|rule| rule.row.role != Role::Context).map(Rule::pattern);
        for pattern in patterns.filter(|pattern| pattern.reads_digits) {
            let place = |offset: usize| (offset <= shape.length).then(|| shape.place(offset));
            let found = pattern.read_at(&text, 0);
            found.as_ref().map(|found| found.values.len()).hash(&mut hasher);
            let ranges =
                found.iter().flat_map(|found| found.values.iter().map(|(_, range)| range).chain([&found.range]));
            ranges.for_each(|range| (place(range.start), place(range.end)).hash(&mut hasher));
        }
        Key(hasher.finish())
    }
}

struct Message {
    rule: RuleId,
    range: Range<Place>,
    values: Vec<(&'static Field, Range<Place>)>,
}

/// The messages in a line of one shape.
#[derive(Default)]
pub struct Template(Vec<Message>);

impl Template {
    /// Adds a match that touches `entry`. `None` unless it lies within that piece, and no field splits a number.
    pub fn with(mut self, rule: RuleId, reading: &Reading, shape: &Shape, entry: &Entry) -> Option<Template> {
        let (start, length) = (reading.view.offset((entry.number, 0)), shape.length);
        let is_joined = reading.view.line_end(start) != start + length;
        if is_joined || !RULES[rule].row.details.is_empty() {
            return None;
        }
        let place = |offset: usize| shape.place(offset.checked_sub(start).filter(|within| *within <= length)?);
        let places = |range: &Range<usize>| Some(place(range.start)?..place(range.end)?);
        let values = reading.found.values.iter().map(|(field, range)| Some((*field, places(range)?)));
        self.0.push(Message { rule, range: places(&reading.found.range)?, values: values.collect::<Option<_>>()? });
        Some(self)
    }

    /// The matches in a piece of this `shape`.
    pub fn fill(&self, shape: &Shape) -> Option<Vec<(RuleId, Match)>> {
        let offset = |place: &Place| Some(shape.end_of(place.numbers)? + place.bytes);
        let range = |places: &Range<Place>| {
            Some(offset(&places.start)?..offset(&places.end)?).filter(|it| it.start <= it.end && it.end <= shape.length)
        };
        let found = |message: &Message| {
            let mut values = Vec::with_capacity(message.values.len());
            for (field, places) in &message.values {
                values.push((*field, range(places)?));
            }
            Some((message.rule, Match { range: range(&message.range)?, values }))
        };
        self.0.iter().map(found).collect()
    }
}

pub struct Templates {
    /// How many more anchored lines are read without templates.
    pub lines_before_use: usize,
    by_key: HashMap<Key, Template>,
}

impl Default for Templates {
    fn default() -> Templates {
        Templates { lines_before_use: LINES_BEFORE_USE, by_key: HashMap::new() }
    }
}

impl Templates {
    /// Counts one more anchored line, and says whether a template may read it.
    pub fn admit_line(&mut self) -> bool {
        self.lines_before_use = self.lines_before_use.saturating_sub(1);
        self.lines_before_use == 0
    }

    pub fn get(&self, key: Key) -> Option<&Template> {
        self.by_key.get(&key)
    }

    pub fn insert(&mut self, key: Key, template: Template) {
        if self.by_key.len() == MAX_TEMPLATES {
            self.by_key.clear();
        }
        self.by_key.insert(key, template);
    }
}
