//! What a heatmap can show of a link, and the scale of each figure.

mod cells;

use crate::model::Signal;
pub use cells::LayerCells;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    #[default]
    Errors,
    Flaps,
    Congestion,
    Traffic,
    Qp,
    Ber,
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
    /// The raw bit error rate, in errors for each [`Measure::BER_BITS`].
    RawBer,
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
    NoCounters,
    /// Slower than its peers, or set differently.
    Odd,
    /// Down for some or all of the time.
    Down,
    /// Down, with the amount counted around the time it went down, so that totals include it.
    DownAfter(Measure, u64),
    Amount(Measure, u64),
}

impl Layer {
    /// Whether the layer shows rates, which are summarised by their peak, rather than counts, which are added up.
    pub fn is_flow(self) -> bool {
        matches!(self, Layer::Congestion | Layer::Traffic | Layer::Ber)
    }

    /// The counters that a port needs for this layer. Errors and flaps take them from the link's condition instead.
    pub fn needs(self, signal: Signal) -> bool {
        use Signal::*;
        match self {
            Layer::Errors | Layer::Flaps => false,
            Layer::Congestion => matches!(signal, SendWait | CongestionNotices | PauseTime | PausingTime | StormPaused),
            Layer::Traffic => matches!(signal, SentData | ReceivedData),
            Layer::Qp => signal.is_failed_request(),
            Layer::Ber => signal == CorrectedErrors,
        }
    }
}

impl Measure {
    pub const BER_BITS: f64 = 1e12;

    /// The least amount of each level.
    fn levels(self) -> [u64; 4] {
        match self {
            Measure::Errors | Measure::QpErrors => [1, 10, 100, 1000],
            Measure::Flaps => [1, 2, 5, 20],
            Measure::Load => [10, 250, 500, 750],
            Measure::WaitTicks => [10_000, 100_000, 1_000_000, 10_000_000],
            Measure::Paused => [1, 10, 100, 500],
            Measure::Notices => [10, 100, 1000, 10_000],
            Measure::RawBer => [10_000, 100_000, 1_000_000, 10_000_000],
        }
    }

    /// From 0 to 3.
    pub fn level(self, amount: u64) -> usize {
        self.levels().iter().rposition(|least| *least <= amount).unwrap_or(0)
    }

    /// The cell for this amount. `None` if the amount is below the scale.
    pub fn cell(self, amount: u64) -> Option<Cell> {
        (amount >= self.levels()[0]).then_some(Cell::Amount(self, amount))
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
            Cell::NoCounters => (4, 0),
            Cell::Amount(Measure::Load, amount) => (5, amount),
            Cell::Amount(measure, amount) => {
                let level = measure.level(amount);
                ([5, 6, 8, 9][level], amount.saturating_mul(1000) / measure.levels()[level])
            }
            Cell::Odd => (7, 0),
            Cell::Down | Cell::DownAfter(..) => (10, 0),
        }
    }

    /// Whether the cell shows a fault, as opposed to missing data or mere traffic.
    pub fn is_bad(self) -> bool {
        match self {
            Cell::Amount(Measure::Load, _) => false,
            Cell::Amount(Measure::RawBer, amount) => Measure::RawBer.level(amount) == 3,
            Cell::Amount(measure @ (Measure::WaitTicks | Measure::Paused | Measure::Notices), amount) => {
                measure.level(amount) >= 2
            }
            _ => matches!(self, Cell::Amount(..) | Cell::Odd | Cell::Down | Cell::DownAfter(..)),
        }
    }
}

#[cfg(test)]
mod tests;
