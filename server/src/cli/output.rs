//! Formats text for a terminal or a ticket, and writes it to standard output.

mod table;

use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use fabricwatch_core::model::{Health, Time, Verdict};
use serde::Serialize;
pub use table::Table;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

pub fn style_of(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Fabric | Verdict::Node => AnsiColor::Red,
        Verdict::Configuration | Verdict::Application => AnsiColor::Magenta,
        Verdict::Inconclusive => AnsiColor::Yellow,
        Verdict::NoFaultFound => AnsiColor::Green,
    };
    colour.on_default().bold()
}

pub fn style_of_health(health: Health) -> Style {
    match health {
        Health::Down => AnsiColor::Red.on_default().bold(),
        Health::Degraded => AnsiColor::Yellow.on_default().bold(),
        Health::Unobserved => DIM,
        Health::Ok => PLAIN,
    }
}

/// Formats a time to the minute, in the local zone, which is also the zone of times that users type.
pub fn local_time(time: Time) -> String {
    jiff::tz::TimeZone::system().to_datetime(time.timestamp()).strftime("%F %R").to_string()
}

#[derive(Clone, Copy)]
pub struct Screen {
    pub columns: usize,
    pub rows: usize,
}

impl Screen {
    /// The size assumed for a pipe or a file.
    const ASSUMED: Screen = Screen { columns: 120, rows: 40 };

    pub fn of_stdout() -> Screen {
        terminal_size::terminal_size_of(std::io::stdout()).map_or(Screen::ASSUMED, |(columns, rows)| Screen {
            columns: usize::from(columns.0).clamp(40, Screen::ASSUMED.columns),
            // The shell's prompt takes the last row.
            rows: usize::from(rows.0).max(12) - 1,
        })
    }

    pub fn paragraph(self, style: Style, lead: &str, text: &str) -> Vec<Line> {
        let indent = " ".repeat(lead.len());
        let options = textwrap::Options::new(self.columns).initial_indent(lead).subsequent_indent(&indent);
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(&printable(text), options).iter().map(|text| Line::new(style, text)).collect()
    }

    /// How many rows these lines take, counting those that the terminal wraps.
    pub fn rows_of(self, lines: &[Line]) -> usize {
        lines.iter().map(|line| line.text.chars().count().div_ceil(self.columns).max(1)).sum()
    }
}

/// A line with no control characters, so that a log or a file name cannot inject terminal escapes.
#[derive(Clone, Default)]
pub struct Line {
    style: Style,
    text: String,
}

impl Line {
    pub fn new(style: Style, text: &str) -> Line {
        Line { style, text: printable(text) }
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

pub fn printable(text: &str) -> String {
    text.chars().filter(|c| !is_steering(*c)).collect()
}

/// Whether this is a control character or a direction mark, which can make one command look like another.
fn is_steering(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Styles are dropped where standard output is no terminal, or `NO_COLOR` is set.
pub fn print(lines: &[Line]) -> anyhow::Result<()> {
    write(&lines.iter().map(|Line { style, text }| format!("{style}{text}{style:#}\n")).collect::<String>())
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut json = String::new();
    // JSON itself escapes only the controls below a space.
    for c in serde_json::to_string_pretty(value)?.chars() {
        if c > ' ' && is_steering(c) { json += &format!("\\u{:04x}", u32::from(c)) } else { json.push(c) }
    }
    write(&(json + "\n"))
}

pub fn write(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        // The reader, such as `head`, has closed the pipe. That is not an error.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn complain(message: &str) {
    _ = writeln!(std::io::stderr(), "fabricwatch: {}", printable(message));
}

/// For the commands that run as services.
pub fn log_to_stderr() {
    // Reporting a failure to write the log, as on a full disk, would panic, so turn that off.
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
}
