//! A line that is one JSON object, from Docker, journald or a logger.

use serde_json::{Map, Value};

use super::prefix::{Label, Level, zoned_time};

const MESSAGE: [&str; 7] = ["log", "message", "msg", "MESSAGE", "textPayload", "event", "text"];
/// What a logger attaches to its message.
const ATTACHED: [&str; 8] =
    ["error", "err", "exc_info", "exception", "traceback", "stack_trace", "stacktrace", "stack"];
const LEVEL: [&str; 5] = ["level", "levelname", "severity", "lvl", "log.level"];
const TIME: [&str; 5] = ["time", "timestamp", "@timestamp", "ts", "asctime"];
const HOST: [&str; 3] = ["hostname", "host", "_HOSTNAME"];
const RANK: [&str; 2] = ["global_rank", "rank"];

pub struct Record {
    /// What the process printed. It lacks a line end only where Docker cut a long line.
    pub text: String,
    fields: Map<String, Value>,
}

/// A quick test, before the cost of taking prefixes off.
pub fn may_be_json(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(b"}") && memchr::memchr(b'"', line).is_some()
}

/// `None` unless `line` is an object with a message in it.
pub fn read(line: &[u8]) -> Option<Record> {
    let line = Some(line.trim_ascii()).filter(|line| line.starts_with(b"{"))?;
    let fields: Map<String, Value> = serde_json::from_slice(line).ok()?;
    let mut text = first(&fields, &MESSAGE)?.to_owned();
    let is_dockers = fields.contains_key("log") && fields.contains_key("stream");
    for attached in ATTACHED.iter().filter_map(|key| fields.get(*key)?.as_str()) {
        text += if attached.contains('\n') { "\n" } else { ": " };
        text += attached;
    }
    if !is_dockers && !text.ends_with('\n') {
        text.push('\n');
    }
    Some(Record { text, fields })
}

impl Record {
    pub fn label(&self, outer: Label) -> Label {
        let rank = RANK.iter().find_map(|key| self.fields.get(*key)?.as_u64()?.try_into().ok());
        Label {
            level: first(&self.fields, &LEVEL).and_then(Level::named).or(outer.level),
            time: first(&self.fields, &TIME).and_then(zoned_time).or(outer.time),
            host: first(&self.fields, &HOST).filter(|host| is_host(host)).map(str::to_owned).or(outer.host),
            rank: rank.or(outer.rank),
            ..outer
        }
    }
}

fn first<'a>(fields: &'a Map<String, Value>, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| fields.get(*key)?.as_str())
}

fn is_host(name: &str) -> bool {
    (1..256).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
