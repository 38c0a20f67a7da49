//! A real VictoriaMetrics that ends with its test.

use std::net::TcpListener;
use std::process::Command;

use tempfile::TempDir;

use crate::{Client, Process, wait_until};

pub struct VictoriaMetrics {
    pub process: Process,
    pub url: String,
    port: u16,
    dir: TempDir,
}

impl VictoriaMetrics {
    pub fn start() -> VictoriaMetrics {
        // Below the ports that the kernel hands out, so that no other test takes it while the store is down.
        let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = std::iter::repeat_with(|| fastrand::u16(20_000..30_000)).find(is_free).unwrap();
        let dir = TempDir::new().unwrap();
        VictoriaMetrics { process: serve(&dir, port), url: format!("http://127.0.0.1:{port}"), port, dir }
    }

    pub fn restart(&mut self) {
        self.process.kill();
        self.process = serve(&self.dir, self.port);
    }

    /// It would take some seconds by itself.
    pub fn show_what_was_written(&self) {
        Client::new(&self.url, "").request("GET", "/internal/force_flush", &[], b"").unwrap();
    }
}

fn serve(dir: &TempDir, port: u16) -> Process {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/victoria-metrics"));
    let mut process = Process::spawn(script.arg("serve").arg(dir.path()).arg(port.to_string()));
    process.wait_for_line("starting http server");
    wait_until("VictoriaMetrics", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    process
}
