//! Topologies, with each port's state where the layout gives that.

use super::Format;
use crate::audit::snapshot::{LinkState, PortKey, Reading, Snapshot};
use crate::model::LinkLayer;
use crate::physical::Measurement;
use crate::topology::formats::port_rows::{PortRow, Unidentified};
use crate::topology::formats::{ImportError, Unknown, infiniband};

pub(super) fn read(format: Format, text: &str) -> Result<Snapshot, String> {
    let (import, rows) = infiniband::read(text, Unidentified::Keep).map_err(describe)?;
    // ibdiagnet lists some links from one end only, and says when it has listed them all.
    let is_closed = import.unknown.links() == 0 && text.contains("\n# File closed at");
    let is_cut = !import.complete && !is_closed && !import.cables.is_empty();
    Ok(Snapshot {
        is_complete: import.complete || is_closed,
        gaps: unread_links(&import.unknown)
            .or(is_cut.then(|| "lists some links from one end only, so it may be cut or filtered".into()))
            .into_iter()
            .collect(),
        cables: import.cables,
        ..Snapshot::new(format, rows.into_iter().map(reading).collect())
    })
}

pub(super) fn describe(error: ImportError) -> String {
    match error {
        ImportError::NoTopology(..) | ImportError::NoCables => "it lists no link".to_owned(),
        error => error.to_string(),
    }
}

pub(super) fn unread_links(unknown: &Unknown) -> Option<String> {
    (unknown.links() > 0).then(|| format!("lists links on {} lines that could not be read", unknown.links()))
}

pub(super) fn reading(row: PortRow) -> (PortKey, Reading) {
    let (key, named) = Reading::of(&row.near);
    let state = LinkState {
        logical: row.state,
        physical: row.physical_state,
        rate: row.rate,
        layer: LinkLayer::InfiniBand,
        could_be: row.could_be,
        model: String::new(),
    };
    let measurement = Measurement { fec: row.fec, ber: *row.ber.unwrap_or_default(), ..Measurement::default() };
    (key, Reading { state: Some(state), measurement, ..named })
}
