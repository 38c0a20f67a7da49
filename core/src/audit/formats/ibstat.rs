//! `ibstat`: the state and rate of a host's ports. It prints no counters.

use super::Format;
use super::terminal::Output;
use crate::audit::snapshot::{LinkState, PortKey, Reading, Snapshot};
use crate::model::{End, Guid, LinkLayer, PortState, Rate};
use crate::topology::NodeKind;
use crate::topology::formats::assigned_lid;

pub(super) const SIGN: &str = r"CA:? '[^' \n]+'[ \t]*$";
pub(super) const LINES: &str = "CA:? '|CA type:|Number of ports:|(?:Firm|Hard)ware version:|(?:Node|System image|Port) GUID:\
                                |Port [0-9]+:|State:|Physical state:|Rate:|Base lid:|LMC:|SM lid:|Capability mask:|Link layer:";

/// A port's number has eight bits.
const MOST_PORTS: usize = 256;

pub(super) fn read(outputs: &[Output<'_>]) -> Result<Vec<Snapshot>, String> {
    let mut snapshots = Vec::new();
    for output in outputs {
        for adapter in output.lines.chunk_by(|_, next| device(next).is_none()) {
            let Some(device) = device(adapter[0]) else { continue };
            let model = field(adapter, "CA type");
            for lines in adapter.chunk_by(|_, next| port_number(next).is_none()).take(MOST_PORTS) {
                let Some(port) = port_number(lines[0]).filter(|_| !field(lines, "State").is_empty()) else { continue };
                let node = output.host.unwrap_or(output.file).to_owned();
                let key = match field(lines, "Port GUID").parse() {
                    Ok(Guid(0)) | Err(_) => PortKey::Device(node.clone(), format!("{device}:{port}")),
                    Ok(guid) => PortKey::Socket(guid, port),
                };
                let reading = Reading {
                    end: End { node, device: Some(device.to_owned()), port, ..End::default() },
                    kind: Some(NodeKind::Adapter),
                    lid: assigned_lid(field(lines, "Base lid")),
                    state: Some(LinkState { model: model.chars().take(40).collect(), ..state(lines) }),
                    ..Reading::default()
                };
                snapshots.push(Snapshot::new(Format::Ibstat, vec![(key, reading)]));
            }
        }
    }
    Ok(snapshots)
}

fn device(line: &str) -> Option<&str> {
    line.trim().strip_prefix("CA")?.trim_start_matches(':').strip_prefix(" '")?.strip_suffix('\'')
}

fn port_number(line: &str) -> Option<u32> {
    line.trim().strip_prefix("Port ")?.strip_suffix(':')?.parse().ok()
}

fn field<'a>(lines: &[&'a str], name: &str) -> &'a str {
    lines.iter().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(':')).unwrap_or_default().trim()
}

fn state(lines: &[&str]) -> LinkState {
    let logical = PortState::named(field(lines, "State"));
    let gigabits = field(lines, "Rate").split(' ').next().and_then(|it| it.parse::<f32>().ok());
    // A port that is down shows a rate too.
    let mbps = gigabits.map(|it| (it * 1000.0) as u32).filter(|mbps| *mbps > 0 && logical.is_up());
    LinkState {
        logical,
        physical: field(lines, "Physical state").chars().take(40).collect(),
        rate: mbps.map(|mbps| Rate { mbps, lanes: None, generation: None }),
        layer: if field(lines, "Link layer") == "Ethernet" { LinkLayer::Ethernet } else { LinkLayer::InfiniBand },
        ..LinkState::default()
    }
}
