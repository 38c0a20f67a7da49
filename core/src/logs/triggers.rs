//! Finds the rows' anchors in raw text.
//!
//! A wrap, a quote mark or a launcher's tag can fall inside an anchor. So each half of a long anchor is sought on its
//! own, and counts if the other half is either there or interrupted.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use memchr::memmem;
use regex::bytes::{Regex, RegexBuilder};

use super::clean;
use super::row::{RULES, Role, RuleId};
use super::scan::{Hit, Scanner, any_of};

/// The halves of a shorter anchor would be found all over ordinary output.
const SHORTEST_HALVED: usize = 14;

/// The longest that a time, a stream and a tag are together.
const CRI_PREFIX: usize = 48;

struct Trigger {
    rule: RuleId,
    anchor: &'static [u8],
    part: Range<usize>,
}

struct Triggers {
    list: Vec<Trigger>,
    scanner: Scanner,
    /// Rows that only mark as harmless what another row would take for an error. Their anchors are common in healthy
    /// output, so they are sought only in lines that have another anchor.
    excuses: Vec<(RuleId, AhoCorasick)>,
    /// For each rule, a search for the words that must be beside its anchor.
    beside: Vec<OnceLock<AhoCorasick>>,
    only_if: Vec<OnceLock<Regex>>,
}

static TRIGGERS: LazyLock<Triggers> = LazyLock::new(|| {
    let (excuses, sought): (Vec<_>, Vec<_>) = RULES
        .iter()
        .map(|rule| rule.row)
        .enumerate()
        .partition(|(_, row)| row.role == Role::Harmless && !row.beside.is_empty());
    let excuses = excuses.into_iter().map(|(rule, row)| (rule, any_of(row.anchors))).collect();
    let mut list = Vec::new();
    for (rule, anchor) in sought.into_iter().flat_map(|(id, row)| row.anchors.iter().map(move |a| (id, a))) {
        let (anchor, end) = (anchor.as_bytes(), anchor.len());
        let middle = if end < SHORTEST_HALVED { end } else { end / 2 };
        let parts = [0..middle, middle..end].into_iter().filter(|part| !part.is_empty());
        list.extend(parts.map(|part| Trigger { rule, anchor, part }));
    }
    let literals = list.iter().map(|trigger| &trigger.anchor[trigger.part.clone()]);
    // These have no trigger. They may be within an anchor, so their line is unwrapped and searched again.
    let spaces = clean::NO_BREAK_SPACES.into_iter().chain([r"\u00a0"]).map(str::as_bytes);
    let (beside, only_if) = (vec![OnceLock::new(); RULES.len()], vec![OnceLock::new(); RULES.len()]);
    Triggers { scanner: Scanner::new(literals.chain(spaces)), excuses, beside, only_if, list }
});

/// Every place in `text` that may be part of an anchor, in order.
pub fn hits(text: &[u8]) -> Vec<Hit> {
    TRIGGERS.scanner.hits(text)
}

/// The rules that are anchored in `line`, in order. It begins at `start` in the text that `hits` count in.
pub fn rules_in(line: &[u8], start: usize, found: &[Hit]) -> Vec<RuleId> {
    let has_odd_space = found.iter().any(|hit| hit.literal >= TRIGGERS.list.len());
    let mut rules = anchored_in(line, start, found);
    if has_odd_space || !found.is_empty() && clean::may_be_json(line) {
        let plain = clean::unwrapped(line);
        rules.extend(anchored_in(&plain, 0, &hits(&plain)));
    }
    rules.sort_unstable();
    rules.dedup();
    rules
}

fn anchored_in(line: &[u8], start: usize, hits: &[Hit]) -> Vec<RuleId> {
    static TAG: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new("<std"));
    // Another rank's whole write may then lie between the halves.
    let is_interleaved = LazyCell::new(|| TAG.find(line).is_some_and(|first| TAG.find(&line[first + 1..]).is_some()));
    let mut rules = Vec::new();
    for hit in hits {
        let (Some(trigger), end) = (TRIGGERS.list.get(hit.literal), hit.end - start) else { continue };
        let Some(begin) = end.checked_sub(trigger.part.len()) else { continue };
        if !rules.contains(&trigger.rule) && (trigger.holds(line, begin..end) || *is_interleaved) {
            rules.push(trigger.rule);
        }
    }
    let is_beside = |rule: &RuleId| {
        let words = RULES[*rule].row.beside;
        let only_if = RULES[*rule].row.only_if;
        let compile = || RegexBuilder::new(only_if).unicode(false).build().expect("the tests compile every row");
        (words.is_empty() || TRIGGERS.beside[*rule].get_or_init(|| any_of(words)).find(line).is_some())
            && (only_if.is_empty() || TRIGGERS.only_if[*rule].get_or_init(compile).is_match(line))
    };
    rules.retain(is_beside);
    if !rules.is_empty() {
        let anchored = TRIGGERS.excuses.iter().filter(|(_, anchors)| anchors.is_match(line));
        rules.extend(anchored.map(|(rule, _)| *rule).filter(is_beside));
    }
    rules
}

impl Trigger {
    fn holds(&self, line: &[u8], found: Range<usize>) -> bool {
        // A container runtime's record can begin within an anchor.
        let record = memmem::find(&line[..found.start.min(CRI_PREFIX)], b" F ").map_or(0, |at| at + 3);
        let before = agrees(self.anchor[..self.part.start].iter().rev(), line[record..found.start].iter().rev());
        let after = agrees(self.anchor[self.part.end..].iter(), line[found.end..].iter());
        before && after
    }
}

/// Whether `text` goes on as `anchor` does, up to its end or an interruption.
fn agrees<'a>(anchor: impl Iterator<Item = &'a u8>, text: impl Iterator<Item = &'a u8>) -> bool {
    let is_ink = |byte: &&u8| !matches!(byte, b' ' | b'\t');
    let difference = anchor.filter(is_ink).zip(text.filter(is_ink)).find(|(wanted, found)| wanted != found);
    difference.is_none_or(|(_, found)| matches!(found, b'\n' | b'\r' | b'>' | b':' | b'"' | b'\\' | 0x1b))
}
