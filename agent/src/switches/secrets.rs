//! Communities and passwords. They come from the environment or from files, since anyone can read a command line.

use std::env;

use anyhow::Context;

/// The value of `FABRICWATCH_NAME`, or else what the file `FABRICWATCH_NAME_FILE` holds now.
pub fn secret(name: &str) -> anyhow::Result<Option<String>> {
    let variable = |suffix| env::var(format!("FABRICWATCH_{name}{suffix}")).ok().filter(|value| !value.is_empty());
    let value = match (variable(""), variable("_FILE")) {
        (None, Some(file)) => Some(
            std::fs::read_to_string(file)
                .with_context(|| format!("cannot read the file in FABRICWATCH_{name}_FILE"))?,
        ),
        (value, _) => value,
    };
    let line = value.map(|value| value.trim_matches(['\u{feff}', '\r', '\n']).to_owned());
    Ok(line.filter(|line| !line.is_empty()))
}
