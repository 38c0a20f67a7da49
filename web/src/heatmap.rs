//! Links by time: a row of cells for each link.

use crate::layer::MeasureDisplay;
use std::collections::BTreeMap;

use askama::Template;
use fabricwatch_core::model::{End, Health, Span};

use crate::layer::{CellDisplay, LayerDisplay};
use crate::{Cell, Grid, Layer, words};

/// Each shape with its own tooltip adds some 170 bytes to a page. Past this many, amounts are drawn as outlines.
const MOST_SHAPES: usize = 2500;

#[derive(Clone, Debug)]
pub struct LinkRow {
    /// The link's own page.
    pub url: String,
    pub ends: Vec<End>,
    /// Each end, as short as tells it from all others.
    pub labels: Vec<String>,
    /// The link's health at the end of the range.
    pub health: Option<Health>,
    /// Why it is not healthy.
    pub reason: Option<String>,
    /// One for each column of the grid.
    pub cells: Vec<Cell>,
}

impl LinkRow {
    /// The row's total for counts, or its peak for rates.
    fn sum(&self, layer: Layer) -> Option<String> {
        let amounts = self.cells.iter().filter_map(|cell| match cell {
            Cell::Amount(measure, amount) | Cell::DownAfter(measure, amount) => {
                Some((Cell::Amount(*measure, *amount).weight(), *measure, *amount))
            }
            _ => None,
        });
        let (_, measure, peak) = amounts.clone().max_by_key(|(weight, ..)| *weight)?;
        let total = || amounts.fold(0, |sum: u64, (.., amount)| sum.saturating_add(amount));
        Some(measure.figure(if layer.is_flow() { peak } else { total() }))
    }

    /// The row's total as text. Shows zero only if some cell was measured and clean.
    fn total(&self, layer: Layer) -> String {
        let nothing = if layer.is_flow() { "low" } else { "0" };
        self.sum(layer).unwrap_or_else(|| if self.cells.contains(&Cell::Clean) { nothing } else { "–" }.into())
    }
}

#[derive(Clone, Debug, Template)]
#[template(path = "heatmap.html")]
pub struct Heatmap {
    pub grid: Grid,
    pub layer: Layer,
    pub rows: Vec<LinkRow>,
    /// When a job ran, drawn above the links.
    pub run: Option<Span>,
}

/// A heatmap's legend. It also defines the SVG patterns that cells are filled with.
#[derive(Template)]
#[template(path = "legend.html")]
pub(crate) struct Legend {
    pub layer: Layer,
    /// What counts are taken over.
    pub period: String,
    pub is_summed: bool,
}

/// Adjacent equal cells, drawn as one shape.
struct Shape {
    x: String,
    width: String,
    class: &'static str,
    title: String,
}

#[derive(Default)]
struct Strip {
    shapes: Vec<Shape>,
    outlines: Vec<Outline>,
}

/// All the cells of one class in a strip, as one SVG path.
pub(crate) struct Outline {
    pub class: &'static str,
    pub path: String,
}

/// `cells` come in order, each with its position.
pub(crate) fn outlines(cells: impl Iterator<Item = (usize, Cell)>, width: usize, height: usize) -> Vec<Outline> {
    let cells: Vec<_> = cells.map(|(at, cell)| (at, cell.class())).collect();
    let mut paths: BTreeMap<&str, String> = BTreeMap::new();
    for run in cells.chunk_by(|a, b| (a.0 + 1, a.1) == *b) {
        *paths.entry(run[0].1).or_default() += &format!("M{} 0v{height}h{}V0", run[0].0 * width, run.len() * width);
    }
    paths.into_iter().map(|(class, path)| Outline { class, path }).collect()
}

impl Heatmap {
    fn strips(&self) -> Vec<(&LinkRow, Strip)> {
        let mut drawn = 0;
        let strips = self.rows.iter().map(|row| {
            let strip = self.strip(row, drawn < MOST_SHAPES);
            drawn += strip.shapes.len();
            (row, strip)
        });
        strips.collect()
    }

    /// Draws a row. Outlines are stretched, which would distort a pattern, so patterned cells are always shapes.
    fn strip(&self, row: &LinkRow, has_room: bool) -> Strip {
        let is_outlined = |cell: &Cell| {
            !has_room && matches!(cell, Cell::Amount(..) | Cell::Clean | Cell::Down | Cell::DownAfter(..))
        };
        let outlined = row.cells.iter().copied().enumerate().filter(|(_, cell)| is_outlined(cell));
        let (mut strip, mut column) = (Strip { outlines: outlines(outlined, 1, 1), ..Strip::default() }, 0);
        for cells in row.cells.chunk_by(|a, b| a == b && (self.layer.is_flow() || !matches!(a, Cell::Amount(..)))) {
            if !is_outlined(&cells[0]) {
                let span = self.grid.span_of(column, cells.len());
                strip.shapes.push(self.shape(span, cells[0].class(), &cells[0].words(self.layer)));
            }
            column += cells.len();
        }
        strip
    }

    fn run_shape(&self) -> Option<Shape> {
        self.run.map(|span| self.shape(span, "run", "The job ran"))
    }

    fn shape(&self, span: Span, class: &'static str, meaning: &str) -> Shape {
        Shape {
            x: self.grid.percent(span.from - self.grid.span().from),
            width: self.grid.percent(span.length()),
            class,
            title: format!("{meaning}, {}", words::period(&span.intersection(self.grid.asked()).unwrap_or(span))),
        }
    }

    fn legend(&self) -> Legend {
        Legend { layer: self.layer, period: format!("per {}", self.grid.step_words()), is_summed: false }
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::links::heatmap::Measure;
    use fabricwatch_core::model::{MINUTE, Time};

    use super::*;

    fn row(cells: &[Cell]) -> LinkRow {
        LinkRow { url: String::new(), ends: vec![], labels: vec![], health: None, reason: None, cells: cells.into() }
    }

    #[test]
    fn a_link_that_nobody_could_count_has_no_total() {
        let (total, errors) = (|cells: &[Cell]| row(cells).total(Layer::Errors), |n| Cell::Amount(Measure::Errors, n));
        assert_eq!(total(&[Cell::Unobserved, Cell::NoCounters]), "–");
        assert_eq!(total(&[Cell::Unobserved, Cell::Clean]), "0");
        assert_eq!(total(&[errors(1000), Cell::Down, errors(5)]), "1,005");
        assert_eq!(total(&[errors(1000), Cell::DownAfter(Measure::Errors, 20)]), "1,020");
    }

    #[test]
    fn a_switch_full_of_changing_traffic_fits_a_page() {
        let grid = Grid::covering(Span::new(Time(0), Time(96 * MINUTE)), MINUTE);
        let cells: Vec<_> = (0..96).map(|column| Cell::Amount(Measure::Load, 10 + column % 4 * 250)).collect();
        let html = Heatmap { grid, layer: Layer::Traffic, rows: vec![row(&cells); 150], run: None }.to_string();
        assert!(html.len() < 800_000, "{}", html.len());
        assert_eq!(html.matches(">76%<").count(), 150);
    }
}
