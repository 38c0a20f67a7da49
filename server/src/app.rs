//! One running server's parts.

use std::path::PathBuf;
use std::sync::Arc;

use fabricwatch_core::fabric::Thresholds;
use tokio::sync::Notify;

use crate::alerts::Evaluator;
use crate::clock::Clock;
use crate::config::Config;
use crate::ingest::Ingest;
use crate::live::Cache;
use crate::metrics::Metrics;
use crate::notify::Webhook;
use crate::store::Store;
use crate::tokens::{Role, Tokens};

/// Checked settings: nothing further in validates them again.
#[derive(Clone, Default)]
pub struct Settings {
    pub database: String,
    pub tokens: Vec<(Role, String)>,
    /// Where generated tokens are written; by default beside the database.
    pub token_file: Option<PathBuf>,
    pub webhooks: Vec<Webhook>,
    /// How people reach this server, with no slash at the end.
    pub external_url: String,
    /// Whether the switches route adaptively. If absent, each one's model says whether it may.
    pub adaptive_routing: Option<bool>,
    pub thresholds: Thresholds,
}

pub struct App {
    pub(crate) settings: Settings,
    config: parking_lot::RwLock<Arc<Config>>,
    pub(crate) clock: Clock,
    pub(crate) store: Store,
    pub(crate) cache: Arc<Cache>,
    pub(crate) evaluator: tokio::sync::Mutex<Evaluator>,
    pub(crate) healthy_jobs: crate::jobs::HealthyJobs,
    pub(crate) ingest: Ingest,
    pub(crate) tokens: Tokens,
    pub(crate) token_file: PathBuf,
    pub(crate) metrics: Metrics,
    pub(crate) lease_holder: String,

    /// Signalled when this server adds to the journal.
    pub(crate) committed: Notify,
    /// Signalled when this server adds to the outbox.
    pub(crate) enqueued: Notify,
}

impl App {
    pub async fn open(settings: Settings, clock: Clock) -> anyhow::Result<Arc<App>> {
        let store = Store::open(&settings.database).await?;
        let token_file = settings
            .token_file
            .clone()
            .unwrap_or_else(|| store.file().unwrap_or("fabricwatch".as_ref()).with_added_extension("tokens"));
        let cache = Arc::new(Cache::load(store.clone(), clock.clone(), settings.adaptive_routing).await?);
        Ok(Arc::new(App {
            tokens: Tokens::establish(&store, &settings.tokens, &token_file, clock.now()).await?,
            evaluator: Evaluator::new(clock.now()).into(),
            ingest: Ingest::start(store.clone(), cache.clone()),
            metrics: Metrics::new(clock.now())?,
            healthy_jobs: Default::default(),
            enqueued: Notify::new(),
            // One machine owns a SQLite file, so a restarted server need not wait for its old lease to run out.
            lease_holder: if store.file().is_some() { "this machine".into() } else { crate::tokens::random_secret()? },
            config: Arc::new(Config { thresholds: settings.thresholds, ..Config::default() }).into(),
            settings,
            clock,
            store,
            token_file,
            cache,
            committed: Notify::new(),
        }))
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.read().clone()
    }

    pub(crate) fn configure(&self, config: Config) {
        *self.config.write() = Arc::new(config);
    }

    /// Loads this settings file. If it is invalid, the current settings stay.
    pub fn reload(&self, path: &std::path::Path) -> anyhow::Result<()> {
        let loaded = Config::load(path);
        self.metrics.config_is_current.set(loaded.is_ok().into());
        self.configure(loaded?);
        Ok(())
    }
}

pub(crate) fn http_client(uses_tls: bool) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    // A host with no CA certificates must still be able to serve.
    let builder = if uses_tls { builder } else { builder.tls_certs_only([]) };
    builder.user_agent(concat!("fabricwatch/", env!("CARGO_PKG_VERSION")))
}
