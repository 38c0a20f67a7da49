//! Who is asking: the holder of a token, a user whom MUNGE vouches for, or an account that signed on.

use fabricwatch_core::model::{DAY, HOUR, Millis, Owner, Role};
use fabricwatch_store::{Login, SessionKind};
use fabricwatch_system::munge;
use tokio::sync::Semaphore;

use super::{Peer, TokenSummary, token_hash};
use crate::platform::oidc::Account;
use crate::platform::secrets;
use crate::services::App;

/// An account's groups are learnt only when it signs on.
const ACCOUNT_LIFETIME: Millis = 12 * HOUR;
const TOKEN_LIFETIME: Millis = 30 * DAY;
const LINK_LIFETIME: Millis = HOUR;

/// Each check of a credential runs a program.
static MUNGE_CHECKS: Semaphore = Semaphore::const_new(8);

#[derive(Clone, Debug)]
pub struct Caller {
    pub role: Role,
    /// As the audit log names them.
    pub name: String,
    /// Present with the `user` role, which sees only these jobs.
    pub owner: Option<Owner>,
    /// What a session would rest on. A MUNGE credential gives none.
    login: Option<Login>,
}

pub enum Denial {
    Unknown(String),
    TooManyTries,
}

impl Caller {
    fn of_login(app: &App, login: Login) -> Option<Caller> {
        let (role, name, owner) = match &login {
            Login::Token(hash) => {
                let TokenSummary { id, role, name, .. } = app.tokens.of_hash(hash)?;
                (role, format!("token {id} {name}").trim_end().into(), Owner::named(&name))
            }
            Login::Account(json) => {
                let account: Account = serde_json::from_str(json).ok()?;
                let (role, owner) = app.config().sign_on.as_ref()?.rights(&account)?;
                (role, account.email.map_or(account.name.clone(), |email| format!("{} <{email}>", account.name)), owner)
            }
        };
        Some(Caller { role, name, owner: Some(owner).filter(|_| role == Role::User), login: Some(login) })
    }

    /// `None` if none of its groups has a role.
    pub fn of_account(app: &App, account: &Account) -> Option<Caller> {
        Caller::of_login(app, Login::Account(serde_json::to_string(account).ok()?))
    }

    /// `secret` is a token or a MUNGE credential.
    pub async fn of_secret(app: &App, peer: Peer, secret: &str) -> Result<Caller, Denial> {
        let (secret, now) = (secret.trim(), app.clock.now());
        let hash = token_hash(secret);
        if !app.throttle.allows(peer, &hash, now) {
            return Err(Denial::TooManyTries);
        }
        let caller = match Caller::of_login(app, Login::Token(hash.clone())) {
            Some(caller) => {
                app.throttle.note_right(peer, &hash);
                Ok(caller)
            }
            None if secret.starts_with(munge::PREFIX) => Caller::of_munge(app, secret.to_owned()).await,
            None => Err("this server does not know that token".into()),
        };
        caller.inspect_err(|_| app.throttle.note_wrong(peer, &hash, now)).map_err(Denial::Unknown)
    }

    async fn of_munge(app: &App, credential: String) -> Result<Caller, String> {
        let config = app.config();
        if !config.munge.enabled {
            return Err("this server takes no MUNGE credentials: ask its admin for a token".into());
        }
        let (socket, turn) = (config.munge.socket.clone(), MUNGE_CHECKS.acquire().await);
        let check = tokio::task::spawn_blocking(move || (munge::user_of(&credential, socket.as_deref()), turn).0);
        let user = check.await.map_err(anyhow::Error::from).flatten();
        let name = user.map_err(|error| format!("the server cannot accept the MUNGE credential: {error:#}"))?;
        let owner = Owner { user: Some(name.clone()), cluster: config.munge.cluster.clone(), namespaces: Vec::new() };
        Ok(Caller { role: Role::User, name, owner: Some(owner), login: None })
    }

    /// The caller that this login cookie or link belongs to.
    pub async fn of_session(app: &App, secret: &str, kind: SessionKind) -> anyhow::Result<Option<Caller>> {
        let login = app.store.session(&secrets::hash(secret), kind, app.clock.now()).await?;
        Ok(login.and_then(|login| Caller::of_login(app, login)))
    }

    /// Uses up a login link: of two requests at once, only one gets it.
    pub async fn of_link(app: &App, code: &str) -> anyhow::Result<Option<Caller>> {
        let caller = Caller::of_session(app, code, SessionKind::Link).await?;
        Ok(if caller.is_some() && app.store.end_session(&secrets::hash(code)).await? { caller } else { None })
    }

    /// Returns the session's secret and lifetime. An account gets no link, since that would renew its login for ever.
    pub async fn new_session(&self, app: &App, kind: SessionKind) -> anyhow::Result<Option<(String, Millis)>> {
        let (login, lifetime) = match (&self.login, kind) {
            (Some(login @ Login::Token(_)), SessionKind::Link) => (login, LINK_LIFETIME),
            (Some(login @ Login::Token(_)), SessionKind::Cookie) => (login, TOKEN_LIFETIME),
            (Some(login @ Login::Account(_)), SessionKind::Cookie) => (login, ACCOUNT_LIFETIME),
            _ => return Ok(None),
        };
        let (secret, now) = (secrets::random_secret()?, app.clock.now());
        app.store.add_session(&secrets::hash(&secret), kind, login, now, now + lifetime).await?;
        Ok(Some((secret, lifetime)))
    }
}
