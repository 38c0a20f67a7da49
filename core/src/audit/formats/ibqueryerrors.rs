//! `ibqueryerrors`, which lists only the counters that are above its thresholds. With `-r` it adds each port's link.

use std::sync::LazyLock;

use regex::Regex;

use super::{Format, cabling};
use crate::audit::counters::{Counters, Field};
use crate::audit::snapshot::{Reading, Snapshot};
use crate::model::Guid;
use crate::topology::formats::{iblinkinfo, infiniband, pattern};
use crate::topology::{CableEnd, NodeKind};

pub(super) const SIGN: &str = r"(?:[ \t]*GUID 0x[0-9a-f]+ port [0-9]+: \[|## Summary: [0-9]+ nodes checked)";
pub(super) const LINES: &str = "Errors for |Data Counters for |GUID 0x|Link info:";

const MOST_REPORTS: usize = 1000;

static NODE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^Errors for (0x[0-9a-f]+ )?"(.*)""#));
static PORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^GUID (0x[0-9a-f]+) port ([0-9]+):(.*)"));
static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([A-Za-z0-9]+) == ([0-9]+)[\] ]"));
static CHECKED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^## +([0-9]+) ports checked, ([0-9]+) ports"));

pub(super) fn read(text: &str) -> Result<Vec<Snapshot>, String> {
    if text.contains("Data Counters for ") {
        return Err("with --counters it prints no errors".to_owned());
    }
    let mut reports = vec![Vec::new()];
    let mut has_ended = false;
    for line in text.lines().map(str::trim) {
        if has_ended && (line.starts_with("Errors for ") || line.starts_with("## Summary")) {
            has_ended = false;
            reports.push(Vec::new());
        }
        has_ended |= line.starts_with("## Summary");
        reports.last_mut().into_iter().for_each(|lines| lines.push(line));
    }
    if reports.len() > MOST_REPORTS {
        return Err(format!("it has more than {MOST_REPORTS} reports"));
    }
    reports.iter().map(|lines| report(lines)).collect()
}

fn report(lines: &[&str]) -> Result<Snapshot, String> {
    let suppressed =
        lines.iter().filter_map(|line| line.strip_prefix("## Suppressed:")).flat_map(str::split_whitespace);
    let suppressed = Vec::from_iter(suppressed.filter_map(|name| Some(Field::named(name)?.counter)));
    let zeros: Counters = Field::all().filter(|it| !suppressed.contains(&it.counter)).map(|it| (it, 0)).collect();
    let (mut ports, mut rows, mut node, mut port) = (Vec::new(), Vec::new(), None, None);
    for line in lines {
        if let Some(found) = NODE.captures(line) {
            // Only a switch's heading has a GUID.
            let kind = if found.get(1).is_some() { NodeKind::Switch } else { NodeKind::of_adapter(&found[2]) };
            node = Some(CableEnd::new(kind, Guid(0), 0, &found[2]));
        } else if let Some(found) = PORT.captures(line) {
            // Output that went through grep has no headings.
            let node = node.clone().unwrap_or_else(|| CableEnd::new(NodeKind::Router, Guid(0), 0, ""));
            port = found[1].parse().ok().zip(found[2].parse().ok()).map(|(guid, port)| CableEnd {
                node: guid,
                port,
                ..node
            });
            let Some((key, reading)) = port.as_ref().map(Reading::of) else { continue };
            let mut counters = zeros.clone();
            let counts = COUNT.captures_iter(&found[3]).filter_map(|it| Field::named(&it[1]).zip(it[2].parse().ok()));
            counters.add(&counts.collect());
            ports.push((key, Reading { counters, ..reading }));
        } else if let Some(link) = line.strip_prefix("Link info:") {
            rows.extend(iblinkinfo::row(0, link.trim(), port.as_ref()));
        }
    }
    let checked = lines.iter().find_map(|line| {
        let found = CHECKED.captures(line)?;
        found[1].parse::<usize>().ok().zip(found[2].parse::<usize>().ok())
    });
    let unlisted = checked.map_or(0, |(_, bad)| bad.saturating_sub(ports.len()));
    if ports.is_empty() && (unlisted > 0 || checked.is_none_or(|(all, _)| all == 0)) {
        return Err("no port's errors can be read in it".to_owned());
    }
    let failed = lines.iter().filter(|line| line.starts_with("ibwarn") && line.contains("query failed")).count();
    let hidden = Vec::from_iter(suppressed.iter().filter(|it| it.signal().is_link_error_or_down()).map(|it| it.name()));
    let gaps = [
        checked.is_none().then(|| "lacks the summary of ibqueryerrors, so it may be cut short".to_owned()),
        (unlisted > 0).then(|| format!("counts {unlisted} more ports with errors than it lists")),
        (failed > 0).then(|| format!("says that {failed} queries got no answer")),
        (!hidden.is_empty()).then(|| format!("leaves out {}", hidden.join(", "))),
    ];
    let cables = infiniband::cables_of(&mut rows);
    ports.retain(|(_, reading)| reading.end.port > 0);
    ports.extend(rows.into_iter().map(cabling::reading));
    Ok(Snapshot {
        cables,
        unlisted: checked.filter(|_| unlisted + failed == 0).map(|(all, _)| (all, zeros)),
        gaps: gaps.into_iter().flatten().collect(),
        ..Snapshot::new(Format::Ibqueryerrors, ports)
    })
}
