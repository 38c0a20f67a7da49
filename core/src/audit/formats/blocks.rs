//! ibdiagnet's `.pm` and `.cables`: a block for each port, with `counter=0x…` or `Field: value` lines.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{Format, module_fields};
use crate::audit::counters::Field;
use crate::audit::snapshot::{Reading, Snapshot};
use crate::text::letters;
use crate::topology::formats::pattern;
use crate::topology::formats::sections::number;
use crate::topology::{CableEnd, NodeKind};

pub(super) const SIGN: &str = "Port=[0-9]+ Lid=0x[0-9a-fA-F]+ GUID=0x";

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^Port=([0-9]+) Lid=(0x[0-9a-fA-F]+) GUID=(0x[0-9a-fA-F]+) .*?Port Name=(.*)"));

pub(super) fn read(text: &str) -> Result<Snapshot, String> {
    let (mut lines, mut blocks, mut lost) = (text.lines().peekable(), Vec::new(), 0);
    // Every block has the same names, so each is looked up once.
    let mut fields = HashMap::new();
    while let Some(heading) = lines.find(|line| line.starts_with("Port=")) {
        let (mut reading, mut texts) = (Reading::default(), HashMap::new());
        while let Some(line) = lines.next_if(|line| !line.starts_with("Port=")) {
            if let Some((name, value)) = line.split_once(':') {
                texts.insert(letters(name), value.trim());
            } else if let Some((name, value)) = line.split_once('=') {
                let field = *fields.entry(name).or_insert_with(|| Field::named(name));
                field
                    .zip(number(value.trim()))
                    .into_iter()
                    .for_each(|(field, value)| reading.counters.set(field, value));
            }
        }
        reading.measurement.module = module_fields::module(&|name| texts.get(name).copied().unwrap_or_default());
        match end(heading) {
            Some(end) => blocks.push((end, reading)),
            None => lost += 1,
        }
    }
    if blocks.iter().all(|(_, it)| it.counters.is_empty() && it.measurement.module.is_none()) {
        return Err("it has no error counters and no modules".to_owned());
    }
    let switches: HashSet<_> =
        blocks.iter().map(|((end, _), _)| end).filter(|end| end.port > 2).map(|end| end.node).collect();
    let port = |((mut end, label), reading): ((CableEnd, &str), Reading)| {
        if switches.contains(&end.node) && !end.description.contains(' ') {
            end.kind = NodeKind::Switch;
        }
        let (key, mut named) = Reading::of(&end.labelled(label));
        named.add(reading, true);
        (key, named)
    };
    let mut snapshot = Snapshot::new(Format::Blocks, blocks.into_iter().map(port).collect());
    snapshot.gaps.extend((lost > 0).then(|| format!("has {lost} blocks whose port cannot be read")));
    Ok(snapshot)
}

/// The port and its label. Its name is `n01/mlx5_0/…`, `leaf1/U1/P1/2/1`, or made of GUIDs if the node has no name.
fn end(heading: &str) -> Option<(CableEnd, &str)> {
    let found = HEADING.captures(heading)?;
    let (system, rest) = found.get(4)?.as_str().trim().split_once('/')?;
    let (node, port) = rest.split_once('/').unwrap_or((rest, ""));
    let description = match () {
        _ if node.starts_with('N') && node.len() == 17 => String::new(),
        _ if node.contains('_') => format!("{system} {node}"),
        _ => system.to_owned(),
    };
    let end = CableEnd::new(NodeKind::Adapter, found[3].parse().ok()?, found[1].parse().ok()?, &description);
    let lid = number(&found[2]).and_then(|lid| lid.try_into().ok());
    Some((CableEnd { lid, ..end }, port.strip_prefix('P').unwrap_or_default()))
}
