//! Reads CSV as spreadsheets save it.

/// Rows may differ in length, and cells are trimmed. The caller finds the heading, since titles may stand above it.
pub fn csv_reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter).from_reader(text.as_bytes())
}

/// The line on which a row starts.
pub fn line_of(row: &csv::StringRecord, text: &str) -> usize {
    // The reader's position is before the empty lines that it skipped.
    let (line, start) = row.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
    line + text.as_bytes()[start..]
        .iter()
        .take_while(|byte| b"\r\n".contains(byte))
        .filter(|byte| **byte == b'\n')
        .count()
}

/// The first line, from the row `heading` on, where a stray quote makes a cell take in the rows below. A note may have
/// several lines too, but they do not look like rows.
pub fn unclosed_quote(text: &str, delimiter: u8, heading: usize) -> Option<usize> {
    let mut rows = csv_reader(text, delimiter).into_records().map_while(Result::ok).skip(heading).peekable();
    let columns = rows.next()?.iter().filter(|title| !title.is_empty()).count();
    let is_row = |line: &str| line.bytes().filter(|byte| *byte == delimiter).count() >= (columns.max(2) - 1).min(3);
    while let Some(row) = rows.next() {
        let rest = || &text[row.position().map_or(0, |at| at.byte() as usize)..];
        let runs_to_the_end = rows.peek().is_none() && rest().matches('"').count() % 2 == 1;
        if row.iter().flat_map(|cell| cell.lines().skip(1)).any(|line| runs_to_the_end || is_row(line)) {
            return Some(line_of(&row, text));
        }
    }
    None
}

/// Whether a cell is empty, or only says that its value is not known.
pub fn is_placeholder(cell: &str) -> bool {
    const WORDS: [&str; 14] = [
        "",
        "na",
        "nc",
        "tba",
        "tbc",
        "tbd",
        "todo",
        "none",
        "null",
        "unknown",
        "unused",
        "spare",
        "empty",
        "notconnected",
    ];
    let letters: String = cell.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    // A spreadsheet's errors are written as `#REF!` or `#NAME?`, and in German as `#NV`.
    WORDS.contains(&&*letters) || cell.starts_with('#') && (cell.ends_with(['!', '?']) || letters == "nv")
}
