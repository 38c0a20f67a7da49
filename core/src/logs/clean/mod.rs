//! Takes off what launchers, log collectors, loggers, terminals and mail add to a line.

mod json;
mod prefix;

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr, memchr_iter, memchr2};
use regex::bytes::{Regex, RegexBuilder};

pub use self::json::may_be_json;
pub use self::prefix::{Label, Level};

/// JSON can hold JSON, as when Docker records a JSON logger's output.
const MAX_JSON_DEPTH: usize = 3;

/// What one process wrote in one line.
#[derive(Default)]
pub struct Piece {
    /// With single spaces.
    pub text: Vec<u8>,
    /// How many blanks it began with.
    pub indent: usize,
    pub label: Label,
    /// Its line ends here. Otherwise it runs on in the same process's next piece.
    pub ends_line: bool,
}

pub fn compile(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).ignore_whitespace(true).build().expect("a constant pattern")
}

/// Colour codes, also as they look once a paste has lost or spelt out their escape byte.
static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?:\x1b|\^\[|\\x1b|\\033|\#033|\xef\xbf\xbd)\[[0-9;?]*[A-Za-z] | \[[0-9][0-9;]{0,10}m"));

/// Open MPI puts these before each write, so they appear within lines too.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:[A-Z][a-z]{2}\x20[A-Z][a-z]{2}\x20+\d+\x20[\d:]{8}\x20\d{4})?
          (?:\[[\w@.-]+,(\d+)\](?:\[[\w.-]+:\d+\])?)? <std(?:out|err|diag)>:",
    )
});

/// A web page turns what looks like an address into a Markdown link.
static LINK: LazyLock<Regex> = LazyLock::new(|| compile(r"\[([\w.:/-]+)\]\((?:https?://|mailto:)[^\s)]*\)"));

/// Quoted-printable mail writes `=` as `=3D`, and `status=3D12` must not read as status 3.
static MAILED_EQUALS: LazyLock<Regex> = LazyLock::new(|| compile("=3D"));

/// Web pages and word processors put these for spaces.
pub const NO_BREAK_SPACES: [&str; 2] = ["\u{a0}", "\u{202f}"];
static NO_BREAK_SPACE: LazyLock<Regex> = LazyLock::new(|| compile(r"\xc2\xa0 | \xe2\x80\xaf"));

pub fn pieces(raw: &[u8]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    add_line(raw, &Label::default(), 0, &mut pieces);
    pieces
}

/// The words of a line as its process printed them, for finding anchors that JSON or no-break spaces hide.
pub fn unwrapped(raw: &[u8]) -> Vec<u8> {
    let plain = NO_BREAK_SPACE.replace_all(raw, &b" "[..]);
    let mut text = plain.into_owned();
    for _ in 0..MAX_JSON_DEPTH {
        let Some(record) = json::read(prefix::strip(&text, &mut Label::default())) else { break };
        text = record.text.into_bytes();
    }
    text
}

fn add_line(raw: &[u8], outer: &Label, depth: usize, pieces: &mut Vec<Piece>) {
    let plain = undecorated(raw);
    let body = plain.strip_suffix(b"\n");
    let mut ends_line = body.is_some();
    // A progress bar draws over itself with carriage returns.
    for line in body.map_or(&*plain, |body| body.strip_suffix(b"\r").unwrap_or(body)).split(|byte| *byte == b'\r') {
        let mut label = outer.clone();
        let rest = prefix::strip(line, &mut label);
        ends_line &= !std::mem::take(&mut label.is_partial);
        match json::read(rest).filter(|_| depth < MAX_JSON_DEPTH) {
            Some(record) => {
                let label = record.label(label);
                for line in record.text.split_inclusive('\n') {
                    add_line(line.as_bytes(), &label, depth + 1, pieces);
                }
                ends_line = record.text.ends_with('\n');
            }
            None => split_at_tags(line, line.len() - rest.len(), label, pieces),
        }
    }
    if let Some(last) = pieces.last_mut() {
        last.ends_line = ends_line;
    }
}

