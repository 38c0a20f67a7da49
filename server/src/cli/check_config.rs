//! `fabricwatch check-config`

use std::path::PathBuf;

use super::output::{self, Line, PLAIN};
use crate::settings::Config;

#[derive(clap::Args)]
pub struct Args {
    /// The file that is given to serve --config
    #[arg(value_name = "FILE", env = "FABRICWATCH_CONFIG")]
    file: PathBuf,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    Config::load(&args.file)?;
    output::print(&[Line::new(PLAIN, &format!("{}: no fault found", args.file.display()))])
}
