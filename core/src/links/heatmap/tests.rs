use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::links::replacement::{SinceSwap, State};
use crate::links::testing::Site;
use crate::links::{LinkAssessment, Thresholds, health_then};
use crate::model::*;
use crate::telemetry::PortFlows;
use crate::wire::{Batch, Recorder};

#[test]
fn neither_traffic_nor_a_stray_error_outweighs_a_slow_link() {
    let errors = |count| Cell::Amount(Measure::Errors, count);
    let rising = [Cell::Clean, Cell::Unobserved, Cell::NoCounters, errors(99), Cell::Odd, errors(100), Cell::Down];
    assert!(rising.is_sorted_by(|a, b| a.weight() < b.weight()));
    assert!(Cell::Amount(Measure::Load, 1000).weight() < Cell::Odd.weight());
}

fn columns(range: Span, step: Millis) -> Vec<Span> {
    let starts = (range.from.0..=range.to.0).step_by(step as usize).map(Time);
    starts.map(|from| Span::new(from, range.to.min(from + (step - 1)))).collect()
}

/// The cells of n1's link on the errors layer.
fn errors_row(site: &Site, columns: &[Span]) -> Vec<Cell> {
    let (fabric, thresholds, counting) = (site.fabric(), &Thresholds::default(), None);
    let cells = LayerCells { layer: Layer::Errors, seen: &site.seen, thresholds, now: site.now, counting };
    cells.row(&fabric.links[fabric.links_of_host("n1")[0]], columns, &PortFlows::default())
}

#[test]
fn a_row_tells_clean_from_errors_from_down_from_silence() {
    let mut site = Site::new(1, 1);
    let start = site.now;
    site.pass(MINUTE);
    site.count("n1", 0, &[("symbol_error", 40)]);
    site.pass(55 * SECOND);
    site.pull_cable("n1", 0);
    site.change("n1", 0, |port| port.state = PortState::Active);
    site.pass(50 * SECOND);
    site.silence("n1");
    site.pass(MINUTE);
    let row = errors_row(&site, &columns(Span::new(start + 1, site.now), MINUTE));
    assert_eq!(row[0], Cell::Clean);
    assert!(matches!(row[1], Cell::Amount(Measure::Errors, 40) | Cell::DownAfter(Measure::Errors, 40)), "{row:?}");
    assert_eq!(row[2..], [Cell::Down, Cell::Unobserved]);
}

#[test]
fn a_past_time_is_judged_by_what_was_read_until_then() {
    let mut site = Site::new(1, 1);
    site.pass(MINUTE);
    let before = site.now;
    site.count("n1", 0, &[("symbol_error", 19_380)]);
    let degraded = site.now;
    site.pass(MINUTE);
    site.pull_cable("n1", 0);
    let (fabric, thresholds) = (site.fabric(), &Thresholds::default());
    let link = &fabric.links[fabric.links_of_host("n1")[0]];
    let judged = [before, degraded, site.now].map(|time| health_then(link, &site.seen, time, thresholds).health);
    assert_eq!(judged, [Health::Ok, Health::Degraded, Health::Down]);
    let until = |time| LinkAssessment::of(link, &site.seen, Span::new(before - HOUR, time), thresholds);
    assert_eq!((until(degraded - 1).errors, until(degraded).errors, until(degraded).was_down), (0, 19_380, false));
}

#[test]
fn a_replaced_cable_is_clean_only_after_traffic_with_no_fault() {
    let mut site = Site::new(1, 1);
    let replaced = site.now;
    site.pass(3 * HOUR);
    let state = |site: &Site, busy| {
        let fabric = site.fabric();
        let link = &fabric.links[fabric.links_of_host("n1")[0]];
        SinceSwap::of(link, &site.seen, replaced, site.now, &Thresholds::default()).judge(busy, None).state
    };
    assert_eq!([state(&site, HOUR), state(&site, 2 * HOUR)], [State::NotEnoughTraffic, State::Clean]);
    site.count("n1", 0, &[("symbol_error", 2)]);
    assert_eq!(state(&site, 2 * HOUR), State::ErrorsAgain);
}

