//! What is particular to PostgreSQL, which several servers share.

use std::time::Duration;

use anyhow::{Context, ensure};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyConnection, AssertSqlSafe, ConnectOptions, Connection, Executor, Row, query_scalar};
use url::{Position, Url};

use super::locks::LOCK_TIMEOUT_MS;
use crate::{ReadTransaction, Result, Store, migrate};

/// The first release with the setting `jit`. The schema's identity columns need 10.
const LEAST_VERSION: u32 = 11;
const WRITERS: u32 = 8;
const READERS: u32 = 12;
/// How long a request waits for an unreachable database.
const PATIENCE: Duration = Duration::from_secs(2);
const FIRST_PATIENCE: Duration = Duration::from_secs(20);
/// Session settings. Commits are synchronous, since uploads are acknowledged as durable. Timeouts stop a frozen or
/// disconnected server from blocking the others. JIT is off, since compiling takes longer than our queries run.
fn session() -> AssertSqlSafe<String> {
    AssertSqlSafe(format!(
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET idle_in_transaction_session_timeout = '30s'; SET lock_timeout = {LOCK_TIMEOUT_MS}; SET jit = off;
    SET client_min_messages = error; SET default_transaction_isolation = 'read committed'"
    ))
}

pub(crate) enum Schema {
    UpToDate,
    /// Do not migrate, and refuse any schema but this release's.
    AsItIs,
}

pub(crate) fn is_url(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

/// The URL, and a name for messages that has no password.
fn parse(url: &str) -> Result<(Url, String)> {
    let advice = "the PostgreSQL URL is malformed: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
        with any @ / ? or # in the password percent-encoded";
    let url = Url::parse(url).ok().context(advice)?;
    // With an unescaped password, a part of it would be parsed as the port or the database, and shown in messages.
    ensure!(!url[Position::BeforePath..].contains('@'), advice);
    // The driver would log `sslpassword` and its value as an unknown parameter.
    ensure!(url.query_pairs().all(|(key, _)| key != "sslpassword"), "sslpassword is not supported");
    let name = format!("postgres://{}", &url[Position::BeforeHost..Position::AfterPath]);
    Ok((url, name))
}

/// Connects, and refuses by name a server or a pooler that would fail later with no clear cause.
async fn connect_checked(options: &AnyConnectOptions) -> Result<AnyConnection> {
    let mut first = AnyConnection::connect_with(options).await.map_err(explain_refusal)?;
    check_version(&text_of(&mut first, "SELECT current_setting('server_version_num')").await?)?;
    // Two open sessions never share a process. In transaction mode, a pooler lends both its most recently used one.
    let (mut second, process) = (AnyConnection::connect_with(options).await?, "SELECT pg_backend_pid()::text");
    let before = text_of(&mut second, process).await?;
    let (own, other) = (text_of(&mut first, process).await?, text_of(&mut second, process).await?);
    ensure!(
        own != other && before == other,
        "its pooler shares connections between clients, and ours hold session settings: set pool_mode = session"
    );
    second.execute(session()).await.context("it refuses our session settings")?;
    second.close().await?;
    Ok(first)
}

/// With no prepared statement, which a pooler in transaction mode would leave behind for its next client.
async fn text_of(connection: &mut AnyConnection, sql: &'static str) -> Result<String> {
    Ok(connection.fetch_one(sql).await?.try_get(0)?)
}

/// The driver always sends `extra_float_digits`, which older releases of PgBouncer refuse.
fn explain_refusal(error: sqlx::Error) -> anyhow::Error {
    match error.to_string().contains("unsupported startup parameter: extra_float_digits") {
        true => anyhow::anyhow!("PgBouncer needs ignore_startup_parameters = extra_float_digits in pgbouncer.ini"),
        false => error.into(),
    }
}

/// Takes `server_version_num`, such as 150004.
fn check_version(number: &str) -> Result<()> {
    let major = number.parse::<u32>().context("it gives no version of PostgreSQL")? / 10_000;
    ensure!(major >= LEAST_VERSION, "it is PostgreSQL {major}, and fabricwatch needs {LEAST_VERSION} or later");
    Ok(())
}

impl Store {
    pub(crate) async fn open_postgres(url: &str, schema: Schema) -> Result<Store> {
        let (url, name) = parse(url)?;
        sqlx::any::install_default_drivers();
        let options = AnyConnectOptions::from_url(&url)?.disable_statement_logging();
        // Connect once without the pool, which would report only a timeout and not its cause.
        let first = tokio::time::timeout(FIRST_PATIENCE, connect_checked(&options)).await;
        let first = first.context("no answer came; a pooler must have 2 connections free").flatten();
        let mut first = first.with_context(|| format!("cannot open the database {name}"))?;
        first.execute("SET client_min_messages = error").await?;
        let encoding: String = query_scalar("SELECT current_setting('server_encoding')").fetch_one(&mut first).await?;
        ensure!(encoding == "UTF8", "{name} has the encoding {encoding}: create it with ENCODING 'UTF8'");
        let migrations = sqlx::migrate!("../migrations/postgres");
        match schema {
            Schema::UpToDate => migrate(migrations.run(&mut first).await, &name)?,
            Schema::AsItIs => {
                let applied = query_scalar("SELECT MAX(version) FROM _sqlx_migrations").fetch_one(&mut first).await;
                let applied: Option<i64> = applied.with_context(|| format!("{name} is not a fabricwatch database"))?;
                let is_ours = applied == migrations.iter().map(|migration| migration.version).max();
                ensure!(is_ours, "{name} has the schema of another release: use the fabricwatch that its servers run");
            }
        }
        first.close().await?;
        let pool = |connections| {
            let pool = AnyPoolOptions::new().max_connections(connections).acquire_timeout(PATIENCE);
            pool.after_connect(|connection, _| Box::pin(async move { connection.execute(session()).await.map(drop) }))
                .connect_lazy_with(options.clone())
        };
        Ok(Store { writer: pool(WRITERS), readers: pool(READERS), file: None, forgotten: Default::default() })
    }

    pub(crate) async fn read_shared(&self) -> Result<ReadTransaction> {
        // Allow a longer idle time: a reader blocks nobody, and may compute for long between its queries.
        let begin =
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '10min'";
        Ok(ReadTransaction(self.readers.begin_with(begin).await?))
    }

    /// Checks that the database answers, with a short timeout.
    pub async fn check(&self) -> Result<()> {
        let answer = tokio::time::timeout(PATIENCE * 2, self.readers.execute("SELECT 1 FROM positions LIMIT 1")).await;
        answer.unwrap_or(Err(sqlx::Error::PoolTimedOut))?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_release_is_refused_by_name() {
        for (number, named) in [("90624", "PostgreSQL 9,"), ("100023", "PostgreSQL 10,")] {
            let refusal = check_version(number).unwrap_err().to_string();
            assert!(refusal.contains(named) && refusal.contains("needs 11 or later"), "{refusal}");
        }
        assert!(check_version("110000").is_ok() && check_version("180001").is_ok());
    }

    #[test]
    fn no_name_or_refusal_shows_a_password() {
        for url in ["postgres://fw:4711@db:5432/fw", "postgres://db:5432/fw?user=fw&password=4711"] {
            assert_eq!(parse(url).unwrap().1, "postgres://db:5432/fw");
        }
        for rest in ["4711/x@db/fw", "4711?x@db/fw", "4711#x@db/fw", "x/4711@db/fw", "x@db/fw?sslpassword=4711"] {
            let refusal = parse(&format!("postgres://fw:{rest}")).unwrap_err();
            assert!(!format!("{refusal:#}").contains("4711"));
        }
    }
}
