//! The columns of time that a heatmap is drawn on.

use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, SECOND, Span, Time};

use crate::words;

pub(crate) struct Tick {
    pub x: String,
    pub label: String,
}

/// Lengths of time that read well on a clock.
const STEPS: [Millis; 16] = [
    5 * SECOND,
    15 * SECOND,
    30 * SECOND,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    // Not 15, for which a day's traffic would have to be read by the minute.
    20 * MINUTE,
    30 * MINUTE,
    HOUR,
    2 * HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
];

fn step_of_at_least(length: Millis) -> Millis {
    STEPS.into_iter().find(|step| *step >= length).unwrap_or((length / DAY + 1) * DAY)
}

/// The columns of a heatmap. They start at round times, so they stay put from one visit to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    start: Time,
    step: Millis,
    columns: usize,
    /// The time that was asked for. The first and last columns can reach beyond it.
    asked: Span,
}

impl Grid {
    const MOST_COLUMNS: Millis = 96;
    const MOST_TICKS: Millis = 7;

    /// The finest grid over `span` whose columns are at least `finest` long.
    pub fn covering(span: Span, finest: Millis) -> Grid {
        let step = step_of_at_least(finest.max(span.length() / Grid::MOST_COLUMNS));
        let start = span.from.floor(step);
        Grid { start, step, columns: ((span.to - start + step - 1) / step).max(1) as usize, asked: span }
    }

    pub fn asked(self) -> Span {
        self.asked
    }

    pub fn step(self) -> Millis {
        self.step
    }

    pub fn span(self) -> Span {
        self.span_of(0, self.columns)
    }

    pub fn columns(self) -> impl Iterator<Item = Span> {
        (0..self.columns).map(move |column| self.span_of(column, 1))
    }

    /// The time whose readings are shown. A reading at its very start is about the time before, and is left out.
    pub fn range(self) -> Span {
        Span::new((self.asked.from + 1).min(self.asked.to), self.asked.to)
    }

    /// Each column's part of [`Grid::range`]. No two share an instant.
    pub fn measured(self) -> Vec<Span> {
        let (range, last) = (self.range(), self.columns - 1);
        let part = |(at, column): (usize, Span)| {
            let to = if at == last { range.to } else { column.to - 1 };
            Span::new(column.from.max(range.from).min(to), to)
        };
        self.columns().enumerate().map(part).collect()
    }

    pub(crate) fn span_of(self, first: usize, count: usize) -> Span {
        let from = self.start + first as Millis * self.step;
        Span::new(from, from + count as Millis * self.step)
    }

    pub(crate) fn percent(self, length: Millis) -> String {
        format!("{:.3}%", 100.0 * length as f64 / self.span().length() as f64)
    }

    pub(crate) fn ticks(&self) -> Vec<Tick> {
        let span = self.span();
        let every = step_of_at_least(self.step.max(span.length() / Grid::MOST_TICKS));
        let format = |time: Time| match every {
            _ if time.floor(DAY) == time => "%b %-d",
            ..MINUTE => "%T",
            _ => "%R",
        };
        // A label is centred on its time, so one at the very edge would be cut.
        let inside = span.widened(-span.length() / 25, -span.length() / 25);
        (0..)
            .map(|number| span.from.floor(every) + number * every)
            .take_while(|time| *time <= inside.to)
            .filter(|time| *time >= inside.from)
            .map(|time| Tick {
                x: self.percent(time - span.from),
                label: time.timestamp().strftime(format(time)).to_string(),
            })
            .collect()
    }

    pub(crate) fn step_words(&self) -> String {
        match self.step {
            step @ ..MINUTE => format!("{} s", step / SECOND),
            step @ ..HOUR => format!("{} min", step / MINUTE),
            step @ ..DAY => format!("{} h", step / HOUR),
            step => words::counted(step / DAY, "day"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_covers_any_span_with_a_bounded_number_of_columns() {
        for length in [0, 1, MINUTE, HOUR, HOUR + 1, DAY, 7 * DAY, 30 * DAY, 4000 * DAY] {
            let span = Span::new(Time(1_700_000_012_345), Time(1_700_000_012_345 + length));
            let grid = Grid::covering(span, 15 * SECOND);
            assert_eq!(grid.span().hull(span), grid.span(), "{length}");
            assert!((1..=98).contains(&grid.columns) && grid.step >= 15 * SECOND, "{grid:?}");
            assert!(span.from < grid.start + grid.step, "{grid:?}");
        }
    }
}
