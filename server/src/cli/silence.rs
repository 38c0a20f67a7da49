//! `fabricwatch silence`

use anyhow::Context;
use fabricwatch_core::alerts::Silence;
use fabricwatch_core::model::Time;
use reqwest::Method;
use serde_json::Value;

use super::client::time;
use super::listing::ListOptions;
use super::output::{self, Line, PLAIN, Table};
use crate::services::incidents::NewSilence;

#[derive(clap::Args)]
#[command(
    group(clap::ArgGroup::new("what").args(["hosts", "switch"]).multiple(true).requires("how_long")),
    group(clap::ArgGroup::new("how_long").args(["length", "until"]).requires("what")),
    after_help = "With no hosts, --switch or --end, it lists the silences. Changing them takes the admin token.\n\n\
        Example: fabricwatch silence 'gpu[001-128]' --for 4h --note firmware"
)]
pub struct Args {
    /// The hosts, such as 'gpu[001-128]'
    #[arg(value_name = "HOSTLIST")]
    hosts: Option<String>,
    /// A switch, by name or GUID, with the hosts' cables to it; may be repeated
    #[arg(long, value_name = "NAME")]
    switch: Vec<String>,
    /// For how long, such as 30m, 4h or 2d
    #[arg(long = "for", value_name = "LENGTH")]
    length: Option<String>,
    /// Begin at this time, and not now: "2026-01-31 08:00" (local) or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time, requires = "what")]
    from: Option<Time>,
    /// End at this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
    /// Why, for whoever reads the list
    #[arg(long, value_name = "TEXT", requires = "what", allow_hyphen_values = true)]
    note: Option<String>,
    /// End this silence now
    #[arg(long, value_name = "ID", conflicts_with = "what")]
    end: Option<u64>,
    #[command(flatten)]
    list: ListOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.end.is_none() && args.hosts.is_none() && args.switch.is_empty() {
        return args.list.print("silences", &(), table);
    }
    let client = args.list.server.client("admin")?;
    let request = match args.end {
        Some(id) => client.request(Method::DELETE, &format!("/api/v1/silences/{id}")),
        None => client.request(Method::POST, "/api/v1/silences").json(&NewSilence {
            hosts: args.hosts.unwrap_or_default(),
            switches: args.switch,
            length: args.length,
            since: args.from,
            until: args.until,
            note: args.note.unwrap_or_default(),
        }),
    };
    let silence: Value = client.send(request).with_context(|| client.origin())?;
    if args.list.json {
        output::print_json(&silence)
    } else {
        output::print(&table(&[serde_json::from_value(silence)?]))
    }
}

fn table(silences: &[Silence]) -> Vec<Line> {
    let mut table = Table::new(["ID", "FROM", "UNTIL", "SILENCED", "NOTE"]);
    for Silence { id, hosts, switches, note, since, until } in silences {
        let named: Vec<&str> =
            [hosts].into_iter().chain(switches).map(String::as_str).filter(|it| !it.is_empty()).collect();
        let [since, until] = [*since, *until].map(output::local_time);
        table.row(PLAIN, [id.to_string(), since, until, named.join(", "), note.clone()]);
    }
    table.lines()
}
