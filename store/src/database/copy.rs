//! Copies between SQLite and PostgreSQL. The tables come from the catalogues, so none can be forgotten.

use anyhow::{Context, bail, ensure};
use futures_util::TryStreamExt;
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row, query, query_as, query_scalar};

use super::postgres;
use super::rows::{MOST_VALUES, Values};
use crate::{ReadTransaction, Result, Store, WriteTransaction, storable};

const BYTES_PER_STATEMENT: usize = 8 << 20;
/// Lists the tables, with those that have foreign keys last.
const TABLES: &str =
    "SELECT name FROM sqlite_master m WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> '_sqlx_migrations'
    ORDER BY EXISTS (SELECT 1 FROM pragma_foreign_key_list(m.name)), name";
const COLUMNS: &str = "SELECT column_name::text, data_type::text, is_identity::text FROM information_schema.columns
    WHERE table_schema = current_schema() AND table_name = $1 ORDER BY 1";

/// Copies a consistent snapshot from SQLite to PostgreSQL in one transaction. Returns each table's number of rows.
pub async fn copy_database(from: &str, to: &str) -> Result<Vec<(String, usize)>> {
    ensure!(!postgres::is_url(from), "the database to copy must be sqlite://PATH");
    ensure!(postgres::is_url(to), "the database to copy to must be postgres://USER@HOST/DATABASE");
    let path = from.strip_prefix("sqlite://").unwrap_or(from);
    ensure!(std::path::Path::new(path).is_file(), "the SQLite database to copy does not exist");
    let (target, source) = (Store::open(to).await?, Store::open(&format!("sqlite://{path}")).await?);
    let (mut reading, mut writing) = (source.read().await?, target.write().await?);
    writing
        .0
        .execute("SET LOCAL idle_in_transaction_session_timeout = 0; DELETE FROM positions WHERE position = 0")
        .await?;
    let tables: Vec<String> = query_scalar(TABLES).fetch_all(&mut *reading.0).await?;
    for table in &tables {
        let any =
            query(AssertSqlSafe(format!("SELECT 1 FROM {table} LIMIT 1"))).fetch_optional(&mut *writing.0).await?;
        ensure!(any.is_none(), "the PostgreSQL database is not empty ({table} has rows): copy to a new one");
    }
    let mut counts = Vec::new();
    for table in tables {
        let columns = columns(&mut writing.0, &mut reading.0, &table).await?;
        let count = copy_table(&mut reading, &mut writing, &table, &columns).await;
        counts.push((table.clone(), count.with_context(|| format!("cannot copy {table}, so nothing was copied"))?));
        for (name, ..) in columns.iter().filter(|(.., is_identity)| is_identity == "YES") {
            let continued =
                format!("SELECT setval(pg_get_serial_sequence('{table}', '{name}'), MAX({name})) FROM {table}");
            writing.0.execute(AssertSqlSafe(continued)).await?;
        }
    }
    writing.0.execute("DELETE FROM leases; ANALYZE").await?;
    writing.commit().await?;
    Ok(counts)
}

/// From PostgreSQL to a new SQLite database.
pub(crate) async fn to_sqlite(source: &Store, target: &Store) -> Result<()> {
    let (mut reading, mut writing) = (source.read().await?, target.write().await?);
    writing.0.execute("DELETE FROM positions").await?;
    for table in query_scalar::<_, String>(TABLES).fetch_all(&mut *writing.0).await? {
        let columns = columns(&mut reading.0, &mut writing.0, &table).await?;
        copy_table(&mut reading, &mut writing, &table, &columns)
            .await
            .with_context(|| format!("cannot copy {table}"))?;
    }
    writing.0.execute("DELETE FROM leases").await?;
    writing.commit().await
}

/// A column's name, its type, and whether it is a PostgreSQL identity column.
type Column = (String, String, String);

async fn columns(postgres: &mut AnyConnection, sqlite: &mut AnyConnection, table: &str) -> Result<Vec<Column>> {
    let columns: Vec<Column> = query_as(COLUMNS).bind(table).fetch_all(postgres).await?;
    let own: Vec<String> = query_scalar("SELECT name FROM pragma_table_info($1)").bind(table).fetch_all(sqlite).await?;
    let is_same = own.len() == columns.len() && columns.iter().all(|it| own.contains(&it.0));
    ensure!(is_same, "the two schemas differ in {table}");
    Ok(columns)
}

async fn copy_table(
    reading: &mut ReadTransaction,
    writing: &mut WriteTransaction,
    table: &str,
    columns: &[Column],
) -> Result<usize> {
    let names = columns.iter().map(|(name, ..)| name.as_str()).collect::<Vec<_>>().join(",");
    let mut rows = query(AssertSqlSafe(format!("SELECT {names} FROM {table}"))).fetch(&mut *reading.0);
    let (mut held, mut bytes, mut count) = (Vec::new(), 0, 0);
    while let Some(row) = rows.try_next().await? {
        let values = held.push_mut(Values::default());
        for (index, (name, kind, _)) in columns.iter().enumerate() {
            match kind.as_str() {
                "bigint" => values.add(row.try_get::<Option<i64>, _>(index)?),
                "text" => {
                    let text: Option<String> = row.try_get(index)?;
                    values.add(text.as_deref().map(storable).inspect(|text| bytes += text.len()))
                }
                "bytea" => values.add(row.try_get::<Option<Vec<u8>>, _>(index)?.inspect(|blob| bytes += blob.len())),
                _ => bail!("{name} has the type {kind}"),
            };
        }
        count += 1;
        if bytes > BYTES_PER_STATEMENT || (held.len() + 1) * columns.len() > MOST_VALUES {
            writing.insert(table, &names, std::mem::take(&mut held), "").await?;
            bytes = 0;
        }
    }
    writing.insert(table, &names, held, "").await?;
    Ok(count)
}
