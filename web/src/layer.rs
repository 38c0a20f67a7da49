//! What a heatmap can show of a link, and the scale that each figure is drawn on.

use serde::Deserialize;

use crate::words;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    #[default]
    Errors,
    Flaps,
    Congestion,
    Traffic,
    Qp,
}

/// A figure with its unit. Shares are in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Errors,
    Flaps,
    QpErrors,
    /// Traffic, as a share of the link's speed.
    Load,
    /// In a second.
    WaitTicks,
    /// The share of the time spent paused.
    Paused,
    /// In a second.
    Notices,
}

/// What is known of one link over some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Unobserved,
    /// The first reading for this time is not due yet.
    Awaited,
    /// Nothing reached the layer's scale.
    Clean,
    /// Clean while monitored, but monitored for under half the time, or no longer monitored.
    Partial,
    /// Nothing was counted, but a counter was saturated, or the port has no counter for this layer.
    Blind,
    /// Slower than its peers, or set differently.
    Odd,
    /// Down for some or all of the time.
    Down,
    /// Down, with the amount counted around the time it went down, so that totals include it.
    DownAfter(Measure, u64),
    Amount(Measure, u64),
}

/// A sample in a legend.
pub(crate) struct Key {
    pub class: &'static str,
    pub text: &'static str,
}

impl Layer {
    pub(crate) const ALL: [Layer; 5] = [Layer::Errors, Layer::Flaps, Layer::Congestion, Layer::Traffic, Layer::Qp];

    /// The layer's key in URLs, and its display name.
    pub(crate) fn names(self) -> (&'static str, &'static str) {
        match self {
            Layer::Errors => ("errors", "Errors"),
            Layer::Flaps => ("flaps", "Flaps"),
            Layer::Congestion => ("congestion", "Congestion"),
            Layer::Traffic => ("traffic", "Traffic"),
            Layer::Qp => ("qp", "QP errors"),
        }
    }

    /// Whether the layer shows rates, which are summarised by their peak, rather than counts, which are added up.
    pub fn is_flow(self) -> bool {
        matches!(self, Layer::Congestion | Layer::Traffic)
    }

    pub(crate) fn measures(self) -> &'static [Measure] {
        match self {
            Layer::Errors => &[Measure::Errors],
            Layer::Flaps => &[Measure::Flaps],
            Layer::Congestion => &[Measure::WaitTicks, Measure::Paused, Measure::Notices],
            Layer::Traffic => &[Measure::Load],
            Layer::Qp => &[Measure::QpErrors],
        }
    }

    fn clean(self) -> &'static str {
        match self {
            Layer::Errors | Layer::Flaps | Layer::Qp => "Clean",
            Layer::Congestion => "Not congested",
            Layer::Traffic => "Idle: under 1%",
        }
    }

    /// The legend's keys for cells that have no amount. Two of them occur only where a whole range is one cell.
    pub(crate) fn keys(self, is_summed: bool) -> Vec<Key> {
        let summed = [Cell::Partial, Cell::Odd].into_iter().filter(|_| is_summed);
        let cells = [Cell::Clean, Cell::Unobserved, Cell::Blind].into_iter().chain(summed).chain([Cell::Down]);
        cells.map(|cell| Key { class: cell.class(), text: cell.kind(self) }).collect()
    }
}

