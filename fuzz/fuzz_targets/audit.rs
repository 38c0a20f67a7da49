//! Each tool's output that `audit` reads, alone and as several runs, and the audit of it.
#![no_main]

use fabricwatch_core::audit::{AmongLogs, Audit, Inputs};
use fabricwatch_core::links::Thresholds;

/// Parts the files of one input.
const NEXT_FILE: &str = "@@";

fabricwatch_fuzz::target!(check);

fn audit(text: &str, save: fn(&str) -> Vec<u8>) -> Option<Audit> {
    let mut inputs = Inputs::default();
    for (name, file) in ["a", "b", "old/a", "new/a"].into_iter().zip(text.split(NEXT_FILE)) {
        _ = inputs.add(name, &save(file)).map_err(|refusal| refusal.to_string());
    }
    inputs.audit(&Thresholds::default())
}

fn as_on_windows(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn check(bytes: &[u8]) {
    let mut among_logs = AmongLogs::new(8000);
    bytes.chunks(5000).for_each(|chunk| _ = among_logs.feed(chunk));
    among_logs.end_file("a");
    among_logs.finish();
    let text = String::from_utf8_lossy(bytes);
    let clean = audit(&text, |text| text.into());
    if !text.contains(['\r', '\u{feff}']) {
        assert_eq!(audit(&text, as_on_windows), clean, "as Windows saves it");
    }
    let Some(audit) = clean else { return };
    assert!(audit.observed + audit.unobserved <= audit.links);
    assert!(audit.findings.is_sorted_by_key(|finding| finding.severity));
    audit.sections();
    fabricwatch_fuzz::assert_survives_json(&audit.diagnosis());
}
