//! Asks a server what it saw of a log's hosts.

use anyhow::{Context, ensure};
use fabricwatch_core::collectives::LineUp;
use fabricwatch_core::logs::Excerpts;
use fabricwatch_core::model::{Hostlist, Time};
use fabricwatch_core::verdict::Diagnosis;
use reqwest::{Method, Url};

use crate::cli::client::{Access, Client, server_url, time};
use crate::services::jobs::loose_log;
use crate::services::jobs::loose_log::{Circumstances, LooseLog};

#[derive(clap::Args)]
#[group(id = "remote")]
#[command(next_help_heading = "With a server")]
pub struct Args {
    /// Add what this server saw of the log's hosts. It gets only excerpts and stores nothing; its read token is taken
    /// from FABRICWATCH_TOKEN
    #[arg(long, value_name = "URL", value_parser = server_url)]
    server: Option<Url>,
    #[command(flatten)]
    access: Access,
    /// When the job failed, if the log has no timestamps: "2026-01-31 02:15" (local), RFC 3339, or "3h ago"
    /// [default: when the file was last written]
    #[arg(long, value_name = "TIME", requires = "server", value_parser = time)]
    at: Option<Time>,
    /// When the job started [default: an hour before it failed]
    #[arg(long, value_name = "TIME", requires = "server", value_parser = time)]
    since: Option<Time>,
    /// All of the job's hosts, such as n[01-04] [default: those that the log names]
    #[arg(long, value_name = "HOSTLIST", requires = "server")]
    nodes: Option<Hostlist>,
}

pub struct Server<'a> {
    args: &'a Args,
    client: Client,
}

impl Args {
    /// Validates the server options. Call it before reading a long log.
    pub fn server(&self) -> anyhow::Result<Option<Server<'_>>> {
        let Some(url) = &self.server else { return Ok(None) };
        let client = Client::new(url, &self.access, "read")?;
        ensure!(self.since.zip(self.at).is_none_or(|(since, at)| since <= at), "--since is later than --at");
        Ok(Some(Server { args: self, client }))
    }
}

impl Server<'_> {
    pub fn ask(&self, excerpts: Excerpts, line_ups: Vec<LineUp>, written: Option<Time>) -> anyhow::Result<Diagnosis> {
        let Args { at, since, ref nodes, .. } = *self.args;
        let loose_log =
            LooseLog { excerpts, line_ups, circumstances: Circumstances { at, since, written, nodes: nodes.clone() } };
        let request = self.client.request(Method::POST, loose_log::PATH).json(&loose_log);
        self.client.send(request).with_context(|| format!("{} gave no diagnosis", self.client.origin()))
    }
}
