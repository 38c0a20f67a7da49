//! Finds each port's report in what `mlxlink` or `mstlink` printed, as text or as JSON.

use std::sync::LazyLock;

use regex::Regex;

use super::terminal::Output;
use super::{Format, partly_read};
use crate::audit::counters::Field;
use crate::audit::snapshot::{LinkState, Reading, Snapshot};
use crate::model::{PortState, SECOND};
use crate::physical::mlxlink::{Fields, Report, read_json};
use crate::topology::formats::pattern;

pub(super) const SIGN: &str = r#"(?:Operational Info[ \t]*$|[^\n]{0,200}"Operational Info"|[^\n]*"Histogram of FEC Errors"|\{?[ \t]*"result" ?: null)"#;
pub(super) const LINES: &str =
    r#"["{}\[\]]|[A-Z][^:]{29,}:|[A-Z][^:]* :|[A-Z][A-Za-z ()]*(?:Info|Information|Errors)[A-Za-z ()]*$|-"#;

static JSON: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\{\s*"result"\s*:"#));

pub(super) fn read(outputs: &[Output<'_>]) -> Result<Vec<Snapshot>, String> {
    partly_read(outputs.iter().flat_map(|output| {
        let text = output.lines.join("\n");
        let starts = Vec::from_iter(JSON.find_iter(&text).map(|found| found.start()).chain([text.len()]));
        let as_json = starts.windows(2).map(|pair| read_json(&text[pair[0]..pair[1]]));
        let is_start = |line: &str| line.trim() == "Operational Info";
        let as_text = output.lines.chunk_by(|_, next| !is_start(next)).filter(|lines| is_start(lines[0]));
        let reports = Vec::from_iter(as_json.chain(as_text.map(|lines| Report::of(&fields(lines)))));
        let count = reports.len();
        reports.into_iter().enumerate().map(move |(nth, report)| Ok(snapshot(output, nth, count, report?)))
    }))
}

/// A section's title has dashes under it.
fn fields(lines: &[&str]) -> Fields {
    let (mut fields, mut section) = (Fields::new(), "");
    for (at, line) in lines.iter().enumerate() {
        if lines.get(at + 1).is_some_and(|next| next.starts_with("---")) {
            section = &line[..line.floor_char_boundary(80)];
        } else if let Some((key, value)) = line.split_once(':') {
            fields.insert((section.trim().to_owned(), key.trim().to_owned()), value.trim().to_owned());
        }
    }
    fields
}

fn snapshot(output: &Output<'_>, nth: usize, count: usize, report: Report) -> Snapshot {
    let device = output.argument(&["-d", "--device"]).map(|device| match output.argument(&["-p", "--port"]) {
        Some(port) if port != "1" => format!("{device} -p {port}"),
        _ => device.to_owned(),
    });
    let (key, end) = output.port(device.as_deref(), nth, count);
    let logical = match () {
        _ if report.is_up() => PortState::Active,
        _ if report.state == "Physical LinkUp" => PortState::Init,
        _ => PortState::Down,
    };
    let (physical, rate, layer) = (report.state.clone(), report.rate.clone(), report.layer);
    let downs = Field::named("LinkDownedExt").zip(report.link_downs);
    let reading = Reading {
        end,
        state: Some(LinkState { logical, physical, rate, layer, ..LinkState::default() }),
        counters: downs.into_iter().collect(),
        uptime: report.counts.as_ref().map(|counts| (counts.seconds * SECOND as f64) as i64),
        measurement: report.measurement.clone(),
        report: Some(Box::new(report)),
        ..Reading::default()
    };
    Snapshot::new(Format::Mlxlink, vec![(key, reading)])
}
