//! Streaming gRPC calls on one HTTP/2 connection.
//!
//! A full client needs an async runtime, whose tables every node's agent would then hold in memory.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use anyhow::{Context, anyhow, bail, ensure};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const CONTINUATION: u8 = 9;
pub const END_STREAM: u8 = 1;
const ACK: u8 = 1;
pub const END_HEADERS: u8 = 4;
const PADDED: u8 = 8;
const PRIORITY: u8 = 32;
const WINDOW: u32 = 4 << 20;
const LONGEST_FRAME: usize = 16 << 10;
const LONGEST_HEADERS: usize = 64 << 10;
const LONGEST_MESSAGE: usize = 16 << 20;

pub struct Connection<S> {
    socket: S,
    headers: loona_hpack::Decoder<'static>,
    /// The open calls by their stream's id, each with the start of its next message.
    calls: BTreeMap<u32, Vec<u8>>,
    /// The bytes that each stream has taken of its window. The whole connection's are under 0.
    taken: BTreeMap<u32, u32>,
}

pub enum Event {
    Messages(Vec<Vec<u8>>),
    /// A call has ended, with this gRPC status if it has one.
    Ended(Option<u32>),
}

impl<S: Read + Write> Connection<S> {
    /// Calls the method that `headers` name once for each request. The calls stay open for answers.
    pub fn open(mut socket: S, headers: &[(&str, &str)], requests: &[Vec<u8>]) -> anyhow::Result<Connection<S>> {
        let no_push_and_window = [&[0, 2, 0, 0, 0, 0, 0, 4][..], &WINDOW.to_be_bytes()].concat();
        let mut bytes =
            [PREFACE, &frame(SETTINGS, 0, 0, &no_push_and_window), &frame(WINDOW_UPDATE, 0, 0, &WINDOW.to_be_bytes())]
                .concat();
        let (block, mut calls) = (header_block(headers), BTreeMap::new());
        ensure!(block.len() <= LONGEST_FRAME, "the gNMI user and password are too long");
        for (stream, request) in (1..).step_by(2).zip(requests) {
            bytes.extend(frame(HEADERS, END_HEADERS, stream, &block));
            bytes.extend(frame(DATA, 0, stream, &message(request)));
            calls.insert(stream, Vec::new());
        }
        socket.write_all(&bytes).and_then(|()| socket.flush())?;
        let mut headers = loona_hpack::Decoder::new();
        headers.set_max_allowed_table_size(4096);
        Ok(Connection { socket, headers, calls, taken: BTreeMap::new() })
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn next_event(&mut self) -> anyhow::Result<Event> {
        loop {
            let (kind, flags, stream, payload) = self.read_frame()?;
            let (mut has_ended, mut status) = (kind == RST_STREAM || kind <= HEADERS && flags & END_STREAM != 0, None);
            match kind {
                DATA => {
                    [0, stream].into_iter().try_for_each(|stream| self.widen_window(stream, payload.len() as u32))?;
                    let messages = self.messages(stream, content(flags & PADDED, &payload)?)?;
                    if !messages.is_empty() {
                        self.calls.retain(|call, _| !has_ended || *call != stream);
                        return Ok(Event::Messages(messages));
                    }
                }
                HEADERS => status = self.status(flags, &payload)?,
                SETTINGS if flags & ACK == 0 => self.send(&frame(SETTINGS, ACK, 0, &[]))?,
                PING if flags & ACK == 0 => self.send(&frame(PING, ACK, 0, &payload))?,
                GOAWAY => bail!("it closed the connection"),
                _ => {}
            }
            has_ended |= status.is_some();
            if has_ended && self.calls.remove(&stream).is_some() {
                return Ok(Event::Ended(status));
            }
        }
    }

    fn send(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        Ok(self.socket.write_all(bytes).and_then(|()| self.socket.flush())?)
    }

    fn read_frame(&mut self) -> anyhow::Result<(u8, u8, u32, Vec<u8>)> {
        let mut head = [0; 9];
        self.socket.read_exact(&mut head)?;
        let length = u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize;
        ensure!(length <= LONGEST_FRAME, "it does not speak HTTP/2 on that port");
        let mut payload = vec![0; length];
        self.socket.read_exact(&mut payload)?;
        Ok((head[3], head[4], u32::from_be_bytes([head[5] & 0x7f, head[6], head[7], head[8]]), payload))
    }

    fn widen_window(&mut self, stream: u32, length: u32) -> anyhow::Result<()> {
        if stream != 0 && !self.calls.contains_key(&stream) {
            return Ok(());
        }
        let taken = self.taken.entry(stream).or_default();
        *taken += length;
        if *taken < WINDOW / 4 {
            return Ok(());
        }
        let more = std::mem::take(taken);
        self.send(&frame(WINDOW_UPDATE, 0, stream, &more.to_be_bytes()))
    }

    fn messages(&mut self, stream: u32, data: &[u8]) -> anyhow::Result<Vec<Vec<u8>>> {
        let (mut messages, Some(held)) = (Vec::new(), self.calls.get_mut(&stream)) else { return Ok(Vec::new()) };
        held.extend(data);
        while let Some(&[is_compressed, a, b, c, d]) = held.first_chunk() {
            let length = u32::from_be_bytes([a, b, c, d]) as usize;
            ensure!(is_compressed == 0, "it compresses its messages unasked");
            ensure!(length <= LONGEST_MESSAGE, "it sent a message of over {} MiB", LONGEST_MESSAGE >> 20);
            if held.len() < 5 + length {
                break;
            }
            messages.push(held.drain(..5 + length).skip(5).collect());
        }
        Ok(messages)
    }

    /// The status's text is not read, since a switch may quote the request's password in it.
    fn status(&mut self, mut flags: u8, payload: &[u8]) -> anyhow::Result<Option<u32>> {
        let mut block = content(flags, payload)?.to_vec();
        while flags & END_HEADERS == 0 {
            let (kind, next_flags, _, more) = self.read_frame()?;
            ensure!(kind == CONTINUATION && block.len() < LONGEST_HEADERS, "its headers do not end");
            block.extend(more);
            flags = next_flags;
        }
        let headers = self.headers.decode(&block).map_err(|_| anyhow!("its headers cannot be decoded"))?;
        let status = headers.iter().find(|(name, _)| name == b"grpc-status");
        Ok(status.and_then(|(_, value)| str::from_utf8(value).ok()?.parse().ok()))
    }
}

/// A frame's payload without its padding and priority.
fn content(flags: u8, payload: &[u8]) -> anyhow::Result<&[u8]> {
    let (is_padded, has_priority) = (flags & PADDED != 0, flags & PRIORITY != 0);
    let padding = payload.first().filter(|_| is_padded).map_or(0, |length| usize::from(*length));
    let start = usize::from(is_padded) + 5 * usize::from(has_priority);
    payload.get(start..payload.len().saturating_sub(padding)).context("a frame is shorter than its padding")
}

pub fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

pub fn message(bytes: &[u8]) -> Vec<u8> {
    [&[0][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Each header is a literal that is never indexed, as a password should be.
pub fn header_block(headers: &[(&str, &str)]) -> Vec<u8> {
    let text = |text: &str| [loona_hpack::encoder::encode_integer(text.len(), 7), text.into()].concat();
    headers.iter().flat_map(|(name, value)| [vec![0x10], text(name), text(value)].concat()).collect()
}
