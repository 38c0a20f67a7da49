//! Hostlists: counting, expanding, membership and folding must agree.

#![no_main]

use std::collections::BTreeSet;

use fabricwatch_core::model::Hostlist;

const MOST_EXPANDED: usize = 200;

fabricwatch_fuzz::target!(check);

fn check(bytes: &[u8]) {
    let Ok(list) = String::from_utf8_lossy(bytes).parse::<Hostlist>() else { return };
    fabricwatch_fuzz::assert_survives_json(&list);
    let names: Vec<String> = list.iter().take(MOST_EXPANDED).collect();
    assert_eq!(names.len(), list.len().min(MOST_EXPANDED));
    for name in &names {
        assert!(name.len() <= Hostlist::MAX_NAME_LENGTH && list.contains(&name.to_uppercase()), "{name}");
    }
    if list.len() <= MOST_EXPANDED {
        for near in names.iter().take(8).flat_map(|name| [format!("{name}0"), name.replacen('0', "", 1)]) {
            assert_eq!(list.contains(&near), names.iter().any(|name| name.eq_ignore_ascii_case(&near)), "{near}");
        }
    }
    let folded: Hostlist = Hostlist::fold(&names).parse().expect("what is folded can be read");
    assert_eq!(folded.iter().collect::<BTreeSet<_>>(), names.into_iter().collect());
}
