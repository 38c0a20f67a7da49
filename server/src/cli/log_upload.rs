//! Reduces a job's output to excerpts where it lies, and sends only those.

use std::io::Read;

use fabricwatch_core::logs::Excerpter;
use fabricwatch_core::model::{Job, LogExcerpts};
use fabricwatch_core::text::{Chunks, Content, IS_BINARY};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::Value;

use super::client::Client;

/// A small packed file must not keep an epilog busy for hours.
const MAX_UNPACKED_BYTES: u64 = 16 << 30;

/// Reads `input` to its end, packed or UTF-16 too. The result is at most about 6 MiB, and can be saved as JSON. If the
/// input fails or is no text, `unread` says why, and the excerpts of what came before are kept.
pub fn excerpts(input: impl Read + Send) -> LogExcerpts {
    let (mut chunks, mut excerpter) = (Chunks::new(input, MAX_UNPACKED_BYTES), Excerpter::default());
    chunks.by_ref().for_each(|chunk| excerpter.feed(&chunk));
    match chunks.content {
        Content::Binary => LogExcerpts { unread: Some(format!("it {IS_BINARY}")), ..LogExcerpts::default() },
        _ => excerpter.finish_with(chunks.error),
    }
}

/// `job` is the server's answer to the job's report, and `source` names the file. A repeat counts once.
pub fn send(client: &Client, job: &Job, source: &str, excerpts: &LogExcerpts) -> anyhow::Result<()> {
    let path = format!("/api/v1/jobs/{}/excerpts", utf8_percent_encode(&job.id, NON_ALPHANUMERIC));
    let query = [("cluster", job.cluster.as_str()), ("attempt", &job.attempt.to_string()), ("source", source)];
    client.send::<Value>(client.request(Method::POST, &path).query(&query).json(excerpts)).map(drop)
}
