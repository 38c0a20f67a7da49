//! Creating, listing and revoking tokens, through a server or straight in its database.

use fabricwatch_core::model::{Role, Time};
use fabricwatch_store::{Store, Token};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FIRST_START, Tokens, token_hash};
use crate::services::{ServiceError, ServiceResult};

const ID_LENGTH: usize = 12;
const LONGEST_NAME: usize = 100;

/// A token, without its secret.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenSummary {
    /// The first 12 digits of the token's SHA-256.
    pub id: String,
    pub role: Role,
    pub name: String,
    /// Null for one from the server's environment or token files, which is withdrawn there.
    pub created: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub role: Role,
    /// What it is for. For the `user` role, a login name or `namespace/NAME`.
    #[serde(default)]
    pub name: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    pub id: String,
    pub role: Role,
    pub name: String,
    /// The secret, which is shown only here. If the server has its own CA, it ends in `.ca-` and that CA's SHA-256.
    pub token: String,
}

impl From<&Token> for TokenSummary {
    fn from(Token { hash, role, name, created }: &Token) -> TokenSummary {
        TokenSummary { id: hash[..ID_LENGTH].into(), role: *role, name: name.clone(), created: *created }
    }
}

/// The refusal does not repeat the text, which may be the token itself.
pub fn check_id(id: &str) -> ServiceResult<()> {
    let is_id = id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let why = "name a token by its id, as `fabricwatch token list` shows it, and never by its secret";
    is_id.then_some(()).ok_or_else(|| ServiceError::Invalid(why.into()))
}

impl Tokens {
    pub fn list(&self) -> Vec<TokenSummary> {
        let mut all: Vec<TokenSummary> = self.known.read().valid().map(TokenSummary::from).collect();
        all.sort_by_key(|token| (token.role.as_str(), token.created));
        all
    }

    pub async fn create(&self, store: &Store, new: NewToken, now: Time) -> ServiceResult<CreatedToken> {
        let (role, name) = (new.role, new.name.trim().to_owned());
        if name.chars().count() > LONGEST_NAME || name.contains(char::is_control) || name == FIRST_START {
            let why = format!("a token's name is one line of up to {LONGEST_NAME} characters, and not {FIRST_START:?}");
            return Err(ServiceError::Invalid(why));
        }
        if role == Role::User && name.trim_start_matches("namespace/").is_empty() {
            return Err(ServiceError::invalid(
                "a user's token is named after the user's login name, or namespace/NAME",
            ));
        }
        let token = self.generate(role)?;
        let (hash, mut writing) = (token_hash(&token), store.write().await?);
        writing.add_token(&hash, role, &name, now).await?;
        writing.commit().await?;
        self.refresh(store).await?;
        Ok(CreatedToken { id: hash[..ID_LENGTH].into(), role, name, token })
    }

    pub async fn revoke(&self, store: &Store, id: &str) -> ServiceResult<TokenSummary> {
        // Writers take turns, so two admins who revoke each other at once cannot both succeed.
        let mut writing = store.write().await?;
        let stored = writing.tokens().await?;
        let known = super::Known { stored, given: self.known.read().given.clone() };
        let token = known.revocable(id)?;
        writing.remove_token(&token.hash).await?;
        writing.commit().await?;
        self.refresh(store).await?;
        Ok(token.into())
    }
}

impl super::Known {
    fn revocable(&self, id: &str) -> ServiceResult<&Token> {
        check_id(id)?;
        let token = self.given.iter().chain(&self.stored).find(|token| token.hash.starts_with(&id.to_lowercase()));
        let token = token.ok_or_else(|| ServiceError::NotFound(format!("there is no token {id}")))?;
        let is_another_admin = |other: &Token| other.role == Role::Admin && other.hash != token.hash;
        let why = if token.created.is_none() {
            format!("that token comes from {0} or {0}_FILE: take it out there", token.role.variable())
        } else if token.role == Role::Admin && !self.valid().any(is_another_admin) {
            "that is the last admin token: create another first".into()
        } else {
            return Ok(token);
        };
        Err(ServiceError::Conflict(why))
    }
}
