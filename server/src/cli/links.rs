//! `fabricwatch links`

use clap::builder::PossibleValuesParser;
use fabricwatch_core::model::{End, Health, Hostlist};
use serde::Serialize;

use super::listing::{ListOptions, marked};
use super::output::{self, Line, Table};
use crate::services::overview::status::BriefLink;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    list: ListOptions,
}

#[derive(clap::Args, Serialize)]
struct Filter {
    /// Only links of this health
    #[arg(long, value_parser = PossibleValuesParser::new(Health::ALL.map(Health::as_str)))]
    health: Option<String>,
    /// Only the links of these hosts, such as n[01-04]
    #[arg(long, value_name = "HOSTLIST")]
    host: Option<Hostlist>,
    /// Only the links of the switches whose name contains this
    #[arg(long, value_name = "TEXT")]
    switch: Option<String>,
    /// List the retired links in place of the others
    #[arg(long)]
    retired: bool,
    /// Only links whose bit error rates or modules speak against their cables
    #[arg(long)]
    at_risk: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    args.list.print("links", &args.filter, table)
}

pub fn table(links: &[BriefLink]) -> Vec<Line> {
    let mut table = Table::new(["HEALTH", "END", "FAR END", "WHY"]);
    for link in links {
        let [near, far] = [0, 1].map(|at| link.ends.get(at).map_or("unknown".into(), End::to_string));
        let advice = link.finding.as_ref().map_or(String::new(), |it| format!(". {}", it.finding.advice.text));
        let why = marked(link.simulated, &(link.reasons.join("; ") + &advice));
        table.row(output::style_of_health(link.health), [link.health.as_str().into(), near, far, why]);
    }
    table.lines()
}
