//! A tool's output as it was printed, whichever terminal or editor saved it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a fixed pattern"));

/// Decodes the bytes, ends each line with a line feed, and removes colour codes.
pub fn plain(bytes: &[u8]) -> Cow<'_, str> {
    let (mut text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if text.contains('\x1b') {
        text = COLOUR.replace_all(&text, "").into_owned().into();
    }
    text
}

/// A heading or a field's name in one spelling: `NodeGUID` and `Node Guid` are both `nodeguid`.
pub fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}
