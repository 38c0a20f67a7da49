use super::prometheus::{Exporter, Histories, Series};
use super::*;
use crate::model::{Span, Spans, Time};
use crate::telemetry::{Generation, Observations};

const START: i64 = 1_800_000_000;

/// Values at their seconds after the start.
fn series(name: &str, labels: &[(&str, &str)], points: impl IntoIterator<Item = (i64, u64)>) -> Series {
    let name = format!("node_infiniband_{name}");
    let labels = [("__name__", &*name), ("device", "mlx5_0"), ("port", "1")].into_iter().chain(labels.iter().copied());
    Series {
        metric: labels.map(|(name, value)| (name.into(), value.into())).collect(),
        values: points.into_iter().map(|(second, value)| ((START + second) as f64, value.to_string())).collect(),
    }
}

fn scrapes(seconds: std::ops::RangeInclusive<i64>, value: impl Fn(i64) -> u64) -> impl Iterator<Item = (i64, u64)> {
    seconds.step_by(15).map(move |second| (second, value(second)))
}

#[derive(Default)]
struct Server {
    seen: Observations,
    flows: Generation,
}

impl Server {
    /// Takes the series in slices of this many seconds. Returns how many readings were added.
    fn backfill(&mut self, all: &[Series], slice: usize) -> usize {
        let (mut histories, mut added) = (Histories::default(), 0);
        for end in (START..START + 3600).step_by(slice) {
            let mut sliced = all.to_vec();
            sliced
                .iter_mut()
                .for_each(|it| it.values.retain(|(time, _)| (end - slice as i64..=end).contains(&(*time as i64))));
            for history in histories.add(Exporter::Node, &sliced, |_| Some("n1".into())) {
                let (count, is_open) = self.add(&history);
                histories.set_open("n1", is_open);
                added += count;
            }
        }
        histories.endings().iter().for_each(|history| _ = self.add(history));
        added
    }

    fn add(&mut self, history: &NodeHistory) -> (usize, bool) {
        history.check().unwrap();
        let (own, allowed) = (self.seen.reporter_mut("n1").coverage.clone(), Span::new(Time(0), Time(i64::MAX)));
        let made = history.batches(&Covered { own, live: Spans::default(), allowed });
        for batch in &made.batches {
            self.seen.add_batch("n1", batch);
            self.flows.add_batch("n1", batch, &self.seen);
        }
        (made.added, made.is_open)
    }

    /// Each with the seconds between which it happened.
    fn rises(&self) -> Vec<(i64, i64, u64)> {
        let rises = self.seen.ports.values().flat_map(|port| &port.rises);
        rises.map(|rise| (rise.span.from.0 / 1000 - START, rise.span.to.0 / 1000 - START, rise.amount)).collect()
    }

    fn coverage(&self) -> Vec<(i64, i64)> {
        self.seen.reporters["n1"]
            .coverage
            .iter()
            .map(|span| (span.from.0 / 1000 - START, span.to.0 / 1000 - START))
            .collect()
    }

    fn bytes_by_minute(&self) -> Vec<u64> {
        self.flows.flows.values().map(|minute| minute.values().map(|flow| flow.sent_bytes).sum()).collect()
    }
}

#[test]
fn errors_keep_their_scrape_and_gaps_and_resets_add_no_traffic_however_it_is_sliced() {
    let seconds = |value: fn(i64) -> u64| scrapes(0..=240, value).chain(scrapes(900..=1080, value));
    let all = [
        series(
            "symbol_error_total",
            &[],
            seconds(|it| {
                if it < 90 {
                    900
                } else if it < 900 {
                    905
                } else {
                    2
                }
            }),
        ),
        series(
            "port_data_transmitted_bytes_total",
            &[],
            seconds(|it| if it < 900 { 9000 + 4 * it } else { 4 * (it - 890) } as u64),
        ),
    ];
    for slice in [120, 600, 1800] {
        let mut server = Server::default();
        assert!(server.backfill(&all, slice) < 15, "traffic is thinned");
        assert_eq!(server.backfill(&all, 300), 0, "a second run adds nothing");
        assert_eq!(server.rises(), [(75, 90, 5), (240, 900, 2)], "{slice}");
        assert_eq!(server.coverage(), [(0, 240), (900, 1080)]);
        assert_eq!(server.bytes_by_minute(), [240; 7]);
        let port = server.seen.ports.values().next().unwrap();
        assert!(port.resets.len() == 1 && port.versions.last().unwrap().info.gone);
    }
}

#[test]
fn later_and_earlier_runs_join_up() {
    let run = |seconds| [series("symbol_error_total", &[], scrapes(seconds, |second| second as u64 / 100))];
    let mut server = Server::default();
    for seconds in [600..=1200, 600..=1800, 0..=1800] {
        server.backfill(&run(seconds), 600);
    }
    assert_eq!((server.coverage(), server.rises().iter().map(|rise| rise.2).sum()), (vec![(0, 1800)], 18_u64));
    let versions = &server.seen.ports.values().next().unwrap().versions;
    assert_eq!(Vec::from_iter(versions.iter().filter(|it| it.info.gone).map(|it| it.time.0 / 1000 - START)), [1800]);
}

#[test]
fn a_port_that_is_away_for_several_slices_reports_what_it_counted_meanwhile() {
    let away = scrapes(0..=120, |_| 1).chain(scrapes(1500..=1800, |_| 2));
    let all = [
        series("link_downed_total", &[], away),
        series("link_downed_total", &[("port", "2")], scrapes(0..=1800, |_| 0)),
    ];
    let mut server = Server::default();
    server.backfill(&all, 300);
    assert_eq!((server.rises(), server.coverage()), (vec![(120, 1500, 1)], vec![(0, 1800)]));
    let watched = server.flows.flows.values().filter(|minute| minute.len() == 2).count();
    assert_eq!(watched, 2 + 5);
}

#[test]
fn a_second_scraper_a_brief_zero_and_a_wrapped_negative_are_no_errors() {
    let value = |second| match second {
        300 => 0,
        450 => u64::MAX - 39,
        _ => 900,
    };
    let behind = scrapes(7..=400, |_| 800);
    let all = [
        series("symbol_error_total", &[("job", "a")], scrapes(0..=600, value)),
        series("symbol_error_total", &[("job", "b")], behind),
    ];
    let mut server = Server::default();
    server.backfill(&all, 300);
    assert_eq!((server.rises(), server.coverage()), (vec![], vec![(0, 600)]));
}
