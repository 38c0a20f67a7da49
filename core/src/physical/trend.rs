//! Whether a raw error rate is clearly rising, and when it will reach its limit.

use crate::model::{DAY, Millis, Time};

/// Each is tried. A rate follows the room's temperature through the day, so none is shorter than two days.
const WINDOWS: [Millis; 4] = [2 * DAY, 4 * DAY, 7 * DAY, Decline::LOOKS_BACK];
const LEAST_POINTS: usize = 12;
/// The share of the variance that the line must explain.
const LEAST_FIT: f64 = 0.8;
/// In powers of ten. A sound link wanders tenfold with its training and the room.
const LEAST_RISE: f64 = 1.3;
/// In days.
const LAST_HOURS: f64 = 0.25;

/// A straight line through points, by least squares.
pub(super) struct Line {
    pub slope: f64,
    pub intercept: f64,
    /// The share of the variance that it explains.
    pub fit: f64,
}

impl Line {
    pub fn through(points: &[(f64, f64)]) -> Option<Line> {
        let mean = |of: &dyn Fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
        let (x, y) = (mean(&|it| it.0), mean(&|it| it.1));
        let (xx, xy, yy) =
            (mean(&|it| (it.0 - x).powi(2)), mean(&|it| (it.0 - x) * (it.1 - y)), mean(&|it| (it.1 - y).powi(2)));
        (xx > 0.0 && yy > 0.0).then(|| Line { slope: xy / xx, intercept: y - x * xy / xx, fit: xy * xy / (xx * yy) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decline {
    /// The rate has grown this many times.
    pub factor: f64,
    pub over: Millis,
    pub days_left: f64,
    /// The last day did not keep to the trend, so `days_left` is no forecast.
    pub has_paused: bool,
}

impl Decline {
    pub const LOOKS_BACK: Millis = 14 * DAY;

    /// `history` has mean rates with their times, the oldest first, up to the present.
    pub fn of(history: &[(Time, f64)], limit: f64) -> Option<Decline> {
        let (now, _) = *history.last()?;
        let within = |over: Millis| {
            let recent = history.iter().filter(|(time, rate)| now - *time <= over && *rate > 0.0);
            let points = Vec::from_iter(recent.map(|(time, rate)| ((*time - now) as f64 / DAY as f64, rate.log10())));
            let days = -points.first()?.0;
            let line = Line::through(&points)
                .filter(|_| points.len() >= LEAST_POINTS && days * DAY as f64 >= 0.9 * over as f64)?;
            // One step up also fits a line, so each half must rise by itself.
            let (earlier, later) = points.split_at(points.len() / 2);
            let rises = |half| Line::through(half).is_some_and(|half| half.slope >= line.slope / 3.0);
            let is_clear = line.fit >= LEAST_FIT && line.slope * days >= LEAST_RISE && rises(earlier) && rises(later);
            let days_left = ((limit.log10() - line.intercept) / line.slope).max(0.0);
            // The same hours of two days are compared, since the room's temperature is the same then.
            let mean = |day: f64| {
                let hours = Vec::from_iter(
                    points.iter().filter(|(at, _)| (day - LAST_HOURS..=day).contains(at)).map(|(_, rate)| rate),
                );
                (!hours.is_empty()).then(|| hours.iter().copied().sum::<f64>() / hours.len() as f64)
            };
            let has_paused =
                mean(0.0).zip(mean(-1.0)).is_some_and(|(today, yesterday)| today - yesterday < line.slope / 3.0);
            is_clear
                .then(|| (line.fit, Decline { factor: 10_f64.powf(line.slope * days), over, days_left, has_paused }))
        };
        WINDOWS.into_iter().filter_map(within).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, decline)| decline)
    }
}