#[test]
fn errors_that_a_sweep_saw_while_the_agent_was_stopped_keep_their_times() {
    let (mut site, mut recorder, mut last) = (Site::new(1, 1), Recorder::default(), None);
    let mut sweep = |site: &mut Site, total: u64| {
        let (time, port) = (site.now, PortName::new(Guid(0x110).to_string(), 1));
        let counters = [(Counter::named("symbol_error").unwrap(), total)].into_iter().collect();
        let (info, since) = (PortInfo { state: PortState::Active, ..PortInfo::default() }, last.replace(time));
        let ports = recorder.record(&port, &info, &counters, since, time).into_iter().collect();
        let host = Some(HostInfo { sweeps: true, interval_ms: 10 * SECOND, ..HostInfo::default() });
        site.seen.add_batch("sweep@n9", &Batch { time, since, ports, host, ..Batch::default() });
    };
    let errors_in = |site: &Site, range| {
        let fabric = site.fabric();
        LinkAssessment::of(&fabric.links[fabric.links_of_host("n1")[0]], &site.seen, range, &Thresholds::default())
            .errors
    };
    let start = site.now;
    for step in 0..20 {
        if step % 2 == 0 {
            sweep(&mut site, 100 * step);
        }
        if step == 5 {
            site.silence("n1");
        }
        site.count("n1", 0, &[("symbol_error", 100)]);
    }
    sweep(&mut site, 2000);
    let fixed = Span::new(start, site.now);
    assert_eq!(errors_in(&site, fixed), 2000);
    site.resume("n1");
    site.count("n1", 0, &[("symbol_error", 7)]);
    sweep(&mut site, 2007);
    assert_eq!([fixed, Span::new(start, site.now)].map(|range| errors_in(&site, range)), [2000, 2007]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(16), ..ProptestConfig::default() })]

    /// An agent reads the port every 5 s, and a sweep every few of its readings.
    #[test]
    fn totals_agree_across_columns_ranges_and_watchers(
        errors in prop::collection::vec(prop_oneof![Just(0_u64), 1..500_u64], 30..120),
        sweep_every in 2..13_usize,
        step in 7_000..200_000_i64,
        cut in 0.0..1.0_f64,
    ) {
        let (mut site, mut recorder, mut last, mut total) = (Site::new(1, 1), Recorder::default(), None, 0);
        let (start, port) = (site.now, PortName::new(Guid(0x110).to_string(), 1));
        let mut totals_then = Vec::new();
        let thresholds = &Thresholds::default();
        let errors_in = |site: &Site, range| {
            let fabric = site.fabric();
            LinkAssessment::of(&fabric.links[fabric.links_of_host("n1")[0]], &site.seen, range, thresholds).errors
        };
        for (at, amount) in errors.iter().enumerate() {
            if at % sweep_every == 0 {
                // The sweep is a second ahead of the agent's next reading, and sees its errors first.
                let (time, seen) = (site.now + 4 * SECOND, if at == 0 { 0 } else { total + amount });
                let counters = [(Counter::named("symbol_error").unwrap(), seen)].into_iter().collect();
                let (info, since) = (PortInfo { state: PortState::Active, ..PortInfo::default() }, last.replace(time));
                let ports = recorder.record(&port, &info, &counters, since, time).into_iter().collect();
                let host = Some(HostInfo { sweeps: true, interval_ms: MINUTE, ..HostInfo::default() });
                site.seen.add_batch("sweep@n9", &Batch { time, since, ports, host, ..Batch::default() });
                totals_then.push((time, errors_in(&site, Span::new(start, time))));
            }
            site.count("n1", 0, &[("symbol_error", *amount)]);
            total += amount;
        }
        let fabric = site.fabric();
        prop_assert_eq!(fabric.links[fabric.links_of_host("n1")[0]].ends[0].watchers.len(), 2);
        let (range, middle) = (Span::new(start, site.now), start + ((site.now - start) as f64 * cut) as Millis);
        prop_assert_eq!(errors_in(&site, range), total);
        prop_assert_eq!(errors_in(&site, Span::new(start, middle)) + errors_in(&site, Span::new(middle + 1, site.now)), total);
        let amount = |cell| if let Cell::Amount(_, amount) = cell { amount } else { 0 };
        prop_assert_eq!(errors_row(&site, &columns(range, step)).into_iter().map(amount).sum::<u64>(), total);
        for (time, then) in totals_then {
            prop_assert_eq!(errors_in(&site, Span::new(start, time)), then, "a fixed range's total changed");
        }
    }
}
