//! The text that fabric tools print, as people save it: with banners, prompts and any line ends.

mod cabling_csv;
pub(crate) mod db_csv;
mod forwarding;
pub(crate) mod ibdiagnet;
pub(crate) mod iblinkinfo;
mod ibnetdiscover;
mod ibnetdiscover_ports;
pub(crate) mod infiniband;
mod lldp;
mod name_map;
pub(crate) mod net_dump;
pub(crate) mod port_rows;
#[cfg(test)]
mod refusal_tests;
pub(crate) mod sections;
mod subnet_list;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tool_tests;
mod ufm_sheet;
mod unknown;

pub use self::ibdiagnet::run_time;
use self::port_rows::Unidentified;
use self::sections::Sections;
pub use self::unknown::Unknown;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::LazyLock;

use regex::Regex;

use super::wiring::canonical_port;
use super::{Cable, CableEnd, NodeId, NodeKind, NodeNames, Routes, Wire, WireEnd};
use crate::model::Rate;

/// Enough for over 4,000 switches in a subnet that uses every LID.
const MOST_TABLE_ENTRIES: usize = 200_000_000;
/// Enough for a million ports.
const MOST_CABLES: usize = 500_000;
const MOST_NAMES: usize = 1_000_000;
/// The limit for one node. A switch with 512 neighbours prints 45,000 lines in the longest format.
const MOST_LLDP_LINES: usize = 100_000;

static DB_CSV: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?m)^{}", Sections::SIGN)));
static IBDIAGNET_LOG: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?m)^{}", ibdiagnet::LOG_SIGN)));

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
    /// Whether each of these switches routes adaptively.
    pub adaptive: Vec<(NodeId, bool)>,
    /// The same for all switches in the subnet of this node.
    pub subnet_is_adaptive: Option<(NodeId, bool)>,
    pub unknown: Unknown,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    #[error("the topology is empty")]
    Empty,
    #[error(
        "this is not a topology: line {0} is {1:?}. Expected what ibnetdiscover, iblinkinfo, ibroute, dump_fts or lldpctl \
         prints, ibdiagnet's db_csv, lst or net_dump, opensm-subnet.lst, a node-name map, one of UFM's cabling sheets, \
         or a CSV with the columns host, device, switch and port"
    )]
    NoTopology(usize, String),
    #[error("the topology lists no cable and no route")]
    NoCables,
    #[error(
        "only {read} of the {listed} lines that list a link could be read. The first of the others is line {line}: {text}"
    )]
    MostlyUnread { read: usize, listed: usize, line: usize, text: String },
    #[error("this log of ibdiagnet does not say whether routing is adaptive, and its cables are in ibdiagnet2.db_csv")]
    LogWithoutRouting,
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
    let text = crate::text::plain(bytes);
    // UTF-16 with no byte order mark would be read as a cabling list with a NUL after each letter.
    let top = &text.as_bytes()[..text.len().min(1024)];
    if top.windows(2).filter(|pair| pair[0] != 0 && pair[1] == 0).count() * 4 > top.len() {
        return Err(ImportError::NotText);
    }
    let head = &text[..text.floor_char_boundary(1 << 20)];
    if DB_CSV.is_match(head) {
        let sections = Sections::of(&text);
        let import = db_csv::read(&sections, &db_csv::Ports::of(&sections))?;
        return if import.cables.is_empty() { Err(ImportError::NoCables) } else { Ok(import) };
    }
    if IBDIAGNET_LOG.is_match(head) {
        return Ok(Import { subnet_is_adaptive: Some(ibdiagnet::read_log(&text)?), ..Import::default() });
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
        Some(wires) => {
            import.unknown.check_against(wires.len())?;
            import.wires = one_cable_a_port(wires)?;
        }
        None => match infiniband::read(&text, Unidentified::Skip) {
            Err(ImportError::NoTopology(..)) if text.bytes().take(1024).any(|byte| byte == 0) => {
                return Err(ImportError::NotText);
            }
            read => (import, _) = read?,
        },
    }
    if import.cables.len() > MOST_CABLES { Err(ImportError::TooManyCables) } else { Ok(import) }
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines())
}

pub(crate) fn pattern(text: &str) -> Regex {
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
fn is_assigned(lid: &u32) -> bool {
    (1..0xc000).contains(lid)
}

pub(crate) fn assigned_lid(text: &str) -> Option<u32> {
    text.parse().ok().filter(is_assigned)
}

/// From a width such as `4X`, and a lane's speed in Gb/s or its generation.
fn rate_of(width: &str, speed: &str) -> Option<Rate> {
    let generation = match speed.parse::<f32>().map(|gigabits| gigabits as u32) {
        Err(_) => speed,
        Ok(2) => "SDR",
        Ok(5) => "DDR",
        Ok(10) => "QDR",
        Ok(14) => "FDR",
        Ok(25) => "EDR",
        Ok(50 | 53) => "HDR",
        Ok(100 | 106) => "NDR",
        Ok(200 | 212) => "XDR",
        Ok(_) => return None,
    };
    Rate::from_lanes(width.strip_suffix(['x', 'X'])?.parse().ok()?, generation)
}
