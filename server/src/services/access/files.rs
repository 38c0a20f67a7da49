//! Tokens that the environment gives, directly or in files.

use std::path::Path;

use anyhow::Context;
use fabricwatch_core::model::{Role, token_file};

/// The tokens from the server's environment and token files. Rereads the files on each call.
pub fn given() -> anyhow::Result<Vec<(Role, String)>> {
    let mut given = Vec::new();
    // A user's token has a name, so only `token create` makes one.
    for role in Role::ALL.into_iter().filter(|role| *role != Role::User) {
        let direct = std::env::var(role.variable()).unwrap_or_default().trim().to_owned();
        given.extend((!direct.is_empty()).then_some((role, direct)));
        let variable = format!("{}_FILE", role.variable());
        if let Some(path) = std::env::var_os(&variable).filter(|path| !path.is_empty()) {
            let tokens = read(path.as_ref(), &[role.as_str()]).context(variable)?;
            given.extend(tokens.into_iter().map(|token| (role, token)));
        }
    }
    Ok(given)
}

/// The tokens of the first of these roles that the file has any for.
pub fn read(path: &Path, roles: &[&str]) -> anyhow::Result<Vec<String>> {
    let read = || {
        let text = crate::platform::read_text(path)?;
        let found = roles
            .iter()
            .map(|role| token_file::tokens(&text, role))
            .reduce(|first, next| first.or_else(|error| next.or(Err(error))));
        anyhow::Ok(found.transpose()?.unwrap_or_default())
    };
    read().with_context(|| format!("cannot use the token file {}", path.display()))
}
