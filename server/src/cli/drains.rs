//! `fabricwatch drain`

use anyhow::Context;
use fabricwatch_core::fence::Drain;
use fabricwatch_core::model::Hostlist;
use reqwest::Method;
use serde_json::Value;

use super::listing::ListOptions;
use super::output::{self, BOLD, Line, PLAIN, Table};
use crate::services::fence::manual::NewDrain;

#[derive(clap::Args)]
#[command(after_help = "With no hosts or --end, it lists the drains. Changing them takes the admin token.")]
pub struct Args {
    /// Drain these hosts, or approve their held drains
    #[arg(value_name = "HOSTLIST")]
    hosts: Option<Hostlist>,
    /// The incident that it is for
    #[arg(long, value_name = "ID", requires = "hosts")]
    incident: Option<i64>,
    /// Why, for the scheduler's reason [default: the incident's summary]
    #[arg(long, value_name = "TEXT", requires = "hosts", allow_hyphen_values = true)]
    note: Option<String>,
    /// Resume this drain's host, or dismiss the drain if it has not been carried out
    #[arg(long, value_name = "ID", conflicts_with = "hosts")]
    end: Option<u64>,
    #[command(flatten)]
    list: ListOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.hosts.is_none() && args.end.is_none() {
        return args.list.print("drains", &(), table);
    }
    let client = args.list.server.client("admin")?;
    let request = match args.hosts {
        Some(hosts) => {
            let asked = NewDrain { hosts, incident: args.incident, note: args.note.unwrap_or_default() };
            client.request(Method::POST, "/api/v1/drains").json(&asked)
        }
        None => client.request(Method::DELETE, &format!("/api/v1/drains/{}", args.end.unwrap_or_default())),
    };
    let answer: Value = client.send(request).with_context(|| client.origin())?;
    if args.list.json {
        return output::print_json(&answer);
    }
    let drains = if args.end.is_some() { vec![answer].into() } else { answer["items"].clone() };
    output::print(&table(&serde_json::from_value::<Vec<Drain>>(drains)?))
}

fn table(drains: &[Drain]) -> Vec<Line> {
    let mut table = Table::new(["ID", "HOST", "STATE", "SINCE", "INCIDENT", "WHY"]);
    for Drain { id, host, state, changed, incident, reason, note, .. } in drains {
        let why = format!("{note} {}", reason.split_once(": ").map_or("", |(_, why)| why)).trim().to_owned();
        let incident = incident.map_or("-".into(), |id| id.to_string());
        let style = if state.is_out() { BOLD } else { PLAIN };
        table.row(
            style,
            [id.to_string(), host.clone(), state.as_str().into(), output::local_time(*changed), incident, why],
        );
    }
    table.lines()
}
