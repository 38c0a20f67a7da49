//! The `[retention]` table of the settings.

use fabricwatch_core::model::{DAY, HOUR, Length, Millis};
use serde::Deserialize;

/// A server's memory holds two hours, and a diagnosis looks an hour beyond its job.
pub const SHORTEST_AGE: Millis = 3 * HOUR;
const LONGEST_AGE: Millis = 36_500 * DAY;
const SMALLEST_SIZE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionSettings {
    /// Traffic and congestion by the minute.
    pub minutes: Age,
    /// Error changes, events, processes, kernel lines, coverage, and traffic by the hour.
    pub readings: Age,
    /// Jobs with their logs and diagnoses, and incidents.
    pub diagnoses: Age,
    pub max_size: Option<Size>,
}

impl Default for RetentionSettings {
    fn default() -> Self {
        RetentionSettings {
            minutes: Age(14 * DAY),
            readings: Age(180 * DAY),
            diagnoses: Age(730 * DAY),
            max_size: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Length")]
pub struct Age(pub Millis);

impl TryFrom<Length> for Age {
    type Error = &'static str;

    fn try_from(Length(length): Length) -> Result<Age, Self::Error> {
        (length >= SHORTEST_AGE).then_some(Age(length.min(LONGEST_AGE))).ok_or("data is kept for at least \"3h\"")
    }
}

/// Bytes, written as `500MB` or `20 GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Size(pub u64);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Size, String> {
        let size = text.trim().parse::<bytesize::ByteSize>().ok().filter(|size| size.0 >= SMALLEST_SIZE);
        size.map(|size| Size(size.0))
            .ok_or_else(|| format!("{text:.40?} is not a size of \"1MiB\" or more, such as \"20GiB\""))
    }
}
