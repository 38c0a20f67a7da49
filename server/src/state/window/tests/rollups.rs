//! Tests that rollups agree with the traffic that was uploaded.

use fabricwatch_core::telemetry::PortId;

use super::*;

/// The expected traffic per minute, computed from the batches alone.
fn minutes_of(batches: &[Batch]) -> BTreeMap<Time, Flow> {
    let mut minutes: BTreeMap<Time, Flow> = BTreeMap::new();
    for (batch, since) in batches.iter().filter_map(|batch| Some((batch, batch.since?))) {
        let flow = Flow::from_changes(&batch.ports[0].changes, batch.time - since);
        for start in (since.floor(MINUTE).0..batch.time.0).step_by(MINUTE as usize).map(Time) {
            let part = batch.time.min(start + MINUTE) - since.max(start);
            *minutes.entry(start).or_default() += flow.share(part, batch.time - since);
        }
    }
    minutes
}

async fn assert_flows(app: &Instance, sent: &[Vec<Batch>; 2], has_exact_peaks: bool) {
    let sent = sent.each_ref().map(|batches| minutes_of(batches));
    for window in windows(app.clock.now()) {
        let width = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR].into_iter().find(|width| window.length() <= 360 * width);
        let (width, totals) = (width.unwrap_or(DAY), flow_totals(&app.cache, window).await.unwrap());
        for (host, minutes) in HOSTS.into_iter().zip(&sent) {
            let port = PortId::of(host, "mlx5_0", 1);
            let (mut buckets, mut total) = (BTreeMap::<Time, Flow>::new(), FlowTotal::default());
            for (start, flow) in minutes.range(window.from.floor(width)..window.to.floor(width) + width) {
                *buckets.entry(start.floor(width)).or_default() += *flow;
            }
            minutes
                .range(window.from.floor(MINUTE)..=window.to)
                .for_each(|(_, flow)| total += FlowTotal::of_minute(*flow));
            let wanted: Vec<_> =
                buckets.iter().map(|(at, flow)| (port, Span::new(*at, *at + (width - 1)), *flow)).collect();
            assert_eq!(flows(&app.cache, &[port].into(), window).await.unwrap(), wanted, "{window:?}");
            assert_eq!(
                totals.get(&port).map(|it| it.sum),
                (total.sum.watched_ms > 0).then_some(total.sum),
                "{window:?}"
            );
            if has_exact_peaks && total.sum.watched_ms > 0 {
                assert_eq!(totals[&port], total.with_peak_at_least_mean(), "{window:?}");
            }
        }
    }
}

#[tokio::test]
async fn flows_add_up_once_wherever_they_are_and_however_late_they_come() {
    let (mut site, sent) = (Site::new().await, [readings(1), readings(2)]);
    site.app.clock.set(START + 50 * HOUR);
    // Every other batch comes late, so that most minutes with a reading in them come in two parts.
    for is_late in [false, true] {
        for (host, batches) in HOSTS.into_iter().zip(&sent) {
            let part: Vec<_> = batches.iter().filter(|batch| is_late || batch.seq % 2 == 1).cloned().collect();
            site.upload(host, &part).await;
        }
        if !is_late {
            site.app.checkpoint().await.unwrap();
        }
    }
    assert_flows(&site.app, &sent, false).await;
    // Checkpoint without rolling up, which leaves the flows as a release without rollups did.
    site.app.cache.checkpoint().await.unwrap();
    site.restart().await;
    assert_flows(&site.app, &sent, false).await;
    site.app.checkpoint().await.unwrap();
    site.upload("n1", &sent[0]).await;
    site.app.checkpoint().await.unwrap();
    assert_flows(&site.app, &sent, true).await;
}

