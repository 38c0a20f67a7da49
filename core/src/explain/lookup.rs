//! Finds what a user means by a name or a number, however a library or tool spelt it.

use super::{Explanation, Kind, all, codes};

const MAX_SUGGESTIONS: usize = 5;
/// No name is nearly this long, and comparing takes time in proportion.
const LONGEST_TERM: usize = 200;
/// The least similarity for a suggestion: the share of letters in common, from 0 to 1.
const NEAR: f64 = 0.7;

/// Words that say which kind is meant. The longer of two that begin alike comes first.
const KIND_WORDS: [(Kind, &[&str]); 5] = [
    (Kind::Status, &["ibvwc", "ibwc", "wcstatus", "completionstatus", "statusnumber", "status", "wc"]),
    (Kind::Event, &["ibvevent", "ibevent", "asyncevent", "eventnumber", "event"]),
    (Kind::VendorCode, &["vendorerror", "vendorerr", "vendorcode", "vendorsyndrome", "vendor", "vend"]),
    (Kind::Syndrome, &["syndrome", "synd"]),
    (Kind::Counter, &["counter"]),
];

/// All that `term` can mean: a bare `12` is a status and an event.
pub fn look_up(term: &str) -> Vec<Explanation> {
    let (kind, rest) = split_kind(term);
    let hexadecimal = rest.strip_prefix("0x").and_then(|digits| u32::from_str_radix(digits, 16).ok());
    // Without its sign or point, "-12" or "1.2" would be another number.
    let is_whole = !term.contains('.') && !term.split([' ', '=']).any(|word| word.starts_with('-'));
    let number = hexadecimal.or_else(|| rest.parse().ok()).filter(|_| is_whole);
    let name = stem(&rest);
    let is_meant = |known: &Explanation| match number {
        // Syndromes are printed in hexadecimal, and statuses and events in decimal.
        Some(_) if kind.is_none() && known.kind == Kind::Syndrome && hexadecimal.is_none() => false,
        Some(_) if kind.is_none() && known.kind == Kind::Event && hexadecimal.is_some() => false,
        Some(number) => known.number == Some(number),
        None => stems(known).any(|known| known == name),
    };
    let mut found: Vec<_> = all().filter(|known| kind.is_none_or(|kind| kind == known.kind)).filter(is_meant).collect();
    found.sort_by_key(|known| known.kind != Kind::Syndrome);
    match number {
        Some(number) if found.is_empty() && kind == Some(Kind::VendorCode) => vec![codes::unknown_vendor_code(number)],
        _ => found,
    }
}

/// Names that are spelt nearly as `term` is, or that hold it, the nearest first.
pub fn suggestions(term: &str) -> Vec<String> {
    let name = stem(&split_kind(term).1);
    if !(3..=LONGEST_TERM).contains(&name.len()) || name.starts_with(|c: char| c.is_ascii_digit()) {
        return Vec::new();
    }
    let likeness = |known: String| {
        let spelling = strsim::normalized_damerau_levenshtein(&known, &name);
        if known.contains(&name) { spelling.max(NEAR + spelling / 10.0) } else { spelling }
    };
    let scored = all().map(|known| (stems(&known).map(likeness).fold(0.0, f64::max), known.name));
    let mut near: Vec<_> = scored.filter(|(likeness, _)| *likeness >= NEAR).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| name).collect()
}

/// The kind that `term` begins by naming, and the rest as lower-case letters and digits.
fn split_kind(term: &str) -> (Option<Kind>, String) {
    let plain: String = term.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let named = KIND_WORDS.iter().find_map(|(kind, words)| {
        words.iter().find_map(|word| plain.strip_prefix(word)).map(|rest| (Some(*kind), rest.to_owned()))
    });
    named.unwrap_or((None, plain))
}

fn stems(known: &Explanation) -> impl Iterator<Item = String> {
    known.spellings.iter().chain([&known.name]).map(|spelling| stem(&split_kind(spelling).1))
}

/// Normalises a name, so that perfquery's `SymbolErrorCounter` and `PortXmitPkts` match sysfs's, and `ERR` matches
/// "error".
fn stem(plain: &str) -> String {
    let plain = plain.strip_suffix("counter").unwrap_or(plain);
    let without_ending = ["errors", "error", "err"].iter().find_map(|ending| plain.strip_suffix(ending));
    without_ending.unwrap_or(plain).replace("pkts", "packets")
}
