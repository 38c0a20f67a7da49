//! One question to RAS. What answers is a user's program, so its time and its length are limited.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use fabricwatch_core::collectives::ras::{self, Report, TextReader};

/// How long RAS waits for ranks that do not answer. It does so twice.
const RAS_TIMEOUT_SECONDS: u64 = 5;
const DEADLINE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: u64 = 8 << 20;

/// JSON names every rank, but needs NCCL 2.28.7, and that of a very large job is too long. Text names those that stand
/// out.
pub fn ask(address: SocketAddr) -> io::Result<Report> {
    let json = answer(address, Some("SET FORMAT json"))?.and_then(|text| ras::read_json(&text).ok()?.pop());
    if let Some(report) = json {
        return Ok(report);
    }
    let (text, mut reader) = (answer(address, None)?.unwrap_or_default(), TextReader::default());
    for line in String::from_utf8_lossy(&text).lines() {
        reader.read(&Vec::from_iter(line.split_whitespace()).join(" "));
    }
    reader.finish().pop().ok_or_else(|| io::Error::other("what it sent is no RAS report"))
}

/// `None` if RAS refuses the `setting`.
fn answer(address: SocketAddr, setting: Option<&str>) -> io::Result<Option<Vec<u8>>> {
    let stream = TcpStream::connect_timeout(&address, DEADLINE)?;
    let mut answers = BufReader::new(Timed(&stream, Instant::now() + DEADLINE).take(MAX_ANSWER_BYTES));
    for command in [&*format!("TIMEOUT {RAS_TIMEOUT_SECONDS}")].into_iter().chain(setting) {
        (&stream).write_all(format!("{command}\n").as_bytes())?;
        let mut reply = Vec::new();
        answers.read_until(b'\n', &mut reply)?;
        if reply.trim_ascii() != b"OK" {
            return Ok(None);
        }
    }
    (&stream).write_all(b"VERBOSE STATUS\n")?;
    let mut text = Vec::new();
    answers.read_to_end(&mut text).map(|_| Some(text))
}

/// Reads until a deadline, however slowly the bytes come.
struct Timed<'a>(&'a TcpStream, Instant);

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.1.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        self.0.set_read_timeout(Some(left))?;
        self.0.read(buffer)
    }
}
