//! `fabricwatch incidents`

use anyhow::Context;
use fabricwatch_core::model::{Time, Verdict};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::client::time;
use super::listing::{ListOptions, marked};
use super::output::{self, BOLD, COMMAND, DIM, Line, PLAIN, Screen, Table};
use crate::services::incidents::{IncidentReport, IncidentState};

#[derive(clap::Args)]
pub struct Args {
    /// Show this incident in full
    #[arg(value_name = "ID", conflicts_with_all = ["state", "from", "to"])]
    id: Option<u64>,
    /// Say that someone is on it, with a note if you like. Takes the admin token
    #[arg(long, visible_alias = "ack", value_name = "NOTE", requires = "id", num_args = 0..=1, default_missing_value = "")]
    acknowledge: Option<String>,
    /// Take its acknowledgement back
    #[arg(long, requires = "id", conflicts_with = "acknowledge")]
    unacknowledge: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    list: ListOptions,
}

#[derive(clap::Args, Serialize)]
struct Filter {
    /// Only incidents in this state
    #[arg(long, value_parser = ["firing", "resolved"])]
    state: Option<String>,
    /// Only incidents that were open after this: "3h ago", "2026-01-31 02:15" (local) or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Time>,
    /// Only incidents that began before this
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: Option<Time>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let Some(id) = args.id else { return args.list.print("incidents", &args.filter, table) };
    let changes = args.acknowledge.is_some() || args.unacknowledge;
    let client = args.list.server.client(if changes { "admin" } else { "read" })?;
    let acknowledgement = format!("/api/v1/incidents/{id}/acknowledgement");
    let request = match &args.acknowledge {
        Some(note) => client.request(Method::PUT, &acknowledgement).json(&json!({ "note": note })),
        None if changes => client.request(Method::DELETE, &acknowledgement),
        None => client.request(Method::GET, &format!("/api/v1/incidents/{id}")),
    };
    let incident: Value = client.send(request).with_context(|| client.origin())?;
    if args.list.json {
        output::print_json(&incident)
    } else {
        output::print(&in_full(&serde_json::from_value(incident)?))
    }
}

fn state(incident: &IncidentReport) -> &'static str {
    match incident.state {
        IncidentState::Resolved => "resolved",
        IncidentState::Firing if incident.silenced => "silenced",
        IncidentState::Firing if incident.acknowledged.is_some() => "acknowledged",
        IncidentState::Firing => "firing",
    }
}

fn table(incidents: &[IncidentReport]) -> Vec<Line> {
    let mut table = Table::new(["ID", "STATE", "SEVERITY", "NAME", "BEGAN", "VERDICT", "SUMMARY"]);
    for incident in incidents {
        table.row(
            if incident.state == IncidentState::Firing { BOLD } else { PLAIN },
            [
                incident.id.to_string(),
                state(incident).into(),
                incident.severity.clone(),
                incident.name.clone(),
                output::local_time(incident.started),
                incident.verdict.map_or("-", Verdict::as_str).into(),
                marked(incident.simulated, &incident.summary),
            ],
        );
    }
    table.lines()
}

fn in_full(incident: &IncidentReport) -> Vec<Line> {
    let screen = Screen::of_stdout();
    let title = format!("Incident {}: {}, {}, {}", incident.id, incident.name, incident.severity, state(incident));
    let mut lines = vec![Line::new(BOLD, &title)];
    lines.extend(screen.paragraph(PLAIN, "", &marked(incident.simulated, &incident.summary)));
    let description = incident.description.iter().flat_map(|text| text.lines());
    lines.extend(description.flat_map(|text| screen.paragraph(DIM, "", text)));
    let joined = |items: Vec<&str>| items.join(", ");
    let facts = [
        ("Verdict   ", incident.verdict.map_or("", Verdict::as_str).into()),
        ("Began     ", output::local_time(incident.started)),
        ("Resolved  ", incident.ended.map(output::local_time).unwrap_or_default()),
        ("Note      ", incident.acknowledged.as_ref().map(|it| it.note.replace('\n', "; ")).unwrap_or_default()),
        ("Hosts     ", incident.hosts.clone()),
        ("Switches  ", joined(incident.switches.iter().map(String::as_str).collect())),
        ("Links     ", joined(incident.links.values().map(String::as_str).collect())),
        ("Jobs      ", joined(incident.jobs.iter().map(|job| job.label()).collect())),
        ("Page      ", incident.url.clone()),
    ];
    let known = facts.iter().filter(|(_, text)| !text.is_empty());
    lines.extend(known.flat_map(|(lead, text)| screen.paragraph(PLAIN, lead, text)));
    lines.extend(incident.exclude.iter().map(|hosts| Line::new(COMMAND, &format!("--exclude='{hosts}'"))));
    lines
}
