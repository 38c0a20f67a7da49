//! ibdiagnet's `.net_dump`, with a table for each switch, and `.net_dump_ext`, with one table of all ports.

use std::sync::LazyLock;

use regex::Regex;

use super::port_rows::{FarEnd, PortRow};
use super::{assigned_lid, pattern, rate_of};
use crate::physical::{Ber, Fec};
use crate::topology::{CableEnd, NodeKind};

/// The heading of the extended table, and of either.
pub(crate) const EXTENDED_SIGN: &str = r"Ty +: +# +:.*: *PhysSta *:";
pub(crate) const SIGN: &str = r" *(?:Ty +: +)?# +:.*: *PhysSta *:";
const MOST_COLUMNS: usize = 64;

static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{SIGN}")));
static NODE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"(.*)", [^,]*, (0x[0-9a-fA-F]+), LID ([0-9]+)"#));

#[derive(Default)]
pub(super) struct Dump {
    titles: Vec<String>,
    node: Option<CableEnd>,
}

impl Dump {
    /// Whether the line belongs to this layout. A heading looks like a comment, so those are needed too.
    pub(super) fn read(&mut self, number: usize, line: &str, rows: &mut Vec<PortRow>) -> bool {
        if line.starts_with('"') {
            self.node = NODE.captures(line).and_then(|found| {
                let node = CableEnd::new(NodeKind::Switch, found[2].parse().ok()?, 0, &found[1]);
                Some(CableEnd { lid: assigned_lid(&found[3]), ..node })
            });
            return self.node.is_some();
        }
        if line.starts_with(['#', 'T']) && HEADING.is_match(line) {
            self.titles = line.split(':').take(MOST_COLUMNS).map(|title| title.trim().to_owned()).collect();
            return true;
        }
        !self.titles.is_empty() && self.row(number, line).map(|row| rows.push(row)).is_some()
    }

    fn row(&self, number: usize, line: &str) -> Option<PortRow> {
        // The last column is a description, which may hold colons.
        let cells = Vec::from_iter(line.splitn(self.titles.len(), ':').map(str::trim));
        cells.get(self.titles.len() - 1)?;
        let cell = |title: &str| self.titles.iter().position(|it| it == title).map_or("", |column| cells[column]);
        let unquoted = |title| cell(title).strip_prefix('"')?.strip_suffix('"');
        let lid = |text: &str| assigned_lid(text.split(['(', ' ']).next()?);
        let is_extended = !cell("Ty").is_empty();
        let (mut near, far) = if is_extended {
            let description = unquoted("Node Desc")?;
            let kind = match cell("Ty") {
                "SW" => NodeKind::Switch,
                "CA" => NodeKind::of_adapter(description),
                _ => NodeKind::Router,
            };
            let far = cell("Conn LID (#)").split_once('(').map(|(far_lid, name)| {
                let name = name.trim_end_matches(')').trim().to_owned();
                FarEnd { guid: None, lid: lid(far_lid), name, description: String::new() }
            });
            (CableEnd { lid: lid(cell("LID")), ..CableEnd::new(kind, cell("GUID").parse().ok()?, 0, description) }, far)
        } else if cell("Neighbor Guid").is_empty() {
            (self.node.clone()?, None)
        } else {
            let (guid, description) = (cell("Neighbor Guid").parse().ok()?, unquoted("Neighbor Description")?.trim());
            let (lid, name) = (lid(cell("NLID")), cell("N#").to_owned());
            (self.node.clone()?, Some(FarEnd { guid: Some(guid), lid, name, description: description.into() }))
        };
        near.port = ["IB#", "#IB", "#"].into_iter().find_map(|title| cell(title).parse().ok())?;
        let row = PortRow {
            name: cell("#").to_owned(),
            rate: rate_of(cell("LWA"), cell("LSA")),
            far,
            fec: Fec::named(cell("FEC mode")),
            ber: Some(ber(&cell)).filter(|ber| *ber != Ber::default()).map(Box::new),
            ..PortRow::new(number, near.labelled(cell("#")), is_extended, (cell("Sta"), cell("PhysSta")))
        };
        // An active port with no far end is a link in columns that are not understood.
        Some(row).filter(|row| row.far.is_some() || !row.state.is_up())
    }
}

fn ber<'a>(cell: &dyn Fn(&str) -> &'a str) -> Ber {
    let [raw, effective, symbol] = ["Raw BER", "Effective BER", "Symbol BER"].map(|title| Ber::parse(cell(title)));
    let bits =
        |errors, rate: Option<f64>| Some(cell(errors).parse::<u64>().ok()? as f64 / rate.filter(|it| *it > 0.0)?);
    let bits = [bits("Effective Err", effective), bits("Symbol Err", symbol)].into_iter().flatten().reduce(f64::max);
    Ber { raw, effective, symbol, bits, ..Ber::default() }.checked()
}
