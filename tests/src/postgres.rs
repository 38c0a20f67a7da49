//! A real PostgreSQL cluster that ends with its test.

use std::process::Command;

use tempfile::TempDir;

pub struct Postgres {
    dir: TempDir,
}

impl Postgres {
    /// The cluster asks for none, but it is in the URL, to be looked for in logs.
    pub const PASSWORD: &str = "password-for-the-tests";

    pub fn start() -> Postgres {
        let postgres = Postgres { dir: TempDir::new().unwrap() };
        postgres.resume();
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://fabricwatch:{}@localhost/postgres?host={}", Postgres::PASSWORD, self.dir.path().display())
    }

    /// The folder of its socket.
    pub fn folder(&self) -> &std::path::Path {
        self.dir.path()
    }

    pub fn crash(&self) {
        assert!(self.control("stop"));
    }

    pub fn resume(&self) {
        assert!(self.control("start"), "cannot start PostgreSQL: run scripts/install test");
    }

    pub fn query(&self, sql: &str) -> String {
        let output = Command::new("psql").args(["-XAtc", sql, &self.url()]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn control(&self, action: &str) -> bool {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/postgres"));
        script.arg(action).arg(self.dir.path()).status().unwrap().success()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.control("stop");
    }
}
