//! What ibdiagnet's files say of their run: when it was and, in its log, whether routing is adaptive.

use std::sync::LazyLock;

use regex::Regex;

use super::{ImportError, pattern};
use crate::model::Time;
use crate::topology::NodeId;

/// A line near the top of the log, and of what ibdiagnet prints.
pub(crate) const LOG_SIGN: &str = r#"(?:Running version: +"IBDIAGNET|Load Plugins from:|-I- Start Fabric Discover)"#;

static STARTED: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"([0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8})(?: [^ \n]+)? ([+-][0-9]{4})";
    pattern(&format!(r#"(?:Running timestamp *: *|IBIS [^\n]*[,;\t]"?){time}"#))
});
static ADAPTIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(?:Adaptive Routing|Hashe?d? Based Forwarding) is enabled on ([0-9]+) switch"));
static MANAGER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^Master SM: .*?GUID=(0x[0-9a-fA-F]+)"));

/// When the run began that wrote this file. One folder can hold the files of several runs.
pub fn run_time(text: &str) -> Option<Time> {
    let found = STARTED.captures(&text[..text.floor_char_boundary(64 << 10)])?;
    format!("{}{}", &found[1], &found[2]).parse().ok()
}

/// The subnet manager's port, and whether any switch of its subnet routes adaptively. The log names no switches.
pub(super) fn read_log(text: &str) -> Result<(NodeId, bool), ImportError> {
    let is_adaptive = ADAPTIVE.captures_iter(text).map(|found| &found[1] != "0").max();
    let manager = MANAGER.captures(text).and_then(|found| found[1].parse().ok());
    manager.zip(is_adaptive).ok_or(ImportError::LogWithoutRouting)
}
