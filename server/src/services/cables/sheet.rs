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
    // Excel needs the byte order mark to read UTF-8. Quotes keep a cell whole where the separator is `;`.
    let mut builder = csv::WriterBuilder::new();
    builder.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::NonNumeric);
    let mut sheet = builder.from_writer("\u{feff}".as_bytes().to_vec());
    sheet.write_record(COLUMNS.map(|column| column.0))?;
    for cable in cables {
        sheet.write_record(COLUMNS.map(|column| inert(&column.1(cable))))?;
    }
    Ok(sheet.into_inner()?)
}

/// Hosts choose their own descriptions, and a spreadsheet runs a cell that starts like a formula.
fn inert(cell: &str) -> String {
    let is_formula =
        |part: &str| part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let line = cell.replace(char::is_control, " ");
    let parts = line.split(';').map(|part| if is_formula(part) { format!("'{part}") } else { part.to_owned() });
    parts.collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_starts_a_formula_whatever_the_separator() {
        let cells = ["=1+1", "\t@x", "a;-2", "leaf-1", "1.50"].map(inert);
        assert_eq!(cells, ["'=1+1", "' @x", "a;'-2", "leaf-1", "1.50"]);
    }
}
