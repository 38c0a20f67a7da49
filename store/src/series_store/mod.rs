//! A store for traffic and gauges that speaks Prometheus's remote write and query API.

mod query;
mod queue;
mod write;

use fabricwatch_core::model::MINUTE;
use fabricwatch_core::telemetry::PortId;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use fabricwatch_core::model::{Millis, SECOND, Time};
use parking_lot::Mutex;
use reqwest::{RequestBuilder, Response, StatusCode};
use sqlx::query_scalar;
use url::Url;

use self::queue::Queue;
use crate::{Result, Store};

const COUNTERS: &str = "fabricwatch_counter_reading";
const GAUGES: &str = "fabricwatch_gauge_reading";
/// The `name` label of a port's clock.
const CLOCK: &str = "clock_ms";
/// After a query has failed, none is sent for this long, so that a store that hangs delays one diagnosis and not each.
const PAUSE: Millis = 10 * SECOND;

#[derive(Clone, Debug)]
pub struct SeriesAddress {
    /// `api/v1/query_range` is below it.
    pub url: Url,
    /// `api/v1/write` below `url`, unless given.
    pub write_url: Option<Url>,
    /// For the header `X-Scope-OrgID`.
    pub tenant: Option<String>,
    /// Tests run on a clock of their own. VictoriaMetrics drops samples from the future, and shows others a little late.
    #[cfg(any(test, feature = "testing"))]
    pub(crate) is_of_test: bool,
}

impl SeriesAddress {
    pub fn new(url: Url, write_url: Option<Url>, tenant: Option<String>) -> SeriesAddress {
        SeriesAddress {
            url,
            write_url,
            tenant,
            #[cfg(any(test, feature = "testing"))]
            is_of_test: false,
        }
    }

    fn below(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url
    }

    /// What to add to our times.
    fn shift(&self) -> Millis {
        #[cfg(any(test, feature = "testing"))]
        if self.is_of_test {
            return -10_000 * fabricwatch_core::model::DAY;
        }
        0
    }
}

pub struct SeriesStore {
    address: SeriesAddress,
    http: reqwest::Client,
    /// Labels every series, since two sites that share a store may use the same host names.
    site: String,
    queue: Mutex<Queue>,
    /// Held while sending, which keeps each series' samples in order.
    sending: tokio::sync::Mutex<()>,
    write_fault: Mutex<Option<String>>,
    read_fault: Mutex<Option<(Time, String)>>,
    /// A port that was written lately, with the start of that reading. It is read back, to notice a store that loses all.
    probe: Mutex<Option<(PortId, Time)>>,
    loses_samples: AtomicBool,
}

/// The store answered, and said no.
#[derive(Debug, thiserror::Error)]
#[error("it answered {status}: {reason:.200}")]
struct Refusal {
    status: StatusCode,
    reason: String,
}

impl SeriesStore {
    /// It does not connect: a server must start while its series store is down.
    pub async fn new(address: SeriesAddress, http: reqwest::Client, database: &Store) -> Result<SeriesStore> {
        let name = sqlx::query("INSERT INTO positions (name, position) VALUES ('site', $1) ON CONFLICT DO NOTHING");
        name.bind(fastrand::i64(1 << 44..1 << 48)).execute(&database.writer).await?;
        let site: i64 =
            query_scalar("SELECT position FROM positions WHERE name = 'site'").fetch_one(&database.writer).await?;
        Ok(SeriesStore {
            address,
            http,
            site: format!("{site:x}"),
            queue: Mutex::default(),
            sending: Default::default(),
            write_fault: Mutex::default(),
            read_fault: Mutex::default(),
            probe: Mutex::default(),
            loses_samples: AtomicBool::new(false),
        })
    }

    /// Why traffic that is read now may be missing or incomplete.
    pub fn fault(&self, now: Time) -> Option<String> {
        let lost = || {
            self.loses_samples.load(Ordering::Relaxed).then(|| {
                "the series store does not return the samples that it took (check both of its addresses)".into()
            })
        };
        let unsent = || Some(format!("the series store takes no samples ({})", self.write_fault.lock().as_ref()?));
        self.read_fault(now).map(|why| format!("the series store cannot be read ({why})")).or_else(unsent).or_else(lost)
    }

    /// Looks for a sample that the store took a minute ago.
    pub async fn read_back(&self, now: Time) {
        let Some((port, time)) = self.probe.lock().take_if(|(_, time)| (now - *time).abs() > MINUTE) else { return };
        let minute = time.floor(MINUTE);
        let is_lost = self.flows(&[port].into(), minute..minute + MINUTE, MINUTE, now).await.is_empty();
        if self.read_fault(now).is_none() && self.write_fault.lock().is_none() && self.unsent().0 == 0 {
            self.loses_samples.store(is_lost, Ordering::Relaxed);
        }
    }

    fn read_fault(&self, now: Time) -> Option<String> {
        self.read_fault.lock().clone().filter(|(time, _)| (now - *time).abs() < PAUSE).map(|(_, why)| why)
    }

    /// Its errors do not have the URL, which may hold a password.
    async fn ask(&self, mut request: RequestBuilder, timeout: Duration) -> Result<Response> {
        if let Some(tenant) = &self.address.tenant {
            request = request.header("X-Scope-OrgID", tenant);
        }
        let response = request.timeout(timeout).send().await.map_err(reqwest::Error::without_url)?;
        let status = response.status();
        if !status.is_success() {
            let mut response = response;
            let start = response.chunk().await.map_err(reqwest::Error::without_url).context("its answer broke off")?;
            bail!(Refusal {
                status,
                reason: String::from_utf8_lossy(&start.unwrap_or_default()).trim().replace(char::is_control, " ")
            });
        }
        Ok(response)
    }
}
