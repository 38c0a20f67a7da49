//! The text that fabric tools print, as people save it: with banners, prompts and any line ends.

mod cabling_csv;
mod forwarding;
mod ibnetdiscover;
mod ibnetdiscover_ports;
mod lldp;
mod name_map;
#[cfg(test)]
mod refusal_tests;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::LazyLock;

use regex::Regex;

use super::wiring::canonical_port;
use super::{Cable, CableEnd, NodeId, NodeKind, NodeNames, Routes, Wire, WireEnd};
use crate::model::Rate;

const UNKNOWN_LINES_SHOWN: usize = 10;
/// Enough for over 4,000 switches in a subnet that uses every LID.
const MOST_TABLE_ENTRIES: usize = 200_000_000;
/// Enough for a million ports.
const MOST_CABLES: usize = 500_000;
const MOST_NAMES: usize = 1_000_000;
/// The limit for one node. A switch with 512 neighbours prints 45,000 lines in the longest format.
const MOST_LLDP_LINES: usize = 100_000;

static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));

/// What one file, or one sweep, says.
#[derive(Debug, Default)]
pub struct Import {
    pub cables: Vec<Cable>,
    /// Each cable was listed from both its ends, so the file was not cut or filtered.
    pub complete: bool,
    /// Ethernet cables.
    pub wires: Vec<Wire>,
    pub routes: Routes,
    pub names: NodeNames,
    pub unknown: Unknown,
}

/// The lines that could not be used.
#[derive(Debug, Default)]
pub struct Unknown {
    pub count: usize,
    /// The first few, with their numbers.
    pub examples: Vec<(usize, String)>,
}

