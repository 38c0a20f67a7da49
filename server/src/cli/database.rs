//! The flags that name the database.

use std::path::PathBuf;

use anyhow::Context;

#[derive(clap::Args)]
pub struct Database {
    /// Where the data is kept: sqlite://PATH, or postgres://USER@HOST/DATABASE
    #[arg(
        long,
        value_name = "URL",
        default_value = "sqlite://fabricwatch.db",
        env = "FABRICWATCH_DATABASE",
        hide_env_values = true
    )]
    database: String,
    /// A file that holds the database's URL, in place of --database
    #[arg(long, value_name = "PATH", env = "FABRICWATCH_DATABASE_FILE")]
    database_file: Option<PathBuf>,
}

impl Database {
    pub fn url(&self) -> anyhow::Result<String> {
        let Some(path) = &self.database_file else { return Ok(self.database.clone()) };
        Ok(crate::config::read(path).with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned())
    }
}
