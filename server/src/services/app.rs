//! One running server's parts.

use crate::state::Series;
use fabricwatch_store::SeriesStore;
use std::path::PathBuf;
use std::sync::Arc;

use fabricwatch_core::links::RankedLinks;
use fabricwatch_store::Store;
use tokio::sync::Notify;

use crate::platform::Clock;
use crate::services::access::{CertificateAuthority, Tokens};
use crate::services::counters::Metrics;
use crate::services::ingest::Ingest;
use crate::settings::{Config, Settings};
use crate::state::{Cache, ranking};

pub struct App {
    pub(crate) settings: Settings,
    config: parking_lot::RwLock<Arc<Config>>,
    pub(crate) clock: Clock,
    pub(crate) store: Store,
    pub(crate) cache: Arc<Cache>,
    pub(crate) ingest: Ingest,
    pub(crate) tokens: Tokens,
    pub(crate) throttle: crate::services::access::Throttle,
    pub(crate) token_file: PathBuf,
    pub(crate) authority: Option<Arc<CertificateAuthority>>,
    pub(crate) metrics: Metrics,
    pub(crate) job_reports: crate::services::jobs::ReportQueue,
    pub(crate) job_views: crate::services::jobs::Views,
    pub(crate) unasked_evidence: crate::services::jobs::UnaskedEvidence,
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
        let series = match settings.series_store.clone() {
            Some(address) => {
                let uses_tls = address.write_url.iter().chain([&address.url]).any(|url| url.scheme() == "https");
                let http = crate::platform::http_client(uses_tls).build()?;
                Some(Series::new(SeriesStore::new(address, http, &store).await?))
            }
            None => None,
        };
        let cache =
            Arc::new(Cache::load(store.clone(), clock.clone(), settings.adaptive_routing).await?.with_series(series));
        let authority = match settings.has_own_ca {
            true => Some(Arc::new(CertificateAuthority::establish(&store, clock.now()).await?)),
            false => None,
        };
        let pin = authority.as_ref().map(|authority| authority.pin());
        Ok(Arc::new(App {
            tokens: Tokens::establish(&store, &settings.tokens, pin, &token_file, clock.now()).await?,
            ingest: Ingest::start(&cache),
            metrics: Metrics::new(clock.now())?,
            enqueued: Notify::new(),
            throttle: Default::default(),
            job_reports: crate::services::jobs::ReportQueue::start(&store, &clock),
            job_views: Default::default(),
            unasked_evidence: Default::default(),
            config: Arc::new(Config { loaded: clock.now(), thresholds: settings.thresholds, ..Config::default() })
                .into(),
            settings,
            clock,
            store,
            token_file,
            authority,
            cache,
        }))
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.read().clone()
    }

    pub(crate) fn ranked_links(&self) -> Arc<RankedLinks> {
        ranking::ranked(&self.cache, &self.config().thresholds)
    }

    pub(crate) fn configure(&self, config: Config) {
        *self.config.write() = Arc::new(Config { loaded: self.clock.now(), ..config });
    }

    /// Loads this settings file. If it is invalid, the current settings stay.
    pub fn reload(&self, path: &std::path::Path) -> anyhow::Result<()> {
        let loaded = Config::load(path);
        self.metrics.config_is_current.set(loaded.is_ok().into());
        self.configure(loaded?);
        Ok(())
    }
}
