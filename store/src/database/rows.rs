//! Many rows in one statement, since each statement is a round trip to PostgreSQL.

use sqlx::any::AnyArguments;
use sqlx::{Any, Arguments, AssertSqlSafe, Encode, Type, query_with};

use crate::{Result, WriteTransaction};

/// The most bound values in one statement. Both databases allow this many.
pub(crate) const MOST_VALUES: usize = 30_000;

/// Values, row after row.
#[derive(Default)]
pub(crate) struct Values(AnyArguments);

impl Values {
    pub fn add<'a>(&mut self, value: impl Encode<'a, Any> + Type<Any>) -> Result<&mut Values> {
        self.0.add(value).map_err(anyhow::Error::from_boxed)?;
        Ok(self)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

/// SQLite looks for each numbered parameter among all before it, so long statements cost it more than they save.
pub(crate) const ROWS_PER_STATEMENT: usize = 32;

/// Any number of rows for one table.
pub(crate) struct Rows {
    table: &'static str,
    columns: &'static str,
    tail: &'static str,
    statements: Vec<Values>,
    count: usize,
}

impl Rows {
    pub fn new(table: &'static str, columns: &'static str, tail: &'static str) -> Rows {
        Rows { table, columns, tail, statements: Vec::new(), count: 0 }
    }

    /// Where the values of one more row go.
    pub fn row(&mut self) -> &mut Values {
        let statement = self.count / ROWS_PER_STATEMENT;
        self.statements.resize_with(statement + 1, Values::default);
        self.count += 1;
        &mut self.statements[statement]
    }
}

impl WriteTransaction {
    pub(crate) async fn insert_all(&mut self, rows: Rows) -> Result<()> {
        for values in rows.statements {
            self.insert(rows.table, rows.columns, values, rows.tail).await?;
        }
        Ok(())
    }

    /// `columns` are separated by commas, and `tail` follows the values.
    pub(crate) async fn insert(&mut self, table: &str, columns: &str, values: Values, tail: &str) -> Result<()> {
        if values.count() == 0 {
            return Ok(());
        }
        let parameters = parameters(values.count());
        let rows: Vec<String> = parameters.chunks(columns.split(',').count()).map(|row| row.join(",")).collect();
        let sql = format!("INSERT INTO {table} ({columns}) VALUES ({}) {tail}", rows.join("),("));
        query_with(AssertSqlSafe(sql), values.0).execute(&mut *self.0).await?;
        Ok(())
    }
}

pub(crate) fn parameters(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("${number}")).collect()
}
