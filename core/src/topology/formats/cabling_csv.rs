//! A cabling list, as a spreadsheet saves it: a heading row, then a row for each cable.

use super::ufm_sheet::{self, Sheet};
use crate::text::letters;
use std::sync::LazyLock;

use csv::StringRecord;
use regex::Regex;

use super::{ImportError, MOST_CABLES, Unknown, pattern};
use crate::text::{csv_reader, is_placeholder, line_of, unclosed_quote};
use crate::topology::{NodeKind, Wire, WireEnd};

/// How far down the heading may be, below titles and notes.
const TITLE_LINES: usize = 50;

const HOST: &[&str] = &["host", "server", "node", "compute"];
const SWITCH: &[&str] = &["switch", "leaf", "tor", "sw"];
const NEAR: &[&str] = &["a", "1", "source", "src", "from", "local"];
const FAR: &[&str] = &["b", "z", "2", "destination", "dest", "dst", "to", "remote", "peer", "target", "neighbor"];
/// The column headings that can mean a host's interface, the most exact first.
const INTERFACE: &[&str] =
    &["rdma", "hca", "netdev", "interface", "iface", "ifname", "nic", "adapter", "device", "port"];
const PORT: &[&str] = &["port", "interface", "iface", "ifname", "termination"];
const NODE: &[&str] = &["device", "host", "node", "switch", "system", ""];

/// Matches the date into which a spreadsheet turns the port `1/3`.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?:jan|feb|mar|mär|apr|may|mai|jun|jul|aug|sep|oct|okt|nov|dec|dez)";
    pattern(&format!(r"(?i)^(?:\d+[-. ]+{month}|{month}[-. ]+\d|\d{{4}}-\d\d-\d\d|\d+[/.]\d+[/.]\d{{4}})"))
});

pub(super) fn is_date(cell: &str) -> bool {
    DATE.is_match(cell)
}

/// Where each end's node and interface are.
#[derive(Default)]
struct Columns {
    ends: [(usize, usize); 2],
    /// The column of a host's port number, where that is apart from its device.
    host_port: Option<usize>,
    /// The heading says that the second end is a switch.
    is_to_switches: bool,
    sheet: Option<Sheet>,
    /// The column that says `ib`, `ethernet` or `nvlink`.
    protocol: Option<usize>,
}

impl Columns {
    fn of(heading: &StringRecord) -> Option<Columns> {
        if let Some((sheet, ends)) = Sheet::of(heading) {
            return Some(Columns { ends, sheet: Some(sheet), ..Columns::default() });
        }
        let titles: Vec<String> = heading.iter().map(plain_title).collect();
        let find = |sides: &[&str], roles: &[&str]| {
            roles.iter().find_map(|role| {
                let is_it = |title: &String| {
                    sides
                        .iter()
                        .any(|side| title.strip_prefix(side) == Some(role) || title.strip_suffix(side) == Some(role))
                };
                titles.iter().position(is_it)
            })
        };
        let end = |sides: &[&str]| {
            let node = find(sides, NODE)?;
            // NetBox heads a port `side_a_name`, beside `side_a_device`.
            Some((node, find(sides, PORT).or_else(|| find(sides, &[""]).filter(|port| *port != node))?))
        };
        if let Some((near, far)) = end(NEAR).zip(end(FAR)) {
            return Some(Columns { ends: [near, far], protocol: find(&[""], &["protocol"]), ..Columns::default() });
        }
        let (host, switch) = (find(HOST, &[""])?, find(SWITCH, &[""])?);
        let bare_port = titles.iter().rposition(|title| title == "port");
        let port = find(SWITCH, PORT).or(bare_port).or_else(|| find(&[""], PORT))?;
        let of_host = |role: &&str| {
            let bare = || titles.iter().position(|title| title == role || title.strip_suffix("device") == Some(role));
            find(HOST, &[role]).or_else(bare).filter(|column| *column != port)
        };
        let interface = INTERFACE.iter().find_map(of_host)?;
        let host_port = of_host(&"port").filter(|column| *column != interface);
        Some(Columns {
            ends: [(host, interface), (switch, port)],
            host_port,
            is_to_switches: true,
            ..Columns::default()
        })
    }

