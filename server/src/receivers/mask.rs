//! Keeps a receiver's secrets out of what is stored of its answers: error pages like to quote the request.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;

/// Shorter parts of a URL are not masked, since they also occur in ordinary text.
const SHORTEST: usize = 4;
/// Any stretch this long of a secret is masked, since an answer may quote one cut short or escaped in its own way.
const STRETCH: usize = 8;
const MOST_KEPT: usize = 1000;
/// Read a little more than is kept, to recognise a secret that truncation would split.
pub const MOST_READ: usize = MOST_KEPT + STRETCH;

/// Stretches of secrets, in lower case.
pub struct Mask(HashSet<Vec<u8>>);

impl Mask {
    /// Everything in the URL but its host and port counts as secret.
    pub fn new<'a>(url: &'a Url, others: impl IntoIterator<Item = &'a str>) -> Mask {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (url.username(), url.password().unwrap_or_default());
        let basic = STANDARD.encode(decoded(&format!("{user}:{password}")));
        let basic = Some(basic).filter(|_| !user.is_empty() || !password.is_empty());
        let values = url.query().unwrap_or_default().split('&').map(|pair| match pair.split_once('=') {
            Some((_, value)) if !value.trim_matches('=').is_empty() => value,
            _ => pair,
        });
        let parts = url.path().split('/').chain(values).chain([user, password]).chain(others);
        let secrets: Vec<String> = parts.flat_map(|part| [part.to_owned(), decoded(part)]).chain(basic).collect();
        let words = secrets.iter().flat_map(|secret| secret.split(|c: char| !c.is_alphanumeric()).chain([&**secret]));
        let stretches = words
            .filter(|word| word.len() >= SHORTEST)
            .flat_map(|word| word.as_bytes().windows(word.len().min(STRETCH)).map(<[u8]>::to_ascii_lowercase));
        Mask(stretches.collect())
    }

    /// The start of `text`, printable and with `***` for each secret.
    pub fn apply(&self, text: &[u8]) -> String {
        let lower = text[..text.len().min(MOST_READ)].to_ascii_lowercase();
        let (mut kept, mut masked_until) = (Vec::new(), None);
        for (at, byte) in text.iter().enumerate().take(MOST_KEPT) {
            let is_secret = |end: &usize| lower.get(at..*end).is_some_and(|stretch| self.0.contains(stretch));
            if let Some(end) = (at + SHORTEST..=at + STRETCH).rev().find(is_secret) {
                if masked_until < Some(at) {
                    kept.extend(b"***");
                }
                masked_until = masked_until.max(Some(end));
            } else if masked_until <= Some(at) {
                kept.push(*byte);
            }
        }
        let printable = String::from_utf8_lossy(&kept).replace(|c: char| c.is_control() && c != '\n', " ");
        format!("{}{}", printable.trim(), if text.len() > MOST_KEPT { "…" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        let url = "https://ann:p%40ssword@chat.example/v1/XkQ93hT7zLm2Pw?token=abcd%2Fefgh".parse().unwrap();
        Mask::new(&url, ["bearer-0123456789"]).apply(text.as_bytes())
    }

    #[test]
    fn a_secret_is_masked_however_it_is_quoted() {
        assert_eq!(masked("Cannot POST /v1/XkQ93hT7zLm2Pw?token=abcd%2Fefgh"), "Cannot POST /v1/***?token=***");
        assert_eq!(masked("no xkq93ht7zl... here"), "no ***... here");
        assert_eq!(masked(r#"{"got":"abcd\/efgh"}"#), r#"{"got":"***\/***"}"#);
        assert_eq!(masked("p@ssword, Basic YW5uOnBAc3N3b3Jk, bearer-0123456789"), "***, Basic ***, ***");
    }

    #[test]
    fn other_text_stays_and_the_cut_shows_no_half_secret() {
        assert_eq!(masked("invalid_token\0at chat.example\r\n"), "invalid_token at chat.example");
        let filler = ".".repeat(MOST_KEPT - 3);
        assert_eq!(masked(&format!("{filler}XkQ93hT7zLm2Pw and more")), format!("{filler}***…"));
    }
}
