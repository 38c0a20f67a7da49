//! A quantity over time, with its axes. What was not measured is drawn as a gap.

use fabricwatch_core::physical::scientific;
use std::fmt::Write;

use askama::Template;
use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, Time, describe_duration};

use crate::Grid;

#[derive(Clone, Copy, Debug)]
pub enum Unit {
    BitsPerSecond,
    PerSecond(&'static str),
    /// A percentage of the time.
    Percent,
    /// A count per column.
    Count,
    /// A quantity as it stands, with its unit.
    Gauge(&'static str),
    /// A bit error rate, on a log scale.
    Ber,
    /// In dBm, of which the lowest matters.
    Light,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub name: &'static str,
    /// One for each column.
    pub values: Vec<Option<f64>>,
    /// Draw the series as vertical lines, since one link down would be invisible beside a thousand errors.
    pub is_marks: bool,
    /// The highest rate in any minute, where the columns are means over longer times.
    pub highest: Option<f64>,
}

impl Series {
    pub fn is_measured(&self) -> bool {
        self.values.iter().any(Option::is_some)
    }

    fn peak(&self) -> f64 {
        self.values.iter().flatten().copied().fold(0.0, f64::max)
    }

    fn marks(&self) -> String {
        let marked = self.values.iter().enumerate().filter(|(_, value)| value.is_some_and(|value| value > 0.0));
        marked.map(|(column, _)| format!("M{column}.5 0V100")).collect()
    }

    /// Steps across each run of measured columns, in a box 100 high. An area is closed along the axis.
    fn path(&self, height: &dyn Fn(f64) -> f64, is_area: bool) -> String {
        let (mut path, mut column) = (String::new(), 0);
        for run in self.values.chunk_by(|a, b| a.is_some() == b.is_some()) {
            let heights: Vec<_> =
                run.iter().flatten().map(|value| format!("{:.1}", 100.0 - 100.0 * height(*value))).collect();
            if let Some(first) = heights.first() {
                let _ = write!(path, "M{column} {}", if is_area { "100" } else { first });
                heights.chunk_by(PartialEq::eq).for_each(|level| _ = write!(path, "V{}h{}", level[0], level.len()));
                path += if is_area { "V100Z" } else { "" };
            }
            column += run.len();
        }
        path
    }
}

#[derive(Clone, Debug, Template)]
#[template(path = "chart.html")]
pub struct Chart {
    pub title: String,
    pub unit: Unit,
    pub grid: Grid,
    /// Empty if no counter measures this quantity.
    pub series: Vec<Series>,
}

impl Chart {
    const TICK_STEPS: [Millis; 11] =
        [MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY];

    fn columns(&self) -> usize {
        self.grid.columns().count()
    }

    /// The top of the y axis: a round number whose half is round too.
    fn top(&self) -> f64 {
        let least = if matches!(self.unit, Unit::Count) { 2.0 } else { 1.0 };
        let peak = self.series.iter().filter(|series| !series.is_marks).map(Series::peak).fold(least, f64::max);
        let power = 10_f64.powf(peak.log10().floor());
        [1.0, 2.0, 4.0, 6.0, 8.0]
            .into_iter()
            .map(|digit| digit * power)
            .find(|top| *top >= peak)
            .unwrap_or(10.0 * power)
    }

    /// The ends of the y axis, in powers of ten for an error rate. Their middle is a whole number too.
    fn axis(&self) -> (f64, f64) {
        if !matches!(self.unit, Unit::Ber | Unit::Light) {
            return (0.0, self.top());
        }
        let values =
            || self.series.iter().flat_map(|series| series.values.iter().flatten()).map(|value| self.on_axis(*value));
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        let top = high.floor() + 1.0;
        (top - 2.0 * ((top - low + 0.5) / 2.0).ceil(), top)
    }

    fn on_axis(&self, value: f64) -> f64 {
        if matches!(self.unit, Unit::Ber) { value.max(1e-16).log10() } else { value }
    }

    fn path(&self, series: &Series, is_area: bool) -> String {
        let (bottom, top) = self.axis();
        series.path(&|value| (self.on_axis(value) - bottom) / (top - bottom), is_area)
    }

    /// Each line's place from the top in percent, with its label.
    fn levels(&self) -> [(u8, String); 3] {
        let (bottom, top) = self.axis();
        let label = |value: f64| match self.unit {
            Unit::Ber => format!("1e{value}"),
            Unit::Light => format!("{value}"),
            _ => scaled(value).trim().to_owned(),
        };
        [0, 50, 100].map(|place| (place, label(bottom + (top - bottom) * f64::from(100 - place) / 100.0)))
    }

    fn unit_words(&self) -> String {
        match self.unit {
            Unit::BitsPerSecond => "bit/s".into(),
            Unit::PerSecond(what) => format!("{what}/s"),
            Unit::Gauge(unit) => unit.into(),
            Unit::Ber => "before FEC".into(),
            Unit::Light => "dBm".into(),
            Unit::Percent => "% of the time".into(),
            Unit::Count => format!("per {}", describe_duration(self.grid.step())),
        }
    }

    fn amount(&self, value: f64) -> String {
        match self.unit {
            Unit::BitsPerSecond => format!("{}b/s", scaled(value)),
            Unit::PerSecond(_) => format!("{}/s", scaled(value)),
            Unit::Gauge(unit) => format!("{value:.1} {unit}"),
            Unit::Ber => scientific(value),
            Unit::Light => format!("{value:.1} dBm"),
            Unit::Percent => format!("{value:.1}%"),
            Unit::Count => crate::words::grouped(value as u64),
        }
    }

    fn summary(&self, series: &Series) -> String {
        match self.unit {
            Unit::Count => format!("total {}", self.amount(series.values.iter().flatten().sum())),
            Unit::Light => {
                format!("lowest {}", self.amount(series.values.iter().flatten().copied().fold(f64::MAX, f64::min)))
            }
            _ => format!("peak {}", self.amount(series.highest.unwrap_or(0.0).max(series.peak()))),
        }
    }

    /// Each run of columns that read alike: its first column, its length, whether it is a gap, and its words.
    fn readings(&self) -> Vec<(usize, usize, bool, String)> {
        let read = |column: usize| {
            let each =
                self.series.iter().filter_map(|it| Some(format!("{} {}", it.name, self.amount(it.values[column]?))));
            (column, each.collect::<Vec<_>>().join(", "))
        };
        let all: Vec<_> = (0..self.columns()).map(read).collect();
        let run = |run: &[(usize, String)]| {
            let (column, words) = &run[0];
            let start =
                (self.grid.span().from + *column as Millis * self.grid.step()).timestamp().strftime("%b %-d %R UTC");
            (
                *column,
                run.len(),
                words.is_empty(),
                format!("From {start}: {}", if words.is_empty() { "not measured" } else { words }),
            )
        };
        all.chunk_by(|a, b| a.1 == b.1).map(run).collect()
    }

    fn has_gaps(&self) -> bool {
        (0..self.columns()).any(|column| self.series.iter().all(|series| series.values[column].is_none()))
    }

    /// The ticks of the time axis, few enough for a phone: each one's position in percent, and its label.
    fn ticks(&self) -> Vec<(String, String)> {
        let span = self.grid.span();
        let least = span.length() / 5;
        let every = Chart::TICK_STEPS.into_iter().find(|step| *step >= least).unwrap_or((least / DAY + 1) * DAY);
        let place = |time: Time| 100.0 * (time - span.from) as f64 / span.length() as f64;
        let times = (0..7).map(|number| span.from.floor(every) + number * every);
        let label =
            |time: Time| time.timestamp().strftime(if time.floor(DAY) == time { "%b %-d" } else { "%R" }).to_string();
        times
            .filter(|time| (0.0..96.0).contains(&place(*time)))
            .map(|time| (format!("{:.1}%", place(time)), label(time)))
            .collect()
    }
}

/// Three digits and a prefix, ready for a unit: `12.5 G`.
fn scaled(value: f64) -> String {
    let prefixes = [(1e18, "E"), (1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (size, prefix) = prefixes.into_iter().find(|(size, _)| value >= *size).unwrap_or((1.0, ""));
    let digits = format!("{:.*}", if value / size < 100.0 { 1 } else { 0 }, value / size);
    format!("{} {prefix}", digits.trim_end_matches(".0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_at_a_gap_and_runs_along_the_axis_at_zero() {
        let series = Series {
            name: "",
            is_marks: false,
            highest: None,
            values: vec![Some(5.0), Some(5.0), None, Some(0.0), Some(10.0)],
        };
        assert_eq!(series.path(&|value| value / 10.0, false), "M0 50.0V50.0h2M3 100.0V100.0h1V0.0h1");
        assert_eq!(series.marks(), "M0.5 0V100M1.5 0V100M4.5 0V100");
    }

    #[test]
    fn amounts_get_a_prefix() {
        assert_eq!([0.0, 0.5, 999.0, 12.5e9, 200e9].map(scaled), ["0 ", "0.5 ", "999 ", "12.5 G", "200 G"]);
    }
}
