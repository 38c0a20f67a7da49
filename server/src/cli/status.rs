//! `fabricwatch status`

use anyhow::Context;
use fabricwatch_core::model::{Health, Hostlist, Time};
use fabricwatch_web::OverviewPage;
use reqwest::Method;

use super::client::{ServerOption, time};
use super::output::{self, BOLD, DIM, Line, PLAIN, Screen, Table};
use crate::services::overview::status::{BriefIncident, Status};

#[derive(clap::Args)]
pub struct Args {
    /// Only what concerns these hosts, such as n[01-04]
    #[arg(long, value_name = "HOSTLIST")]
    host: Option<Hostlist>,
    /// Count jobs from this time on: "3h ago", "2026-01-31 02:15" (local) or RFC 3339 [default: a day ago]
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Time>,
    /// Print JSON, as the API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerOption,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let client = args.server.client("read")?;
    let request = client.request(Method::GET, "/api/v1/status");
    let request = request.query(&[("host", &args.host)]).query(&[("from", args.from)]);
    let failure = || format!("{} gave no status", client.origin());
    let answer: serde_json::Value = client.send(request).with_context(failure)?;
    if args.json {
        return output::print_json(&answer);
    }
    let status: Status = serde_json::from_value(answer).with_context(failure)?;
    let Status { links, incidents, jobs, .. } = &status;
    let faulty = count_links(&status, Health::Down) + count_links(&status, Health::Degraded);
    let failed = jobs.verdicts.values().sum::<usize>().max(jobs.stalled + jobs.hung);
    let mut lines = summary(&status);
    for (title, table, shown, total, command) in [
        ("Firing incidents", incident_table(&incidents.newest), incidents.newest.len(), incidents.firing, "incidents"),
        ("Faulty links", super::links::table(&links.worst), links.worst.len(), faulty, "links"),
        ("Failed, slowed and hung jobs", super::jobs::table(&jobs.troubled), jobs.troubled.len(), failed, "jobs"),
    ] {
        if shown > 0 {
            lines.extend([Line::default(), Line::new(BOLD, title)].into_iter().chain(table));
        }
        if shown < total {
            lines.push(Line::new(DIM, &format!("`fabricwatch {command}` lists more.")));
        }
    }
    output::print(&lines)
}

fn count_links(status: &Status, health: Health) -> usize {
    status.links.health.get(health.as_str()).copied().unwrap_or(0)
}

fn summary(status: &Status) -> Vec<Line> {
    let Status { hosts, incidents, jobs, .. } = status;
    let mut coverage = format!("{} of {} reporting", hosts.reporting, hosts.known);
    for (name, list) in [("silent", &hosts.silent), ("no agent", &hosts.no_agent)] {
        if !list.is_empty() {
            coverage += &format!("; {name}: {list}");
        }
    }
    let links = Health::ALL.map(|health| format!("{} {}", count_links(status, health), health.as_str())).join(", ");
    let blind = if hosts.reporting == 0 { "; no host's agent is reporting, so faults can go unseen" } else { "" };
    let faults =
        OverviewPage::FAULTS.map(|it| format!("{} {}", jobs.verdicts.get(it.as_str()).unwrap_or(&0), it.as_str()));
    let rows = [
        ("Hosts      ", if hosts.known == 0 { "none known".into() } else { coverage }),
        (
            "Links      ",
            if status.links.health.values().all(|count| *count == 0) { "none known".into() } else { links },
        ),
        ("Incidents  ", format!("{} firing{blind}", incidents.firing)),
        (
            "Jobs       ",
            format!(
                "{} stalled, {} hung; since {}: {}",
                jobs.stalled,
                jobs.hung,
                output::local_time(jobs.from),
                faults.join(", ")
            ),
        ),
    ];
    let screen = Screen::of_stdout();
    let mark = status.simulated.then(|| Line::new(BOLD, "Some of this is simulated."));
    mark.into_iter().chain(rows.iter().flat_map(|(lead, text)| screen.paragraph(PLAIN, lead, text))).collect()
}

fn incident_table(incidents: &[BriefIncident]) -> Vec<Line> {
    let mut table = Table::new(["ID", "RULE", "SEVERITY", "SINCE", "SUMMARY"]);
    for BriefIncident { id, alertname, severity, summary, started, acknowledged } in incidents {
        let summary = if *acknowledged { format!("(acknowledged) {summary}") } else { summary.clone() };
        table.row(PLAIN, [id.to_string(), alertname.clone(), severity.clone(), output::local_time(*started), summary]);
    }
    table.lines()
}
