//! A server with a manual clock, and a browser's view of it.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request, StatusCode};
use fabricwatch::{Clock, Instance, Role, Settings};
use fabricwatch_core::model::{Counter, HOUR, HostInfo, MINUTE, Millis, PortInfo, PortName, PortState, SECOND, Time};
use fabricwatch_core::wire::{self, Batch, Recorder, Upload};
use serde_json::{Value, json};
use tower::ServiceExt;

/// On the hour.
pub const NOW: Time = Time(1_699_999_200_000);
pub const INTERVAL: Millis = 10 * SECOND;
pub const READER: (&str, &str) = ("authorization", "Bearer read");
pub const ADMIN: (&str, &str) = ("authorization", "Bearer admin");

pub struct Site {
    pub app: Arc<Instance>,
    pub clock: Clock,
    settings: Settings,
    folder: Arc<tempfile::TempDir>,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn cookie(&self) -> (&str, &str) {
        ("cookie", self.header("set-cookie").split(';').next().unwrap())
    }

    /// Each heatmap row's host, with the kinds of its runs of cells.
    pub fn rows(&self) -> Vec<String> {
        let row = |html: &str| {
            let kinds = html.split("class=\"cell ").skip(1).map(|cell| cell.split('"').next().unwrap());
            format!("{}: {}", html.split(' ').next().unwrap(), kinds.collect::<Vec<_>>().join(" "))
        };
        self.text.split("class=\"name\" title=\"").skip(1).map(row).collect()
    }
}

impl Site {
    pub async fn at(external_url: &str) -> Site {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Clock::starting_at(NOW));
        let settings = Settings {
            series_store: fabricwatch_store::testing::series_store(),
            database: fabricwatch_store::testing::fresh(folder.path()).await,
            tokens: Role::ALL.map(|role| (role, role.as_str().into())).into(),
            external_url: external_url.into(),
            ..Settings::default()
        };
        Site {
            app: Instance::open(settings.clone(), clock.clone()).await.unwrap(),
            clock,
            settings,
            folder: folder.into(),
        }
    }

    /// Another server on the same database.
    pub async fn twin(&self) -> Site {
        let (settings, clock) = (self.settings.clone(), self.clock.clone());
        Site {
            app: Instance::open(settings.clone(), clock.clone()).await.unwrap(),
            clock,
            settings,
            folder: self.folder.clone(),
        }
    }

    pub async fn new() -> Site {
        Site::at("http://localhost").await
    }

    pub async fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: String) -> Reply {
        let request = Request::builder().method(method).uri(path);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = fabricwatch::router(&self.app).oneshot(request.body(Body::from(body)).unwrap()).await;
        let (head, body) = response.unwrap().into_parts();
        let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        Reply { status: head.status, headers: head.headers, text }
    }

    pub async fn get(&self, path: &str, headers: &[(&str, &str)]) -> Reply {
        self.send("GET", path, headers, String::new()).await
    }

    pub async fn write(&self, method: &str, path: &str, body: String) -> Reply {
        let reply = self.send(method, path, &[ADMIN], body).await;
        assert!(reply.status.is_success(), "{}", reply.text);
        self.app.run_due_tasks().await.unwrap();
        reply
    }

    pub async fn log_in(&self, form: &str) -> Reply {
        self.send("POST", "/login", &[("content-type", "application/x-www-form-urlencoded")], form.into()).await
    }

    /// The token that this login's pages hold.
    pub async fn csrf(&self, login: &Reply) -> String {
        let page = self.get("/", &[login.cookie()]).await.text;
        page.split("name=\"csrf\" content=\"").nth(1).unwrap().split('"').next().unwrap().into()
    }

    pub async fn login_link(&self) -> String {
        let reply: Value =
            serde_json::from_str(&self.write("POST", "/api/v1/login-links", String::new()).await.text).unwrap();
        reply["url"].as_str().unwrap().into()
    }

    /// Reports the last hour. `read` gives a port's symbol errors and state so many minutes into it.
    pub async fn report(&self, host: &str, minutes: Millis, read: impl Fn(Millis) -> (u64, PortState)) {
        self.report_counters(host, minutes, |time| {
            let (errors, state) = read(time / MINUTE);
            (vec![("symbol_error", errors)], state)
        })
        .await;
    }

    /// `read` gives a port's counters and state so many milliseconds into the last hour.
    pub async fn report_counters(
        &self,
        host: &str,
        minutes: Millis,
        read: impl Fn(Millis) -> (Vec<(&'static str, u64)>, PortState),
    ) {
        let (mut recorder, name) = (Recorder::default(), PortName::new("mlx5_0", 1));
        let batch = |step: Millis| {
            let time = NOW - HOUR + step * INTERVAL;
            let (since, (counters, state)) = ((step > 0).then(|| time - INTERVAL), read(step * INTERVAL));
            let counters = counters.into_iter().map(|(name, value)| (Counter::named(name).unwrap(), value)).collect();
            let port = recorder.record(&name, &PortInfo { state, ..PortInfo::default() }, &counters, since, time);
            let host = (step == 0).then(|| HostInfo { interval_ms: INTERVAL, ..HostInfo::default() });
            Batch { seq: step as u64 + 1, time, since, host, ports: port.into_iter().collect(), ..Batch::default() }
        };
        let upload = Upload {
            version: wire::VERSION,
            stream: host.into(),
            host: host.into(),
            simulated: false,
            sent: NOW,
            oldest_seq: 1,
            batches: (0..=minutes * MINUTE / INTERVAL).map(batch).collect(),
        };
        self.write("POST", wire::PATH, json!(upload).to_string()).await;
    }

    pub async fn with_hosts() -> Site {
        let site = Site::new().await;
        site.report("clean", 60, |_| (0, PortState::Active)).await;
        site.report("full", 60, |_| (65535, PortState::Active)).await;
        site.report("noisy", 60, |minute| (if minute < 20 { 0 } else { 4200 }, PortState::Active)).await;
        site.report("pulled", 60, |minute| (0, if minute < 50 { PortState::Active } else { PortState::Down })).await;
        site.report("silent", 30, |_| (0, PortState::Active)).await;
        site
    }

    pub async fn add_job(&self, id: &str, name: &str, ended: Time, exit_code: i32) {
        let job = json!({"name": name, "user": "u", "nodes": "clean,full", "started": ended - 10 * MINUTE,
            "ended": ended, "exit_code": exit_code, "simulated": true});
        self.write("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
    }
}
