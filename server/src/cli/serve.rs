//! `fabricwatch serve`

use crate::services::access::{CertificateAuthority, generated};
use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio_rustls::rustls::pki_types::ServerName;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use super::import;
use crate::http::listener::{self, Identity, Limits, OwnCertificates, Tls};
use crate::platform::Clock;
use crate::runtime::Instance;
use crate::services::App;
use crate::services::topology::StartFile;
use crate::settings::{Config, Settings};

const DRAIN_TIME: Duration = Duration::from_secs(5);

/// Takes readings from agents and jobs from schedulers, and serves pages, the API and metrics
///
/// Tokens come from FABRICWATCH_ADMIN_TOKEN, FABRICWATCH_AGENT_TOKEN and FABRICWATCH_READ_TOKEN. Those that are unset
/// are generated at the first start and written to the token file. FABRICWATCH_METRICS_TOKEN and
/// FABRICWATCH_FENCE_TOKEN are optional. With _FILE after it,
/// each names a file of one token a line, which is read again when it changes.
///
/// Beyond loopback the server speaks TLS, with certificates from a CA of its own. Its tokens end in that CA's
/// fingerprint, by which agents and commands verify it.
#[derive(clap::Args)]
pub struct Serve {
    /// The address and port to serve on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9470", env = "FABRICWATCH_LISTEN")]
    listen: String,
    /// Serve this PEM certificate and its chain, and not one from the server's own CA; it is read again when it changes
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM with no passphrase
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Another name or address by which browsers or Prometheus reach this server, for its own certificate; repeat it or use commas
    #[arg(long, value_name = "NAME", env = "FABRICWATCH_TLS_NAMES", value_delimiter = ',', value_parser = tls_name)]
    tls_name: Vec<String>,
    /// Speak plain HTTP beyond loopback too, as behind a proxy on another host that ends TLS
    #[arg(long, env = "FABRICWATCH_PLAIN_HTTP", value_parser = clap::builder::BoolishValueParser::new())]
    plain_http: bool,
    #[command(flatten)]
    database: super::database::Database,
    #[command(flatten)]
    series_store: super::series_store::SeriesStore,
    /// A TOML file of alert rules, receivers and other settings; SIGHUP reloads it
    #[arg(long, value_name = "PATH", env = "FABRICWATCH_CONFIG")]
    config: Option<PathBuf>,
    /// Send alerts here, as Alertmanager's webhook payload; may be repeated
    #[arg(long, value_name = "URL")]
    webhook: Vec<String>,
    /// How people reach this server, for links in alerts. Its path is the prefix behind a proxy [default: https://HOST:PORT, or http:// on loopback]
    #[arg(long, value_name = "URL", env = "FABRICWATCH_EXTERNAL_URL", value_parser = super::client::server_url)]
    external_url: Option<reqwest::Url>,
    /// Where generated tokens are written [default: the database's path and .tokens]
    #[arg(long, value_name = "PATH")]
    token_file: Option<PathBuf>,
    /// Import this file at the start, if it has changed since the last; may be repeated
    #[arg(long, value_name = "FILE")]
    topology: Vec<PathBuf>,
    /// Name nodes as this node-name map does
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    /// Every switch routes adaptively, so forwarding tables give only candidates
    #[arg(long, env = "FABRICWATCH_ADAPTIVE_ROUTING")]
    adaptive_routing: bool,
    /// No switch routes adaptively, so forwarding tables give the routes
    #[arg(long, env = "FABRICWATCH_STATIC_ROUTING")]
    static_routing: bool,
    /// Learn jobs from the Kubernetes API, by KUBECONFIG or this pod's service account, and write verdicts as Events
    #[arg(long, env = "FABRICWATCH_KUBERNETES")]
    kubernetes: bool,
    /// A bare pod that requests this resource is a job. Names such as rdma/hca are known; repeat it or use commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "kubernetes")]
    rdma_resource: Vec<String>,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<()> {
        super::output::log_to_stderr();
        tokio::runtime::Runtime::new()?.block_on(self.serve())
    }

