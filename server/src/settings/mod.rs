//! The settings: flags, which hold while the server runs, and the file of `serve --config`, which can be reloaded.

pub mod accounts;
pub mod metrics;

use fabricwatch_core::model::Time;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use fabricwatch_core::links::Thresholds;
use fabricwatch_core::model::Role;
use serde::Deserialize;

use crate::platform::read_text;
use crate::receivers::Webhook;

/// Checked settings: nothing further in validates them again.
#[derive(Clone, Default)]
pub struct Settings {
    pub database: String,
    /// Where traffic and gauges go, if not to the database.
    pub series_store: Option<fabricwatch_store::SeriesAddress>,
    pub tokens: Vec<(Role, String)>,
    /// Where generated tokens are written; by default beside the database.
    pub token_file: Option<PathBuf>,
    /// The server's certificates come from its own CA, and its tokens name that CA.
    pub has_own_ca: bool,
    pub webhooks: Vec<Webhook>,
    /// How people reach this server, with no slash at the end.
    pub external_url: String,
    /// Whether the switches route adaptively. If absent, each one's model says whether it may.
    pub adaptive_routing: Option<bool>,
    pub thresholds: Thresholds,
    /// The cluster whose jobs are watched.
    pub kubernetes: Option<Kubernetes>,
}

#[derive(Clone)]
pub struct Kubernetes {
    pub client: kube::Client,
    /// The site's own names for RDMA resources.
    pub rdma_resources: Vec<String>,
}

impl Settings {
    /// The path under which a proxy offers this server, or nothing.
    pub fn base_path(&self) -> String {
        let url = self.external_url.parse::<axum::http::Uri>();
        url.map(|url| url.path().trim_end_matches('/').to_owned()).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// When this server took up these settings.
    #[serde(skip)]
    pub loaded: Time,
    pub thresholds: Thresholds,
    pub metrics: crate::settings::metrics::MetricsSettings,
    pub receivers: crate::receivers::Receivers,
    pub retention: fabricwatch_store::RetentionSettings,
    pub sign_on: Option<accounts::SignOn>,
    pub munge: accounts::Munge,
    pub fence: fabricwatch_core::fence::Settings,
    pub rules: fabricwatch_core::alerts::Rules,
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Config> {
        let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        // Report the message without the offending line, which may hold a secret.
        toml::from_str(&text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = before.split(|byte| *byte == b'\n').count();
            anyhow!("{}, line {line}: {}", path.display(), error.message())
        })
    }
}