impl Unknown {
    fn add(&mut self, number: usize, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        self.count += 1;
        if self.examples.len() < UNKNOWN_LINES_SHOWN {
            self.examples.push((number, line.trim().chars().take(160).collect()));
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    #[error("the topology is empty")]
    Empty,
    #[error(
        "this is not a topology: line {0} is {1:?}. Expected what ibnetdiscover, ibroute, dump_fts or lldpctl prints, \
         a node-name map, or a CSV with the columns host, device, switch and port"
    )]
    NoTopology(usize, String),
    #[error("the topology lists no cable and no route")]
    NoCables,
    #[error("no cable could be read: line {0}: {1}")]
    NoneUsable(usize, String),
    #[error("lldpctl does not say whose neighbours these are: name the node with --host, or ?host= in the API")]
    WhoseNeighbours,
    #[error("lldpctl's JSON cannot be read at line {0}: {1}")]
    BrokenJson(usize, &'static str),
    #[error("line {0}: the port {1:.40?} is a date, which a spreadsheet makes of 1/3: format the column as text")]
    PortIsDate(usize, String),
    #[error("line {0} cables {1:.120}, which line {2} has cabled elsewhere")]
    CabledTwice(usize, String, usize),
    #[error("the forwarding tables have more than {MOST_TABLE_ENTRIES} entries")]
    TooManyRoutes,
    #[error("the file lists more than {MOST_CABLES} cables: import it in parts")]
    TooManyCables,
    #[error("the node-name map has more than {MOST_NAMES} names")]
    TooManyNames,
    #[error("{0:.80} has more than {MOST_LLDP_LINES} lines from lldpctl: give each node's output under its own name")]
    TooManyLldpLines(String),
    #[error("line {0} opens a quote that takes in the rows below it: close or remove it")]
    UnclosedQuote(usize),
    #[error("this is not plain text: save a workbook as \"CSV UTF-8\", and unpack an archive")]
    NotText,
}

/// Detects the format from the content. `host` is the node that `lldpctl` ran on.
pub fn parse(bytes: &[u8], host: Option<&str>) -> Result<Import, ImportError> {
    let (mut text, ..) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 with no byte order mark would be read as a cabling list with a NUL after each letter.
    let top = &text.as_bytes()[..text.len().min(1024)];
    if top.windows(2).filter(|pair| pair[0] != 0 && pair[1] == 0).count() * 4 > top.len() {
        return Err(ImportError::NotText);
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if text.contains('\x1b') {
        text = COLOUR.replace_all(&text, "").into_owned().into();
    }
    let mut import = Import::default();
    let wires = match lldp::read(&text, host, &mut import.unknown)? {
        None => cabling_csv::read(&text, &mut import.unknown)?,
        neighbours => neighbours,
    };
    match wires {
        Some(wires) if wires.is_empty() => {
            let first = import.unknown.examples.into_iter().next();
            return Err(first.map_or(ImportError::NoCables, |(number, line)| ImportError::NoneUsable(number, line)));
        }
        Some(wires) => import.wires = one_cable_a_port(wires)?,
        None => read_infiniband(&text, &mut import).map_err(|error| match error {
            ImportError::NoTopology(..) if text.bytes().take(1024).any(|byte| byte == 0) => ImportError::NotText,
            error => error,
        })?,
    }
    if import.cables.len() > MOST_CABLES { Err(ImportError::TooManyCables) } else { Ok(import) }
}

/// These layouts can follow each other in one file.
fn read_infiniband(text: &str, import: &mut Import) -> Result<(), ImportError> {
    let (mut blocks, mut ports) = (ibnetdiscover::Blocks::default(), ibnetdiscover_ports::Ports::default());
    let (mut tables, mut known_lines) = (forwarding::Tables::default(), 0);
    let trimmed = lines(text).map(|(number, line)| (number, line.trim_start_matches('\u{feff}').trim()));
    for (number, line) in trimmed.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        if tables.read(line)? || blocks.read(line) || ports.read(line) {
            known_lines += 1;
        } else if !name_map::read(line, &mut import.names) {
            import.unknown.add(number, line);
        }
        // Each layout lists a cable from both its ends, and lists a node only with a cable.
        if blocks.len().max(ports.listings.len()) > 2 * MOST_CABLES {
            return Err(ImportError::TooManyCables);
        } else if import.names.len() > MOST_NAMES {
            return Err(ImportError::TooManyNames);
        }
    }
    (import.cables, import.complete) = pair_up(ports.listings.into_iter().chain(blocks.into_listings()).collect());
    import.routes = tables.into_routes();
    // Some lines of a backtrace look like those of a name map.
    if import.names.len() * 2 < import.unknown.count {
        import.unknown.count += std::mem::take(&mut import.names).len();
    }
    if import.cables.is_empty() && ports.empty == 0 && import.routes.is_empty() && import.names.is_empty() {
        return Err(match import.unknown.examples.first().cloned() {
            _ if known_lines > import.unknown.count => ImportError::NoCables,
            Some((number, line)) => ImportError::NoTopology(number, line),
            None => ImportError::Empty,
        });
    }
    Ok(())
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines())
}

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// A cable may be listed twice, as from each of its ends, but a port has only one far end.
fn one_cable_a_port(wires: Vec<(usize, Wire)>) -> Result<Vec<Wire>, ImportError> {
    let spelling = |jack: &WireEnd| match jack.kind.or(super::wiring::kind_by_interface(&jack.interface)) {
        Some(NodeKind::Switch) => canonical_port(&jack.interface),
        _ => jack.interface.to_lowercase(),
    };
    let mut far_ends = HashMap::new();
    for (line, [a, b]) in &wires {
        for (near, far) in [(a, b), (b, a)] {
            let far_end = (crate::model::short_name(&far.node), spelling(far));
            let first = far_ends.entry((near.node.to_lowercase(), spelling(near))).or_insert((*line, far_end.clone()));
            if first.1 != far_end {
                return Err(ImportError::CabledTwice(*line, format!("{} {}", near.node, near.interface), first.0));
            }
        }
    }
    Ok(wires.into_iter().map(|(_, wire)| wire).collect())
}

/// A cable as one of its ends lists it. Each end knows its own side best.
struct Listing {
    near: CableEnd,
    far: CableEnd,
    rate: Option<Rate>,
}

fn pair_up(listings: Vec<Listing>) -> (Vec<Cable>, bool) {
    let mut by_near_end: HashMap<(NodeId, u32), &Listing> = HashMap::new();
    for listing in &listings {
        by_near_end.entry(listing.near.socket()).or_insert(listing);
    }
    let (mut cables, mut complete) = (HashMap::new(), !listings.is_empty());
    for listing in &listings {
        let reverse =
            by_near_end.get(&listing.far.socket()).filter(|other| other.far.socket() == listing.near.socket());
        complete &= reverse.is_some();
        let far = reverse.map_or(&listing.far, |other| &other.near);
        let rate = listing.rate.clone().or_else(|| reverse?.rate.clone());
        let cable = Cable::new([listing.near.clone(), far.clone()], rate);
        if let Entry::Vacant(slot) = cables.entry(cable.sockets()) {
            slot.insert(cable);
        }
    }
    let mut cables: Vec<Cable> = cables.into_values().collect();
    cables.sort_by_key(Cable::sockets);
    (cables, complete)
}

/// 0 and 65535 stand for a LID that the subnet manager has not assigned.
fn assigned_lid(text: &str) -> Option<u32> {
    text.parse().ok().filter(|lid| (1..0xc000).contains(lid))
}
