//! The prefixes that launchers, log collectors and loggers put before a line, and what they tell.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{compile, parse};
use crate::model::Time;

#[derive(Clone, Default)]
pub struct Label {
    pub rank: Option<u32>,
    /// The rank is PyTorch's own, and beats one that counts within a process group.
    pub is_global: bool,
    pub host: Option<String>,
    pub uptime: Option<u32>,
    pub time: Option<Time>,
    /// A time with no zone, as if it were UTC.
    pub local_time: Option<Time>,
    pub level: Option<Level>,
    /// A container runtime cut the line here, and the next record goes on with it.
    pub is_partial: bool,
}

/// A logger's level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
    Error,
    /// Programs log at this level and go on.
    Critical,
    /// The logger ends the process.
    Fatal,
}

impl Level {
    /// Takes a level's name, or the letter that glog and others print for it.
    pub fn named(name: &str) -> Option<Level> {
        Some(match name.to_ascii_lowercase().as_str() {
            "t" | "trace" | "d" | "debug" | "i" | "info" | "n" | "notice" => Level::Info,
            "w" | "warn" | "warning" => Level::Warning,
            "e" | "err" | "error" | "severe" => Level::Error,
            "c" | "crit" | "critical" => Level::Critical,
            "f" | "x" | "fatal" | "panic" | "emerg" | "emergency" => Level::Fatal,
            _ => return None,
        })
    }
}

macro_rules! level {
    ($name:literal) => {
        concat!("(?<level_", $name, ">TRACE|DEBUG|INFO|NOTICE|WARNING|WARN|ERROR|SEVERE|CRITICAL|FATAL)")
    };
}

/// The start of a group's name says what it holds. A bare host must contain a digit, unlike a program's name.
const COLLECTORS: &str = r"
      >+ | (?:&gt;)+ | \#+\s | \|\x20
    | \[?(?<time>\d{4}[-/]\d\d[-/]\d\d[T_\x20]\d\d:\d\d:\d\d(?:[.,]\d+)?
        (?:Z | \x20?(?:UTC|GMT)[+-]\d\d?(?::?\d\d)? | \x20?[+-]\d\d:?\d\d | \x20(?:UTC|GMT))?)
        (?:(?:\x20[A-Z]{2,4}\d+)+\]|\])?:?                                                       # SGLang adds TP3
    | \[(?<date>[A-Z][a-z]{2}\x20[A-Z][a-z]{2}\x20+\d+\x20[\d:]{8}\x20\d{4})\]                     # dmesg -T
    | \[?(?:[A-Z][a-z]{2}\x20+){1,2}\d+\x20[\d:]{8}(?:\.\d+)?(?:\x20\d{4}\]|\x20\d{4}\x20|\x20)   # syslog, ts
    | \[?\d\d:\d\d:\d\d(?:\.\d+)?\]?\s
    | (?:(?<host_syslog>[\w.-]+)\x20)?kernel:
    | <\d> | \[\s*(?<uptime>\d{1,8})\.\d{6}\] | \[\s*\+\d+\.\d+\]                                  # dmesg
    | std(?:out|err)\x20(?:F|(?<partial>P))(?:\x20|$) | \[pod/[\w./-]+\] | [\w.-]+\x20+\|\x20       # containers
    | \([\w:.]+\x20(?:rank=\d+\x20)?pid=\d+[^)]*\)                                                 # Ray, vLLM
    | \[(?:default)?\d+\]: | \[rank(?<global>\d+)\]:                                               # PyTorch
    | \[(?<rank_hydra>\d+)\]\s
    | (?:P\d+\x20+)?(?<rank_srun>\d+):(?:\s|$)
    | (?<host_pdsh>[A-Za-z][A-Za-z.-]*\d[A-Za-z\d.-]*|\d+\.\d+\.\d+\.\d+)(?:\x20(?<rank_pals>\d+))?:\x20";

