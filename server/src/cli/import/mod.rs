//! `fabricwatch import`: sends cabling, routes and names to a server, or shows what they hold.

mod folder;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use fabricwatch_core::links::{Fabric, Layout, Subnet};
use fabricwatch_core::model::{End, LinkLayer, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::topology::formats::{self, Import};
use reqwest::Method;
use serde::Serialize;

use super::client::{Client, ServerOption};
use super::output::{self, BOLD, DIM, Line, PLAIN};
use crate::http::api::topology::MAX_TOPOLOGY_BYTES;
use crate::services::topology::{self, Imported, Options, Topology};

const NAMES_SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// What ibnetdiscover, iblinkinfo, ibroute, dump_fts or lldpctl printed, ibdiagnet's folder or one of its
    /// topologies, opensm-subnet.lst, a node-name map or a cabling CSV; also gzip or zstd; "-" is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The host or switch that lldpctl ran on
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Each file of lldpctl is named after its node, as in n01.txt
    #[arg(long, conflicts_with = "host")]
    host_from_file_name: bool,
    /// These switches route adaptively, so their tables give only candidates; =false says that they do not
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    adaptive: Option<bool>,
    /// Show what the files hold, with no server
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerOption,
}

struct Input {
    name: String,
    text: Vec<u8>,
    options: Options,
    import: Import,
}

#[derive(Default, Serialize)]
struct Report {
    files: Vec<FileReport>,
    layout: Layout,
    /// Only in a dry run: a server lists its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<Vec<End>>,
}

#[derive(Serialize)]
struct FileReport {
    file: String,
    #[serde(flatten)]
    imported: Imported,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let client = (!args.dry_run).then(|| args.server.client("admin")).transpose()?;
    // All are read first, so that one bad file changes nothing.
    let mut inputs = Vec::new();
    for path in &args.files {
        let read = |path: &Path| args.read(path).with_context(|| path.display().to_string());
        if !path.is_dir() {
            inputs.push(read(path)?);
            continue;
        }
        let chosen = folder::choose(path).with_context(|| path.display().to_string())?;
        let cabling = read(&chosen.cabling)?;
        // An older log does not say whether routing is adaptive, and that is no reason to refuse the folder.
        let log = chosen.log.filter(|_| cabling.import.adaptive.is_empty()).and_then(|log| read(&log).ok());
        inputs.extend([cabling].into_iter().chain(log));
    }
    let report = match client {
        Some(client) => send(&client, inputs)?,
        None => try_out(inputs),
    };
    if args.json { output::print_json(&report) } else { output::print(&lines(&report)) }
}

impl Args {
    fn read(&self, path: &Path) -> anyhow::Result<Input> {
        let source: Box<dyn Read + Send> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let mut text = Vec::new();
        fabricwatch_core::text::decode(source, u64::MAX)?.take(MAX_TOPOLOGY_BYTES as u64 + 1).read_to_end(&mut text)?;
        let limit = MAX_TOPOLOGY_BYTES >> 20;
        ensure!(text.len() <= MAX_TOPOLOGY_BYTES, "it is larger than {limit} MiB; dump_fts -n prints much less");
        let stem = path.file_stem().filter(|_| self.host_from_file_name).map(|stem| stem.to_string_lossy().into());
        let options = Options { simulated: false, adaptive: self.adaptive, host: self.host.clone().or(stem) };
        let import = formats::parse(&text, options.host.as_deref())?;
        Ok(Input { name: path.display().to_string(), text, options, import })
    }
}

fn send(client: &Client, inputs: Vec<Input>) -> anyhow::Result<Report> {
    let (mut report, origin) = (Report::default(), client.origin());
    for (sent, Input { name, text, options, .. }) in inputs.into_iter().enumerate() {
        let request = client.request(Method::POST, topology::PATH).query(&options).timeout(Duration::from_secs(600));
        let imported = client.send(request.body(text)).with_context(|| match sent {
            0 => format!("{origin} did not take {name}"),
            _ => format!("{origin} took the files before {name}, but not that one"),
        })?;
        report.files.push(FileReport { file: name, imported });
    }
    let layout = client.send(client.request(Method::GET, topology::PATH));
    report.layout = layout.with_context(|| format!("{origin} took the files, but did not show the fabric"))?;
    Ok(report)
}

fn try_out(inputs: Vec<Input>) -> Report {
    let (mut site, mut files, time) = (Topology::default(), Vec::new(), Time::default());
    for Input { name, options, import, .. } in inputs {
        let imported;
        (site, imported) = site.updated(import, &options, time);
        files.push(FileReport { file: name, imported });
    }
    let fabric = Fabric::build(&site.cabling.named(&site.names), &Observations::default(), time);
    let fabric = fabric.with_routes(site.routes.into(), None);
    Report { files, layout: Layout::of(&fabric), links: fabric.links.iter().map(|link| link.public_ends()).collect() }
}

