//! Detects a full disk, and logs it once rather than for every failed write.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub const DISK_IS_FULL: &str = "the database's disk is full: nothing can be stored until space is freed";

/// `SQLITE_FULL`, `SQLITE_IOERR_SHMSIZE` (the log's index could not grow) and PostgreSQL's `disk_full`.
const CODES: [&str; 3] = ["13", "4874", "53100"];
/// Small writes sometimes succeed on a full disk, so it counts as freed only after this long with no failure.
const QUIET: Duration = Duration::from_secs(300);

static LAST_REFUSAL: Mutex<Option<Instant>> = Mutex::new(None);

/// Returns whether a full disk caused this error, and logs that unless it was logged already.
pub fn note_full_disk(error: &anyhow::Error) -> bool {
    let is_full = super::has_code(error, &CODES);
    if is_full && LAST_REFUSAL.lock().replace(Instant::now()).is_none_or(|last| last.elapsed() > QUIET) {
        tracing::error!("{DISK_IS_FULL}. Agents keep their readings, and no alert is raised meanwhile");
    }
    is_full
}
