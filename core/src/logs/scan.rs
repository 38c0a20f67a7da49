//! Finds every occurrence of some hundreds of literals.
//!
//! That is too many for a vector search, and an automaton, which steps through every byte, is slower than grep. So each
//! literal is known by a window of seven bytes, and the text is taken as four-byte words. Wherever a window lies, it holds
//! one whole word, and two more bytes on one side of it. One table rules out most words, a second most of the rest by those
//! bytes, and a third nearly all the windows around the words that remain. The few literals that are shorter than a window
//! get a vector search.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};

const WORD: usize = 4;
const WINDOW: usize = 2 * WORD - 1;
/// Words are sifted this many at a time, into the bits of one number.
const BLOCK: usize = u64::BITS as usize;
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
    window: u64,
    offset: usize,
    literal: usize,
}

/// A vector search for the starts of some short literals.
struct Short {
    searcher: AhoCorasick,
    /// The literals that have each start.
    literals: Vec<Vec<usize>>,
}

/// A set of numbers that may claim to hold a few others. It is small enough for the processor's nearest cache.
struct Filter(Box<[u64; Filter::BITS / 64]>);

impl Filter {
    const BITS: usize = 1 << 17;

    fn new() -> Filter {
        Filter(Box::new([0; _]))
    }

    fn insert(&mut self, value: u64) {
        let bit = hash(value, Filter::BITS);
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    fn may_hold(&self, value: u64) -> bool {
        let bit = hash(value, Filter::BITS);
        self.0[bit / 64] >> (bit % 64) & 1 == 1
    }
}

pub struct Scanner {
    literals: Vec<&'static [u8]>,
    /// By a word's hash, a bit for each offset at which a window holds such a word.
    offsets: Box<[u8; 1 << 16]>,
    /// Each such word with the two bytes on one side of it.
    widened: Filter,
    windows: Filter,
    /// By the hash of their window.
    clues: Vec<Vec<Clue>>,
    short: Vec<Short>,
}

impl Scanner {
    /// Panics on a literal of less than two bytes.
    pub fn new(literals: impl Iterator<Item = &'static [u8]>) -> Scanner {
        let literals: Vec<_> = literals.collect();
        let (mut offsets, mut widened, mut windows) = (Box::new([0; _]), Filter::new(), Filter::new());
        let mut clues = vec![Vec::new(); BUCKETS];
        for (literal, bytes) in literals.iter().enumerate() {
            let Some(offset) = rarest_window(bytes) else { continue };
            for within in 0..WORD {
                offsets[word_hash(std::array::from_fn(|at| bytes[offset + within + at]))] |= 1 << within;
                widened.insert(widen(bytes, offset + within)[usize::from(within < 2)]);
            }
            let window = window_at(bytes, offset).expect("it is within the literal");
            windows.insert(window);
            clues[hash(window, BUCKETS)].push(Clue { window, offset, literal });
        }
        // A vector search looks at no more bytes than its shortest literal has, so the shortest have a search of their
        // own. The starts in one search are equally long, so that only one can match at a place.
        let short = [(WORD..WINDOW, WORD), (0..WORD, 2)].into_iter().map(|(lengths, start)| {
            let mut by_start: BTreeMap<&[u8], Vec<usize>> = BTreeMap::new();
            for (literal, bytes) in literals.iter().enumerate().filter(|(_, bytes)| lengths.contains(&bytes.len())) {
                by_start.entry(&bytes[..start]).or_default().push(literal);
            }
            Short { searcher: any_of(by_start.keys()), literals: by_start.into_values().collect() }
        });
        Scanner { short: short.collect(), literals, offsets, widened, windows, clues }
    }

    /// In no order. They may overlap.
    pub fn hits(&self, text: &[u8]) -> Vec<Hit> {
        let mut hits = Vec::new();
        let mut check = |start: usize, literal: usize| {
            let bytes = self.literals[literal];
            let end = start + bytes.len();
            // Most candidates differ in their first or last byte, which is cheaper to see than a call to compare them.
            if text[start] == bytes[0] && text.get(end - 1) == bytes.last() && text[start..end] == *bytes {
                hits.push(Hit { end, literal });
            }
        };
        self.each_window(text, |start, window| {
            for clue in &self.clues[hash(window, BUCKETS)] {
                if clue.window == window && clue.offset <= start {
                    check(start - clue.offset, clue.literal);
                }
            }
        });
        for Short { searcher, literals } in &self.short {
            let mut from = 0;
            while let Some(found) = searcher.find(&text[from..]) {
                literals[found.pattern()].iter().for_each(|literal| check(from + found.start(), *literal));
                from += found.start() + 1;
            }
        }
        hits
    }

