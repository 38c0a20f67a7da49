//! Aligned columns that fit the terminal.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{BOLD, Line, PLAIN, printable};

const GAP: &str = "  ";
/// With less room than this, the last column goes on lines of its own.
const NARROWEST_PROSE: usize = 30;
const NARROWEST_CELL: usize = 4;
/// One long cell in a pipe must not pad every other row.
const WIDEST_PADDING: usize = 120;

/// The last column is prose, and is wrapped. The others are cut, the widest first, if they alone do not fit.
pub struct Table<const N: usize> {
    rows: Vec<(Style, [String; N])>,
}

impl<const N: usize> Table<N> {
    pub fn new(headings: [&str; N]) -> Table<N> {
        Table { rows: vec![(BOLD, headings.map(String::from))] }
    }

    /// Adds a row. Cells may hold untrusted text, so control characters are removed.
    pub fn row(&mut self, style: Style, cells: [String; N]) {
        self.rows.push((style, cells.map(|cell| printable(&cell.split_whitespace().collect::<Vec<_>>().join(" ")))));
    }

    /// For standard output. A pipe or a file gets each row whole, on one line.
    pub fn lines(&self) -> Vec<Line> {
        self.within(terminal_size::terminal_size_of(std::io::stdout()).map(|(columns, _)| columns.0.into()))
    }

    fn within(&self, columns: Option<usize>) -> Vec<Line> {
        let widest = |column: usize| self.rows.iter().map(|(_, cells)| cells[column].width()).max().unwrap_or(0);
        let mut widths: Vec<usize> = (0..N - 1).map(|column| widest(column).min(WIDEST_PADDING)).collect();
        let Some(columns) = columns else {
            let whole = |(style, cells): &(Style, [String; N])| {
                let lead: String = cells.iter().zip(&widths).map(|(cell, width)| padded(cell, *width)).collect();
                Line::new(*style, (lead + &cells[N - 1]).trim_end())
            };
            return self.rows.iter().map(whole).collect();
        };
        let used = |widths: &[usize]| widths.iter().map(|width| width + GAP.len()).sum::<usize>();
        while used(&widths) > columns + GAP.len() {
            let Some(width) = widths.iter_mut().max().filter(|width| **width > NARROWEST_CELL) else { break };
            *width -= 1;
        }
        let is_beside = used(&widths) + widest(N - 1).min(NARROWEST_PROSE) <= columns;
        let indent = " ".repeat(if is_beside { used(&widths) } else { 2 * GAP.len() });
        let mut lines = Vec::new();
        for (number, (style, cells)) in self.rows.iter().enumerate() {
            let lead: String = cells.iter().zip(&widths).map(|(cell, it)| padded(&cut(cell, *it), *it)).collect();
            let mut prose = wrapped(&cells[N - 1], columns.saturating_sub(indent.len())).into_iter();
            let first = if is_beside { prose.next().unwrap_or_default() } else { String::new() };
            lines.push(Line::new(*style, (lead + &first).trim_end()));
            let rest = prose.filter(|text| number > 0 && !text.is_empty());
            lines
                .extend(rest.map(|text| Line::new(if is_beside { *style } else { PLAIN }, &format!("{indent}{text}"))));
        }
        lines
    }
}

fn padded(cell: &str, width: usize) -> String {
    format!("{cell}{}{GAP}", " ".repeat(width.saturating_sub(cell.width())))
}

fn cut(cell: &str, width: usize) -> String {
    if cell.width() <= width {
        return cell.into();
    }
    let end = cell.char_indices().map(|(at, _)| at).take_while(|at| cell[..*at].width() < width).last();
    format!("{}…", &cell[..end.unwrap_or(0)])
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width.max(1)).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(columns: Option<usize>) -> Vec<String> {
        let mut table = Table::new(["ID", "NAME", "SUMMARY"]);
        table.row(PLAIN, ["1", "気象 ↔ a", "a cable that was pulled out twice in one hour"].map(String::from));
        table.row(PLAIN, ["22", "evil\n\u{1b}[2J\u{202e}name", ""].map(String::from));
        table.within(columns).iter().map(|line| line.text().to_owned()).collect()
    }

    #[test]
    fn a_pipe_gets_whole_harmless_rows_in_columns() {
        let long = "1   気象 ↔ a      a cable that was pulled out twice in one hour";
        assert_eq!(shown(None), ["ID  NAME          SUMMARY", long, "22  evil [2Jname"]);
    }

    #[test]
    fn prose_wraps_and_then_moves_below_and_only_then_are_cells_cut() {
        let beside = ["1   気象 ↔ a      a cable that was pulled out", "                  twice in one hour"];
        assert_eq!(shown(Some(48))[1..3], beside);
        assert_eq!(shown(Some(32))[..3], ["ID  NAME", "1   気象 ↔ a", "    a cable that was pulled out"]);
        assert_eq!(shown(Some(12)).last().unwrap(), "22  evil [2…");
        for columns in 8..70 {
            assert!(shown(Some(columns)).iter().all(|line| line.width() <= columns), "{columns}");
        }
    }
}
