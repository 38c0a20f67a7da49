//! The flags that name the series store.

use anyhow::{Context, ensure};
use fabricwatch_store::SeriesAddress;
use reqwest::Url;

#[derive(clap::Args)]
pub struct SeriesStore {
    /// Keep traffic, congestion and gauges in this Prometheus-compatible store, such as http://victoria:8428; api/v1/query_range is below it
    #[arg(long, value_name = "URL", env = "FABRICWATCH_SERIES_STORE", hide_env_values = true)]
    series_store: Option<String>,
    /// Where that store takes remote writes [default: api/v1/write below --series-store]
    #[arg(
        long,
        value_name = "URL",
        env = "FABRICWATCH_SERIES_WRITE_URL",
        hide_env_values = true,
        requires = "series_store"
    )]
    series_write_url: Option<String>,
    /// The tenant in that store, sent as X-Scope-OrgID
    #[arg(long, value_name = "NAME", env = "FABRICWATCH_SERIES_TENANT", requires = "series_store")]
    series_tenant: Option<String>,
}

impl SeriesStore {
    pub fn address(self) -> anyhow::Result<Option<SeriesAddress>> {
        let Some(url) = self.series_store.map(|text| parse("--series-store", &text)).transpose()? else {
            return Ok(None);
        };
        let advice = "--series-store is the address that api/v1 is below, such as http://victoria:8428. \
            Give a different one for writes as --series-write-url";
        ensure!(!url.path().contains("/api/v1"), advice);
        let write_url = self.series_write_url.map(|text| parse("--series-write-url", &text)).transpose()?;
        let is_header = |name: &String| reqwest::header::HeaderValue::from_str(name).is_ok();
        ensure!(self.series_tenant.iter().all(is_header), "--series-tenant holds a control character");
        Ok(Some(SeriesAddress::new(url, write_url, self.series_tenant)))
    }
}

/// Not by clap, whose message would show a password in the URL.
fn parse(flag: &str, text: &str) -> anyhow::Result<Url> {
    let url = text.trim().parse::<Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.with_context(|| {
        format!("{flag} must be an http:// or https:// address, with any @ / ? or # in a password percent-encoded")
    })
}
