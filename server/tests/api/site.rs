//! A server in this process, and agents that speak its wire format.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Request, StatusCode, request};
use fabricwatch::{Clock, Instance, Role, Settings};
use fabricwatch_core::model::*;
use fabricwatch_core::wire::{self, Batch, Recorder, Upload};
use serde_json::{Value, json};
use tower::ServiceExt;

pub const START: Time = Time(1_800_000_000_000);
pub const INTERVAL: Millis = 5 * SECOND;

pub struct Site {
    pub app: Arc<Instance>,
    pub clock: Clock,
    /// Built once, since that takes longer than most requests.
    router: axum::Router,
    settings: Settings,
    folder: tempfile::TempDir,
}

impl Site {
    pub async fn new() -> Site {
        Site::with(|_| {}).await
    }

    /// Each role's token is its name.
    pub async fn with(adjust: impl FnOnce(&mut Settings)) -> Site {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Clock::starting_at(START));
        let database = fabricwatch_store::testing::fresh(folder.path()).await;
        let tokens = Role::ALL.map(|role| (role, role.as_str().to_owned())).into();
        let series_store = fabricwatch_store::testing::series_store();
        let mut settings = Settings { database, series_store, tokens, ..Settings::default() };
        adjust(&mut settings);
        let app = Instance::open(settings.clone(), clock.clone()).await.unwrap();
        Site { router: fabricwatch::router(&app), app, clock, settings, folder }
    }

    /// With nothing saved on the way out, as after a kill.
    pub async fn restart(&mut self) {
        self.app = self.other_server().await;
        self.router = fabricwatch::router(&self.app);
    }

    /// One more on the same database.
    pub async fn other_server(&self) -> Arc<Instance> {
        Instance::open(self.settings.clone(), self.clock.clone()).await.unwrap()
    }

    /// The database and its write-ahead log, or PostgreSQL's dumps of the schema and the data.
    pub fn stored_bytes(&self) -> [Vec<u8>; 2] {
        if self.settings.database.starts_with("postgres") {
            return ["--schema-only", "--data-only"].map(|part| {
                let dump =
                    std::process::Command::new("pg_dump").args([part, &self.settings.database]).output().unwrap();
                assert!(dump.status.success());
                // These lines hold a new random key each time.
                let lines = dump.stdout.split(|byte| *byte == b'\n');
                lines
                    .filter(|line| !line.starts_with(b"\\restrict") && !line.starts_with(b"\\unrestrict"))
                    .collect::<Vec<_>>()
                    .concat()
            });
        }
        ["test.db", "test.db-wal"].map(|name| std::fs::read(self.folder.path().join(name)).unwrap())
    }

    pub fn configure(&self, settings: &str) -> anyhow::Result<()> {
        let file = self.folder.path().join("settings.toml");
        std::fs::write(&file, settings).unwrap();
        self.app.reload(&file)
    }

    /// Adds to what `configure` last gave.
    pub fn configure_also(&self, more: &str) {
        let earlier = std::fs::read_to_string(self.folder.path().join("settings.toml")).unwrap_or_default();
        self.configure(&format!("{earlier}\n{more}")).unwrap();
    }

    pub async fn pass(&self, length: Millis) {
        self.clock.set(self.clock.now() + length);
        self.app.run_due_tasks().await.unwrap();
    }

    /// A body that is no JSON comes back as a string. Each answer must be as the OpenAPI document says.
    pub async fn send(&self, request: request::Builder, body: impl Into<Body>) -> (StatusCode, Value) {
        let request = request.body(body.into()).unwrap();
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let response = self.router.clone().oneshot(request).await.unwrap();
        let status = response.status();
        let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
        let answer = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        crate::schema::check_exchange(&method, &uri, status, &answer);
        (status, answer)
    }

    pub async fn ok(&self, method: &str, path: &str, body: impl Into<Body>) -> Value {
        let (status, answer) = self.send(request_by("admin", method, path), body).await;
        assert!(status.is_success(), "{method} {path}: {status} {answer}");
        answer
    }

    pub async fn get(&self, path: &str) -> Value {
        self.app.run_due_tasks().await.unwrap();
        self.ok("GET", path, "").await
    }

    /// The text of a page, or of any other route.
    pub async fn page(&self, path: &str) -> String {
        let request = request_by("read", "GET", path).body(Body::empty()).unwrap();
        let response = self.router.clone().oneshot(request).await.unwrap();
        assert_eq!(response.status(), StatusCode::OK, "{path}");
        String::from_utf8(axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
    }

    pub async fn upload(&self, agent: &Agent, batches: &[Batch]) -> Value {
        let (stream, host, sent) = (format!("of {}", agent.host), agent.host.clone(), self.clock.now() + agent.skew);
        let batches = batches.to_vec();
        let upload = Upload { version: wire::VERSION, stream, host, simulated: false, sent, oldest_seq: 0, batches };
        self.ok("POST", wire::PATH, json!(upload).to_string()).await
    }

    /// Lets an interval pass, in which these counters rise.
    pub async fn report(&self, agent: &mut Agent, rises: &[(&str, u64)]) {
        self.clock.set(self.clock.now() + INTERVAL);
        let batch = agent.read(self.clock.now(), rises);
        self.upload(agent, &[batch]).await;
        self.app.run_due_tasks().await.unwrap();
    }

    pub async fn agent(&self, host: &str) -> Agent {
        let mut agent = Agent::new(host);
        self.report(&mut agent, &[]).await;
        agent
    }

    pub async fn end_job(&self, id: &str, nodes: &str, started: Time, log: &str) {
        let job =
            json!({"name": "solver", "nodes": nodes, "started": started, "ended": self.clock.now(), "exit_code": 1});
        self.ok("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
        self.ok("POST", &format!("/api/v1/jobs/{id}/log"), log.to_owned()).await;
    }
}

pub fn request_by(token: &str, method: &str, path: &str) -> request::Builder {
    Request::builder().method(method).uri(path).header("authorization", format!("Bearer {token}"))
}

pub fn retry_exceeded(host: &str, peer: &str) -> String {
    format!(
        "[[1,1],0][btl_openib_component.c:3492:handle_wc] from {host} to: {peer} error polling LP CQ with status \
         RETRY EXCEEDED ERROR status number 12 for wr_id 1 opcode 0  vendor error 129 qp_idx 0\n"
    )
}

/// A host with one port.
pub struct Agent {
    pub host: String,
    pub info: PortInfo,
    /// How far its clock is ahead.
    pub skew: Millis,
    pub counters: CounterMap<u64>,
    recorder: Recorder,
    last: Option<Time>,
    pub seq: u64,
}

impl Agent {
    pub fn new(host: &str) -> Agent {
        let counters = Counter::all().map(|counter| (counter, 0)).collect();
        let info = PortInfo { state: PortState::Active, ..PortInfo::default() };
        Agent { host: host.into(), info, skew: 0, counters, recorder: Recorder::default(), last: None, seq: 0 }
    }

    pub fn read(&mut self, now: Time, rises: &[(&str, u64)]) -> Batch {
        for (name, amount) in rises {
            let counter = Counter::named(name).unwrap();
            self.counters.insert(counter, self.counters.get(counter).unwrap() + amount);
        }
        let time = now + self.skew;
        let since = self.last.replace(time);
        let reading = self.recorder.record(&PortName::new("mlx5_0", 1), &self.info, &self.counters, since, time);
        let host = since.is_none().then(|| HostInfo { interval_ms: INTERVAL, ..HostInfo::default() });
        self.seq += 1;
        Batch { seq: self.seq, time, since, host, ports: reading.into_iter().collect(), ..Batch::default() }
    }
}
