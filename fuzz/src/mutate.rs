//! Mutations that keep text well formed, which changes of single bytes seldom do.

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use regex::bytes::Regex;

const NUMBERS: &str = "0 1 2 00 -1 127 255 256 49151 65535 65536 999999 2147483647 4294967295 4294967296 \
    1125899906842624 999999999999999999 9223372036854775807 -9223372036854775808 9223372036854775808 \
    18446744073709551615 18446744073709551616 ffffffffffffffff";
const TIMES: &str = "0001-01-01T00:00:00Z 1969-12-31T23:59:59.999Z 1970-01-01T00:00:00Z 9999-12-30T00:00:00Z";

static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+"));
static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]{4}-[0-9-]{5}T[0-9:.]+Z"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[\w.-]+"));
static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[^\n]*\n"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

pub fn text(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let Some((range, with)) = edit(&data[..size], &mut Rng::with_seed(seed.into())) else {
        return libfuzzer_sys::fuzzer_mutate(data, size, most);
    };
    let edited = [&data[..range.start], &with[..], &data[range.end..size]].concat();
    let length = edited.len().min(most);
    data[..length].copy_from_slice(&edited[..length]);
    length
}

fn edit(text: &[u8], rng: &mut Rng) -> Option<(Range<usize>, Vec<u8>)> {
    let any = |kind: &Regex, rng: &mut Rng| rng.choice(kind.find_iter(text).map(|it| it.range()).collect::<Vec<_>>());
    let one_of = |words: &str, rng: &mut Rng| Some(rng.choice(words.split(' ').collect::<Vec<_>>())?.into());
    let swap = |kind: &Regex, rng: &mut Rng| Some((any(kind, rng)?, text[any(kind, rng)?].to_vec()));
    match rng.u8(..14) {
        0..=2 => Some((any(&NUMBER, rng)?, one_of(NUMBERS, rng)?)),
        3 => Some((any(&TIME, rng)?, one_of(TIMES, rng)?)),
        4 => swap(&NUMBER, rng),
        5 => swap(&TIME, rng),
        6 => swap(&WORD, rng),
        7 => Some((any(&LINE, rng)?, Vec::new())),
        8 => swap(&LINE, rng).map(|(line, other)| (line.start..line.start, other)),
        _ => None,
    }
}
