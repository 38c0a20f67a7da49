//! Many rows in one statement, since each statement is a round trip to PostgreSQL.

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, Arguments, AssertSqlSafe, Encode, Type, query_with};

use super::{Result, Writing};

/// Both databases allow this many.
pub(super) const MOST_VALUES: usize = 30_000;

/// Values, row after row.
#[derive(Default)]
pub(super) struct Values(AnyArguments);

impl Values {
    pub fn add<'a>(&mut self, value: impl Encode<'a, Any> + Type<Any>) -> Result<&mut Values> {
        self.0.add(value).map_err(anyhow::Error::from_boxed)?;
        Ok(self)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

impl Writing {
    /// `columns` are separated by commas, and `tail` follows the values. Gives what that returns.
    pub(super) async fn insert(
        &mut self,
        table: &str,
        columns: &str,
        values: Values,
        tail: &str,
    ) -> Result<Vec<AnyRow>> {
        if values.count() == 0 {
            return Ok(Vec::new());
        }
        let parameters: Vec<String> = (1..=values.count()).map(|number| format!("${number}")).collect();
        let rows: Vec<String> = parameters.chunks(columns.split(',').count()).map(|row| row.join(",")).collect();
        let sql = format!("INSERT INTO {table} ({columns}) VALUES ({}) {tail}", rows.join("),("));
        Ok(query_with(AssertSqlSafe(sql), values.0).fetch_all(&mut *self.0).await?)
    }
}
