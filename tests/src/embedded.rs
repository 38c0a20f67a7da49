//! A server in this process, whose clock the test sets. It does its duties only when it is told to settle.

use std::sync::Arc;

use fabricwatch::{Clock, Instance, Settings};
use fabricwatch_core::model::Time;
use tokio::runtime::Runtime;

pub struct Embedded {
    pub url: String,
    pub clock: Clock,
    app: Arc<Instance>,
    runtime: Runtime,
}

impl Embedded {
    pub fn start(settings: Settings, now: Time) -> Embedded {
        let (runtime, clock) = (Runtime::new().unwrap(), Clock::starting_at(now));
        let app = runtime.block_on(Instance::open(settings, clock.clone())).unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, fabricwatch::router(&app)).into_future());
        Embedded { url, clock, app, runtime }
    }

    pub fn run_due_tasks(&self) {
        self.runtime.block_on(self.app.run_due_tasks()).unwrap();
    }

    pub fn checkpoint(&self) {
        self.runtime.block_on(self.app.checkpoint()).unwrap();
    }
}