    fn start_files(&self) -> anyhow::Result<Vec<StartFile>> {
        let mut files = self.topology.iter().map(|path| StartFile::read(path)).collect::<anyhow::Result<Vec<_>>>()?;
        files.extend(self.node_name_map.as_deref().map(StartFile::read_names).transpose()?.flatten());
        Ok(files)
    }

    async fn serve(self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !(self.adaptive_routing && self.static_routing),
            "give --adaptive-routing or --static-routing, not both"
        );
        let config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        let webhooks =
            self.webhook.iter().map(|url| url.parse().map_err(anyhow::Error::msg)).collect::<Result<_, _>>()?;
        anyhow::ensure!(!(self.plain_http && self.tls_cert.is_some()), "give --plain-http or --tls-cert, not both");
        let start_files = self.start_files()?;
        let pair = self.tls_cert.zip(self.tls_key);
        let identity = pair.map(|(certificate, key)| Identity::load(certificate, key).map(Arc::new)).transpose()?;
        let (has_own_ca, limits) = (identity.is_none() && !self.plain_http, Limits::of_process());
        let listener =
            listener::bind(&self.listen).await.with_context(|| format!("cannot listen on {}", self.listen))?;
        let address = listener.local_addr()?;
        let is_open = !address.ip().to_canonical().is_loopback();
        let scheme = if identity.is_some() || (has_own_ca && is_open) { "https" } else { "http" };
        let names = certificate_names(&self.listen, self.external_url.as_ref(), self.tls_name);
        let client = if self.kubernetes { Some(crate::platform::kubernetes::connect().await?) } else { None };
        let settings = Settings {
            kubernetes: client.map(|client| crate::settings::Kubernetes { client, rdma_resources: self.rdma_resource }),
            database: self.database.url()?,
            series_store: self.series_store.address()?,
            tokens: crate::services::access::files::given()?,
            token_file: self.token_file,
            has_own_ca,
            adaptive_routing: (self.adaptive_routing || self.static_routing).then_some(self.adaptive_routing),
            webhooks,
            external_url: self
                .external_url
                .map_or_else(|| reachable_url(scheme, address), |url| url.as_str().trim_end_matches('/').into()),
            thresholds: config.thresholds,
        };
        let app = Instance::open(settings, Clock::System).await?;
        app.configure(config);
        for file in start_files {
            let path = file.path.clone();
            match file.import(&app.cache).await? {
                Some(imported) => import::describe(&path, &imported).iter().for_each(|it| eprintln!("{}", it.text())),
                None => eprintln!("{path}: unchanged since it was imported"),
            }
        }
        let mut duties = app.start_background_tasks();
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hangup = signal(SignalKind::hangup())?;
        if let Some(warning) = exposure(scheme, address, &app.settings.external_url) {
            tracing::warn!("{warning}");
        }
        let tls = match &app.authority {
            Some(authority) => {
                publish(authority, &app.token_file);
                Tls::Own(OwnCertificates::new(authority.clone(), names, app.clock.clone()))
            }
            None => identity.clone().map_or(Tls::Off, Tls::Given),
        };
        eprintln!("listening on {scheme}://{address}");
        print_first_steps(&app);
        let asked = Arc::new(tokio::sync::Notify::new());
        duties.spawn(crate::runtime::reload::watch_files(Arc::clone(&**app), identity, asked.clone()));
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let server = tokio::spawn(listener::serve(listener, crate::http::router(&app), tls, limits, async {
            _ = stopped.await
        }));
        loop {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                _ = hangup.recv() => {
                    asked.notify_one();
                    reload(&app, self.config.as_deref());
                }
            }
        }
        drop((stop, duties));
        let drain = async {
            _ = server.await;
            app.close().await;
        };
        // Whatever was acknowledged is durable already, so a slow client need not be waited for.
        _ = tokio::time::timeout(DRAIN_TIME, drain).await;
        Ok(())
    }
}

fn reload(app: &App, path: Option<&Path>) {
    match path.map(|path| app.reload(path)) {
        Some(Ok(())) => tracing::info!("reloaded the settings"),
        Some(Err(error)) => tracing::error!("keeping the old settings: {error:#}"),
        None => tracing::info!("there are no settings to reload: the server was started without --config"),
    }
}

