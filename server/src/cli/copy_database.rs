//! `fabricwatch copy-database`

use super::output;

#[derive(clap::Args)]
pub struct Args {
    /// The SQLite database: sqlite://PATH. Stop its server first, or what that stores later stays behind
    from: String,
    /// An empty PostgreSQL database: postgres://USER@HOST/DATABASE. PGPASSWORD keeps a password out of the process list
    #[arg(env = "FABRICWATCH_DATABASE", hide_env_values = true)]
    to: String,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let counts = tokio::runtime::Runtime::new()?.block_on(fabricwatch_store::copy_database(&args.from, &args.to))?;
    let rows: usize = counts.iter().map(|(_, rows)| rows).sum();
    output::write(&format!("Copied {rows} rows of {} tables.\n", counts.len()))
}
