//! A job's timeline: strips with a lane for each source, and the list beneath them.

use askama::Template;
use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, SECOND, Span, Time};
use fabricwatch_core::verdict::account::{Dating, Entry, Lane, Timeline};

use crate::{Frame, words};

const LANES: [Lane; 6] = [Lane::Scheduler, Lane::Counters, Lane::Events, Lane::Log, Lane::Processes, Lane::Unwatched];
const COLUMNS: usize = 200;
const TICK_STEPS: [Millis; 11] = [
    10 * SECOND,
    30 * SECOND,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    15 * MINUTE,
    30 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
];
const MOST_TICKS: Millis = 5;

#[derive(Template)]
#[template(path = "job/timeline.html")]
pub(super) struct TimelineView<'a> {
    pub frame: &'a Frame,
    pub timeline: &'a Timeline,
    pub cause: Option<Span>,
}

pub(super) struct Strip {
    pub title: &'static str,
    pub span: Span,
}

/// A lane's name. In lower case it is also its CSS class.
pub(super) fn lane_name(lane: &Lane) -> &'static str {
    match lane {
        Lane::Scheduler => "Scheduler",
        Lane::Counters => "Counters",
        Lane::Events => "Events",
        Lane::Log => "Log",
        Lane::Processes => "Processes",
        Lane::Unwatched => "Unwatched",
    }
}

/// An entry's time in UTC, with the date if it is not that of `today`.
pub(super) fn when(entry: &Entry, today: Time) -> String {
    let clock = |time: Time, day: Time| {
        time.timestamp().strftime(if time.floor(DAY) == day.floor(DAY) { "%T" } else { "%F %T" }).to_string()
    };
    let Span { from, to } = entry.span;
    match entry.dating {
        Dating::Unknown => "no time".into(),
        _ if from.floor(SECOND) == to.floor(SECOND) => clock(from, today),
        _ => format!("{}–{}", clock(from, today), clock(to, from)),
    }
}

impl TimelineView<'_> {
    /// The failure gets a strip of its own where the run would crowd it into a corner.
    fn strips(&self) -> Vec<Strip> {
        let whole = self.timeline.window;
        let close = self.cause.and_then(|cause| cause.widened(0, 30 * SECOND).intersection(whole));
        let close = close.filter(|close| (1..whole.length() / 3).contains(&close.length()));
        let strips = [("The run", Some(whole)), ("The failure", close)].into_iter();
        strips.filter_map(|(title, span)| Some(Strip { title, span: span? })).collect()
    }

    /// The place and width of each run of marked columns.
    fn marks(&self, strip: &Strip, lane: &Lane) -> Vec<[String; 2]> {
        let mut marked = [false; COLUMNS];
        let spans = self.timeline.marks.iter().filter(|(held, _)| held == lane);
        for span in spans.filter_map(|(_, span)| span.intersection(strip.span)) {
            marked[strip.column(span.from)..=strip.column(span.to)].fill(true);
        }
        let (mut runs, mut at) = (Vec::new(), 0);
        for run in marked.chunk_by(|a, b| a == b) {
            runs.extend(run[0].then(|| [percent(at), percent(run.len())]));
            at += run.len();
        }
        runs
    }

    fn band(&self, strip: &Strip) -> Option<[String; 2]> {
        let span = self.cause?.intersection(strip.span)?;
        let (first, last) = (strip.column(span.from), strip.column(span.to));
        Some([percent(first), percent(last + 1 - first)])
    }

    fn is_unseen(&self, lane: &Lane) -> bool {
        *lane == Lane::Processes && !self.timeline.has_processes
    }

    fn lanes(&self) -> [Lane; 6] {
        LANES
    }

    fn when(&self, entry: &Entry) -> String {
        when(entry, self.timeline.window.to)
    }

    fn url(&self, entry: &Entry) -> Option<String> {
        entry.link.map(|link| self.frame.link_url(link)).or_else(|| Some(self.frame.host_url(entry.host.as_ref()?)))
    }
}

impl Strip {
    fn column(&self, time: Time) -> usize {
        (((time - self.span.from) * COLUMNS as Millis / self.span.length().max(1)) as usize).min(COLUMNS - 1)
    }

    /// Each tick's position and label. Ticks at the very edges are left out, since they would be clipped.
    pub fn ticks(&self) -> Vec<(String, String)> {
        let least = self.span.length() / MOST_TICKS;
        let step = TICK_STEPS.into_iter().find(|step| *step >= least).unwrap_or((least / DAY + 1) * DAY);
        let times = (1..=MOST_TICKS + 1).map(|number| self.span.from.floor(step) + number * step);
        let shown = times.filter(|time| (COLUMNS / 20..COLUMNS * 19 / 20).contains(&self.column(*time)));
        let label = |time: Time| {
            time.timestamp()
                .strftime(match step {
                    ..MINUTE => "%T",
                    MINUTE..DAY => "%H:%M",
                    _ => "%m-%d",
                })
                .to_string()
        };
        shown.map(|time| (percent(self.column(time)), label(time))).collect()
    }
}

fn percent(columns: usize) -> String {
    format!("{}%", 100.0 * columns as f64 / COLUMNS as f64)
}
