//! How runtimes print a backtrace. Lines come here without a launcher's prefixes, and with single spaces.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::logs::clean::compile;
use crate::model::StackFrame;

const MAX_NAME: usize = 240;

pub enum Line {
    /// A backtrace begins.
    Opening {
        task: Option<u32>,
        is_bystander: bool,
    },
    /// An error handler names the function that failed.
    FailedCall {
        function: String,
        rank: Option<u32>,
    },
    StackFrame {
        frame: StackFrame,
        number: Option<u32>,
        is_outermost_first: bool,
    },
    /// gfortran gives a frame's source on a line of its own.
    Source(StackFrame),
}

const FRAME_FORMATS: &[&str] = &[
    // glibc's backtrace_symbols, as Open MPI, MVAPICH, MPICH and UCX without libbfd print it.
    r"^(?:\[?\x20?(?<number>\d+)[\]:]?\x20)? (?<object>[^\s()\[\]]+)
      (?:\((?:(?<function>[^\s()+]+)(?:\+0x\w+|\+0)?|\+(?<offset>0x[0-9a-f]+))?\))? \x20?\[0x[0-9a-f]+\]",
    // UCX with libbfd.
    r"^(?<number>\d+)\x20 0x[0-9a-f]+\x20 (?<function>.+?)\(\)\x20 (?<source>\S*):(?<line>\d+)$",
    // gfortran and gdb.
    r"^\#(?<number>\d+)\x20 (?:0x[0-9a-fA-F]+\x20in\x20)? (?<function>[^\s(]+) (?:\x20?\(.*?\))?
      (?:\x20at\x20(?<source>\S+):(?<line>\d+) | \x20from\x20(?<object>\S+))?$",
    // Intel Fortran.
    r"^(?<object>\S+)\x20 [0-9A-F]{8,16}\x20 (?<function>\S+)\x20 (?:(?<line>\d+)|Unknown)\x20 (?<source>\S+)$",
    // Python: a comma before "in" in a traceback, none from faulthandler, which prints the other way round.
    r#"^File\x20"(?<source>[^"]+)",\x20line\x20(?<line>\d+) (?<outermost_first>,)?\x20in\x20(?<function>\S+)"#,
    // PyTorch's C++ side.
    r"^frame\x20\#(?<number>\d+):\x20 (?<function>.+?)\x20\+\x20 0x\w+\x20\(0x\w+\x20in\x20(?<object>\S+)\)",
];

static FRAMES: LazyLock<Vec<Regex>> = LazyLock::new(|| FRAME_FORMATS.iter().copied().map(compile).collect());

static SOURCE: LazyLock<Regex> = LazyLock::new(|| compile(r"^at\x20(?<source>\S+):(?<line>\d+)$"));

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"=\x20[Bb]acktrace(?:\x20\(tid:\x20?(?<task>\d+))? | Backtrace\x20for\x20this | termination\.\x20Backtrace
        | most\x20recent\x20call | Process\x20received\x20signal | forrtl:\x20(?<stopped>error\x20\((?:78|69)\))?",
    )
});

static FAILED_CALL: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:\(rank\x20(?<rank>\d+)\x20in\x20comm\x200\):\x20)? (?:Fatal\x20error|An\x20error\x20occurred)\x20in\x20
          (?:P?MPI|internal)_(?<function>[A-Z]\w+)",
    )
});

/// Open MPI's `[host:pid]`, and MVAPICH's `[host:mpi_rank_3][print_backtrace]`.
static PROCESS: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^\[(?<host>[A-Za-z0-9][\w.-]*):(?:(?<task>\d+)|mpi_rank_(?<rank>\d+)\]\[\w+)\]\x20?"));

/// The process that printed a line, as far as the line says.
#[derive(Clone, Default, PartialEq)]
pub struct Process {
    pub host: Option<String>,
    pub task: Option<u32>,
    pub rank: Option<u32>,
}

/// Splits off the library's own prefix. Of two prefixes in a row, neither is known to own the rest.
pub fn process(line: &[u8]) -> Option<(Process, &[u8])> {
    let Some(prefix) = PROCESS.captures(line) else { return Some((Process::default(), line)) };
    let rest = &line[prefix.get_match().end()..];
    let process = Process { host: name(&prefix, "host"), task: number(&prefix, "task"), rank: number(&prefix, "rank") };
    (!PROCESS.is_match(rest)).then_some((process, rest))
}

pub fn read(line: &[u8]) -> Option<Line> {
    if let Some(found) = FRAMES.iter().find_map(|format| matched(format, line)) {
        let is_outermost_first = found.name("outermost_first").is_some();
        return Some(Line::StackFrame { frame: frame(&found), number: number(&found, "number"), is_outermost_first });
    }
    if let Some(found) = matched(&FAILED_CALL, line) {
        let function = format!("MPI_{}", name(&found, "function")?);
        return Some(Line::FailedCall { function, rank: number(&found, "rank") });
    }
    if let Some(found) = matched(&OPENING, line) {
        return Some(Line::Opening { task: number(&found, "task"), is_bystander: found.name("stopped").is_some() });
    }
    matched(&SOURCE, line).map(|found| Line::Source(frame(&found)))
}

/// Most tries fail, and failing is far cheaper without captures.
fn matched<'a>(format: &Regex, line: &'a [u8]) -> Option<Captures<'a>> {
    format.is_match(line).then(|| format.captures(line))?
}

fn frame(found: &Captures) -> StackFrame {
    StackFrame {
        function: name(found, "function"),
        source: name(found, "source"),
        line: number(found, "line").filter(|line| *line > 0),
        object: name(found, "object"),
        offset: name(found, "offset"),
    }
}

fn name(found: &Captures, group: &str) -> Option<String> {
    let text = String::from_utf8_lossy(found.name(group)?.as_bytes());
    let is_placeholder = matches!(&*text, "" | "??" | "???" | "Unknown" | "<unknown function>");
    (!is_placeholder).then(|| shorten(&text))
}

pub fn shorten(name: &str) -> String {
    name.chars().filter(|c| !c.is_control()).take(MAX_NAME).collect()
}

fn number(found: &Captures, group: &str) -> Option<u32> {
    str::from_utf8(found.name(group)?.as_bytes()).ok()?.parse().ok()
}
