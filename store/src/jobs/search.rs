//! The users, programs and jobs that a typed word could mean.

use sqlx::{query, query_as};

use super::records::stored_job;
use crate::{Result, Store, StoredJob};

impl Store {
    /// The latest attempt in each cluster that has this id or is this array task.
    pub async fn jobs_with_id(&self, id: &str, most: u32) -> Result<Vec<StoredJob>> {
        let found = query(
            "SELECT * FROM jobs j WHERE (id = $1 OR array_task = $1)
                 AND attempt = (SELECT MAX(attempt) FROM jobs WHERE id = j.id AND cluster = j.cluster)
             ORDER BY started DESC LIMIT $2",
        );
        found.bind(id).bind(i64::from(most)).fetch_all(&self.readers).await?.iter().map(stored_job).collect()
    }

    /// The users whose name contains `part`, each with its number of jobs, the busiest first.
    pub async fn users_like(&self, part: &str, most: u32) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT username, COUNT(*) FROM jobs WHERE LOWER(username) LIKE $1 ESCAPE '!'
            GROUP BY username ORDER BY 2 DESC, 1 LIMIT $2";
        self.names_like(sql, part, most).await
    }

    pub async fn programs_like(&self, part: &str, most: u32) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT name, COUNT(*) FROM jobs WHERE LOWER(name) LIKE $1 ESCAPE '!'
            GROUP BY name ORDER BY 2 DESC, 1 LIMIT $2";
        self.names_like(sql, part, most).await
    }

    async fn names_like(&self, sql: &'static str, part: &str, most: u32) -> Result<Vec<(String, i64)>> {
        let literal = part.to_ascii_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
        Ok(query_as(sql).bind(format!("%{literal}%")).bind(i64::from(most)).fetch_all(&self.readers).await?)
    }
}
