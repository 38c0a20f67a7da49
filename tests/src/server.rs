//! The real `fabricwatch serve`, with a database of its own.

use tempfile::TempDir;

use crate::process::program_under;
use crate::{Client, Process, SmallDisk};

pub const ADMIN_TOKEN: &str = "admin-token-for-the-tests-0123456789";
pub const AGENT_TOKEN: &str = "agent-token-for-the-tests-0123456789";
pub const READ_TOKEN: &str = "read-token-for-the-tests-0123456789";

pub struct Server {
    pub process: Process,
    /// Such as `http://127.0.0.1:40123`.
    pub url: String,
    flags: Vec<String>,
    launcher: Vec<String>,
    dir: TempDir,
}

impl Server {
    pub fn start(flags: &[&str]) -> Server {
        Server::start_under(Vec::new(), flags)
    }

    /// Its database is that disk's `fabricwatch.db`.
    pub fn start_on(disk: &SmallDisk) -> Server {
        let database = format!("sqlite://{}/fabricwatch.db", disk.path_inside().display());
        Server::start_under(disk.launcher(), &["--database", &database])
    }

    /// `launcher` is a command that becomes the one named after it.
    pub fn start_under(launcher: Vec<String>, flags: &[&str]) -> Server {
        let (dir, flags) = (TempDir::new().unwrap(), flags.iter().map(|flag| flag.to_string()).collect::<Vec<_>>());
        let (process, url) = serve(&launcher, &dir, &flags);
        Server { process, url, flags, launcher, dir }
    }

    /// Kills it if it still runs, and starts it on the same database. The URL changes, since another test may have
    /// taken the port: a [`crate::Relay`] gives agents one that lasts.
    pub fn restart(&mut self) {
        self.process.kill();
        (self.process, self.url) = serve(&self.launcher, &self.dir, &self.flags);
    }

    /// With the admin's token.
    pub fn client(&self) -> Client {
        Client::new(&self.url, ADMIN_TOKEN)
    }
}

fn serve(launcher: &[String], dir: &TempDir, flags: &[String]) -> (Process, String) {
    let mut process = Process::spawn(
        program_under(launcher, "fabricwatch")
            .current_dir(dir)
            .args(["serve", "--listen", "127.0.0.1:0"])
            .args(flags)
            .env("FABRICWATCH_ADMIN_TOKEN", ADMIN_TOKEN)
            .env("FABRICWATCH_AGENT_TOKEN", AGENT_TOKEN)
            .env("FABRICWATCH_READ_TOKEN", READ_TOKEN),
    );
    let url = process.wait_for_line("listening on ");
    (process, url)
}
