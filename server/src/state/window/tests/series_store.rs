//! Tests that a real series store gives what the database does.

use fabricwatch_core::telemetry::PortId;

use super::*;

/// Each port's buckets and total in each window: the time watched, the bytes sent, the ticks waited, and their peak.
async fn figures(site: &Site) -> Vec<(Span, [u64; 4])> {
    let (ports, mut figures) = (HOSTS.map(|host| PortId::of(host, "mlx5_0", 1)), Vec::new());
    let of = |FlowTotal { sum, peak }| [sum.watched_ms, sum.sent_bytes, sum.wait_ticks, peak.sent_bytes];
    for window in windows(site.app.clock.now()).into_iter().filter(|window| window.length() <= 30 * DAY) {
        let buckets =
            totals_by(&site.app.cache, &ports.into(), window, fabricwatch_store::Level::for_window(window).width)
                .await
                .unwrap();
        let mut totals = flow_totals(&site.app.cache, window).await.unwrap();
        assert!(add_series_totals(&site.app.cache, ports.into_iter(), window, &mut totals).await);
        for port in ports {
            figures.extend(buckets.of(port).iter().map(|(bucket, total)| (*bucket, of(*total))));
            figures.extend(totals.get(&port).map(|total| (window, of(*total))));
        }
    }
    assert_eq!(site.app.cache.series_fault(), None);
    figures
}

/// The database rounds each minute's share down, by under four bytes or one tick.
fn assert_alike(found: &[(Span, [u64; 4])], wanted: &[(Span, [u64; 4])]) {
    assert!(wanted.len() > 1000);
    for ((bucket, found), (wanted_bucket, wanted)) in found.iter().zip(wanted) {
        let rounding = 8 * (bucket.length() / MINUTE + 2).cast_unsigned();
        let is_close = found[0] == wanted[0] && found.iter().zip(wanted).all(|(a, b)| a.abs_diff(*b) <= rounding);
        assert!(bucket == wanted_bucket && is_close, "{bucket:?} {found:?}, {wanted_bucket:?} {wanted:?}");
    }
    assert_eq!(found.len(), wanted.len());
}

#[tokio::test]
#[ignore = "make test runs it with VictoriaMetrics"]
async fn samples_that_come_late_twice_or_after_a_change_of_store_add_up_as_in_the_database() {
    let (mut sites, sent) = ([Site::new().await, Site::new().await], [readings(1), readings(2)]);
    // The first of the later batches begins a run, so that no minute is partly in each store.
    let firsts = sent.each_ref().map(|all| 20 + all[20..].iter().position(|batch| batch.since.is_none()).unwrap());
    for (site, changes_over) in sites.iter_mut().zip([false, true]) {
        site.app.clock.set(START + 51 * HOUR);
        for ((host, batches), first) in HOSTS.into_iter().zip(&sent).zip(firsts) {
            site.upload(host, &batches[..first]).await;
        }
        if changes_over {
            site.use_series_store().await;
        }
        for ((host, batches), first) in HOSTS.into_iter().zip(&sent).zip(firsts) {
            for backlog in batches[first..].rchunks(7) {
                site.upload(host, backlog).await;
            }
            let seen = site.app.cache.read().seen.clone();
            for (series, batch) in
                site.app.cache.series.iter().flat_map(|it| std::iter::repeat(it).zip(&batches[first..]))
            {
                series.store.add(host, batch, &seen, true);
            }
        }
        site.app.checkpoint().await.unwrap();
    }
    assert_alike(&figures(&sites[1]).await, &figures(&sites[0]).await);
    let last_hours = Span::new(sent[0][firsts[0]].time + HOUR, START + 51 * HOUR);
    let in_database = flow_totals(&sites[1].app.cache, last_hours).await.unwrap();
    assert!(!in_database.contains_key(&PortId::of("n1", "mlx5_0", 1)));
}

