//! CSV that a spreadsheet opens as text.

pub fn write<const N: usize>(columns: [&str; N], rows: impl Iterator<Item = [String; N]>) -> anyhow::Result<Vec<u8>> {
    // Excel needs the byte order mark to read UTF-8. Quotes keep a cell whole where the separator is `;`.
    let mut builder = csv::WriterBuilder::new();
    builder.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::NonNumeric);
    let mut sheet = builder.from_writer("\u{feff}".as_bytes().to_vec());
    sheet.write_record(columns)?;
    for row in rows {
        sheet.write_record(row.map(|cell| inert(&cell)))?;
    }
    Ok(sheet.into_inner()?)
}

/// Hosts and users choose their own names, and a spreadsheet runs a cell that starts like a formula.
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
