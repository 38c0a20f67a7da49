//! `ibroute`, `dump_fts` and OpenSM's `opensm-lfts.dump`: a block for each switch, with a row for each LID.

use std::sync::LazyLock;

use regex::Regex;

use super::{ImportError, MOST_TABLE_ENTRIES, pattern};
use crate::topology::{NodeId, Routes};

const FIRST_MULTICAST_LID: usize = 0xc000;

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^Unicast\s+lids\s+\[(?:0x)?([0-9a-f]+)-\w+\]\s+of\s+switch\s.*?guid\s+(0x[0-9a-f]+)[\s:]")
});
static FOOTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\d+\s+(?:valid\s+)?m?lids\s+dumped"));
static COLUMNS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:Lid\s+Out\s+Destination|Port\s+Info$|Multicast mlids|MLid|Ports: 0)"));

#[derive(Default)]
pub(super) struct Tables {
    routes: Routes,
    open: Option<Open>,
    entries: usize,
}

struct Open {
    switch: NodeId,
    is_from_the_start: bool,
    ports: Vec<u8>,
}

impl Tables {
    /// Whether the line belongs to this layout.
    pub(super) fn read(&mut self, line: &str) -> Result<bool, ImportError> {
        if let Some((lid, port)) = row(line) {
            return self.read_row(lid, port);
        }
        if line.get(..7).is_some_and(|word| word.eq_ignore_ascii_case("unicast")) {
            self.close(false);
            self.open = HEADING.captures(line).and_then(|found| {
                let is_from_the_start = matches!(usize::from_str_radix(&found[1], 16), Ok(0 | 1));
                Some(Open { switch: found[2].parse().ok()?, is_from_the_start, ports: Vec::new() })
            });
            return Ok(self.open.is_some());
        }
        let is_footer = FOOTER.is_match(line);
        if is_footer {
            self.close(true);
        }
        Ok(is_footer || COLUMNS.is_match(line))
    }

    fn read_row(&mut self, lid: usize, port: Option<u8>) -> Result<bool, ImportError> {
        if lid >= FIRST_MULTICAST_LID {
            return Ok(true);
        }
        // LIDs only rise within a table, so this row is of a switch whose heading was lost.
        if self.open.as_ref().is_some_and(|open| lid + 1 < open.ports.len()) {
            self.close(false);
        }
        let (Some(open), Some(port)) = (&mut self.open, port) else { return Ok(false) };
        self.entries += lid + 1 - open.ports.len();
        open.ports.resize(lid + 1, Routes::NO_PORT);
        open.ports[lid] = port;
        if self.entries > MOST_TABLE_ENTRIES { Err(ImportError::TooManyRoutes) } else { Ok(true) }
    }

    fn close(&mut self, has_footer: bool) {
        if let Some(open) = self.open.take().filter(|open| has_footer || !open.ports.is_empty()) {
            self.routes.add(open.switch, &open.ports, !(has_footer && open.is_from_the_start), None);
        }
    }

    pub(super) fn into_routes(mut self) -> Routes {
        self.close(false);
        self.routes
    }
}

/// Parses `0x001a 007 : …` without a regex, since there are millions of rows. A port with fewer digits means that the
/// line was cut short.
fn row(line: &str) -> Option<(usize, Option<u8>)> {
    let digits = line.strip_prefix("0x").or_else(|| line.strip_prefix("0X"))?;
    let (lid, rest) = digits.split_at_checked(4)?;
    let port = rest.strip_prefix([' ', '\t'])?.trim_start();
    let is_whole = port.as_bytes().get(3).is_none_or(|next| !next.is_ascii_digit());
    let port = port.get(..3).filter(|_| is_whole).and_then(|digits| digits.parse().ok());
    Some((usize::from_str_radix(lid, 16).ok()?, port)).filter(|_| !rest.trim_start().starts_with('"'))
}
