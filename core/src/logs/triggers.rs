//! Finds the rows' anchors in raw text.
//!
//! A wrap, a quote mark or a launcher's tag can fall inside an anchor. So each half of a long anchor is sought on its
//! own, and counts if the other half is either there or interrupted.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use memchr::memmem;
use regex::bytes::{Regex, RegexBuilder};

use regex_automata::MatchKind;
use regex_automata::util::prefilter::Prefilter;

use super::row::{RULES, Role, RuleId};
use super::scan::{Hit, Scanner};
use super::{backtrace, clean};

/// The halves of a shorter anchor would be found all over ordinary output.
const SHORTEST_HALVED: usize = 14;

/// The start of the tag that Open MPI puts before each write.
const TAG: &str = "<std";

struct Trigger {
    rule: RuleId,
    anchor: &'static [u8],
    part: Range<usize>,
}

/// What a literal is sought for.
enum Literal {
    Anchor(Trigger),
    /// It may be within an anchor, so its line is unwrapped and searched again.
    OddSpace,
    Tag,
    Backtrace,
}

struct Triggers {
    /// It searches text that has been through [`blur`], and so finds all that it might have found before.
    is_blurred: bool,
    literals: Vec<Literal>,
    scanner: Scanner,
    tag: memmem::Finder<'static>,
    /// Rows that only mark as harmless what another row would take for an error. Their anchors are common in healthy
    /// output, so they are sought only in lines that have another anchor.
    excuses: Vec<(RuleId, Words)>,
    conditions: Vec<OnceLock<Box<Conditions>>>,
}

/// What a row requires of its anchor's line.
struct Conditions {
    beside: Option<Words>,
    unless: Option<Words>,
    only_if: Option<Regex>,
}

/// A search for any of a few words in one line.
struct Words(Prefilter);

impl Words {
    fn new(words: &[impl AsRef<[u8]>]) -> Option<Words> {
        Prefilter::new(MatchKind::LeftmostFirst, words).map(Words)
    }

    fn are_in(&self, line: &[u8]) -> bool {
        self.0.find(line, (0..line.len()).into()).is_some()
    }
}

static EXACT: LazyLock<Triggers> = LazyLock::new(|| Triggers::new(false));
static BLURRED: LazyLock<Triggers> = LazyLock::new(|| Triggers::new(true));

/// What one pass over a text finds.
#[derive(Debug, Default, PartialEq)]
pub struct Found {
    /// Every place that may be part of an anchor, in order.
    pub hits: Vec<Hit>,
    /// Whether it holds one of [`backtrace::words`].
    pub has_backtrace: bool,
}

pub fn find(text: &[u8]) -> Found {
    EXACT.find(text)
}

/// The rules that are anchored in `line`, in order. It begins at `start` in the text that `hits` count in.
pub fn rules_in(line: &[u8], start: usize, hits: &[Hit]) -> Vec<RuleId> {
    let mut rules = Vec::new();
    if EXACT.add_anchored(line, start, hits, &mut rules) {
        let plain = clean::unwrapped(line);
        EXACT.add_anchored(&plain, 0, &find(&plain).hits, &mut rules);
    }
    rules.sort_unstable();
    rules.dedup();
    rules
}

/// Makes all digits alike, with the letters that are digits in an address.
#[inline]
pub fn blur(byte: u8) -> u8 {
    if matches!(byte, b'0'..=b'9' | b'a'..=b'f') { b'0' } else { byte }
}

/// Whether no line that blurs to this one has a rule or a word of a backtrace.
pub fn is_always_quiet(blurred: &[u8]) -> bool {
    let (found, mut rules) = (BLURRED.find(blurred), Vec::new());
    !found.has_backtrace && !BLURRED.add_anchored(blurred, 0, &found.hits, &mut rules) && rules.is_empty()
}

