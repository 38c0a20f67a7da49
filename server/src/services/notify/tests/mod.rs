//! Incidents are written by hand here, so that no test depends on a rule.

mod kinds;
mod log;
mod retries;
mod routing;
mod settings;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request, StatusCode, Uri};
use axum::response::IntoResponse;
use fabricwatch_core::alerts::Alert;
use fabricwatch_core::model::{Millis, Time, Verdict};
use parking_lot::Mutex;
use serde_json::Value;
use tower::ServiceExt;

use crate::services::App;
use crate::services::alerts;
use crate::{Clock, Role, Settings};

/// 2027-01-15T08:00:00Z
const START: Time = Time(1_800_000_000_000);
const SECRET: &str = "whsec_C2FVsBQIhrscChlQIMV+b5sSYspob7oD";

#[derive(Clone)]
struct Taken {
    uri: Uri,
    headers: HeaderMap,
    body: String,
}

impl Taken {
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

/// A receiver that answers `ok` unless it is told otherwise. A refusal quotes the request, as error pages do.
#[derive(Clone, Default)]
struct Mock {
    url: String,
    taken: Arc<Mutex<Vec<Taken>>>,
    refusals: Arc<Mutex<VecDeque<(u16, &'static str)>>>,
}

impl Mock {
    async fn start() -> Mock {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Mock { url: format!("http://{}", listener.local_addr().unwrap()), ..Mock::default() };
        let shared = mock.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            let quote = format!("<b>Cannot POST {uri} {:?}{}", headers.get("authorization"), "!".repeat(50_000));
            shared.taken.lock().push(Taken { uri, headers, body });
            let Some((status, wait)) = shared.refusals.lock().pop_front() else { return "ok".into_response() };
            (StatusCode::from_u16(status).unwrap(), [("retry-after", wait), ("location", "/moved")], quote)
                .into_response()
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        mock
    }

    fn refuse(&self, times: usize, status: u16, retry_after: &'static str) {
        self.refusals.lock().extend(vec![(status, retry_after); times]);
    }

    /// The requests since the last call.
    fn take(&self) -> Vec<Taken> {
        std::mem::take(&mut self.taken.lock())
    }

    /// The webhook payloads since the last call, each summarised as `firing n1`.
    fn news(&self) -> Vec<String> {
        let words = |it: Value| format!("{} {}", it["status"], it["commonLabels"]["host"]).replace('"', "");
        self.take().iter().map(Taken::json).map(words).collect()
    }

    fn table(&self, name: &str, kind: &str, rest: &str) -> String {
        format!("[[receivers]]\nname = {name:?}\nkind = {kind:?}\nurl = {:?}\n{rest}\n", self.url)
    }
}

fn alert(host: &str, severity: &str, verdict: Option<Verdict>) -> Alert {
    let mut alert = Alert::default();
    let labels = [("alertname", "LinkDown"), ("severity", severity), ("host", host)];
    alert.labels.extend(labels.map(|(key, value)| (key.into(), value.into())));
    alert.annotations.insert("summary".into(), format!("{host} is down"));
    alert.scope.verdict = verdict;
    alert
}

struct Site {
    app: Arc<App>,
    folder: tempfile::TempDir,
}

impl Site {
    async fn new(config: &str) -> Site {
        Site::in_folder(tempfile::tempdir().unwrap(), config, &[]).await
    }

    async fn in_folder(folder: tempfile::TempDir, config: &str, webhooks: &[&str]) -> Site {
        let settings = Settings {
            database: format!("sqlite://{}/test.db", folder.path().display()),
            tokens: Role::ALL.map(|role| (role, role.as_str().into())).into(),
            external_url: "http://head:9470".into(),
            webhooks: webhooks.iter().map(|url| url.parse().unwrap()).collect(),
            ..Settings::default()
        };
        let site = Site { app: App::open(settings, Clock::starting_at(START)).await.unwrap(), folder };
        site.reload(config).unwrap();
        site
    }

    async fn with_one(kind: &str, rest: &str) -> (Site, Mock) {
        let mock = Mock::start().await;
        (Site::new(&mock.table("ops", kind, rest)).await, mock)
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    fn reload(&self, config: &str) -> anyhow::Result<()> {
        self.app.reload(&self.file("config.toml", config))
    }

    async fn pass(&self, length: Millis) {
        self.app.clock.set(self.app.clock.now() + length);
        alerts::announce(&self.app).await.unwrap();
        deliver_due(&self.app).await.unwrap();
    }

    /// Starts an incident, or changes the one with these labels.
    async fn raise(&self, alert: &Alert) -> i64 {
        let (firing, now) = (self.app.store.firing_alerts().await.unwrap(), self.app.clock.now());
        let mut writing = self.app.store.write().await.unwrap();
        let id = match firing.iter().find(|held| held.alert.labels == alert.labels) {
            Some(held) => writing.see_again(held.id, alert, now).await.map(|()| held.id).unwrap(),
            None => writing.fire(alert, now, now).await.unwrap().unwrap(),
        };
        writing.commit().await.unwrap();
        self.pass(0).await;
        id
    }

    async fn fire(&self, host: &str) -> i64 {
        self.raise(&alert(host, "critical", None)).await
    }

    async fn resolve(&self, id: i64) {
        let mut writing = self.app.store.write().await.unwrap();
        writing.resolve(id, self.app.clock.now()).await.unwrap();
        writing.commit().await.unwrap();
        self.pass(0).await;
    }

    async fn ask(&self, role: &str, method: &str, path: &str) -> (StatusCode, String) {
        let request = Request::builder().method(method).uri(path).header("authorization", format!("Bearer {role}"));
        let response = crate::router(&self.app).oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
        let (head, body) = response.into_parts();
        let text = match head.headers.get("location") {
            Some(location) => location.as_bytes().to_vec(),
            None => to_bytes(body, usize::MAX).await.unwrap().into(),
        };
        (head.status, String::from_utf8(text).unwrap())
    }

    async fn api(&self, method: &str, route: &str) -> Value {
        let (status, text) = self.ask("admin", method, &format!("/api/v1{route}")).await;
        assert_eq!(status, 200, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    async fn newest_delivery(&self) -> Value {
        self.api("GET", "/deliveries").await["items"][0].take()
    }
}

async fn deliver_due(app: &Arc<App>) -> anyhow::Result<()> {
    let mut tasks = super::DeliveryTasks::default();
    tasks.start_missing(app).await?;
    tasks.finish().await
}
