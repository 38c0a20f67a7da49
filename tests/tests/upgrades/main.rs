//! What a release wrote still opens, and what a newer one writes is ignored or refused with nothing lost.
//!
//! `tests/fixtures/released/record` makes the fixtures.

mod database;
mod spool;
mod wire;

use std::fs;
use std::path::{Path, PathBuf};

use fabricwatch::{Role, Settings};
use fabricwatch_core::model::Time;
use fabricwatch_tests::{ADMIN_TOKEN, Client, Embedded};
use serde_json::Value;
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/released/0.1.0").join(name)
}

fn json_fixture(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap()
}

fn time_of(text: &Value) -> Time {
    serde_json::from_value(text.clone()).unwrap()
}

/// A server with a new database.
struct Fresh {
    api: Client,
    server: Embedded,
    _folder: TempDir,
}

impl Fresh {
    fn at(now: Time) -> Fresh {
        let folder = TempDir::new().unwrap();
        let database = format!("sqlite://{}/fabricwatch.db", folder.path().display());
        let settings = Settings { database, tokens: vec![(Role::Admin, ADMIN_TOKEN.into())], ..Settings::default() };
        let server = Embedded::start(settings, now);
        Fresh { api: Client::new(&server.url, ADMIN_TOKEN), server, _folder: folder }
    }

    fn upload(&self, upload: &Value) -> Value {
        let receipt = self.api.post("/ingest", &upload.to_string());
        self.server.run_due_tasks();
        receipt
    }
}
