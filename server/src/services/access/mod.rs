//! Who may do what.

mod authority;
mod caller;
pub mod files;
pub mod generated;
mod manage;
mod throttle;

use std::path::Path;

use anyhow::{Context, ensure};
pub use authority::CertificateAuthority;
pub use caller::{Caller, Denial};
use fabricwatch_core::model::{CaPin, Role, Time};
use fabricwatch_store::{Store, Token};
pub use manage::{CreatedToken, NewToken, TokenSummary, check_id};
pub use throttle::{Peer, Throttle};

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
    /// What new tokens end in, if the server has its own CA.
    pin: Option<CaPin>,
}

impl Tokens {
    pub fn with_pin(pin: Option<CaPin>) -> Tokens {
        Tokens { pin, ..Tokens::default() }
    }

    /// An essential role with no token, given or stored, gets a new one.
    pub async fn establish(
        store: &Store,
        given: &[(Role, String)],
        pin: Option<CaPin>,
        file: &Path,
        now: Time,
    ) -> anyhow::Result<Tokens> {
        let (mut tokens, mut writing) = (Tokens::with_pin(pin), store.write().await?);
        tokens.known.get_mut().stored = writing.tokens().await?;
        tokens.give(given)?;
        tokens.generated = Role::ESSENTIAL.into();
        tokens.generated.retain(|role| tokens.known.read().valid().all(|token| token.role != *role));
        let mut lines = String::new();
        for role in &tokens.generated {
            let token = tokens.generate(*role)?;
            writing.add_token(&token_hash(&token), *role, FIRST_START, now).await?;
            lines += &format!("{}={token}\n", role.variable());
        }
        // The file comes first: a token that is stored but written nowhere would lock its role out.
        if !lines.is_empty() {
            generated::save_tokens(file, &tokens.generated, &lines)
                .with_context(|| format!("cannot write the tokens to {}", file.display()))?;
        }
        writing.commit().await?;
        tokens.refresh(store).await?;
        match generated::update_pins(file, pin, |token| tokens.of_hash(&token_hash(token)).is_some()) {
            Ok(false) => {}
            Ok(true) => tracing::info!("updated the CA pin of the tokens in {}: copy them again", file.display()),
            Err(error) => tracing::warn!("cannot update the CA pin of the tokens in {}: {error}", file.display()),
        }
        Ok(tokens)
    }

    fn generate(&self, role: Role) -> anyhow::Result<String> {
        Ok(CaPin::set(&format!("fw_{}_{}", role.as_str(), random_secret()?), self.pin))
    }

    /// Replaces the given tokens, and says whether they differ.
    pub fn give(&self, secrets: &[(Role, String)]) -> anyhow::Result<bool> {
        let (mut known, mut given) = (self.known.write(), Vec::<Token>::new());
        for (role, secret) in secrets {
            let token = Token { hash: token_hash(secret), role: *role, name: role.variable(), created: None };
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

    pub fn of_hash(&self, hash: &str) -> Option<TokenSummary> {
        self.known.read().valid().find(|token| token.hash == hash).map(TokenSummary::from)
    }
}

/// A token is the same with its CA pin as without.
pub fn token_hash(token: &str) -> String {
    hash(CaPin::split(token).0)
}
