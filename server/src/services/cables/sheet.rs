//! The worklist as CSV.

use fabricwatch_core::model::End;

use super::Cable;

type Column = (&'static str, fn(&Cable) -> String);

const COLUMNS: [Column; 21] = [
    // The prefix stops a spreadsheet from reading an id such as 12e4… as a number.
    ("link", |cable| format!("link:{}", cable.id)),
    ("label", |cable| text(cable.label.as_ref())),
    ("serial", |cable| text(cable.serial.as_ref())),
    ("end_a", |cable| text(cable.ends.first())),
    ("end_b", |cable| text(cable.ends.get(1))),
    ("job_hours_lost", |cable| format!("{:.2}", cable.lost.job_hours)),
    ("node_hours_lost", |cable| format!("{:.2}", cable.lost.node_hours)),
    ("jobs", |cable| cable.lost.jobs.to_string()),
    ("errors_seen_at", |cable| {
        let erring = cable.ends.iter().zip(&cable.errors).filter(|(_, errors)| errors.is_some_and(|count| count > 0));
        erring.map(|(end, _)| End::to_string(end)).collect::<Vec<_>>().join(" and ")
    }),
    ("errors_a", |cable| text(cable.errors.first().copied().flatten())),
    ("errors_b", |cable| text(cable.errors.get(1).copied().flatten())),
    ("flaps", |cable| cable.flaps.to_string()),
    ("first_seen", |cable| text(cable.first_seen)),
    ("last_seen", |cable| text(cable.last_seen)),
    ("trend", |cable| cable.trend.as_str().into()),
    ("health", |cable| cable.health.as_str().into()),
    ("reasons", |cable| cable.reasons.join("; ")),
    ("replaced", |cable| text(cable.replaced.as_ref().map(|it| it.replacement.time))),
    ("since_replaced", |cable| text(cable.replaced.as_ref().and_then(|it| Some(it.check.as_ref()?.state.words())))),
    ("note", |cable| text(cable.replaced.as_ref().map(|it| &it.replacement.note))),
    ("simulated", |cable| cable.simulated.to_string()),
];

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn write(cables: &[Cable]) -> anyhow::Result<Vec<u8>> {
    let rows = cables.iter().map(|cable| COLUMNS.map(|column| column.1(cable)));
    crate::services::csv_file::write(COLUMNS.map(|column| column.0), rows)
}