/// It is called once for each of the tables' literals, which live as long as the program.
fn as_sought(literal: &'static str, is_blurred: bool) -> &'static [u8] {
    if is_blurred { Vec::from_iter(literal.bytes().map(blur)).leak() } else { literal.as_bytes() }
}

impl Triggers {
    fn new(is_blurred: bool) -> Triggers {
        let is_excuse = |rule: &RuleId| RULES[*rule].row.role == Role::Harmless && !RULES[*rule].row.beside.is_empty();
        let (excuses, sought): (Vec<_>, Vec<_>) = (0..RULES.len()).partition(is_excuse);
        let mut literals = Vec::new();
        for (rule, anchor) in sought.into_iter().flat_map(|id| RULES[id].row.anchors.iter().map(move |a| (id, a))) {
            let (anchor, end) = (as_sought(anchor, is_blurred), anchor.len());
            let middle = if end < SHORTEST_HALVED { end } else { end / 2 };
            let parts = [0..middle, middle..end].into_iter().filter(|part| !part.is_empty());
            literals.extend(parts.map(|part| (&anchor[part.clone()], Literal::Anchor(Trigger { rule, anchor, part }))));
        }
        let spaces = clean::NO_BREAK_SPACES.into_iter().chain([r"\u00a0"]);
        literals.extend(spaces.map(|space| (as_sought(space, is_blurred), Literal::OddSpace)));
        literals.extend(backtrace::words().map(|word| (as_sought(word, is_blurred), Literal::Backtrace)));
        let tag = as_sought(TAG, is_blurred);
        literals.push((tag, Literal::Tag));
        let with_anchors = |rule: RuleId| Some((rule, Words::new(RULES[rule].row.anchors)?));
        Triggers {
            is_blurred,
            tag: memmem::Finder::new(tag),
            scanner: Scanner::new(literals.iter().map(|(bytes, _)| *bytes)),
            literals: literals.into_iter().map(|(_, literal)| literal).collect(),
            // An excuse never is a line's only rule, so it makes no line less quiet.
            excuses: excuses.into_iter().filter(|_| !is_blurred).filter_map(with_anchors).collect(),
            conditions: RULES.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    fn find(&self, text: &[u8]) -> Found {
        let mut hits = self.scanner.hits(text);
        let has_tags = hits.iter().any(|hit| matches!(self.literals[hit.literal], Literal::Tag));
        let mut has_backtrace = false;
        // Most halves, such as "connect", are ordinary words. Drop those here, before the cost of finding their lines.
        hits.retain(|hit| match &self.literals[hit.literal] {
            Literal::Anchor(trigger) => has_tags || trigger.holds(text, hit.end),
            Literal::OddSpace => true,
            Literal::Tag => false,
            Literal::Backtrace => {
                has_backtrace = true;
                false
            }
        });
        hits.sort_by_key(|hit| hit.end);
        Found { hits, has_backtrace }
    }

    /// Returns whether the line may show more once it is unwrapped.
    fn add_anchored(&self, line: &[u8], start: usize, hits: &[Hit], rules: &mut Vec<RuleId>) -> bool {
        // Another rank's whole write may then lie between the halves.
        let is_interleaved = LazyCell::new(|| self.tag.find_iter(line).nth(1).is_some());
        let (known, mut last) = (rules.len(), None);
        for hit in hits {
            let (Literal::Anchor(trigger), end) = (&self.literals[hit.literal], hit.end - start) else { continue };
            let is_new = last != Some(trigger.rule) && !rules[known..].contains(&trigger.rule);
            if is_new && end >= trigger.part.len() && (trigger.holds(line, end) || *is_interleaved) {
                last = Some(trigger.rule);
                rules.extend(last.filter(|rule| self.meets_conditions(*rule, line)));
            }
        }
        if rules.len() > known {
            let anchored = self.excuses.iter().filter(|(_, anchors)| anchors.are_in(line));
            rules.extend(anchored.map(|(rule, _)| *rule).filter(|rule| self.meets_conditions(*rule, line)));
        }
        let has_odd_space = hits.iter().any(|hit| matches!(self.literals[hit.literal], Literal::OddSpace));
        has_odd_space || last.is_some() && clean::may_be_json(line)
    }

    fn meets_conditions(&self, rule: RuleId, line: &[u8]) -> bool {
        let Conditions { beside, unless, only_if } = &**self.conditions[rule].get_or_init(|| {
            let row = RULES[rule].row;
            let beside = Words::new(&Vec::from_iter(row.beside.iter().map(|word| as_sought(word, self.is_blurred))));
            let compile =
                || RegexBuilder::new(row.only_if).unicode(false).build().expect("the tests compile every row");
            // These two may depend on the digits of a blurred line, so it passes them.
            let unless = Words::new(row.unless).filter(|_| !self.is_blurred);
            let only_if = (!row.only_if.is_empty() && !self.is_blurred).then(compile);
            Box::new(Conditions { beside, unless, only_if })
        });
        beside.as_ref().is_none_or(|words| words.are_in(line))
            && unless.as_ref().is_none_or(|words| !words.are_in(line))
            && only_if.as_ref().is_none_or(|pattern| pattern.is_match(line))
    }
}

impl Trigger {
    /// Whether the rest of the anchor is there or interrupted, around the part that ends at `end`.
    fn holds(&self, text: &[u8], end: usize) -> bool {
        let (before, after) = (&text[..end - self.part.len()], &text[end..]);
        let back = first_difference(self.anchor[..self.part.start].iter().rev(), before.iter().rev());
        let goes_back = back.is_none_or(|(back, byte)| {
            let at = before.len() - 1 - back;
            // A container runtime's record can begin within an anchor.
            let begins_record = || before[at.saturating_sub(1)..].windows(3).any(|it| it == b" F ");
            // NCCL prints a port as `<40008>`, and no quote mark follows a digit.
            is_interruption(byte) && !matches!(before[..=at], [.., last, b'>'] if blur(last) == b'0') || begins_record()
        });
        goes_back
            && first_difference(self.anchor[self.part.end..].iter(), after.iter())
                .is_none_or(|(_, byte)| is_interruption(byte))
    }
}

/// Where `text` first departs from `anchor`, and its byte there. Blanks do not count.
fn first_difference<'a>(
    anchor: impl Iterator<Item = &'a u8>,
    text: impl Iterator<Item = &'a u8>,
) -> Option<(usize, u8)> {
    let is_ink = |byte: &u8| !matches!(byte, b' ' | b'\t');
    let mut pairs = anchor.filter(|byte| is_ink(byte)).zip(text.enumerate().filter(|(_, byte)| is_ink(byte)));
    pairs.find(|(wanted, (_, found))| wanted != found).map(|(_, (at, found))| (at, *found))
}

fn is_interruption(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r' | b'>' | b':' | b'"' | b'\\' | 0x1b)
}