#[tokio::test]
#[ignore = "make test runs it with VictoriaMetrics"]
async fn a_high_count_keeps_its_last_digit_and_a_reset_is_no_spike_and_idle_is_not_missing() {
    let (mut site, mut recorder) = (Site::new().await, Recorder::default());
    site.use_series_store().await;
    let (counter, high) = (Counter::named("port_xmit_wait").unwrap(), (1 << 53) - 100);
    let values = [high, high + 1, high + 3, high + 7, 5, 5, 5];
    let batch = |(step, value): (i64, u64)| {
        let time = START + step * 30 * SECOND;
        let (since, counters) = ((step > 0).then_some(time - 30 * SECOND), [(counter, value)].into_iter().collect());
        let reading = recorder.record(&PortName::new("mlx5_0", 1), &PortInfo::default(), &counters, since, time);
        Batch { seq: step as u64 + 1, time, since, ports: reading.into_iter().collect(), ..Batch::default() }
    };
    site.app.clock.set(START + 5 * MINUTE);
    site.upload("n1", &Vec::from_iter((0..).zip(values).map(batch))).await;
    let minutes =
        flows(&site.app.cache, &[PortId::of("n1", "mlx5_0", 1)].into(), Span::new(START, START + 5 * MINUTE)).await;
    let minutes = Vec::from_iter(minutes.unwrap().into_iter().map(|(.., flow)| (flow.watched_ms, flow.wait_ticks)));
    assert_eq!(minutes, [(60_000, 3), (60_000, 5), (60_000, 0)]);
}

#[tokio::test]
#[ignore = "make test runs it with VictoriaMetrics"]
async fn a_store_that_loses_what_it_takes_is_noticed_and_a_time_limit_is_then_not_blamed() {
    let sink = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let sink_url: reqwest::Url = format!("http://{}", sink.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(axum::serve(sink, axum::Router::new().fallback(async || ())).into_future());
    for (write_url, verdict) in [(None, "configuration"), (Some(sink_url), "inconclusive")] {
        let (mut site, mut recorder, loses) = (Site::new().await, Recorder::default(), write_url.is_some());
        site.use_series_store().await;
        let mut settings = site.app.settings.clone();
        settings.series_store.as_mut().unwrap().write_url = write_url;
        site.app = Instance::open(settings, Clock::starting_at(START + 10 * MINUTE)).await.unwrap();
        let batch = |step: i64| {
            let (time, info) = (START + step * MINUTE, PortInfo { state: PortState::Active, ..PortInfo::default() });
            let counters = [(Counter::named("port_xmit_data").unwrap(), (step as u64) << 35)].into_iter().collect();
            let since = (step > 0).then_some(time - MINUTE);
            let ports =
                recorder.record(&PortName::new("mlx5_0", 1), &info, &counters, since, time).into_iter().collect();
            let host = since.is_none().then(|| HostInfo { interval_ms: MINUTE, ..HostInfo::default() });
            Batch { seq: step as u64 + 1, time, since, host, ports, ..Batch::default() }
        };
        site.upload("n1", &Vec::from_iter((0..=10).map(batch))).await;
        let (ended, state) = (Some(START + 10 * MINUTE), Some("timeout".into()));
        let run = JobUpdate { nodes: "n1".parse().unwrap(), started: START, ended, state, ..JobUpdate::default() };
        let job = crate::services::jobs::reports::put(&site.app, "", "1", &run).await.unwrap();
        site.app.run_due_tasks().await.unwrap();
        let key = site.app.store.attempts(&job.id).await.unwrap()[0].key;
        let diagnosis = site.app.store.diagnosis(key).await.unwrap().unwrap();
        assert_eq!((diagnosis.verdict.as_str(), diagnosis.missing.concat().contains("series store")), (verdict, loses));

        site.app.run_task("read back from the series store").await.unwrap();
        assert_eq!(site.app.cache.series_fault().is_some_and(|why| why.contains("does not return")), loses);
    }
}