    fn wire(&self, row: &StringRecord) -> Option<Wire> {
        let cell = |column: usize| row.get(column).map(value_of).filter(|it| !is_placeholder(it));
        let jack = |(node, interface): (usize, usize)| {
            let interface = whole_number(cell(interface)?).to_owned();
            // A lookup of an empty cell gives 0.
            Some(WireEnd { node: cell(node).filter(|name| *name != "0")?.to_owned(), interface, ..WireEnd::default() })
        };
        let (mut near, mut far) = (jack(self.ends[0])?, jack(self.ends[1])?);
        if let Some(port) = self.host_port.and_then(cell).and_then(|port| whole_number(port).parse::<u8>().ok()) {
            near.interface += &format!(":{port}");
        }
        if self.is_to_switches {
            // A bare number would pass for a switch's port.
            near.kind = near.interface.parse::<u32>().is_ok().then_some(NodeKind::Adapter);
            far.kind = Some(NodeKind::Switch);
        }
        Some([near, far])
    }

    /// `None` for a row that is no cable of an RDMA network.
    fn adjust(&self, mut wire: Wire, row: &StringRecord) -> Option<Wire> {
        let protocol = letters(self.protocol.and_then(|column| row.get(column)).unwrap_or_default());
        wire.iter_mut().for_each(|end| end.is_infiniband = matches!(&*protocol, "ib" | "infiniband"));
        match self.sheet {
            Some(sheet) => sheet.adjust(wire),
            None => Some(wire).filter(|_| protocol != "nvlink"),
        }
    }

    /// Whether a row that gives no cable was meant to. That of a spare port has nothing at one end.
    fn lists_a_link(&self, row: &StringRecord) -> bool {
        let is_filled = |column: usize| row.get(column).is_some_and(|cell| !is_placeholder(cell) && cell != "0");
        let has_other_separators = row[0].matches([',', ';', '\t', '|']).count() >= 3;
        has_other_separators || self.ends.iter().all(|(node, _)| is_filled(*node))
    }
}

/// A cell's first line, without a leading `'` (a spreadsheet's text marker), spaces and invisible characters.
fn value_of(cell: &str) -> &str {
    let is_unseen = |c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{feff}');
    cell.lines().next().unwrap_or(cell).trim_matches(is_unseen).trim_start_matches('\'')
}

/// `Side A: Device Name` and `a_device` are both `adevice`.
fn plain_title(title: &str) -> String {
    let title = title.split('(').next().unwrap_or(title).to_lowercase();
    let letters: String = title.chars().filter(char::is_ascii_alphanumeric).collect();
    let letters = letters.replace("ifname", "iface").replace("neighbour", "neighbor");
    ["side", "end", "name", "number"].iter().fold(letters, |title, filler| title.replace(filler, ""))
}

/// A column with an empty cell is often saved as `7.0`.
fn whole_number(cell: &str) -> &str {
    let Some((whole, fraction)) = cell.split_once(['.', ',']) else { return cell };
    if whole.parse::<u32>().is_ok() && fraction.bytes().all(|digit| digit == b'0') { whole } else { cell }
}

/// Each cable with its line. `None` if the text has no heading of a cabling list.
pub(super) fn read(text: &str, unknown: &mut Unknown) -> Result<Option<Vec<(usize, Wire)>>, ImportError> {
    let top = &text[..text.floor_char_boundary(64 << 10)];
    let heading = [b',', b';', b'\t', b'|'].into_iter().find_map(|delimiter| {
        let mut rows = csv_reader(top, delimiter).into_records().take(TITLE_LINES).map_while(Result::ok).enumerate();
        rows.find_map(|(place, row)| Some((delimiter, place, Columns::of(&row)?)))
    });
    let Some((delimiter, place, mut columns)) = heading else { return Ok(None) };
    if let Some(line) = unclosed_quote(text, delimiter, place) {
        return Err(ImportError::UnclosedQuote(line));
    }
    let mut wires = Vec::new();
    for row in csv_reader(text, delimiter).into_records().map_while(Result::ok).skip(place + 1) {
        let line = line_of(&row, text);
        if row.iter().all(str::is_empty) || row[0].starts_with('#') {
            continue;
        }
        if let Some(next) = Columns::of(&row) {
            columns = next;
        } else if let Some(wire) = columns.wire(&row) {
            if let Some(jack) = wire.iter().find(|jack| is_date(&jack.interface)) {
                return Err(ImportError::PortIsDate(line, jack.interface.clone()));
            }
            if wires.len() == MOST_CABLES {
                return Err(ImportError::TooManyCables);
            }
            wires.extend(columns.adjust(wire, &row).map(|wire| (line, wire)));
        } else {
            let cells: Vec<&str> = row.iter().collect();
            let add = if columns.lists_a_link(&row) { Unknown::add_link } else { Unknown::add };
            add(unknown, line, &format!("a node or a port is missing: {}", cells.join(",")));
        }
    }
    if columns.sheet == Some(Sheet::PointToPoint) {
        ufm_sheet::name_adapters(&mut wires);
    }
    Ok(Some(wires))
}
