//! What a job's files held when it started.

use fabricwatch_core::model::Time;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar};
use utoipa::ToSchema;

use crate::{JobKey, Result, Store, WriteTransaction};

/// The text that a file held before a job began to append to it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct EarlierOutput {
    /// Names the file.
    pub source: String,
    /// Of the decoded text, in bytes.
    pub length: u64,
    /// Of that text, in hexadecimal.
    pub sha256: String,
    /// When the file was last written.
    pub modified: Option<Time>,
}

impl WriteTransaction {
    /// Keeps only the first call's files, since the job may have printed by the time of a repeat.
    pub async fn add_earlier_output(&mut self, job: JobKey, files: &[EarlierOutput]) -> Result<()> {
        let add = query("INSERT INTO earlier_output (job, files) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        add.bind(job.0).bind(serde_json::to_string(files)?).execute(&mut *self.0).await?;
        Ok(())
    }
}

impl Store {
    pub async fn earlier_output(&self, job: JobKey) -> Result<Vec<EarlierOutput>> {
        let files = query_scalar("SELECT files FROM earlier_output WHERE job = $1").bind(job.0);
        let files: Option<String> = files.fetch_optional(&self.readers).await?;
        Ok(files.map(|files| serde_json::from_str(&files)).transpose()?.unwrap_or_default())
    }
}
