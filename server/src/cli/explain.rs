//! `fabricwatch explain`: what a status, event, vendor code or counter means.

use std::path::{Path, PathBuf};

use anyhow::bail;
use fabricwatch_core::explain::{self, Explanation};
use fabricwatch_core::model::Counter;

use super::diagnose;
use super::output::{self, BOLD, Line, PLAIN, Screen};

const EXAMPLES: &str = "try 12, \"event 3\", IBV_WC_REM_ACCESS_ERR, 0x81 or symbol_error";

#[derive(clap::Args)]
pub struct Args {
    /// A name or number, such as 12, "event 3", IBV_WC_REM_ACCESS_ERR, 0x81 or symbol_error; or a job's output
    #[arg(value_name = "TERM|FILE", required = true)]
    words: Vec<PathBuf>,
    #[command(flatten)]
    options: diagnose::Options,
}

pub fn run(Args { words, options }: &Args) -> anyhow::Result<()> {
    let term = words.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let is_path = term.contains('/');
    // A counter's file in sysfs is no log.
    let counter = term.rsplit('/').next().filter(|name| term.contains("counters") && Counter::named(name).is_some());
    let found = counter.or((!is_path).then_some(&term)).map_or(Vec::new(), explain::look_up);
    if !found.is_empty() {
        return if options.json { output::print_json(&found) } else { output::print(&lines(&found)) };
    }
    if is_path || words.iter().any(|word| word == Path::new("-") || word.exists()) {
        return diagnose::diagnose(words, options);
    }
    let near = explain::suggestions(&term);
    let hint = if near.is_empty() { EXAMPLES.to_owned() } else { format!("did you mean {}?", near.join(", ")) };
    let term: String = term.chars().take(80).collect();
    bail!("{term:?} is not a file, nor a known status, event, vendor code or counter: {hint}")
}

fn lines(found: &[Explanation]) -> Vec<Line> {
    let screen = Screen::of_stdout();
    let describe = |explanation: &Explanation| {
        let (verdict, who) = (explanation.points_to, explanation.who_acts);
        let pointer = format!("{}. Who acts: {who}.", verdict.as_str().replace('_', " "));
        [
            screen.paragraph(BOLD, "", &explanation.title()),
            screen.paragraph(PLAIN, "  ", &explanation.meaning),
            screen.paragraph(output::style_of(verdict), "  By itself: ", &pointer),
            screen.paragraph(PLAIN, "  What to do: ", &explanation.advice),
        ]
        .concat()
    };
    found.iter().map(describe).collect::<Vec<_>>().join(&Line::default())
}