    /// Gives `visit` each window of `text` that may be a literal's, with its start.
    fn each_window(&self, text: &[u8], mut visit: impl FnMut(usize, u64)) {
        let (blocks, rest) = text.as_chunks::<WORD>().0.as_chunks::<BLOCK>();
        let last = std::array::from_fn(|at| rest.get(at).copied().unwrap_or_default());
        for (block, words) in blocks.iter().chain([&last]).enumerate() {
            let place = |word: usize| (block * BLOCK + word) * WORD;
            // Note the candidates as bits, and check them later: a branch on each would be unpredictable.
            let is_candidate =
                |word: usize| widen(text, place(word)).iter().fold(false, |any, it| any | self.widened.may_hold(*it));
            let candidates = ones(self.sift(words)).fold(0, |bits, word| bits | u64::from(is_candidate(word)) << word);
            for word in ones(candidates) {
                let offsets = ones(self.offsets[word_hash(words[word])].into());
                for start in offsets.filter_map(|within| place(word).checked_sub(within)) {
                    if let Some(window) = window_at(text, start).filter(|window| self.windows.may_hold(*window)) {
                        visit(start, window);
                    }
                }
            }
        }
    }

    /// A bit for each word that a window may hold.
    fn sift(&self, words: &[[u8; WORD]; BLOCK]) -> u64 {
        let note = |bits: u64, word: &[u8; WORD]| bits + bits + u64::from(self.offsets[word_hash(*word)] == 0);
        let runs = words.as_chunks::<16>().0.iter().rev();
        !runs.fold(0, |bits, run| bits << 16 | run.iter().rev().fold(0, note))
    }
}

/// The positions of the bits that are set.
fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

/// Only with leftmost matches does the library use a vector search.
fn any_of(literals: impl IntoIterator<Item = impl AsRef<[u8]>>) -> AhoCorasick {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(literals).expect("a few short literals fit")
}

fn word_hash(word: [u8; WORD]) -> usize {
    (u32::from_le_bytes(word).wrapping_mul(0x9e37_79b1) >> 16) as usize
}

/// The word at `place` with the two bytes before it, and with the two after it. Bytes outside `text` count as 0.
fn widen(text: &[u8], place: usize) -> [u64; 2] {
    #[cold]
    fn at_an_end(text: &[u8], start: usize) -> [u8; 8] {
        std::array::from_fn(|at| text.get(start.wrapping_add(at)).copied().unwrap_or(0))
    }
    let start = place.wrapping_sub(2);
    let around = text.get(start..).and_then(<[u8]>::first_chunk).map_or_else(|| at_an_end(text, start), |bytes| *bytes);
    [u64::from_le_bytes(around) << 16, u64::from_le_bytes(around) >> 16]
}

fn window_at(text: &[u8], start: usize) -> Option<u64> {
    let bytes = text.get(start..start + WINDOW)?;
    let (first, last) = (u32::from_le_bytes(*bytes.first_chunk()?), u32::from_le_bytes(*bytes.last_chunk()?));
    Some(u64::from(first) | u64::from(last) << 32)
}

/// Below `limit`, which is a power of two.
fn hash(value: u64, limit: usize) -> usize {
    (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - limit.ilog2())) as usize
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
            [b"error", b"erro", b"rr", b"or", b"an error error", b"n error", b"rrrrrrrr", b"n error"];
        let scanner = Scanner::new(literals.into_iter());
        let whole = b"an error error, or else an error; or errrrrrrrrrrors ".repeat(4);
        for text in (0..=whole.len()).flat_map(|cut| [&whole[..cut], &whole[cut..]]) {
            let all = (0..=text.len()).flat_map(|end| (0..literals.len()).map(move |literal| Hit { end, literal }));
            let expected: Vec<_> = all.filter(|hit| text[..hit.end].ends_with(literals[hit.literal])).collect();
            let mut hits = scanner.hits(text);
            hits.sort();
            assert_eq!(hits, expected);
        }
    }

    #[test]
    fn it_finds_literals_across_its_blocks_and_in_every_word_of_one() {
        let scanner = Scanner::new([&b"an error"[..], b"rrrrrrr"].into_iter());
        for start in BLOCK * WORD - 12..BLOCK * WORD + 4 {
            let text = [&vec![b'.'; start][..], b"an error"].concat();
            assert_eq!(scanner.hits(&text), [Hit { end: text.len(), literal: 0 }]);
        }
        assert_eq!(scanner.hits(&[b'r'; 3 * BLOCK * WORD]).len(), 3 * BLOCK * WORD - 6);
    }
}
