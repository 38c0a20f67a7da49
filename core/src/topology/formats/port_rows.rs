//! Joins the rows of `iblinkinfo` and of ibdiagnet's network dumps, which describe one port each, into links.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Listing, Unknown, pattern};
use crate::model::{Guid, PortState, Rate};
use crate::physical::{Ber, Fec};
use crate::topology::{CableEnd, NodeId, NodeKind, stable_hash};

/// An adapter has two ports at most, apart from those whose descriptions tell what they are.
const MOST_ADAPTER_PORTS: u32 = 2;

static ADAPTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:mlx[0-9]|hfi1)_[0-9]|HCA-[0-9]|ConnectX|Aggregation Node"));
static SWITCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:MF0;|Quantum|SwitchX|Switch-?IB|Infiniscale)"));

pub(crate) struct PortRow {
    pub line: usize,
    pub near: CableEnd,
    /// Otherwise [`join`] works out the kind of `near`.
    pub is_kind_stated: bool,
    /// The port's label or number, as other rows refer to it.
    pub name: String,
    pub state: PortState,
    pub physical_state: String,
    pub rate: Option<Rate>,
    pub far: Option<FarEnd>,
    /// The width or speed that both ports allow, if the link runs at less.
    pub could_be: String,
    pub fec: Fec,
    pub ber: Option<Box<Ber>>,
}

pub(crate) struct FarEnd {
    pub guid: Option<Guid>,
    pub lid: Option<u32>,
    /// Its label or number.
    pub name: String,
    pub description: String,
}

/// What to do with a link whose far end has no GUID in the file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unidentified {
    /// For cabling that is stored.
    Skip,
    /// An id is generated from its LID and description.
    Keep,
}

impl PortRow {
    pub fn new(line: usize, near: CableEnd, is_kind_stated: bool, states: (&str, &str)) -> PortRow {
        PortRow {
            line,
            name: near.port.to_string(),
            near,
            is_kind_stated,
            state: PortState::named(states.0),
            physical_state: states.1.trim().chars().take(40).collect(),
            rate: None,
            far: None,
            could_be: String::new(),
            fec: Fec::Unknown,
            ber: None,
        }
    }
}

/// Tells switches from adapters where the file does not.
#[derive(Default)]
struct Kinds {
    stated: HashMap<NodeId, NodeKind>,
    /// The lowest and the highest port of each GUID. Each port of an adapter has a GUID of its own.
    ports: HashMap<NodeId, (u32, u32)>,
}

impl Kinds {
    fn new(rows: &[PortRow]) -> Kinds {
        let mut kinds = Kinds::default();
        for row in rows {
            kinds.stated.extend(row.is_kind_stated.then_some((row.near.node, row.near.kind)));
            let far = row.far.as_ref().and_then(|far| far.guid.zip(far.name.parse().ok()));
            for (node, port) in far.into_iter().chain([row.near.socket()]) {
                let (lowest, highest) = kinds.ports.entry(node).or_insert((port, port));
                (*lowest, *highest) = (port.min(*lowest), port.max(*highest));
            }
        }
        kinds
    }

    fn of(&self, node: NodeId, port: u32, description: &str) -> NodeKind {
        let (lowest, highest) = self.ports.get(&node).copied().unwrap_or((port, port));
        let is_switch = || lowest < highest || highest > MOST_ADAPTER_PORTS || SWITCH.is_match(description);
        match self.stated.get(&node) {
            Some(kind) => *kind,
            None if is_switch() && !ADAPTER.is_match(description) => NodeKind::Switch,
            None => NodeKind::of_adapter(description),
        }
    }
}

/// A link as the LID and port of each end, with the first end's description where that is known. Two subnets in one
/// file use the same LIDs.
type Address<'a> = ([(Option<u32>, &'a str); 2], &'a str);

pub(super) fn join(rows: &mut [PortRow], unidentified: Unidentified, unknown: &mut Unknown) -> Vec<Listing> {
    let kinds = Kinds::new(rows);
    rows.iter_mut().for_each(|PortRow { near, .. }| near.kind = kinds.of(near.node, near.port, &near.description));
    let (mut by_guid, mut by_address) = (HashMap::new(), HashMap::<Address<'_>, Option<&CableEnd>>::new());
    for PortRow { near, name, far, .. } in &*rows {
        by_guid.insert((near.node, &**name), near);
        let Some(far) = far else { continue };
        for description in [&*near.description, ""] {
            let known = by_address.entry(([(near.lid, name), (far.lid, &far.name)], description)).or_insert(Some(near));
            known.take_if(|known| known.socket() != near.socket());
        }
    }
    let mut listings = Vec::new();
    for (row, far) in rows.iter().filter_map(|row| Some((row, row.far.as_ref()?))) {
        let address = ([(far.lid, &*far.name), (row.near.lid, &*row.name)], &*far.description);
        let listed = match far.guid {
            Some(guid) => by_guid.get(&(guid, &*far.name)).copied(),
            None => by_address.get(&address).copied().flatten(),
        };
        match listed.cloned().or_else(|| unlisted(far, row, &kinds, unidentified)) {
            Some(far) => listings.push(Listing { near: row.near.clone(), far, rate: row.rate.clone() }),
            None if far.guid.is_some() => unknown.add_link(row.line, "the switch at the link's far end is not listed"),
            None => unknown.add_link(row.line, "the link's far end is not listed: iblinkinfo -l gives its GUID"),
        }
    }
    listings
}

/// A far end that has no row of its own.
fn unlisted(far: &FarEnd, row: &PortRow, kinds: &Kinds, unidentified: Unidentified) -> Option<CableEnd> {
    let generated = || Guid(stable_hash(&[&far.lid.unwrap_or(0).to_le_bytes(), far.description.as_bytes()]));
    let node = far.guid.or_else(|| (unidentified == Unidentified::Keep).then(generated))?;
    let number = far.name.parse().ok();
    let is_switch = row.near.kind != NodeKind::Switch && !ADAPTER.is_match(&far.description);
    let kind = if is_switch { NodeKind::Switch } else { kinds.of(node, number.unwrap_or(1), &far.description) };
    // An adapter with a label such as `B184D0F0/0/0/1` has one port. A switch's label does not give its number.
    let port = number.or((kind != NodeKind::Switch && far.name.starts_with(char::is_alphabetic)).then_some(1))?;
    Some(CableEnd { lid: far.lid, ..CableEnd::new(kind, node, port, &far.description) })
}
