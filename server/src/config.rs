//! The file of `serve --config`.

use std::path::Path;

use anyhow::{Context, anyhow};
use fabricwatch_core::fabric::Thresholds;
use fabricwatch_core::model::Millis;
use serde::Deserialize;

const MOST_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub thresholds: Thresholds,
    pub metrics: crate::metrics::MetricsSettings,
    pub receivers: crate::notify::Receivers,
    pub retention: crate::retention::RetentionSettings,
    pub rules: crate::alerts::Rules,
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Config> {
        let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
        // Report the message without the offending line, which may hold a secret.
        toml::from_str(&text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = before.split(|byte| *byte == b'\n').count();
            anyhow!("{}, line {line}: {}", path.display(), error.message())
        })
    }
}

pub fn read(path: &Path) -> anyhow::Result<String> {
    use std::io::Read;
    let file = std::fs::File::open(path)?;
    let text = std::io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(file).take(MOST_BYTES + 1))?;
    anyhow::ensure!(text.len() as u64 <= MOST_BYTES, "it is longer than {} MiB", MOST_BYTES >> 20);
    Ok(text)
}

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