/// Formats counts as `2 links, 1 switch`, leaving out zeros.
fn counted(counts: &[(usize, &str)]) -> String {
    let words = counts.iter().filter(|(count, _)| *count > 0).map(|(count, thing)| match count {
        1 => format!("1 {thing}"),
        _ if thing.ends_with("ch") => format!("{count} {thing}es"),
        _ => format!("{count} {thing}s"),
    });
    words.collect::<Vec<_>>().join(", ")
}

pub fn describe(file: &str, imported: &Imported) -> Vec<Line> {
    let held = counted(&[
        (imported.links, "link"),
        (imported.switches, "switch"),
        (imported.adapter_ports, "adapter port"),
        (imported.forwarding_tables, "forwarding table"),
        (imported.names, "name"),
        (imported.adaptive_switches, "adaptively routing switch"),
        (imported.static_switches, "statically routing switch"),
    ]);
    let mut lines = vec![Line::new(PLAIN, &format!("{file}: {}", if held.is_empty() { "no cable" } else { &held }))];
    if imported.links > 0 && !imported.complete {
        lines.push(Line::new(
            PLAIN,
            "  It is not known to list a whole subnet. If it should, check that it was not cut short.",
        ));
    }
    if imported.unknown_lines > 0 {
        lines.push(Line::new(PLAIN, &format!("  {} not used:", counted(&[(imported.unknown_lines, "line")]))));
        lines.extend(imported.unknown_examples.iter().map(|line| Line::new(DIM, &format!("    {line}"))));
    }
    lines
}

fn describe_subnet(number: usize, subnet: &Subnet) -> Vec<Line> {
    let (switches, tables) = (subnet.tiers.iter().sum(), subnet.forwarding_tables);
    let is_ethernet = subnet.link_layer == LinkLayer::Ethernet;
    let title = if is_ethernet { "Ethernet" } else { "InfiniBand" };
    let size = counted(&[(subnet.hosts, "host"), (switches, "switch"), (subnet.links, "link")]);
    let tiers: Vec<String> = subnet.tiers.iter().map(usize::to_string).collect();
    let ports = counted(&[(subnet.adapter_ports, "adapter port"), (subnet.sharp_nodes, "SHARP node")]);
    let unnamed = format!("; {} with no host's name", counted(&[(subnet.unnamed_ports, "port")]));
    let routes = match tables {
        _ if is_ethernet => "candidates, since Ethernet switches choose among equal paths".into(),
        _ if subnet.adaptive => "candidates, since routing may be adaptive".into(),
        0 => "candidates, until dump_fts is imported".into(),
        _ => format!("forwarding tables of {tables} of {}", counted(&[(switches, "switch")])),
    };
    vec![
        Line::new(BOLD, &format!("Subnet {number}, {title}: {size}")),
        Line::new(PLAIN, &format!("  Switches by tier, from the leaves up: {}", tiers.join(", "))),
        Line::new(PLAIN, &format!("  Ends: {ports}{}", if subnet.unnamed_ports > 0 { &unnamed } else { "" })),
        Line::new(PLAIN, &format!("  Routes: {routes}")),
    ]
}

fn listed(title: &str, names: Vec<String>) -> Option<Line> {
    let more = if names.len() > NAMES_SHOWN { format!(", and {} more", names.len() - NAMES_SHOWN) } else { "".into() };
    let shown = names[..names.len().min(NAMES_SHOWN)].join(", ");
    (!names.is_empty()).then(|| Line::new(PLAIN, &format!("{title}: {shown}{more}")))
}

fn lines(Report { files, layout, .. }: &Report) -> Vec<Line> {
    let mut lines: Vec<Line> = files.iter().flat_map(|report| describe(&report.file, &report.imported)).collect();
    lines.push(Line::default());
    let subnets = layout.subnets.iter().take(NAMES_SHOWN).enumerate();
    lines.extend(subnets.flat_map(|(number, subnet)| describe_subnet(number, subnet)));
    let sized = |name: &str, switches: usize| format!("{name} ({})", counted(&[(switches, "switch")]));
    let smaller = layout.subnets.iter().enumerate().skip(NAMES_SHOWN);
    lines.extend(listed(
        "Smaller subnets",
        smaller.map(|(at, it)| sized(&at.to_string(), it.tiers.iter().sum())).collect(),
    ));
    lines.extend(listed("Chassis", layout.chassis.iter().map(|it| sized(&it.name, it.switches)).collect()));
    lines.extend(listed("Rails", layout.rails.iter().map(|it| sized(&it.device, it.switches)).collect()));
    let left_out =
        layout.unmatched_ports.iter().map(|end| format!("{} {}", end.node, end.device.as_deref().unwrap_or("")));
    lines.extend(listed("Left out, since their agents report no such RDMA port", left_out.collect()));
    let missing = files.last().map_or(0, |report| report.imported.missing_links);
    lines.extend((missing > 0).then(|| Line::new(BOLD, &format!("Missing now: {}", counted(&[(missing, "link")])))));
    if layout.subnets.is_empty() {
        lines.push(Line::new(PLAIN, "No switch is known yet: import ibnetdiscover, a cabling CSV or lldpctl."));
    }
    lines
}
