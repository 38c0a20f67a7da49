//! Reads InfiniBand's layouts that go by lines. They can follow each other in one file.

use std::sync::LazyLock;

use regex::Regex;

use super::port_rows::{self, PortRow, Unidentified};
use super::{
    Import, ImportError, MOST_CABLES, MOST_NAMES, Unknown, forwarding, iblinkinfo, ibnetdiscover, ibnetdiscover_ports,
    lines, name_map, net_dump, pair_up, pattern, subnet_list,
};
use crate::topology::Cable;

/// What a link's line looks like in each layout, whether or not it can be read.
static LISTS_A_LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^"?(?:\[[0-9]+\].*"|(?:SW|CA|RT)\s+[0-9]+\s+[0-9]+\s|\{ .*GUID|[0-9].*==\()|: *(?:ACT|INI|ARM) +:"#)
});

/// Also gives the rows of the layouts that describe each port's state.
pub(crate) fn read(text: &str, unidentified: Unidentified) -> Result<(Import, Vec<PortRow>), ImportError> {
    let (mut blocks, mut ports) = (ibnetdiscover::Blocks::default(), ibnetdiscover_ports::Ports::default());
    let (mut link_info, mut dump) = (iblinkinfo::LinkInfo::default(), net_dump::Dump::default());
    let (mut tables, mut known_lines) = (forwarding::Tables::default(), 0);
    let (mut import, mut listings, mut rows) = (Import::default(), Vec::new(), Vec::new());
    let trimmed = lines(text).map(|(number, line)| (number, line.trim_start_matches('\u{feff}').trim()));
    for (number, line) in trimmed.filter(|(_, line)| !line.is_empty()) {
        let is_known = dump.read(number, line, &mut rows)
            || tables.read(line)?
            || blocks.read(number, line)
            || ports.read(line)
            || link_info.read(number, line, &mut rows)
            || subnet_list::read(line).map(|listing| listings.push(listing)).is_some();
        match line {
            _ if is_known => known_lines += 1,
            _ if line.starts_with('#') || name_map::read(line, &mut import.names) => {}
            _ if LISTS_A_LINK.is_match(line) => import.unknown.add_link(number, line),
            _ => import.unknown.add(number, line),
        }
        // A layout lists a cable from both its ends at most.
        if blocks.len().max(ports.listings.len()).max(listings.len()).max(rows.len()) > 2 * MOST_CABLES {
            return Err(ImportError::TooManyCables);
        } else if import.names.len() > MOST_NAMES {
            return Err(ImportError::TooManyNames);
        }
    }
    listings.extend(ports.listings);
    listings.extend(blocks.into_listings(&mut import.unknown));
    listings.extend(port_rows::join(&mut rows, unidentified, &mut import.unknown));
    if known_lines > 0 {
        import.unknown.check_against(listings.len())?;
    }
    (import.cables, import.complete) = pair_up(listings);
    import.complete &= import.unknown.links() == 0;
    import.routes = tables.into_routes();
    // Some lines of a backtrace look like those of a name map.
    if import.names.len() * 2 < import.unknown.count {
        import.unknown.count += std::mem::take(&mut import.names).len();
    }
    let has_ports = ports.empty > 0 || !rows.is_empty();
    if import.cables.is_empty() && !has_ports && import.routes.is_empty() && import.names.is_empty() {
        return Err(match import.unknown.examples.first().cloned() {
            _ if known_lines > import.unknown.count => ImportError::NoCables,
            Some((number, line)) => ImportError::NoTopology(number, line),
            None => ImportError::Empty,
        });
    }
    Ok((import, rows))
}

/// The cables of rows that come from another tool's output.
pub(crate) fn cables_of(rows: &mut [PortRow]) -> Vec<Cable> {
    pair_up(port_rows::join(rows, Unidentified::Keep, &mut Unknown::default())).0
}
