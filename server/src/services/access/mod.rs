//! Who may do what.

pub mod files;
mod manage;

use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, ensure};
use fabricwatch_core::model::{Role, Time};
use fabricwatch_store::{Store, Token};
pub use manage::{CreatedToken, NewToken, TokenSummary, check_id};

use crate::platform::secrets::{hash, random_secret};

/// The name of the tokens that a server generates at its first start.
const FIRST_START: &str = "first start";

#[derive(Default)]
struct Known {
    /// The tokens from this server's environment and files.
    given: Vec<Token>,
    stored: Vec<Token>,
}

impl Known {
    /// The valid tokens. A given token replaces the generated one of its role.
    fn valid(&self) -> impl Iterator<Item = &Token> {
        let yields = |token: &Token, given: &Token| {
            given.hash == token.hash || (given.role == token.role && token.name == FIRST_START)
        };
        let stored = self.stored.iter().filter(move |token| !self.given.iter().any(|given| yields(token, given)));
        self.given.iter().chain(stored)
    }
}

#[derive(Default)]
pub struct Tokens {
    known: parking_lot::RwLock<Known>,
    /// Keeps a slow read of the database from bringing back what a later one saw revoked.
    refreshing: tokio::sync::Mutex<()>,
    /// The roles whose tokens were generated at this start.
    pub generated: Vec<Role>,
}

impl Tokens {
    /// A role with no token, given or stored, gets a new one.
    pub async fn establish(store: &Store, given: &[(Role, String)], file: &Path, now: Time) -> anyhow::Result<Tokens> {
        let (mut tokens, mut writing) = (Tokens::default(), store.write().await?);
        tokens.known.get_mut().stored = writing.tokens().await?;
        tokens.give(given)?;
        tokens.generated = Role::ALL.into();
        tokens.generated.retain(|role| tokens.known.read().valid().all(|token| token.role != *role));
        let mut lines = String::new();
        for role in &tokens.generated {
            let token = generate_token(*role)?;
            writing.add_token(&hash(&token), *role, FIRST_START, now).await?;
            lines += &format!("{}={token}\n", role.variable());
        }
        // The file comes first: a token that is stored but written nowhere would lock its role out.
        if !lines.is_empty() {
            save(file, &tokens.generated, &lines)
                .with_context(|| format!("cannot write the tokens to {}", file.display()))?;
        }
        writing.commit().await?;
        tokens.refresh(store).await?;
        Ok(tokens)
    }

    /// Replaces the given tokens, and says whether they differ.
    pub fn give(&self, secrets: &[(Role, String)]) -> anyhow::Result<bool> {
        let (mut known, mut given) = (self.known.write(), Vec::<Token>::new());
        for (role, secret) in secrets {
            let token = Token { hash: hash(secret), role: *role, name: role.variable(), created: None };
            let is_shared = given.iter().chain(&known.stored).any(|it| it.hash == token.hash && it.role != *role);
            ensure!(!is_shared, "{} is also another role's token: each role needs its own", role.variable());
            if !given.contains(&token) {
                given.push(token);
            }
        }
        Ok(std::mem::replace(&mut known.given, given) != known.given)
    }

    /// Learns what other servers and commands have created and revoked.
    pub async fn refresh(&self, store: &Store) -> anyhow::Result<()> {
        let _turn = self.refreshing.lock().await;
        let stored = store.tokens().await?;
        self.known.write().stored = stored;
        Ok(())
    }

    pub fn role_of_hash(&self, hash: &str) -> Option<Role> {
        self.known.read().valid().find(|token| token.hash == hash).map(|token| token.role)
    }
}

fn generate_token(role: Role) -> anyhow::Result<String> {
    Ok(format!("fw_{}_{}", role.as_str(), random_secret()?))
}

/// Writes new tokens to the file, keeping its lines for other roles.
fn save(file: &Path, roles: &[Role], lines: &str) -> std::io::Result<()> {
    let earlier = std::fs::read_to_string(file).unwrap_or_default();
    let kept = earlier.lines().filter(|line| !roles.iter().any(|role| line.starts_with(&role.variable())));
    let mut output = std::fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(file)?;
    output.set_permissions(std::fs::Permissions::from_mode(0o600))?;
    write!(output, "{}{lines}", kept.map(|line| format!("{line}\n")).collect::<String>())?;
    output.sync_all()
}
