//! `fabricwatch why`

use std::path::PathBuf;

use anyhow::Context;
use reqwest::Method;
use serde_json::Value;

use super::client::{ServerOption, job_path};
use super::output::{self, BOLD, Line, PLAIN};

#[derive(clap::Args)]
#[command(
    after_help = "With no token, MUNGE proves who you are, as it does for Slurm's commands. You see only your own jobs."
)]
pub struct Args {
    /// The job's id, such as 88123, 88123_4 or team:train
    job: String,
    /// For a server that several clusters share
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// [default: the latest]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Print JSON, as the API gives it
    #[arg(long)]
    json: bool,
    /// MUNGE's socket, if it is not the usual one
    #[arg(long, value_name = "PATH", env = "FABRICWATCH_MUNGE_SOCKET")]
    munge_socket: Option<PathBuf>,
    #[command(flatten)]
    server: ServerOption,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let client = args.server.client_of_user(args.munge_socket.as_deref())?;
    let path = job_path(&args.job, "/answer");
    let request =
        client.request(Method::GET, &path).query(&[("cluster", &args.cluster)]).query(&[("attempt", args.attempt)]);
    let answer: Value = client.send(request).with_context(|| client.origin())?;
    if args.json {
        return output::print_json(&answer);
    }
    let is_answer = |line: &str| {
        ["was_it_your_program", "should_you_resubmit"]
            .iter()
            .any(|key| answer[key].as_str().is_some_and(|it| line.ends_with(it)))
    };
    let text = answer["text"].as_str().context("its answer is not that of a fabricwatch server")?;
    output::print(&Vec::from_iter(text.lines().map(|line| Line::new(if is_answer(line) { BOLD } else { PLAIN }, line))))
}
