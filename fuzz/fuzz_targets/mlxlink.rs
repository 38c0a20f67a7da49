//! mlxlink's JSON, the difference of two reports, and the judgement of each.
#![no_main]

use fabricwatch_core::physical::{EndSignal, LinkSignal, mlxlink};

fabricwatch_fuzz::target!(check);

fn check(bytes: &[u8]) {
    let Ok(report) = mlxlink::read_json(&String::from_utf8_lossy(bytes)) else { return };
    let other = mlxlink::read_json(include_str!("../../core/fixtures/audit/mlxlink.json")).expect("a sound report");
    for measurement in [report.since(Some(&other)), other.since(Some(&report)), report.measurement.clone()] {
        let json = serde_json::to_string(&measurement).expect("it can be written");
        serde_json::from_str::<fabricwatch_core::physical::Measurement>(&json).expect("it can be read back");
        let ends = vec![EndSignal { measurement, ..EndSignal::default() }];
        LinkSignal { ends, rate: report.rate.as_ref(), layer: report.layer, ..LinkSignal::default() }.judge();
    }
}
