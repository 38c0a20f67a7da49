//! Reduces a job's output to excerpts on the local host, and sends only those.

use std::io;
use std::io::Read;

use fabricwatch_core::collectives::LineUp;
use fabricwatch_core::logs::{Excerpter, LogExcerpts};
use fabricwatch_core::model::{Job, Time};
use fabricwatch_core::text::{Chunks, Content, IS_BINARY};
use fabricwatch_store::EarlierOutput;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::client::{Client, job_path};

/// A small packed file must not keep an epilog busy for hours.
const MAX_UNPACKED_BYTES: u64 = 16 << 30;

/// Reads `input` to its end, packed or UTF-16 too. The result is at most about 12 MiB, and can be saved as JSON. If the
/// input fails or is no text, `unread` says why, and the excerpts of what came before are kept.
pub fn excerpts(input: impl Read + Send) -> LogExcerpts {
    excerpts_after(None, None, input)
}

/// As [`excerpts`], less what the file held `earlier` if it still begins with that. `modified` is the file's time.
pub fn excerpts_after(earlier: Option<&EarlierOutput>, modified: Option<Time>, input: impl Read + Send) -> LogExcerpts {
    let (mut chunks, mut excerpter) = (Chunks::new(input, MAX_UNPACKED_BYTES), Excerpter::default());
    let (mut left, mut digest) = (earlier.map_or(0, |earlier| earlier.length), Sha256::new());
    let mut unchecked = earlier;
    let is_same = |earlier: &EarlierOutput, digest: &Sha256| hex::encode(digest.clone().finalize()) == earlier.sha256;
    for chunk in &mut chunks {
        let (old, new) = chunk.split_at(left.min(chunk.len() as u64) as usize);
        left -= old.len() as u64;
        digest.update(old);
        excerpter.feed(old);
        if unchecked.take_if(|_| !new.is_empty()).is_some_and(|earlier| is_same(earlier, &digest)) {
            excerpter.discard();
        }
        excerpter.feed(new);
    }
    // The file did not grow. Discard it only if it is unmodified: the job may have truncated it and printed the same
    // again.
    if unchecked.is_some_and(|earlier| modified.is_some() && modified == earlier.modified && is_same(earlier, &digest))
    {
        excerpter.discard();
    }
    match chunks.content {
        Content::Binary => LogExcerpts { unread: Some(format!("it {IS_BINARY}")), ..LogExcerpts::default() },
        _ => excerpter.finish_with(chunks.error),
    }
}

/// Describes what a file holds before a job appends to it.
pub fn measure(source: String, modified: Option<Time>, input: impl Read + Send) -> io::Result<EarlierOutput> {
    let (mut chunks, mut length, mut digest) = (Chunks::new(input, MAX_UNPACKED_BYTES), 0, Sha256::new());
    for chunk in &mut chunks {
        length += chunk.len() as u64;
        digest.update(chunk);
    }
    let sha256 = hex::encode(digest.finalize());
    chunks.error.map_or(Ok(EarlierOutput { source, length, sha256, modified }), Err)
}

/// `job` is the server's answer to the job's report, and `source` names the file. A repeat counts once.
pub fn send(client: &Client, job: &Job, source: &str, excerpts: &LogExcerpts) -> anyhow::Result<()> {
    let request = request(client, Method::POST, job, "excerpts").query(&[("source", source)]);
    client.send::<Value>(request.json(excerpts)).map(drop)
}

pub fn send_line_up(client: &Client, job: &Job, line_up: &LineUp) -> anyhow::Result<()> {
    client.send::<Value>(request(client, Method::PUT, job, "line-up").json(line_up)).map(drop)
}

/// Builds a request for a route under this attempt of the job.
pub fn request(client: &Client, method: Method, job: &Job, route: &str) -> RequestBuilder {
    let path = job_path(&job.id, &format!("/{route}"));
    client.request(method, &path).query(&[("cluster", &job.cluster), ("attempt", &job.attempt.to_string())])
}
