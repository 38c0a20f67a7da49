//! A client of Prometheus's HTTP API.

use std::time::Duration;

use anyhow::{Context, anyhow};
use fabricwatch_core::backfill::prometheus::{Labels, Series};
use fabricwatch_core::model::{MINUTE, Span, Time};
use reqwest::{Method, Url, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Runtime};

#[derive(Deserialize)]
struct Answer<T> {
    data: Option<T>,
    error: Option<String>,
    /// Thanos and Mimir say here that some of their stores did not answer.
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Results {
    result: Vec<Series>,
}

pub struct Prometheus {
    url: Url,
    token: Option<String>,
    http: reqwest::Client,
    runtime: Runtime,
}

fn seconds(time: Time) -> String {
    format!("{:.3}", time.0 as f64 / 1000.0)
}

impl Prometheus {
    pub fn new(url: &Url) -> anyhow::Result<Prometheus> {
        let http = crate::platform::http_client(url.scheme() == "https").no_proxy();
        // By default Prometheus gives a query two minutes.
        let http = http.connect_timeout(Duration::from_secs(5)).timeout(Duration::from_secs(150)).build()?;
        let token = std::env::var("FABRICWATCH_PROMETHEUS_TOKEN")
            .ok()
            .map(|it| it.trim().to_owned())
            .filter(|it| !it.is_empty());
        Ok(Prometheus { url: url.clone(), token, http, runtime: Builder::new_current_thread().enable_all().build()? })
    }

    /// Without the URL's user and password.
    pub fn name(&self) -> String {
        format!("Prometheus at {}", self.url.origin().ascii_serialization())
    }

    pub fn label_values(&self, label: &str, selector: &str, span: Span) -> anyhow::Result<Vec<String>> {
        let parameters = [("match[]", selector), ("start", &seconds(span.from)), ("end", &seconds(span.to))];
        self.ask(Method::GET, &format!("label/{label}/values"), &parameters)
    }

    /// The series that have a sample in `span`.
    pub fn series(&self, selector: &str, span: Span) -> anyhow::Result<Vec<Labels>> {
        let query = format!("count_over_time({selector}[{}s])", span.length() / 1000);
        Ok(self.query(&query, span.to)?.into_iter().map(|series| series.metric).collect())
    }

    /// The samples as they were scraped. A range query would repeat the last value through a gap.
    pub fn samples(&self, selector: &str, span: Span) -> anyhow::Result<Vec<Series>> {
        match self.query(&format!("{selector}[{}s]", span.length() / 1000), span.to) {
            Err(error) if format!("{error:#}").contains("too many samples") && span.length() >= 2 * MINUTE => {
                let middle = (span.from + span.length() / 2).floor(MINUTE);
                let mut series = self.samples(selector, Span::new(span.from, middle))?;
                series.extend(self.samples(selector, Span::new(middle, span.to))?);
                Ok(series)
            }
            series => series,
        }
    }

    fn query(&self, query: &str, time: Time) -> anyhow::Result<Vec<Series>> {
        Ok(self.ask::<Results>(Method::POST, "query", &[("query", query), ("time", &seconds(time))])?.result)
    }

    fn ask<T: DeserializeOwned>(&self, method: Method, route: &str, parameters: &[(&str, &str)]) -> anyhow::Result<T> {
        let url = format!("{}/api/v1/{route}", self.url.as_str().trim_end_matches('/'));
        let request = match method {
            Method::GET => self.http.get(url).query(parameters),
            _ => {
                let request = self.http.post(url).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
                request.body(serde_urlencoded::to_string(parameters)?)
            }
        };
        let request = self.token.iter().fold(request, |request, token| request.bearer_auth(token));
        let answer = self.runtime.block_on(async {
            let response = request.send().await.map_err(reqwest::Error::without_url)?;
            let (status, body) = (response.status(), response.bytes().await.map_err(reqwest::Error::without_url)?);
            match serde_json::from_slice::<Answer<T>>(&body) {
                Ok(Answer { error: Some(error), .. }) => Err(anyhow!("{status}: {error:.300}")),
                Ok(Answer { data: Some(data), warnings, .. }) => {
                    warnings.iter().for_each(|warning| {
                        crate::cli::output::complain(&format!("{} warns: {warning:.300}", self.name()))
                    });
                    Ok(data)
                }
                _ if status.is_success() => Err(anyhow!("its answer is not that of Prometheus's API")),
                _ => Err(anyhow!("it answered {status}")),
            }
        });
        answer.with_context(|| self.name())
    }
}
