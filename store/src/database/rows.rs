//! Statements whose shape depends on their input: inserts of many rows, and filtered lists.

use sea_query::{Expr, PostgresQueryBuilder, Query, QueryStatementWriter, SelectStatement, Value};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{AnyConnection, Arguments, AssertSqlSafe, Row, query_with};

use crate::{Listing, Page, Result, Store, WriteTransaction};

/// The most bound values in one statement. Both databases allow this many.
pub(crate) const MOST_VALUES: usize = 30_000;
/// SQLite looks for each numbered parameter among all before it, so long statements cost it more than they save.
pub(crate) const ROWS_PER_STATEMENT: usize = 32;

const ROWS_PER_BULK_INSERT: usize = 10_000;

/// PostgreSQL's text form of an array, to be bound as a parameter. The driver for both databases has no array type.
pub(crate) fn array(items: impl Iterator<Item = Option<impl ToString>>) -> String {
    let quoted = |text: String| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    let items = items.map(|item| item.map_or_else(|| "NULL".into(), |item| quoted(item.to_string())));
    format!("{{{}}}", Vec::from_iter(items).join(","))
}

/// The inside of an SQL `IN` list, which cannot be empty. Numbers are safe in SQL text, and there may be more of them
/// than parameters are allowed.
pub(crate) fn listed(numbers: impl IntoIterator<Item = i64>) -> String {
    let numbers = Vec::from_iter(numbers.into_iter().map(|number| number.to_string()));
    if numbers.is_empty() { "NULL".into() } else { numbers.join(",") }
}

/// One row's values.
#[derive(Default)]
pub(crate) struct Values(Vec<Value>);

impl Values {
    pub fn add(&mut self, value: impl Into<Value>) -> &mut Values {
        self.0.push(value.into());
        self
    }
}

/// Any number of rows for one table. Many share a statement, since each is a round trip to PostgreSQL.
pub(crate) struct Rows {
    table: &'static str,
    columns: &'static str,
    tail: &'static str,
    rows: Vec<Values>,
}

impl Rows {
    pub fn new(table: &'static str, columns: &'static str, tail: &'static str) -> Rows {
        Rows { table, columns, tail, rows: Vec::new() }
    }

    /// Where the values of one more row go.
    pub fn row(&mut self) -> &mut Values {
        self.rows.push_mut(Values::default())
    }
}

/// SQLite takes PostgreSQL's quotes and numbered parameters too.
fn built(statement: &impl QueryStatementWriter) -> Result<(String, AnyArguments)> {
    let ((sql, values), mut arguments) = (statement.build(PostgresQueryBuilder), AnyArguments::default());
    for value in values {
        let added = match value {
            Value::BigInt(number) => arguments.add(number),
            Value::Int(number) => arguments.add(number.map(i64::from)),
            Value::BigUnsigned(number) => arguments.add(number.map(u64::cast_signed)),
            Value::String(text) => arguments.add(text),
            Value::Bytes(bytes) => arguments.add(bytes),
            other => anyhow::bail!("no column holds {other:?}"),
        };
        added.map_err(anyhow::Error::from_boxed)?;
    }
    Ok((sql, arguments))
}

/// `columns` is SQL.
pub(crate) fn select(columns: impl Into<std::borrow::Cow<'static, str>>, table: &'static str) -> SelectStatement {
    Query::select().expr(Expr::cust(columns)).from(table).take()
}

pub(crate) async fn fetch(connection: &mut AnyConnection, select: &SelectStatement) -> Result<Vec<AnyRow>> {
    let (sql, arguments) = built(select)?;
    Ok(query_with(AssertSqlSafe(sql), arguments).fetch_all(connection).await?)
}

impl Store {
    /// One page of `select`, with the length of the whole as of the same moment.
    pub(crate) async fn list<T>(
        &self,
        mut select: SelectStatement,
        page: Page,
        read: impl Fn(&AnyRow) -> Result<T>,
    ) -> Result<Listing<T>> {
        let count = select.clone().clear_selects().clear_order_by().expr(Expr::cust("COUNT(*)")).take();
        let mut reading = self.read().await?;
        let total: i64 = fetch(&mut reading.0, &count).await?[0].try_get(0)?;
        let rows = fetch(&mut reading.0, select.limit(page.limit.into()).offset(page.offset.into())).await?;
        Ok(Listing { total: total as usize, items: rows.iter().map(read).collect::<Result<_>>()? })
    }
}

impl WriteTransaction {
    pub(crate) async fn insert_all(&mut self, Rows { table, columns, tail, rows }: Rows) -> Result<()> {
        let has_bytes = rows.iter().take(1).flat_map(|row| &row.0).any(|value| matches!(value, Value::Bytes(_)));
        if self.1.is_shared && !has_bytes {
            for rows in rows.chunks(ROWS_PER_BULK_INSERT) {
                self.insert_columns(table, columns, rows, tail).await?;
            }
            return Ok(());
        }
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            self.insert(table, columns, rows.by_ref().take(ROWS_PER_STATEMENT).collect(), tail).await?;
        }
        Ok(())
    }

    /// PostgreSQL's bulk insert: one array for each column. Unlike `COPY`, it can replace rows.
    async fn insert_columns(&mut self, table: &str, columns: &str, rows: &[Values], tail: &str) -> Result<()> {
        let (mut arrays, mut arguments) = (Vec::new(), AnyArguments::default());
        for (column, first) in rows[0].0.iter().enumerate() {
            let values = rows.iter().map(|row| &row.0[column]);
            let (kind, values) = match first {
                Value::String(_) => {
                    ("text", array(values.map(|it| if let Value::String(text) = it { text.as_ref() } else { None })))
                }
                Value::BigInt(_) => {
                    ("bigint", array(values.map(|it| if let Value::BigInt(number) = it { *number } else { None })))
                }
                other => anyhow::bail!("no column of {table} holds {other:?}"),
            };
            arrays.push(format!("${}::text::{kind}[]", column + 1));
            arguments.add(values).map_err(anyhow::Error::from_boxed)?;
        }
        let sql = format!("INSERT INTO {table} ({columns}) SELECT * FROM unnest({}) {tail}", arrays.join(", "));
        query_with(AssertSqlSafe(sql), arguments).execute(&mut *self.0).await?;
        Ok(())
    }

    /// `columns` are separated by commas. `tail` follows the values, and may ask for rows in return.
    pub(crate) async fn insert(
        &mut self,
        table: &str,
        columns: &str,
        rows: Vec<Values>,
        tail: &str,
    ) -> Result<Vec<AnyRow>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let mut insert = Query::insert();
        insert.into_table(table.to_owned()).columns(columns.split(',').map(|column| column.trim().to_owned()));
        for Values(row) in rows {
            insert.values(row.into_iter().map(Expr::val))?;
        }
        let (sql, arguments) = built(&insert)?;
        Ok(query_with(AssertSqlSafe(format!("{sql} {tail}")), arguments).fetch_all(&mut *self.0).await?)
    }
}
