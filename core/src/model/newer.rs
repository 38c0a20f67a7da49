//! Reads values that a newer release may have added to.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

/// For an enum that cannot have `#[serde(other)]`: a variant that this release lacks reads as `None`.
pub(crate) fn if_known<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Value<T> {
        Known(T),
        Unknown(IgnoredAny),
    }
    Ok(match Value::deserialize(deserializer)? {
        Value::Known(value) => Some(value),
        Value::Unknown(_) => None,
    })
}