#[tokio::test]
async fn ports_that_fill_more_rows_than_one_read_takes_are_each_counted_once() {
    let (site, mut recorder) = (Site::new().await, Recorder::default());
    let (numbers, wait) = (1..=700_u32, Counter::named("port_xmit_wait").unwrap());
    let batch = |step: i64| {
        let (time, info) = (START + step * 4 * MINUTE, PortInfo::default());
        let since = (step > 0).then_some(time - 4 * MINUTE);
        let ports = numbers.clone().filter_map(|number| {
            let counters = [(wait, 4 * u64::from(number) * step as u64)].into_iter().collect();
            recorder.record(&PortName::new(format!("mlx5_{number}"), 1), &info, &counters, since, time)
        });
        Batch { seq: step as u64 + 1, time, since, ports: ports.collect(), ..Batch::default() }
    };
    site.app.clock.set(START + HOUR);
    site.upload("n1", &[0, 1].map(batch)).await;
    site.app.checkpoint().await.unwrap();
    let (port, window) =
        (|number| PortId::of("n1", &format!("mlx5_{number}"), 1), Span::new(START, START + 4 * MINUTE));
    let totals = flow_totals(&site.app.cache, window).await.unwrap();
    for number in numbers.clone() {
        let FlowTotal { sum, peak } = totals[&port(number)];
        assert_eq!((sum.wait_ticks, peak.wait_ticks), (4 * u64::from(number), u64::from(number)));
    }
    let minutes = flows(&site.app.cache, &numbers.map(port).collect(), window).await.unwrap();
    assert_eq!(minutes.len(), 4 * 700);
    assert!(minutes.iter().all(|(port, _, flow)| *flow == totals[port].peak));
}

#[tokio::test]
async fn a_long_total_keeps_the_worst_minute_and_a_short_look_its_rate() {
    let flow = |watched_ms, wait_ticks| FlowTotal::of_minute(Flow { watched_ms, wait_ticks, ..Flow::default() });
    let mut total = flow(60_000, 9000);
    (0..1000).for_each(|_| total += flow(60_000, 1));
    assert_eq!(total.with_peak_at_least_mean().peak, flow(60_000, 9000).peak);
    let mut total = flow(60_000, 0);
    (0..12).for_each(|_| total += flow(5000, 100));
    assert_eq!(total.with_peak_at_least_mean().peak, flow(60_000, 600).peak);
    assert_eq!(flow_totals(&Site::new().await.app.cache, Span::at(START)).await.unwrap(), HashMap::default());
}

#[tokio::test]
async fn traffic_whose_minutes_are_gone_comes_in_coarser_buckets_with_the_same_sum() {
    let (site, sent) = (Site::new().await, readings(3));
    site.app.clock.set(START + 51 * HOUR);
    site.upload("n1", &sent).await;
    site.app.checkpoint().await.unwrap();
    let retention = toml::from_str("minutes = '12h'").unwrap();
    site.app.configure(crate::settings::Config { retention, ..Default::default() });
    site.app.retain().await.unwrap();
    let (port, minutes) = (PortId::of("n1", "mlx5_0", 1), minutes_of(&sent));
    for (hours, width) in [(45, MINUTE), (30, 10 * MINUTE), (5, HOUR)] {
        let from = START.floor(HOUR) + hours * HOUR;
        let window = Span::new(from, from + (3 * HOUR - 1));
        let wanted: u64 = minutes.range(window.from..window.to).map(|(_, flow)| flow.sent_bytes).sum();
        let buckets = flows(&site.app.cache, &[port].into(), window).await.unwrap();
        assert_eq!(buckets[0].1.length(), width - 1);
        assert_eq!(buckets.iter().map(|bucket| bucket.2.sent_bytes).sum::<u64>(), wanted);
        assert_eq!(flow_totals(&site.app.cache, window).await.unwrap()[&port].sum.sent_bytes, wanted);
    }
    let stored = fabricwatch_store::Level::dividing(MINUTE).touching(Span::new(START, START + 30 * HOUR));
    let mut reading = site.app.store.read().await.unwrap();
    assert!(
        reading
            .tally_rollups(
                &fabricwatch_store::Ports::Half(port.0 % 2),
                &stored,
                fabricwatch_core::telemetry::PortMap::default()
            )
            .await
            .unwrap()
            .is_empty()
    );
}
