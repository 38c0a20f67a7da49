//! Reads a site's list of cable labels and serial numbers, as a spreadsheet saves it.

use crate::topology::wiring::canonical_port;
use std::collections::HashMap;

use csv::StringRecord;

use super::records::CableRecords;
use super::{Fabric, Link, LinkId};
use crate::model::Time;
use crate::text::{csv_reader, decoded, is_placeholder, unclosed_quote};

/// How far down the heading may be, below titles and notes.
const TITLE_LINES: usize = 50;

#[derive(Default)]
pub struct Labels {
    /// Each link with its label and serial number, where the list gives them.
    pub found: Vec<(LinkId, Option<String>, Option<String>)>,
    /// How many serial numbers were left out, because their cables have since been replaced.
    pub outdated_serials: usize,
    /// The rows that name no single link.
    pub unknown: Vec<String>,
}

struct Columns {
    /// The columns that together name a link or one of its ends.
    place: Vec<usize>,
    label: Option<usize>,
    serial: Option<usize>,
    /// In an exported worklist, when the cable was last replaced.
    replaced: Option<usize>,
}

impl Columns {
    fn of(heading: &StringRecord) -> Option<Columns> {
        let plain = |title: &str| title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let find =
            |names: &[&str]| names.iter().find_map(|name| heading.iter().position(|title| plain(title) == *name));
        let node_and_port = || Some(vec![find(&["switch", "node", "host"])?, find(&["switchport", "port"])?]);
        let place = find(&["link", "end", "enda"]).map(|column| vec![column]).or_else(node_and_port)?;
        let label = find(&["label", "cablelabel"]);
        let serial = find(&["serial", "serialnumber", "serialno", "cableserial", "sn"]);
        label.or(serial).map(|_| Columns {
            place,
            label,
            serial,
            replaced: find(&["replaced"]).filter(|_| find(&["sincereplaced"]).is_some()),
        })
    }
}

/// One spelling for `Leaf1 port 7`, `leaf1 7` and `leaf1 swp7`.
fn key(place: &str) -> String {
    let place = place.trim_start_matches("link:").to_lowercase();
    match Vec::from_iter(place.split_whitespace().filter(|word| *word != "port"))[..] {
        [node, port] => format!("{node} {}", canonical_port(port)),
        ref words => words.join(" "),
    }
}

/// Whether a spreadsheet has rounded a long number, to `1.23457E+14`.
fn is_rounded(text: &str) -> bool {
    text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok()
}

pub fn read(bytes: &[u8], fabric: &Fabric, records: &CableRecords) -> Result<Labels, String> {
    let text = std::io::read_to_string(decoded(bytes));
    let text = text.map_err(|_| "the list is not UTF-8: save it as \"CSV UTF-8\"")?;
    let rows = |delimiter: u8| csv_reader(&text, delimiter).into_records().map_while(Result::ok);
    let heading = [b',', b';', b'\t'].into_iter().find_map(|delimiter| {
        rows(delimiter).take(TITLE_LINES).enumerate().find_map(|(at, row)| Some((delimiter, at, Columns::of(&row)?)))
    });
    let (delimiter, at, columns) =
        heading.ok_or("no heading was found: it needs link, end, or switch and port, and then label or serial")?;
    if let Some(line) = unclosed_quote(&text, delimiter, at) {
        return Err(format!("a quote on line {line} is not closed, so the rows after it cannot be read"));
    }
    let mut links: HashMap<String, Option<&Link>> = HashMap::new();
    for link in &fabric.links {
        let own = &link.ends[0].end;
        let member = link.bond().and(own.port_name.as_ref()).map(|member| format!("{} {member}", own.node));
        let labelled = link.ends.iter().filter_map(|end| Some((&end.end, end.end.port_label.as_ref()?)));
        let by_label = labelled.flat_map(|(end, label)| {
            [Some(end.unlabelled().to_string()), label.contains('/').then(|| format!("{} {label}", end.node))]
        });
        let ends = link.ends.iter().map(|end| end.end.to_string()).chain(member).chain(by_label.flatten());
        for name in ends.chain(link.ids().map(|id| id.to_string())) {
            links.entry(key(&name)).and_modify(|ambiguous| *ambiguous = None).or_insert(Some(link));
        }
    }
    let mut labels = Labels::default();
    for row in rows(delimiter).skip(at + 1).filter(|row| row.iter().any(|cell| !cell.is_empty())) {
        let cell =
            |column: usize| row.get(column).map(|cell| cell.trim_start_matches('\'')).filter(|it| !is_placeholder(it));
        let place = columns.place.iter().filter_map(|column| cell(*column)).collect::<Vec<_>>().join(" ");
        let [label, serial] = [columns.label, columns.serial].map(|column| column.and_then(cell).map(String::from));
        for text in label.iter().chain(&serial) {
            if is_rounded(text) {
                return Err(format!(
                    "{place:.80}: a spreadsheet has rounded a number to {text:.40}: format its column as text"
                ));
            }
            crate::wire::check::text("a label or serial number", text)
                .map_err(|error| format!("{place:.80}: {error}"))?;
        }
        match links.get(&key(&place)) {
            Some(Some(link)) => {
                let replaced =
                    columns.replaced.and_then(|column| cell(column).map_or(Some(Time(0)), |time| time.parse().ok()));
                let is_outdated = serial.as_ref().is_some_and(|serial| records.is_outdated(link, serial, replaced));
                labels.outdated_serials += usize::from(is_outdated);
                // A spreadsheet drops the zeros before a number.
                let is_news = |new: &String, held: Option<&str>| {
                    held.is_none_or(|held| held == new || held.trim_start_matches('0') != new)
                };
                let label = label.filter(|label| is_news(label, records.label(link)));
                labels.found.push((
                    link.id,
                    label,
                    serial.filter(|serial| !is_outdated && is_news(serial, records.serial(link))),
                ));
            }
            _ => labels.unknown.push(format!("{place:.80}")),
        }
    }
    Ok(labels)
}
