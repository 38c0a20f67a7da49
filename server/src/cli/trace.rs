//! `fabricwatch trace`: the route between two hosts, with each link's health.

use anyhow::Context;
use fabricwatch_core::links::{Leg, Step, Trace};
use fabricwatch_core::model::{End, Health};
use reqwest::Method;

use super::client::ServerOption;
use super::output::{self, BOLD, DIM, Line, PLAIN};
use crate::http::api::topology::TRACE_PATH;

/// If a hop has more candidate links than this, only the faulty ones are listed.
const CANDIDATES_SHOWN: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// HOST, HOST:DEVICE, HOST:DEVICE:PORT, a LID or a port's GUID. A host alone means each of its rails
    from: String,
    /// The other end, in the same way
    to: String,
    /// List every candidate link
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerOption,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let client = args.server.client("read")?;
    let request = client.request(Method::GET, TRACE_PATH).query(&[("from", &args.from), ("to", &args.to)]);
    let trace: Trace = client.send(request).with_context(|| format!("{} gave no route", client.origin()))?;
    if args.json {
        return output::print_json(&trace);
    }
    let legs = trace.rails.iter().flat_map(|it| [(&it.from, &it.to, &it.there), (&it.to, &it.from, &it.back)]);
    let legs: Vec<Vec<Line>> = legs.map(|(from, to, leg)| describe(from, to, leg, args.all)).collect();
    output::print(&legs.join(&Line::default()))
}

fn describe(from: &End, to: &End, leg: &Leg, all: bool) -> Vec<Line> {
    let certainty = leg.doubt.as_ref().map_or("known route".into(), |doubt| format!("candidates, since {doubt}"));
    let mark = if leg.hops.iter().flatten().any(|step| step.simulated) { " (simulated)" } else { "" };
    let mut lines = vec![Line::new(BOLD, &format!("{from} → {to}: {certainty}{mark}"))];
    for (number, steps) in (1..).zip(&leg.hops) {
        if let [only] = &steps[..] {
            lines.extend(describe_step(&format!("{number:>3}"), only));
            continue;
        }
        let tally = steps.chunk_by(|a, b| a.health == b.health);
        let tally: Vec<String> = tally.map(|alike| format!("{} {}", alike.len(), alike[0].health.as_str())).collect();
        lines.push(Line::new(PLAIN, &format!("{number:>3}  one of {} links: {}", steps.len(), tally.join(", "))));
        let is_shown = |step: &&Step| all || steps.len() <= CANDIDATES_SHOWN || step.health <= Health::Degraded;
        lines.extend(steps.iter().filter(is_shown).flat_map(|step| describe_step("   ", step)));
    }
    lines
}

fn describe_step(lead: &str, step: &Step) -> Vec<Line> {
    let ends: Vec<String> = step.ends.iter().map(End::to_string).collect();
    let chance = if step.chance < 1.0 { format!(", chance {:.1}%", step.chance * 100.0) } else { String::new() };
    let rate = step.rate.as_ref().map_or(String::new(), |rate| format!(", {rate}"));
    let text = format!("{lead}  {:<10}  {}{rate}{chance}", step.health.as_str(), ends.join(" → "));
    // An unobserved link needs no second line with the reason.
    let reasons = step.reasons.iter().filter(|_| step.health != Health::Unobserved);
    let reasons = reasons.map(|reason| Line::new(DIM, &format!("{:17}{reason}", "")));
    [Line::new(output::style_of_health(step.health), &text)].into_iter().chain(reasons).collect()
}