fn reachable_url(scheme: &str, address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("{scheme}://{}:{}", gethostname::gethostname().to_string_lossy(), address.port())
    } else {
        format!("{scheme}://{address}")
    }
}

fn tls_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    let is_valid = ServerName::try_from(name.as_str()).is_ok();
    is_valid.then_some(name).ok_or("expected a host name or an IP address, with no port or wildcard")
}

/// What the server's own certificates are valid for, besides the address that a client connects to.
fn certificate_names(listen: &str, external_url: Option<&reqwest::Url>, given: Vec<String>) -> Vec<String> {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let listen = listen.rsplit_once(':').filter(|_| listen.parse::<SocketAddr>().is_err()).map(|(name, _)| name);
    let known = [Some(&*host), host.split('.').next(), listen, external_url.and_then(|url| url.host_str())];
    let known = known.into_iter().flatten().chain(["localhost"]).filter_map(|name| tls_name(name).ok());
    known.chain(given).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Tells the admin how clients can verify the server. Neither the certificate nor the pin is a secret.
fn publish(authority: &CertificateAuthority, token_file: &Path) {
    let file = generated::ca_file(token_file);
    match generated::save_ca(&file, &authority.pem) {
        Ok(()) => eprintln!("the CA for browsers, curl and Prometheus is in {}", file.display()),
        Err(error) => {
            tracing::warn!("cannot write the CA to {}: {error}; here it is:\n{}", file.display(), authority.pem)
        }
    }
    eprintln!("clients verify this server by a token that ends in {}", authority.pin());
}

/// A warning, if secrets will cross a network in the clear.
fn exposure(scheme: &str, address: SocketAddr, external_url: &str) -> Option<String> {
    if scheme == "http" && !address.ip().to_canonical().is_loopback() {
        return Some(format!(
            "serving plain HTTP on {address}, so tokens and job output cross the network unencrypted: \
             let only a proxy reach it, or drop --plain-http"
        ));
    }
    let is_downgraded = scheme == "https" && !external_url.starts_with("https:");
    is_downgraded.then(|| {
        "--external-url is plain HTTP, but this port speaks TLS: change it to https://, or links will not work".into()
    })
}

/// Names the file and not the tokens, since standard error often ends up in a log that others can read.
fn print_first_steps(app: &App) {
    if app.tokens.generated.is_empty() {
        return;
    }
    let (url, file) = (&app.settings.external_url, app.token_file.display());
    let variables: Vec<String> = app.tokens.generated.iter().map(|role| role.variable()).collect();
    eprintln!(
        "\nNew tokens are in {file}, which only you can read: {}.\n\n\
         To log in, open {url}/ and paste the admin or the read token.\n\
         To connect an agent, run this on a node, with the agent token:\n\n    \
         FABRICWATCH_TOKEN=... fabricwatch-agent --server {url}\n",
        variables.join(", "),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_certificate_holds_each_name_that_the_server_was_given() {
        let url = "https://[2001:db8::1]:8443/watch".parse().unwrap();
        let names = certificate_names("head-ib:9470", Some(&url), vec![tls_name(" Watch.Example.").unwrap()]);
        for name in ["head-ib", "2001:db8::1", "watch.example", "localhost"] {
            assert!(names.iter().any(|it| it == name), "{name} is not in {names:?}");
        }
        assert!(!certificate_names("0.0.0.0:9470", None, vec![]).contains(&"0.0.0.0".into()));
        assert!(["head:9470", "https://head", "*.example", ""].iter().all(|name| tls_name(name).is_err()));
    }

    #[test]
    fn plain_http_beyond_loopback_warns() {
        let warns = |scheme, address: &str, url| exposure(scheme, address.parse().unwrap(), url).is_some();
        for (address, is_open) in
            [("0.0.0.0:1", true), ("[::]:1", true), ("192.0.2.1:1", true), ("127.0.0.2:1", false), ("[::1]:1", false)]
        {
            assert_eq!(warns("http", address, "https://head"), is_open, "{address}");
            assert!(!warns("https", address, "https://head") && warns("https", address, "http://head"), "{address}");
        }
    }
}