/// Few lines need any of these replacements, and a search for a byte or two rules each out faster than its pattern.
fn undecorated(raw: &[u8]) -> Cow<'_, [u8]> {
    let mut text = Cow::Borrowed(raw);
    if memchr2(0xc2, 0xe2, &text).is_some() {
        text = replace(text, &NO_BREAK_SPACE, b" ");
    }
    let may_begin_colour = |bracket: usize| {
        let (before, after) = (&text[..bracket], &text[bracket + 1..]);
        let numbers = after.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b';')).count();
        matches!(before, [.., 0x1b | b'b' | b'3' | 0xbd] | [.., b'^', b'['])
            || numbers > 0 && after.get(numbers) == Some(&b'm')
    };
    if memchr_iter(b'[', &text).any(may_begin_colour) {
        text = replace(text, &COLOUR, b"");
    }
    if memchr_iter(b'(', &text).any(|bracket| text[..bracket].ends_with(b"]")) {
        text = replace(text, &LINK, b"$1");
    }
    if memchr_iter(b'=', &text).any(|sign| text[sign..].starts_with(b"=3D")) {
        text = replace(text, &MAILED_EQUALS, b"=");
    }
    text
}

fn replace<'a>(text: Cow<'a, [u8]>, pattern: &Regex, with: &[u8]) -> Cow<'a, [u8]> {
    match pattern.replace_all(&text, with) {
        Cow::Owned(changed) => Cow::Owned(changed),
        Cow::Borrowed(_) => text,
    }
}

fn split_at_tags(line: &[u8], mut from: usize, mut label: Label, pieces: &mut Vec<Piece>) {
    for tag in memchr(b'<', line).filter(|_| TAG.is_match(line)).into_iter().flat_map(|_| TAG.captures_iter(line)) {
        let range = tag.get_match().range();
        let before = &line[from.min(range.start)..range.start];
        if !before.trim_ascii().is_empty() {
            pieces.push(piece(before, label.clone(), false));
        }
        label.rank = tag.get(1).and_then(|rank| parse(rank.as_bytes()));
        from = range.end;
    }
    pieces.push(piece(&line[from..], label, true));
}

fn piece(text: &[u8], mut label: Label, ends_line: bool) -> Piece {
    // After Open MPI's tag, "[10] " numbers a frame and is not Hydra's label.
    let is_frame = label.rank.is_some() && matches!(text, [b'[', b'1'..=b'9', b'0'..=b'9', b']', b' ', ..]);
    let text = if is_frame { text } else { prefix::strip(text, &mut label) };
    Piece { text: single_spaced(text), indent: text.len() - text.trim_ascii_start().len(), label, ends_line }
}

/// With one space for each run of blanks, and without words that are only quote marks.
fn single_spaced(text: &[u8]) -> Vec<u8> {
    let mut single = Vec::with_capacity(text.len());
    let mut rest = text;
    while !rest.is_empty() {
        let is_blank = |byte: &u8| byte.is_ascii_whitespace() || *byte == 0;
        let marks = rest.iter().take_while(|byte| **byte == b'>').count();
        let begins_word = single.last().is_none_or(|last| *last == b' ');
        if is_blank(&rest[0]) {
            single.extend((single.last() != Some(&b' ')).then_some(b' '));
            rest = &rest[1..];
        } else if begins_word && marks > 0 && rest.get(marks).is_none_or(is_blank) {
            rest = &rest[marks..];
        } else {
            // Copy up to the next place that may need a change.
            let plain =
                until(rest, |before, byte| (byte < b' ') | (before == b' ') & ((byte == b' ') | (byte == b'>')));
            single.extend_from_slice(&rest[..plain]);
            rest = &rest[plain..];
        }
    }
    single
}

/// The first offset past 0 whose byte, with the one before it, passes `test`; or else the length of `text`.
fn until(text: &[u8], test: impl Fn(u8, u8) -> bool) -> usize {
    const RUN: usize = 16;
    // With no early exit within a run, the compiler tests its bytes at once.
    let runs = text.as_chunks::<RUN>().0.iter().zip(text[1..].as_chunks::<RUN>().0);
    let passed =
        runs.take_while(|(before, own)| !(0..RUN).fold(false, |any, at| any | test(before[at], own[at]))).count();
    (passed * RUN + 1..text.len()).find(|at| test(text[at - 1], text[*at])).unwrap_or(text.len())
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
