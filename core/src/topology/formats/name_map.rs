//! A node-name map, as OpenSM and infiniband-diags read it: `0x0002c90300200001 "leaf01"`.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use crate::topology::NodeNames;

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    // A name with no quotes must not take in the rows of other tools that begin with a GUID.
    let name = r#"["“]([^"“”]+)["”]|'([^']+)'|([A-Za-z][\w .:;/-]*|\d+[A-Za-z-][\w.:;/-]*)"#;
    pattern(&format!(r"^(0[xX][0-9a-fA-F]{{1,16}})\s+(?:{name})\s*(?:#.*)?$"))
});

/// Whether the line belongs to this layout. The first name of a GUID holds, as it does for those tools.
pub(super) fn read(line: &str, names: &mut NodeNames) -> bool {
    let entry = LINE.captures(line).and_then(|found| {
        let name = (2..=4).find_map(|group| found.get(group))?.as_str().trim();
        // OpenSM's `guid2mkey` has a key where a map has a name.
        Some((found[1].parse().ok()?, name)).filter(|_| !name.is_empty() && !name.to_lowercase().starts_with("0x"))
    });
    entry.map(|(guid, name)| _ = names.entry(guid).or_insert_with(|| name.into())).is_some()
}
