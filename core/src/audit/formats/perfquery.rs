//! `perfquery`, also with `-x`: a heading with the port's LID, then a line for each counter.

use std::sync::LazyLock;

use regex::Regex;

use super::Format;
use super::terminal::Output;
use crate::audit::counters::{Counters, Field};
use crate::audit::snapshot::{PortKey, Reading, Snapshot};
use crate::model::End;
use crate::topology::formats::pattern;

pub(super) const SIGN: &str = "# Port (?:extended )?counters: ";
pub(super) const LINES: &str = r"#|[A-Za-z0-9]+:\.*[0-9]";

/// The port number under which `-a` prints a switch's sums.
const ALL_PORTS: u32 = 255;

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^# Port (extended )?counters: (?:Lid ([0-9]+)|.*?) port ([0-9]+)"));

pub(super) fn read(outputs: &[Output<'_>]) -> Result<Vec<Snapshot>, String> {
    let blocks = outputs.iter().flat_map(|output| {
        let blocks = output.lines.chunk_by(|_, next| !next.starts_with('#'));
        blocks.enumerate().filter_map(move |(nth, lines)| port(output, nth, lines))
    });
    Ok(blocks.collect())
}

fn port(output: &Output<'_>, nth: usize, lines: &[&str]) -> Option<Snapshot> {
    let found = HEADING.captures(lines[0])?;
    let (is_wide, port) = (found.get(1).is_some(), found[3].parse().ok()?);
    let count = |line: &&str| {
        let (name, value) = line.split_once(':')?;
        Some((Field { is_wide, ..Field::named(name)? }, value.trim().trim_start_matches('.').parse().ok()?))
    };
    let counters: Counters = lines.iter().filter_map(count).collect();
    let lid = found.get(2).and_then(|lid| lid.as_str().parse().ok());
    let (key, mut end) = match lid {
        Some(lid) => (PortKey::Lid(lid, port), End { node: format!("LID {lid}"), port, ..End::default() }),
        None => output.port(None, nth, 1),
    };
    end.port = port;
    let gap =
        (port == ALL_PORTS).then(|| format!("has the sums of all ports of {}: perfquery -a -l prints each", end.node));
    if let Some(host) = output.host.filter(|_| output.command.trim_end().ends_with("perfquery")) {
        end.node = format!("{host} ({})", end.node);
    }
    let ports = vec![(key, Reading { end, lid, counters, ..Reading::default() })];
    Some(Snapshot { gaps: gap.into_iter().collect(), ..Snapshot::new(Format::Perfquery, ports) })
}
