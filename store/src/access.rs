//! Tokens and login sessions, each known only by its hash.

use fabricwatch_core::model::{Role, Time};
use sqlx::{query, query_as};

use crate::{Result, Store, WriteTransaction, from_name};

#[derive(Clone, Copy, Debug)]
pub enum SessionKind {
    Cookie,
    /// A link that is exchanged for a cookie.
    Link,
}

/// What a session rests on.
#[derive(Clone, Debug)]
pub enum Login {
    /// The token's hash.
    Token(String),
    /// As JSON, the account that signed on.
    Account(String),
}

#[derive(Clone, PartialEq)]
pub struct Token {
    pub hash: String,
    pub role: Role,
    pub name: String,
    /// `None` unless it is in the database.
    pub created: Option<Time>,
}

impl SessionKind {
    fn as_str(self) -> &'static str {
        match self {
            SessionKind::Cookie => "cookie",
            SessionKind::Link => "link",
        }
    }
}

async fn tokens(database: impl sqlx::Executor<'_, Database = sqlx::Any>) -> Result<Vec<Token>> {
    let rows = query_as("SELECT hash, role, name, created FROM tokens ORDER BY created, hash").fetch_all(database);
    let token = |(hash, role, name, time)| Ok(Token { hash, role: from_name(role)?, name, created: Some(Time(time)) });
    rows.await?.into_iter().map(token).collect()
}

impl WriteTransaction {
    pub async fn tokens(&mut self) -> Result<Vec<Token>> {
        tokens(&mut *self.0).await
    }

    /// Deletes a token and its login sessions.
    pub async fn remove_token(&mut self, hash: &str) -> Result<()> {
        query("DELETE FROM sessions WHERE token = $1").bind(hash).execute(&mut *self.0).await?;
        query("DELETE FROM tokens WHERE hash = $1").bind(hash).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn add_token(&mut self, hash: &str, role: Role, name: &str, now: Time) -> Result<()> {
        let insert = query("INSERT INTO tokens (hash, role, name, created) VALUES ($1, $2, $3, $4)");
        insert.bind(hash).bind(role.as_str()).bind(name).bind(now.0).execute(&mut *self.0).await?;
        Ok(())
    }
}

impl Store {
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        tokens(&self.readers).await
    }

    pub async fn add_session(
        &self,
        hash: &str,
        kind: SessionKind,
        login: &Login,
        now: Time,
        expires: Time,
    ) -> Result<()> {
        let mut writing = self.write_under(crate::Lock::Rows).await?;
        query("DELETE FROM sessions WHERE expires < $1").bind(now.0).execute(&mut *writing.0).await?;
        let (token, account) = match login {
            Login::Token(hash) => (&**hash, None),
            Login::Account(json) => ("", Some(json.clone())),
        };
        let insert = query("INSERT INTO sessions (hash, kind, token, expires, account) VALUES ($1, $2, $3, $4, $5)");
        insert
            .bind(hash)
            .bind(kind.as_str())
            .bind(token)
            .bind(expires.0)
            .bind(account)
            .execute(&mut *writing.0)
            .await?;
        writing.commit().await
    }

    /// What is behind a session that is still running.
    pub async fn session(&self, hash: &str, kind: SessionKind, now: Time) -> Result<Option<Login>> {
        let row = query_as("SELECT token, account FROM sessions WHERE hash = $1 AND kind = $2 AND expires >= $3");
        let row: Option<(String, Option<String>)> =
            row.bind(hash).bind(kind.as_str()).bind(now.0).fetch_optional(&self.readers).await?;
        Ok(row.map(|(token, account)| account.map_or(Login::Token(token), Login::Account)))
    }

    /// Ends a session, and returns whether it existed.
    pub async fn end_session(&self, hash: &str) -> Result<bool> {
        Ok(query("DELETE FROM sessions WHERE hash = $1").bind(hash).execute(&self.writer).await?.rows_affected() > 0)
    }
}
