//! The flags that name the database.

use std::path::{Path, PathBuf};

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
        self.database_file.as_deref().map_or_else(|| Ok(self.database.clone()), read_url)
    }
}

pub fn read_url(path: &Path) -> anyhow::Result<String> {
    Ok(crate::platform::read_text(path).with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned())
}
