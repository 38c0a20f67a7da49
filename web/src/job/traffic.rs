//! A job's traffic as a picture: a row for each host and rail, or for several that are alike, and columns of time.

use askama::Template;
use fabricwatch_core::model::{Millis, Span};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::verdict::account::{Standing, TrafficMap, TrafficRow};

use super::timeline::Strip;
use crate::{Frame, words};

const LOADS: [&str; 4] = ["load-1", "load-2", "load-3", "load-4"];
/// Under this share of the peak, a cell is drawn as having no traffic.
const NEXT_TO_NONE: f32 = 0.01;
const MOST_NAMED_RAILS: usize = 2;

#[derive(Template)]
#[template(path = "job/traffic.html")]
pub(super) struct TrafficView<'a> {
    frame: &'a Frame,
    map: &'a TrafficMap,
    diagnosis: &'a Diagnosis,
    /// Bytes a second.
    peak: f32,
}

/// Adjacent cells of one class.
struct Shape {
    class: &'static str,
    x: String,
    width: String,
    title: String,
}

impl<'a> TrafficView<'a> {
    pub fn new(frame: &'a Frame, map: &'a TrafficMap, diagnosis: &'a Diagnosis) -> TrafficView<'a> {
        // A job that only pings its file servers must not look busy.
        const LEAST_PEAK: f32 = 12.5e6;
        let peak = map.rows.iter().flat_map(|row| row.cells.iter().flatten()).copied().fold(LEAST_PEAK, f32::max);
        TrafficView { frame, map, diagnosis, peak }
    }

    fn class(&self, cell: Option<f32>, usual: Option<f32>) -> &'static str {
        match cell {
            None => "uncounted",
            Some(rate) if usual.is_some_and(|usual| TrafficMap::is_behind(rate.into(), usual.into())) => "behind",
            Some(rate) if rate < NEXT_TO_NONE * self.peak => "still",
            Some(rate) => LOADS[((rate / self.peak * LOADS.len() as f32) as usize).min(LOADS.len() - 1)],
        }
    }

    fn shapes(&self, row: &TrafficRow) -> Vec<Shape> {
        let classes = row.cells.iter().zip(&self.map.usual).map(|(cell, usual)| self.class(*cell, *usual));
        let (classes, mut at) = (Vec::from_iter(classes), 0);
        let shape = |run: &[&'static str]| {
            let (first, past) = (at, at + run.len());
            at = past;
            let time = |column: usize| {
                self.map.span.from + self.map.span.length() * column as Millis / row.cells.len() as Millis
            };
            let span = Span::new(time(first), time(past));
            let [x, width] = self.place(span);
            let title = format!("{}: {}", words::period(&span), mean(&row.cells[first..past]));
            Shape { class: run[0], x, width, title }
        };
        classes.chunk_by(|a, b| a == b).map(shape).collect()
    }

    fn place(&self, span: Span) -> [String; 2] {
        let percent = |length: Millis| format!("{:.2}%", 100.0 * length as f64 / self.map.span.length() as f64);
        [percent(span.from - self.map.span.from), percent(span.length())]
    }

    /// When the job was slowed or hung: the word, the time, and its place.
    fn marks(&self) -> Vec<(&'static str, Span, [String; 2])> {
        let end = self.map.span.to;
        let slowed =
            self.diagnosis.slowdown.as_ref().map(|it| ("Slowed", Span::new(it.since, it.until.unwrap_or(end))));
        let hung = self.diagnosis.activity.as_ref().filter(|it| it.is_hung()).and_then(|it| it.since);
        let marks = slowed.into_iter().chain(hung.map(|since| ("Hung", Span::new(since, end))));
        let shown = marks.filter_map(|(word, span)| Some((word, span.intersection(self.map.span)?)));
        shown.map(|(word, span)| (word, span, self.place(span))).collect()
    }

    fn ticks(&self) -> Vec<(String, String)> {
        Strip { title: "", span: self.map.span }.ticks()
    }

    fn name(&self, row: &TrafficRow) -> String {
        let hosts = if row.host_count == 1 { row.hosts.clone() } else { words::counted(row.host_count, "host") };
        match row.rails.len() {
            0 => hosts,
            1..=MOST_NAMED_RAILS => format!("{hosts} {}", row.rails.join(", ")),
            rails => format!("{hosts}, {rails} rails"),
        }
    }

    fn url(&self, row: &TrafficRow) -> Option<String> {
        let of_host = || (row.host_count == 1).then(|| self.frame.host_url(&row.hosts));
        row.link.map(|link| self.frame.link_url(link)).or_else(of_host)
    }

    /// The class and the word of a row that stands out.
    fn badge(&self, row: &TrafficRow) -> Option<(&'static str, &'static str)> {
        match row.standing {
            Standing::Suspect => Some(("fabric", "Suspect")),
            Standing::Lagging => Some(("degraded", "Lagging")),
            Standing::Idle => Some(("degraded", "Idle")),
            Standing::Unobserved => Some(("unobserved", "Unobserved")),
            Standing::Ordinary => None,
        }
    }

    /// The row's picture in words.
    fn label(&self, row: &TrafficRow) -> String {
        let classes = || row.cells.iter().zip(&self.map.usual).map(|(cell, usual)| self.class(*cell, *usual));
        let parts = [("behind", "far under the other ports"), ("still", "next to none"), ("uncounted", "unobserved")];
        let shares = parts.into_iter().filter_map(|(class, words)| {
            let count = classes().filter(|it| *it == class).count();
            (count > 0).then(|| format!("{words} for {}% of the run", (100 * count).div_ceil(row.cells.len())))
        });
        let shares = Vec::from_iter(shares).join(", ");
        format!("Traffic: {}", if shares.is_empty() { "like the other ports" } else { &shares })
    }

    fn mean(&self, row: &TrafficRow) -> String {
        mean(&row.cells)
    }

    fn peak(&self) -> String {
        mean(&[Some(self.peak)])
    }
}

fn mean(cells: &[Option<f32>]) -> String {
    let counted = cells.iter().flatten();
    match counted.clone().sum::<f32>() * 8.0 / 1e9 / counted.count() as f32 {
        gigabits if gigabits.is_nan() => "unobserved".into(),
        ..=0.0 => "0 Gb/s".into(),
        ..0.1 => "< 0.1 Gb/s".into(),
        gigabits @ ..10.0 => format!("{gigabits:.1} Gb/s"),
        gigabits => format!("{gigabits:.0} Gb/s"),
    }
}
