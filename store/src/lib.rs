//! The database, and the series store. All SQL is here, written so that SQLite and PostgreSQL both take it.

#![forbid(unsafe_code)]

mod access;
mod alerts;
mod audit_log;
mod certificate_authority;
mod database;
mod drains;
mod jobs;
mod output;
mod readings;
mod replaced;
mod retention;
mod series;
mod series_store;
mod submissions;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod topology;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use access::Token;
pub use access::{Login, SessionKind};
pub use alerts::deliveries::{Delivery, DeliveryFilter};
pub use alerts::incidents::{IncidentFilter, NotifiedState, PendingNotification};
pub use alerts::outbox::{Claim, OutboxMessage, Receipt, Topic};
use anyhow::{Context, bail};
pub use audit_log::AuditEntry;
pub use certificate_authority::StoredCa;
pub use database::backlog::Backlog;
pub use database::backup::back_up;
pub use database::copy::copy_database;
pub use database::full::{DISK_IS_FULL, note_full_disk};
pub use database::locks::{Lock, is_contention};
use database::postgres;
pub use jobs::announcements::Announcement;
pub use jobs::arrays::{TaskAttempt, TaskLabels};
pub use jobs::inputs::{JobInputs, LastDiagnosis};
pub use jobs::lists::{JobFilter, JobState};
pub use jobs::queue::{ChangedJob, ClaimedJob, QueueState, Rank, Urgency};
pub use jobs::records::{JobKey, StoredJob};
pub use jobs::reviews::{Review, Schedule};
pub use jobs::troubled::TroubledRow;
pub use output::earlier::EarlierOutput;
pub use output::excerpts::{KeptPiece, Provenance};
pub use output::files::{HeldPiece, LogSource};
pub use output::guessed::GuessedFile;
pub use readings::changes::{ReadingRows, StoredChange};
pub use readings::checkpoint::{Checkpoint, HostValues};
pub use readings::entries::{Entry, Holds};
pub use readings::journal::Commit;
pub use readings::observations::CacheLimits;
pub use readings::processes::ProcessFilter;
pub use readings::received::Received;
pub use readings::streams::{Stream, Streams};
pub use replaced::{ReplacedFilter, ReplacedHost};
pub use retention::delete::LAST_REVIEW;
pub use retention::plan::Horizons;
pub use retention::settings::RetentionSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use series::{FlowTally, Level, Ports, Run};
pub use series_store::{SeriesAddress, SeriesStore};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::MigrateError;
use sqlx::{Any, AnyConnection, AnyPool, ConnectOptions, Connection, Executor};
pub use topology::cables::RanJob;
pub use topology::link_tests::LinkTestFilter;
pub use topology::modules::ModuleStay;
pub use topology::versions::{Part, StartFiles};
use utoipa::ToSchema;
use zstd::bulk::Compressor;

pub type Result<T> = anyhow::Result<T>;

const WRITER: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864";
/// Lets a new file shrink. Not run on an existing file, where it would only write, and so fail on a full disk.
const NEW_FILE: &str = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL";

#[derive(Clone)]
pub struct Store {
    /// SQLite has one writer; queueing for it here is fairer and cheaper than its busy handler.
    writer: AnyPool,
    readers: AnyPool,
    /// `None` on PostgreSQL.
    file: Option<PathBuf>,
    /// The horizons of the last completed deletion: no data is left before them.
    forgotten: Arc<parking_lot::Mutex<Option<crate::Horizons>>>,
}

