//! A copy of a database at one moment, as a SQLite file, made while servers go on using it.

use std::path::Path;

use anyhow::{Context, ensure};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, query};

use super::{copy, postgres};
use crate::{Result, Store, create_private, sqlite_path};

/// The file appears only once it is whole.
pub async fn back_up(url: &str, to: &Path) -> Result<()> {
    ensure!(!to.exists(), "{} exists already: name a new file", to.display());
    let partial = to.with_added_extension(format!("{}.partial", std::process::id()));
    let cannot_write = || format!("cannot write {}", to.display());
    create_private(&partial).with_context(cannot_write)?;
    let written = async {
        write(url, partial.to_str().context("the backup's path is not UTF-8")?).await?;
        std::fs::File::open(&partial)?
            .sync_all()
            .and_then(|()| std::fs::rename(&partial, to))
            .with_context(cannot_write)
    };
    written.await.inspect_err(|_| _ = std::fs::remove_file(&partial))
}

async fn write(url: &str, to: &str) -> Result<()> {
    if postgres::is_url(url) {
        let source = Store::open_postgres(url, postgres::Schema::AsItIs).await?;
        let target = Store::open(&format!("sqlite://{to}")).await?;
        let copied = copy::to_sqlite(&source, &target).await;
        target.close().await;
        return copied;
    }
    // Not through `Store::open`: a backup before an upgrade must leave the schema as it is.
    let path = sqlite_path(url)?;
    ensure!(Path::new(path).is_file(), "there is no database at {path}: --database names it");
    let mut source = SqliteConnectOptions::new().filename(path).disable_statement_logging().connect().await?;
    // SQLite takes a name that begins with "file:" for a URI.
    let absolute = std::path::absolute(to)?;
    let copied = query("VACUUM INTO $1").bind(absolute.to_str()).execute(&mut source).await;
    copied.map(drop).with_context(|| format!("cannot back up {path}"))
}
