//! `fabricwatch backup`

use std::path::PathBuf;

use super::database::Database;
use super::output;

#[derive(clap::Args)]
pub struct Args {
    /// The new file to write. It is a SQLite database, whichever kind it is a copy of
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    tokio::runtime::Runtime::new()?.block_on(fabricwatch_store::back_up(&args.database.url()?, &args.file))?;
    let size = bytesize::ByteSize(std::fs::metadata(&args.file)?.len());
    output::write(&format!("Wrote {} ({size}).\n", args.file.display()))
}
