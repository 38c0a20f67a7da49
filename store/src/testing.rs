//! A new database for each test: PostgreSQL under `scripts/postgres run`, and otherwise SQLite.

use std::path::Path;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

pub async fn fresh(folder: &Path) -> String {
    let Ok(socket) = std::env::var("TEST_POSTGRES_SOCKET") else {
        return format!("sqlite://{}/test.db", folder.display());
    };
    let url = |database: &str| format!("postgres://fabricwatch@localhost/{database}?host={socket}");
    let name = format!("test_{}", fastrand::u64(..));
    let mut connection = PgConnection::connect(&url("postgres")).await.unwrap();
    connection.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
    url(&name)
}

/// The VictoriaMetrics of `scripts/victoria-metrics`, if the tests run under it. Each database has its own series.
pub fn series_store() -> Option<crate::SeriesAddress> {
    let url = std::env::var("TEST_SERIES_STORE").ok()?.parse().unwrap();
    Some(crate::SeriesAddress { is_of_test: true, ..crate::SeriesAddress::new(url, None, None) })
}
