//! A server with no listener, and readings to give it.

mod large;
mod memory;
mod rollups;
mod series_store;

use std::collections::{BTreeMap, HashMap};

use axum::body::Body;
use axum::http::Request;
use fabricwatch_core::model::*;
use fabricwatch_core::telemetry::Flow;
use fabricwatch_core::wire::{self, Batch, Recorder, Upload};
use fabricwatch_store::CacheLimits;
use tower::ServiceExt;

use super::*;
use crate::{Clock, Instance, Role, Settings};

const START: Time = Time(1_800_000_000_000 + 7 * MINUTE);
const HOSTS: [&str; 2] = ["n1", "n2"];

struct Site {
    app: Arc<Instance>,
    _folder: tempfile::TempDir,
}

impl Site {
    async fn new() -> Site {
        let folder = tempfile::tempdir().unwrap();
        let database = fabricwatch_store::testing::fresh(folder.path()).await;
        let tokens = Role::ALL.map(|role| (role, role.as_str().to_owned())).into();
        let settings = Settings { database, tokens, ..Settings::default() };
        Site { app: Instance::open(settings, Clock::starting_at(START)).await.unwrap(), _folder: folder }
    }

    async fn use_series_store(&mut self) {
        let series_store =
            Some(fabricwatch_store::testing::series_store().expect("run under scripts/victoria-metrics"));
        let settings = Settings { series_store, ..self.app.settings.clone() };
        self.app = Instance::open(settings, self.app.clock.clone()).await.unwrap();
    }

    async fn restart(&mut self) {
        self.app = Instance::open(self.app.settings.clone(), self.app.clock.clone()).await.unwrap();
    }

    async fn upload(&self, host: &str, batches: &[Batch]) {
        let (stream, sent, batches) = (host.into(), self.app.clock.now(), batches.to_vec());
        let upload = Upload {
            version: wire::VERSION,
            stream,
            host: host.into(),
            simulated: false,
            sent,
            oldest_seq: 0,
            batches,
        };
        let request = Request::post(wire::PATH).header("authorization", "Bearer admin");
        let request = request.body(Body::from(serde_json::to_vec(&upload).unwrap())).unwrap();
        assert!(crate::router(&self.app).oneshot(request).await.unwrap().status().is_success());
        self.app.cache.catch_up().await.unwrap();
    }
}

/// Over two days of one port's readings at irregular times, with errors, kernel lines, link downs and gaps.
fn readings(seed: u64) -> Vec<Batch> {
    let (mut random, mut recorder) = (fastrand::Rng::with_seed(seed), Recorder::default());
    let mut counters: CounterMap<u64> = Counter::all().map(|counter| (counter, 0)).collect();
    let (mut time, mut since, mut batches) = (START, None, Vec::new());
    while time < START + 50 * HOUR {
        for (name, most) in [("port_xmit_data", 1 << 30), ("port_xmit_wait", 1000), ("symbol_error", 2)] {
            let counter = Counter::named(name).unwrap();
            counters.insert(counter, counters.get(counter).unwrap() + random.u64(0..most));
        }
        let state = if random.u8(0..10) == 0 { PortState::Down } else { PortState::Active };
        let info = PortInfo { state, ..PortInfo::default() };
        let ports = recorder.record(&PortName::new("mlx5_0", 1), &info, &counters, since, time).into_iter().collect();
        let host = since.is_none().then(|| HostInfo { interval_ms: MINUTE, ..HostInfo::default() });
        let kernel_lines = vec![KernelLine { time, text: format!("mlx5_core: line {}", batches.len()) }];
        batches.push(Batch {
            seq: batches.len() as u64 + 1,
            time,
            since,
            host,
            ports,
            kernel_lines,
            ..Batch::default()
        });
        since = Some(time).filter(|_| random.u8(0..20) > 0);
        if since.is_none() {
            recorder = Recorder::default();
        }
        time = time + random.i64(10 * SECOND..50 * MINUTE);
    }
    batches
}

fn windows(now: Time) -> Vec<Span> {
    let mut random = fastrand::Rng::with_seed(7);
    let lengths = [5 * MINUTE, HOUR, 5 * HOUR, 9 * HOUR, DAY, 3 * DAY, 30 * DAY, 400 * DAY];
    let ends =
        |length| [now, now - random.i64(0..3 * HOUR), now - random.i64(0..DAY)].map(|to| Span::new(to - length, to));
    lengths.into_iter().flat_map(ends).collect()
}
