//! Finds every occurrence of some hundreds of literals.
//!
//! That is too many for a vector search, and an automaton, which steps through every byte, is slower than grep. So each
//! literal is known by a window of seven bytes, and the text is taken as four-byte words. Wherever a window lies, it holds
//! one whole word. One table rules out most words, and another nearly all the windows around those that remain. The few
//! literals that are shorter than a window get a vector search.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::{AhoCorasick, MatchKind};

const WORD: usize = 4;
const WINDOW: usize = 2 * WORD - 1;
/// Each table has a place for every `u16`.
const PLACES: usize = 1 << 16;
/// Words are sifted this many at a time.
const BLOCK: usize = 256;
const BUCKETS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    /// Just past the literal.
    pub end: usize,
    pub literal: usize,
}

/// A literal's window, which lies at `offset` in it.
#[derive(Clone)]
struct Clue {
    offset: usize,
    literal: usize,
}

pub struct Scanner {
    literals: Vec<&'static [u8]>,
    /// By a word's hash, a bit for each offset at which a window holds such a word.
    offsets: Box<[u8; PLACES]>,
    /// By a window's hash, one bit: whether it has clues. It is small enough for the processor's nearest cache.
    windows: Box<[u64; PLACES / 64]>,
    /// The clues, by the same hash reduced to this table's size.
    clues: Vec<Vec<Clue>>,
    /// Searches for the short literals, each with their numbers.
    short: Vec<(AhoCorasick, Vec<usize>)>,
}

impl Scanner {
    pub fn new(literals: impl Iterator<Item = &'static [u8]>) -> Scanner {
        let literals: Vec<_> = literals.collect();
        let (mut offsets, mut windows) = (Box::new([0; PLACES]), Box::new([0; PLACES / 64]));
        let mut clues = vec![Vec::new(); BUCKETS];
        for (literal, bytes) in literals.iter().enumerate() {
            let Some(offset) = rarest_window(bytes) else { continue };
            for within in 0..WORD {
                offsets[word_hash(std::array::from_fn(|at| bytes[offset + within + at]))] |= 1 << within;
            }
            let hash = window_hash(&bytes[offset..]);
            windows[hash / 64] |= 1 << (hash % 64);
            clues[hash % BUCKETS].push(Clue { offset, literal });
        }
        // A vector search looks at no more bytes than its shortest literal has, so each very short one goes apart.
        let mut groups: BTreeMap<Option<&[u8]>, Vec<usize>> = BTreeMap::new();
        for (literal, bytes) in literals.iter().enumerate().filter(|(_, bytes)| bytes.len() < WINDOW) {
            groups.entry((bytes.len() < WORD).then_some(bytes)).or_default().push(literal);
        }
        let short = groups.into_values().map(|numbers| {
            let starts: BTreeSet<_> =
                numbers.iter().map(|at| &literals[*at][..literals[*at].len().min(WORD)]).collect();
            (any_of(starts), numbers)
        });
        Scanner { short: short.collect(), literals, offsets, windows, clues }
    }

    /// In order. They may overlap.
    pub fn hits(&self, text: &[u8]) -> Vec<Hit> {
        let mut hits = Vec::new();
        let mut check = |start: usize, literal: usize| {
            let bytes = self.literals[literal];
            if text[start] == bytes[0] && text[start..].starts_with(bytes) {
                hits.push(Hit { end: start + bytes.len(), literal });
            }
        };
        self.each_window(text, |start| {
            let hash = window_hash(&text[start..]);
            if self.windows[hash / 64] >> (hash % 64) & 1 == 1 {
                let clues = self.clues[hash % BUCKETS].iter().filter(|clue| clue.offset <= start);
                clues.for_each(|clue| check(start - clue.offset, clue.literal));
            }
        });
        for (searcher, numbers) in &self.short {
            let mut from = 0;
            while let Some(found) = searcher.find(&text[from..]) {
                numbers.iter().for_each(|literal| check(from + found.start(), *literal));
                from += found.start() + 1;
            }
        }
        hits.sort();
        hits
    }

    /// Gives `visit` the start of each window of `text` that may be a literal's.
    fn each_window(&self, text: &[u8], mut visit: impl FnMut(usize)) {
        for (block, words) in text.as_chunks::<WORD>().0.chunks(BLOCK).enumerate() {
            // Collect the candidates first and check them later: a branch here would be unpredictable.
            let mut noted = [0u8; BLOCK];
            for (note, word) in noted.iter_mut().zip(words) {
                *note = self.offsets[word_hash(*word)];
            }
            // A note has four bits, so two runs of eight share one number.
            for (group, [low, high]) in noted.as_chunks::<8>().0.as_chunks::<2>().0.iter().enumerate() {
                let mut bits = u64::from_le_bytes(*low) | u64::from_le_bytes(*high) << WORD;
                while bits != 0 {
                    let bit = bits.trailing_zeros() as usize;
                    bits &= bits - 1;
                    let word = block * BLOCK + group * 16 + bit / 8 + (bit & WORD) * 2;
                    let start = (word * WORD).wrapping_sub(bit % WORD);
                    if text.get(start..).is_some_and(|rest| rest.len() >= WINDOW) {
                        visit(start);
                    }
                }
            }
        }
    }
}

/// Only with leftmost matches does the library use a vector search.
pub fn any_of(literals: impl IntoIterator<Item = impl AsRef<[u8]>>) -> AhoCorasick {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(literals).expect("a few short literals fit")
}

fn word_hash(word: [u8; WORD]) -> usize {
    (u32::from_le_bytes(word).wrapping_mul(0x9e37_79b1) >> 16) as usize
}

/// The hash of the window that `text` begins with.
fn window_hash(text: &[u8]) -> usize {
    let word = |at: usize| u64::from(u32::from_le_bytes(text[at..at + WORD].try_into().expect("a word's length")));
    ((word(0) | word(WINDOW - WORD) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize
}

/// Where `literal` is least like ordinary prose.
fn rarest_window(literal: &[u8]) -> Option<usize> {
    let commonness = |byte: &u8| b"ywgfpmucdlhrsnioate ".iter().position(|common| common == byte).unwrap_or(0);
    let windows = literal.windows(WINDOW).enumerate();
    windows.min_by_key(|(_, window)| window.iter().map(commonness).sum::<usize>()).map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_does_at_every_alignment() {
        let literals: [&[u8]; 8] =
            [b"error", b"erro", b"r", b"or", b"an error error", b"n error", b"rrrrrrrr", b"n error"];
        let scanner = Scanner::new(literals.into_iter());
        let whole = b"an error error, or else an error; or errrrrrrrrrrors ".repeat(4);
        for text in (0..=whole.len()).flat_map(|cut| [&whole[..cut], &whole[cut..]]) {
            let all = (0..=text.len()).flat_map(|end| (0..literals.len()).map(move |literal| Hit { end, literal }));
            let expected: Vec<_> = all.filter(|hit| text[..hit.end].ends_with(literals[hit.literal])).collect();
            assert_eq!(scanner.hits(text), expected);
        }
    }
}
