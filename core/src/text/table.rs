//! Reads CSV as spreadsheets save it.

/// Rows may differ in length, and cells are trimmed. The caller finds the heading, since titles may stand above it.
pub fn csv_reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter).from_reader(text.as_bytes())
}
