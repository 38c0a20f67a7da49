//! The words and colours of a heatmap's layers and cells.

use fabricwatch_core::links::heatmap::{Cell, Layer, Measure};
use fabricwatch_core::physical::scientific;

use crate::words;

/// A sample in a legend.
pub(crate) struct Key {
    pub class: &'static str,
    pub text: &'static str,
}

pub(crate) trait LayerDisplay {
    const ALL: [Layer; 6];
    /// The layer's key in URLs, and its display name.
    fn names(self) -> (&'static str, &'static str);
    fn measures(self) -> &'static [Measure];
    fn clean(self) -> &'static str;
    /// The legend's keys for cells that have no amount. Two of them occur only where a whole range is one cell.
    fn keys(self, is_summed: bool) -> Vec<Key>;
}

impl LayerDisplay for Layer {
    const ALL: [Layer; 6] = [Layer::Errors, Layer::Ber, Layer::Flaps, Layer::Congestion, Layer::Traffic, Layer::Qp];

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Layer::Errors => ("errors", "Errors"),
            Layer::Flaps => ("flaps", "Flaps"),
            Layer::Congestion => ("congestion", "Congestion"),
            Layer::Traffic => ("traffic", "Traffic"),
            Layer::Qp => ("qp", "QP errors"),
            Layer::Ber => ("ber", "Raw BER"),
        }
    }

    fn measures(self) -> &'static [Measure] {
        match self {
            Layer::Errors => &[Measure::Errors],
            Layer::Flaps => &[Measure::Flaps],
            Layer::Congestion => &[Measure::WaitTicks, Measure::Paused, Measure::Notices],
            Layer::Traffic => &[Measure::Load],
            Layer::Qp => &[Measure::QpErrors],
            Layer::Ber => &[Measure::RawBer],
        }
    }

    fn clean(self) -> &'static str {
        match self {
            Layer::Errors | Layer::Flaps | Layer::Qp => "Clean",
            Layer::Congestion => "Not congested",
            Layer::Traffic => "Idle: under 1%",
            Layer::Ber => "Under 1e-8",
        }
    }

    fn keys(self, is_summed: bool) -> Vec<Key> {
        let summed = [Cell::Partial, Cell::Odd].into_iter().filter(|_| is_summed);
        let cells = [Cell::Clean, Cell::Unobserved, Cell::NoCounters].into_iter().chain(summed).chain([Cell::Down]);
        cells.map(|cell| Key { class: cell.class(), text: cell.kind(self) }).collect()
    }
}

pub(crate) trait MeasureDisplay {
    /// Each level's words in the legend.
    fn levels(self) -> [&'static str; 4];
    /// The CSS class of each level. Traffic is not a fault, so it has its own cool colours.
    fn classes(self) -> [&'static str; 4];
    fn keys(self) -> Vec<Key>;
    /// `period` is the time that a count is taken over, such as `per 5 min`.
    fn unit(self, period: &str) -> String;
    fn figure(self, amount: u64) -> String;
    fn words(self, amount: u64) -> String;
}

impl MeasureDisplay for Measure {
    fn levels(self) -> [&'static str; 4] {
        match self {
            Measure::Errors | Measure::QpErrors => ["1–9", "10–99", "100–999", "1,000+"],
            Measure::Flaps => ["1", "2–4", "5–19", "20+"],
            Measure::Load => ["1–25%", "25–50%", "50–75%", "75%+"],
            Measure::WaitTicks => ["10k+", "100k+", "1M+", "10M+"],
            Measure::Paused => ["0.1%+", "1%+", "10%+", "50%+"],
            Measure::Notices => ["10+", "100+", "1k+", "10k+"],
            Measure::RawBer => ["1e-8+", "1e-7+", "1e-6+", "1e-5+"],
        }
    }

    fn classes(self) -> [&'static str; 4] {
        match self {
            Measure::Load => ["load-1", "load-2", "load-3", "load-4"],
            _ => ["errors-1", "errors-2", "errors-3", "errors-4"],
        }
    }

    fn keys(self) -> Vec<Key> {
        self.classes().into_iter().zip(self.levels()).map(|(class, text)| Key { class, text }).collect()
    }

    fn unit(self, period: &str) -> String {
        match self {
            Measure::Errors => format!("Errors {period}"),
            Measure::Flaps => format!("Times it went down {period}"),
            Measure::QpErrors => format!("QP errors {period}"),
            Measure::Load => "Peak share of the link's speed".into(),
            Measure::WaitTicks => "Peak wait, ticks/s".into(),
            Measure::Paused => "Peak share of time paused".into(),
            Measure::Notices => "Peak ECN, CNP or PFC packets/s".into(),
            Measure::RawBer => "Peak bit error rate before FEC".into(),
        }
    }

    fn figure(self, amount: u64) -> String {
        match (self, amount) {
            (Measure::RawBer, _) => scientific(amount as f64 / Measure::BER_BITS),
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
            Measure::RawBer => format!("Raw BER {}", self.figure(amount)),
            Measure::Notices => format!("ECN, CNP or PFC {}", self.figure(amount)),
        }
    }
}

pub(crate) trait CellDisplay {
    fn class(self) -> &'static str;
    fn kind(self, layer: Layer) -> &'static str;
    fn words(self, layer: Layer) -> String;
}

impl CellDisplay for Cell {
    fn class(self) -> &'static str {
        match self {
            Cell::Unobserved => "unobserved",
            Cell::Awaited => "awaited",
            Cell::Clean => "clean",
            Cell::Partial => "partial",
            Cell::NoCounters => "blind",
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
            Cell::NoCounters => "Counter saturated or absent",
            Cell::Odd => "Slow, or set differently",
            Cell::Down | Cell::DownAfter(..) => "Down",
            Cell::Amount(..) => layer.names().1,
        }
    }

    fn words(self, layer: Layer) -> String {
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
}