/// Changes that become durable together, on [`WriteTransaction::commit`].
pub struct WriteTransaction(sqlx::Transaction<'static, Any>, Writing);

#[derive(Default)]
struct Writing {
    /// The database is PostgreSQL, where others write meanwhile.
    is_shared: bool,
    /// What the commit will add to the journal.
    journal: Vec<u8>,
}

/// Reads that all see the database as of one moment.
pub struct ReadTransaction(sqlx::Transaction<'static, Any>);

/// A page of a list, and the whole list's length.
#[derive(Debug, Serialize, ToSchema)]
pub struct Listing<T> {
    pub total: usize,
    pub items: Vec<T>,
}

#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub limit: u32,
    pub offset: u32,
}

impl Page {
    pub fn first(limit: u32) -> Page {
        Page { limit, offset: 0 }
    }

    /// Cuts this page out of `all`, and applies `shape` only to the items on it.
    pub fn of<T, U>(self, all: Vec<T>, shape: impl FnMut(T) -> U) -> Listing<U> {
        let total = all.len();
        Listing {
            total,
            items: all.into_iter().skip(self.offset as usize).take(self.limit as usize).map(shape).collect(),
        }
    }
}

impl Store {
    /// Creates the database if it is missing, and brings its schema up to date.
    pub async fn open(url: &str) -> Result<Store> {
        if postgres::is_url(url) {
            return Store::open_postgres(url, postgres::Schema::UpToDate).await;
        }
        let path = sqlite_path(url)?;
        let file = PathBuf::from(path);
        create_private(&file).with_context(|| format!("cannot open the database {path}"))?;
        sqlx::any::install_default_drivers();
        let absolute = file.canonicalize()?.to_string_lossy().into_owned();
        let url = format!("sqlite://{}", percent_encoding::utf8_percent_encode(&absolute, URL_SPECIALS));
        let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
        if file.metadata()?.len() == 0 {
            let mut first = AnyConnection::connect_with(&options).await?;
            first.execute(NEW_FILE).await.with_context(|| format!("cannot create the database {path}"))?;
            first.close().await?;
        }
        let pool = |connections, pragmas: &'static str| {
            let options = AnyPoolOptions::new().max_connections(connections).test_before_acquire(false);
            options.acquire_timeout(Duration::from_secs(20)).after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(pragmas).await.map(drop) })
            })
        };
        let writer = pool(1, WRITER)
            .connect_with(options.clone())
            .await
            .with_context(|| format!("cannot open the database {path}"))?;
        migrate(sqlx::migrate!("../migrations/sqlite").run(&writer).await, path)?;
        let readers = pool(4, "PRAGMA query_only = ON").connect_with(options.clone()).await?;
        Ok(Store { readers, writer, file: Some(file), forgotten: Arc::default() })
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Begins a write transaction under [`Lock::Site`].
    pub async fn write(&self) -> Result<WriteTransaction> {
        self.write_under(Lock::Site).await
    }

    pub async fn write_under(&self, lock: Lock<'_>) -> Result<WriteTransaction> {
        if self.file.is_none() {
            return self.write_shared(lock).await;
        }
        Ok(WriteTransaction(self.writer.begin_with("BEGIN IMMEDIATE").await?, Writing::default()))
    }

    pub async fn read(&self) -> Result<ReadTransaction> {
        if self.file.is_none() {
            return self.read_shared().await;
        }
        Ok(ReadTransaction(self.readers.begin().await?))
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

impl WriteTransaction {
    pub async fn commit(self) -> Result<()> {
        self.commit_with(Vec::new()).await.map(drop)
    }
}

/// Whether the database, and not the server, caused this error.
pub fn is_database_error(error: &anyhow::Error) -> bool {
    error.downcast_ref::<sqlx::Error>().is_some()
}

fn sqlite_path(url: &str) -> Result<&str> {
    let path = url.strip_prefix("sqlite://").filter(|path| !path.is_empty());
    path.context("--database must be sqlite://PATH or postgres://USER@HOST/DATABASE")
}

fn migrate(outcome: std::result::Result<(), MigrateError>, name: &str) -> Result<()> {
    match outcome {
        Err(MigrateError::VersionMissing(version)) => {
            bail!("{name} has schema version {version}, from a newer fabricwatch: upgrade this server")
        }
        outcome => outcome.with_context(|| format!("cannot bring {name} up to date")),
    }
}

/// Replaces NUL, which PostgreSQL's text cannot hold. JSON does not need this, since it escapes NUL.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

const URL_SPECIALS: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b'%').add(b'?').add(b'#').add(b' ');

/// The database holds users' job output, so only its owner may read it. SQLite gives its side files the same mode.
fn create_private(file: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::OpenOptionsExt;
    file.parent().map(std::fs::create_dir_all).transpose()?;
    match std::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(file) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    thread_local! {
        /// Reused, since creating a compressor takes longer than compressing a row.
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(1).expect("1 is a level"));
    }
    let json = serde_json::to_vec(value)?;
    let mut packed = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&json))?;
    packed.shrink_to_fit();
    Ok(packed)
}

fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    Ok(serde_json::from_slice(&zstd::decode_all(packed)?)?)
}

/// A unit variant's name in JSON, which is also its name in the database.
fn from_name<T: DeserializeOwned>(name: String) -> Result<T> {
    Ok(serde_json::from_value(name.into())?)
}
