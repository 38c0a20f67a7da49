//! What concerns a database as a whole, and what differs between SQLite and PostgreSQL.

pub(crate) mod backlog;
pub(crate) mod backup;
pub(crate) mod copy;
pub(crate) mod full;
pub(crate) mod lease;
pub(crate) mod locks;
pub(crate) mod postgres;
pub(crate) mod rows;

/// Whether the database caused this error, with one of these codes.
fn has_code(error: &anyhow::Error, wanted: &[&str]) -> bool {
    let mut codes = error.chain().filter_map(|cause| cause.downcast_ref::<sqlx::Error>()?.as_database_error()?.code());
    codes.any(|code| wanted.contains(&&*code))
}
