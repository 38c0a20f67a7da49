//! A length of time in settings and requests.

use serde::Deserialize;

use super::Millis;

/// A length of time, written as `30s`, `5m`, `1h 30m` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Length(pub Millis);

impl TryFrom<String> for Length {
    type Error = String;

    fn try_from(text: String) -> Result<Length, String> {
        let in_millis = jiff::SpanTotal::from(jiff::Unit::Millisecond).days_are_24_hours();
        let length = text.trim().to_lowercase().parse().and_then(|span: jiff::Span| span.total(in_millis));
        let length = length.ok().filter(|length| *length >= 0.0).map(|length| Length(length as Millis));
        length.ok_or_else(|| format!("{text:.40?} is not a length of time such as \"30s\", \"5m\" or \"4h\""))
    }
}
