//! Reloads certificates and token files while the server runs.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use crate::http::listener::Identity;
use crate::services::{App, access};

/// How often files are checked. Contents are compared, not times, to catch a swapped symlink or a copy with an old
/// date.
const INTERVAL: Duration = Duration::from_secs(1);

/// Checks the files every second, and at once when `asked` is signalled.
pub async fn watch_files(app: Arc<App>, identity: Option<Arc<Identity>>, asked: Arc<Notify>) {
    let (mut certificate, mut token_files) = (Watched::new("certificate"), Watched::new("token files"));
    loop {
        let is_asked = tokio::time::timeout(INTERVAL, asked.notified()).await.is_ok();
        let (app, identity) = (app.clone(), identity.clone());
        // The files may be on a network file system that hangs.
        let look = move || (identity.map(|it| it.reload()), access::files::given().and_then(|it| app.tokens.give(&it)));
        if let Ok((pair, given)) = tokio::task::spawn_blocking(look).await {
            certificate.report(pair.unwrap_or(Ok(false)), is_asked);
            token_files.report(given, is_asked);
        }
    }
}

struct Watched {
    name: &'static str,
    fault: Option<String>,
}

impl Watched {
    fn new(name: &'static str) -> Watched {
        Watched { name, fault: None }
    }

    /// Logs a lasting error once, and again whenever a reload is requested.
    fn report(&mut self, changed: anyhow::Result<bool>, is_asked: bool) {
        let fault = changed.as_ref().err().map(|error| format!("{error:#}"));
        match &fault {
            Some(why) if is_asked || fault != self.fault => tracing::error!("keeping the old {}: {why}", self.name),
            None if matches!(changed, Ok(true)) || self.fault.is_some() => tracing::info!("reloaded the {}", self.name),
            _ => {}
        }
        self.fault = fault;
    }
}
