//! A connection between the coordinator and one host. A result can drain a node, so each message is signed with the
//! agent token: users who can reach the port cannot forge one.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use aws_lc_rs::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;

const LONGEST_MESSAGE: usize = 4 << 20;
const TAG_BYTES: usize = 32;
/// Hosts are read in turn against one deadline. This is enough for an answer that has already arrived.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WRITE: Duration = Duration::from_secs(5);

pub struct Channel {
    pub stream: TcpStream,
    /// Made from the token and both sides' random numbers, so that no message is valid on another connection.
    key: hmac::Key,
    is_coordinator: bool,
    sent: u64,
    received: u64,
}

impl Channel {
    pub fn open(
        mut stream: TcpStream,
        secret: &str,
        is_coordinator: bool,
        deadline: Instant,
    ) -> anyhow::Result<Channel> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(LONGEST_WRITE))?;
        let (mut own, mut other) = ([0; 16], [0; 16]);
        getrandom::fill(&mut own).map_err(anyhow::Error::msg)?;
        stream.write_all(&own)?;
        fill(&mut stream, &mut other, deadline)?;
        let (first, second) = if is_coordinator { (own, other) } else { (other, own) };
        let of_token = hmac::Key::new(hmac::HMAC_SHA256, format!("fabricwatch linktest 1 {secret}").as_bytes());
        let key = hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&of_token, &[first, second].concat()).as_ref());
        Ok(Channel { stream, key, is_coordinator, sent: 0, received: 0 })
    }

    pub fn send(&mut self, message: &impl Serialize) -> anyhow::Result<()> {
        let body = serde_json::to_vec(message)?;
        let tag = hmac::sign(&self.key, &signed(self.is_coordinator, self.sent, &body));
        self.sent += 1;
        Ok(self.stream.write_all(&[&u32::try_from(body.len())?.to_be_bytes()[..], tag.as_ref(), &body].concat())?)
    }

    pub fn receive<T: DeserializeOwned>(&mut self, deadline: Instant) -> anyhow::Result<T> {
        let (mut length, deadline) = ([0; 4], deadline.max(Instant::now() + SHORTEST_WAIT));
        fill(&mut self.stream, &mut length, deadline)?;
        let length = u32::from_be_bytes(length) as usize;
        ensure!(length <= LONGEST_MESSAGE, "what answered is not a link test");
        let mut message = vec![0; TAG_BYTES + length];
        fill(&mut self.stream, &mut message, deadline)?;
        let (tag, body) = message.split_at(TAG_BYTES);
        let verified = hmac::verify(&self.key, &signed(!self.is_coordinator, self.received, body), tag);
        verified.ok().context("the hosts do not have the same agent token")?;
        self.received += 1;
        serde_json::from_slice(body).context("the hosts do not have the same release of fabricwatch-agent")
    }
}

fn signed(is_from_coordinator: bool, number: u64, body: &[u8]) -> Vec<u8> {
    [&[u8::from(is_from_coordinator)][..], &number.to_be_bytes(), body].concat()
}

fn fill(stream: &mut TcpStream, mut buffer: &mut [u8], deadline: Instant) -> anyhow::Result<()> {
    while !buffer.is_empty() {
        let left = deadline.saturating_duration_since(Instant::now());
        ensure!(!left.is_zero(), "no answer came in time");
        stream.set_read_timeout(Some(left))?;
        match stream.read(buffer) {
            Ok(0) => bail!("the connection was closed"),
            Ok(count) => buffer = &mut buffer[count..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