/// A level with nothing around it stays in the line, since it is often part of a message's own wording.
const LOGGERS: &str = concat!(
    r"(?<level_glog>[IWEF])\d{4}(?:\d{4})?\x20[\d:.]+\x20+\d+\x20\S+:\d+\]",
    r"| (?<level_tensorflow>[IWEF])\x20\S+\.(?:cc|h):\d+\]",
    r"| \[NeMo\x20(?<level_nemo>[DIWEC])\x20[^\]]*\]",
    concat!("|", level!("vllm"), r"\x20\d\d-\d\d\x20[\d:.]+\x20\[?[\w./]+:\d+\]"),
    concat!("|", level!("python"), r":[\w.]+:"),
    concat!(r"| -\x20(?:[\w.]+\x20-\x20)?", level!("dashes"), r"\x20-"),
    concat!(r"| \|\x20", level!("loguru"), r"\x20*\|\x20\S+:\d+\x20-"),
    concat!(r"| \[", level!("transformers"), r"\|[^\]]+\](?:\x20[\d-]+\x20[\d:,]+\x20>>)?"),
    concat!(r"| (?:\[[\w.]+\]\x20?)?\[", level!("brackets"), r"\](?:\x20-|\x20\[\S+:\d+[^\]]*\])"),
    r"| (?:\[[\w.-]+\]\x20)?\[(?<level_spdlog>trace|debug|info|warning|error|critical)\]\x20",
);

static PREFIX: LazyLock<Regex> = LazyLock::new(|| compile(&format!("^\\s*(?:{LOGGERS}\n|{COLLECTORS}\n)")));

/// Text that only looks like a prefix: a row of an mthca dump, the names of drivers, interfaces and Slurm's daemon,
/// and an exception whose module has a digit in its name.
static NO_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"^\s*(?:\[1\d\]\x20[0-9a-f]{8}\b | (?:python[\d.]+|mlx[45]|hfi1|nvidia-nvswitch\d+|(?:ib|eth|bond|nvme)\d+|en[ops]\d\w*):\x20 | slurmstepd-
               | [\w.]*(?:Error|Exception):)",
    )
});

/// The innermost prefix is nearest to the process, so its values override the others'.
pub fn strip<'a>(mut text: &'a [u8], label: &mut Label) -> &'a [u8] {
    // Most lines have no prefix, and failing is far cheaper without captures.
    while PREFIX.is_match(text) && !NO_PREFIX.is_match(text) {
        let Some(prefix) = PREFIX.captures(text) else { break };
        for (name, value) in PREFIX.capture_names().zip(prefix.iter()) {
            let Some((name, value)) = name.zip(value.map(|value| value.as_bytes())) else { continue };
            match name {
                "time" => {
                    let text = String::from_utf8_lossy(value);
                    label.time = zoned_time(&text).or(label.time);
                    label.local_time = zoned_time(&format!("{text}Z"));
                }
                "date" => {
                    let date = jiff::civil::DateTime::strptime("%b %e %T %Y", &value[4..]);
                    label.local_time =
                        date.and_then(|date| jiff::tz::Offset::UTC.to_timestamp(date)).ok().map(Time::from);
                }
                "uptime" => label.uptime = parse(value),
                "partial" => label.is_partial = true,
                _ if name.starts_with("level") => label.level = parse::<String>(value).and_then(|n| Level::named(&n)),
                _ if name.starts_with("host") => label.host = parse(value),
                _ => (label.rank, label.is_global) = (parse(value), name == "global"),
            }
        }
        text = &text[prefix.get_match().end()..];
    }
    text
}

/// `None` for a time with no zone.
pub fn zoned_time(text: &str) -> Option<Time> {
    let text = text.replace('/', "-").replace('_', "T").replace("GMT", "UTC");
    let rfc3339 = match text.split_once("UTC") {
        Some((time, "")) => format!("{}Z", time.trim_end()),
        Some((time, offset)) => {
            let (sign, digits) = offset.split_at_checked(1)?;
            let one_digit_hour = matches!(digits.as_bytes(), [_] | [_, b':', ..] | [_, _, _]);
            format!("{}{sign}{}{digits}", time.trim_end(), if one_digit_hour { "0" } else { "" })
        }
        None => text.replace(" +", "+").replace(" -", "-"),
    };
    rfc3339.parse().ok()
}
