//! What concerns a database as a whole, and what differs between SQLite and PostgreSQL.

pub(crate) mod backlog;
pub(crate) mod backup;
pub(crate) mod copy;
pub(crate) mod full;
pub(crate) mod lease;
pub(crate) mod locks;
pub(crate) mod postgres;
pub(crate) mod rows;
