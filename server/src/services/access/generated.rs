//! The files in which the server leaves what it generated: its tokens, and its CA's certificate.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use fabricwatch_core::model::{CaPin, Role};

/// Writes new tokens to the file, keeping its lines for other roles.
pub(super) fn save_tokens(file: &Path, roles: &[Role], lines: &str) -> io::Result<()> {
    let earlier = fs::read_to_string(file).unwrap_or_default();
    let kept = earlier.lines().filter(|line| !roles.iter().any(|role| line.starts_with(&role.variable())));
    write_private(file, &(kept.map(|line| format!("{line}\n")).collect::<String>() + lines))
}

/// Gives the tokens that `is_ours` accepts the server's present pin, and returns whether any changed.
pub(super) fn update_pins(file: &Path, pin: Option<CaPin>, is_ours: impl Fn(&str) -> bool) -> io::Result<bool> {
    if !file.is_file() {
        return Ok(false);
    }
    let earlier = fs::read_to_string(file)?;
    let update = |line: &str| match line.split_once('=').map(|(_, token)| token.trim()) {
        Some(token) if is_ours(token) => line.replace(token, &CaPin::set(token, pin)),
        _ => line.into(),
    };
    let updated: String = earlier.split_inclusive('\n').map(update).collect();
    if updated == earlier {
        return Ok(false);
    }
    // The file may hold the only copy of the tokens, so a full disk must not cut it short.
    let file = file.canonicalize()?;
    let aside = file.with_added_extension(format!("{}.partial", std::process::id()));
    let replaced = write_private(&aside, &updated).and_then(|()| {
        let old = file.metadata()?;
        chown(&aside, None, Some(old.gid()))?;
        fs::set_permissions(&aside, old.permissions())?;
        fs::rename(&aside, &file)
    });
    replaced.map(|()| true).inspect_err(|_| _ = fs::remove_file(&aside))
}

/// `fabricwatch.db.tokens` gives `fabricwatch.db.ca.crt`.
pub fn ca_file(token_file: &Path) -> PathBuf {
    token_file.with_extension("ca.crt")
}

pub fn save_ca(file: &Path, pem: &str) -> io::Result<()> {
    if fs::read_to_string(file).is_ok_and(|saved| saved == pem) { Ok(()) } else { fs::write(file, pem) }
}

fn write_private(file: &Path, text: &str) -> io::Result<()> {
    let mut output = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(file)?;
    output.set_permissions(Permissions::from_mode(0o600))?;
    output.write_all(text.as_bytes())?;
    output.sync_all()
}