impl Measure {
    /// Each level's least amount, and its words in the legend.
    fn levels(self) -> [(u64, &'static str); 4] {
        match self {
            Measure::Errors | Measure::QpErrors => [(1, "1–9"), (10, "10–99"), (100, "100–999"), (1000, "1,000+")],
            Measure::Flaps => [(1, "1"), (2, "2–4"), (5, "5–19"), (20, "20+")],
            Measure::Load => [(10, "1–25%"), (250, "25–50%"), (500, "50–75%"), (750, "75%+")],
            Measure::WaitTicks => [(10_000, "10k+"), (100_000, "100k+"), (1_000_000, "1M+"), (10_000_000, "10M+")],
            Measure::Paused => [(1, "0.1%+"), (10, "1%+"), (100, "10%+"), (500, "50%+")],
            Measure::Notices => [(10, "10+"), (100, "100+"), (1000, "1k+"), (10_000, "10k+")],
        }
    }

    /// The CSS class of each level. Traffic is not a fault, so it has its own cool colours.
    fn classes(self) -> [&'static str; 4] {
        match self {
            Measure::Load => ["load-1", "load-2", "load-3", "load-4"],
            _ => ["errors-1", "errors-2", "errors-3", "errors-4"],
        }
    }

    fn level(self, amount: u64) -> usize {
        self.levels().iter().rposition(|level| level.0 <= amount).unwrap_or(0)
    }

    /// The cell for this amount. `None` if the amount is below the scale.
    pub fn cell(self, amount: u64) -> Option<Cell> {
        (amount >= self.levels()[0].0).then_some(Cell::Amount(self, amount))
    }

    pub(crate) fn keys(self) -> Vec<Key> {
        self.classes().into_iter().zip(self.levels()).map(|(class, (_, text))| Key { class, text }).collect()
    }

    /// `period` is the time that a count is taken over, such as `per 5 min`.
    pub(crate) fn unit(self, period: &str) -> String {
        match self {
            Measure::Errors => format!("Errors {period}"),
            Measure::Flaps => format!("Times it went down {period}"),
            Measure::QpErrors => format!("QP errors {period}"),
            Measure::Load => "Peak share of the link's speed".into(),
            Measure::WaitTicks => "Peak wait, ticks/s".into(),
            Measure::Paused => "Peak share of time paused".into(),
            Measure::Notices => "Peak ECN marks and CNPs/s".into(),
        }
    }

    pub(crate) fn figure(self, amount: u64) -> String {
        match (self, amount) {
            (Measure::Load | Measure::Paused, ..100) => format!("{:.1}%", amount as f64 / 10.0),
            (Measure::Load | Measure::Paused, _) => format!("{}%", amount / 10),
            (Measure::WaitTicks | Measure::Notices, 1_000_000..) => format!("{:.1}M/s", amount as f64 / 1e6),
            (Measure::WaitTicks | Measure::Notices, 1000..) => format!("{}k/s", amount / 1000),
            (Measure::WaitTicks | Measure::Notices, _) => format!("{amount}/s"),
            _ => words::grouped(amount),
        }
    }

    fn words(self, amount: u64) -> String {
        match self {
            Measure::Errors => words::counted(amount, "error"),
            Measure::Flaps => words::counted(amount, "flap"),
            Measure::QpErrors => words::counted(amount, "QP error"),
            Measure::Load => format!("{} of its speed", self.figure(amount)),
            Measure::WaitTicks => format!("Wait ticks {}", self.figure(amount)),
            Measure::Paused => format!("Paused {}", self.figure(amount)),
            Measure::Notices => format!("ECN and CNP {}", self.figure(amount)),
        }
    }
}

impl Cell {
    /// The sort key; higher is worse. Unmeasured cells rank above clean ones, and traffic ranks below a slow link.
    pub fn weight(self) -> (usize, u64) {
        match self {
            Cell::Awaited => (0, 0),
            Cell::Clean => (1, 0),
            Cell::Partial => (2, 0),
            Cell::Unobserved => (3, 0),
            Cell::Blind => (4, 0),
            Cell::Amount(Measure::Load, amount) => (5, amount),
            Cell::Amount(measure, amount) => {
                let level = measure.level(amount);
                ([5, 6, 8, 9][level], amount.saturating_mul(1000) / measure.levels()[level].0)
            }
            Cell::Odd => (7, 0),
            Cell::Down | Cell::DownAfter(..) => (10, 0),
        }
    }

    /// Whether the cell shows a fault, as opposed to missing data or mere traffic.
    pub fn is_bad(self) -> bool {
        match self {
            Cell::Amount(Measure::Load, _) => false,
            Cell::Amount(measure @ (Measure::WaitTicks | Measure::Paused | Measure::Notices), amount) => {
                measure.level(amount) >= 2
            }
            _ => matches!(self, Cell::Amount(..) | Cell::Odd | Cell::Down | Cell::DownAfter(..)),
        }
    }

    pub(crate) fn class(self) -> &'static str {
        match self {
            Cell::Unobserved => "unobserved",
            Cell::Awaited => "awaited",
            Cell::Clean => "clean",
            Cell::Partial => "partial",
            Cell::Blind => "blind",
            Cell::Odd => "odd",
            Cell::Down | Cell::DownAfter(..) => "down",
            Cell::Amount(measure, amount) => measure.classes()[measure.level(amount)],
        }
    }

    fn kind(self, layer: Layer) -> &'static str {
        match self {
            Cell::Unobserved => "Unobserved",
            Cell::Awaited => "No reading yet",
            Cell::Clean => layer.clean(),
            Cell::Partial => "Watched in part",
            Cell::Blind => "Counter saturated or absent",
            Cell::Odd => "Slow, or set differently",
            Cell::Down | Cell::DownAfter(..) => "Down",
            Cell::Amount(..) => layer.names().1,
        }
    }

    pub(crate) fn words(self, layer: Layer) -> String {
        if let Cell::Amount(measure, amount) = self { measure.words(amount) } else { self.kind(layer).into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_change_at_powers_of_ten() {
        let classes = [1, 9, 10, 999, 1000, u64::MAX].map(|count| Cell::Amount(Measure::Errors, count).class());
        assert_eq!(classes, ["errors-1", "errors-1", "errors-2", "errors-3", "errors-4", "errors-4"]);
    }

    #[test]
    fn neither_traffic_nor_a_stray_error_outweighs_a_slow_link() {
        let errors = |count| Cell::Amount(Measure::Errors, count);
        let rising = [Cell::Clean, Cell::Unobserved, Cell::Blind, errors(99), Cell::Odd, errors(100), Cell::Down];
        assert!(rising.is_sorted_by(|a, b| a.weight() < b.weight()));
        assert!(Cell::Amount(Measure::Load, 1000).weight() < Cell::Odd.weight());
    }
}
