//! Congestion on a job's RoCE rails.

use askama::Template;
use fabricwatch_core::verdict::account::{RailLoad, Worst};

use crate::{Frame, words};

const MOST_DIFFERENCES: usize = 10;

#[derive(Template)]
#[template(path = "job/rails.html")]
pub(super) struct Rails<'a> {
    pub frame: &'a Frame,
    pub rails: &'a [RailLoad],
}

struct Figure<'a> {
    worst: &'a Worst,
    value: String,
    median: String,
}

impl Rails<'_> {
    fn figures<'a>(&self, rail: &'a RailLoad) -> [Option<Figure<'a>>; 4] {
        let figure = |worst: &'a Option<Worst>, scale: f64, unit: &str| {
            let written = |value: f64| format!("{}{unit}", amount(scale * value));
            worst.as_ref().map(|worst| Figure { worst, value: written(worst.value), median: written(worst.median) })
        };
        [
            figure(&rail.paused_share, 100.0, "%"),
            figure(&rail.pause_frames_per_second, 1.0, "/s"),
            figure(&rail.notices_per_second, 1.0, "/s"),
            figure(&rail.retransmits_per_second, 1.0, "/s"),
        ]
    }

    fn differences(&self) -> (Vec<(&RailLoad, &String, &String)>, usize) {
        let all =
            || self.rails.iter().flat_map(|rail| rail.differences.iter().map(move |(host, text)| (rail, host, text)));
        (all().take(MOST_DIFFERENCES).collect(), all().count().saturating_sub(MOST_DIFFERENCES))
    }

    fn unobserved_switch_ports(&self) -> usize {
        self.rails.iter().map(|rail| rail.unobserved_switch_ports).sum()
    }
}

/// Formats a figure so that a small non-zero value never shows as 0.
fn amount(value: f64) -> String {
    match value {
        ..=0.0 => "0".into(),
        ..0.1 => "under 0.1".into(),
        ..10.0 => format!("{value:.1}"),
        _ => words::grouped(value.round() as u64),
    }
}
