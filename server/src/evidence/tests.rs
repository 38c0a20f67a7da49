//! The cache against the database, and rollups against the minutes that were sent.

use std::collections::{BTreeMap, HashMap};

use axum::body::Body;
use axum::http::Request;
use fabricwatch_core::fabric::Flow;
use fabricwatch_core::model::wire::{self, Batch, Upload};
use fabricwatch_core::model::*;
use tower::ServiceExt;

use super::*;
use crate::live::Room;
use crate::{Clock, Role, Settings};

const START: Time = Time(1_800_000_000_000 + 7 * MINUTE);
const HOSTS: [&str; 2] = ["n1", "n2"];

struct Site {
    app: Arc<App>,
    _folder: tempfile::TempDir,
}

impl Site {
    async fn new() -> Site {
        let folder = tempfile::tempdir().unwrap();
        let database = crate::database::fresh(folder.path()).await;
        let tokens = Role::ALL.map(|role| (role, role.as_str().to_owned())).into();
        let settings = Settings { database, tokens, ..Settings::default() };
        Site { app: App::open(settings, Clock::starting_at(START)).await.unwrap(), _folder: folder }
    }

    async fn restart(&mut self) {
        self.app = App::open(self.app.settings.clone(), self.app.clock.clone()).await.unwrap();
    }

    async fn upload(&self, host: &str, batches: &[Batch]) {
        let (stream, sent, batches) = (host.into(), self.app.clock.now(), batches.to_vec());
        let upload = Upload {
            version: wire::VERSION,
            stream,
            host: host.into(),
            simulated: false,
            sent,
            oldest_seq: 0,
            batches,
        };
        let request = Request::post(wire::PATH).header("authorization", "Bearer admin");
        let request = request.body(Body::from(serde_json::to_vec(&upload).unwrap())).unwrap();
        assert!(crate::router(&self.app).oneshot(request).await.unwrap().status().is_success());
        self.app.cache.catch_up().await.unwrap();
    }
}

/// Two days and more of one port, read at odd moments, with errors, kernel lines, falls and silences.
fn readings(seed: u64) -> Vec<Batch> {
    let (mut random, mut recorder) = (fastrand::Rng::with_seed(seed), Recorder::default());
    let mut counters: CounterMap<u64> = Counter::all().map(|counter| (counter, 0)).collect();
    let (mut time, mut since, mut batches) = (START, None, Vec::new());
    while time < START + 50 * HOUR {
        for (name, most) in [("port_xmit_data", 1 << 30), ("port_xmit_wait", 1000), ("symbol_error", 2)] {
            let counter = Counter::named(name).unwrap();
            counters.insert(counter, counters.get(counter).unwrap() + random.u64(0..most));
        }
        let state = if random.u8(0..10) == 0 { PortState::Down } else { PortState::Active };
        let info = PortInfo { state, ..PortInfo::default() };
        let ports = recorder.record(&PortName::new("mlx5_0", 1), &info, &counters, since, time).into_iter().collect();
        let host = since.is_none().then(|| HostInfo { interval_ms: MINUTE, ..HostInfo::default() });
        let kernel_lines = vec![KernelLine { time, text: format!("mlx5_core: line {}", batches.len()) }];
        batches.push(Batch {
            seq: batches.len() as u64 + 1,
            time,
            since,
            host,
            ports,
            kernel_lines,
            ..Batch::default()
        });
        since = Some(time).filter(|_| random.u8(0..20) > 0);
        if since.is_none() {
            recorder = Recorder::default();
        }
        time = time + random.i64(10 * SECOND..50 * MINUTE);
    }
    batches
}

fn windows(now: Time) -> Vec<Span> {
    let mut random = fastrand::Rng::with_seed(7);
    let lengths = [5 * MINUTE, HOUR, 5 * HOUR, 9 * HOUR, DAY, 3 * DAY, 30 * DAY, 400 * DAY];
    let ends =
        |length| [now, now - random.i64(0..3 * HOUR), now - random.i64(0..DAY)].map(|to| Span::new(to - length, to));
    lengths.into_iter().flat_map(ends).collect()
}

/// Worked out from the batches alone.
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

async fn assert_flows(app: &App, sent: &[Vec<Batch>; 2], has_exact_peaks: bool) {
    let sent = sent.each_ref().map(|batches| minutes_of(batches));
    for window in windows(app.clock.now()) {
        let width = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR].into_iter().find(|width| window.length() <= 360 * width);
        let (width, totals) = (width.unwrap_or(DAY), flow_totals(app, window).await.unwrap());
        for (host, minutes) in HOSTS.into_iter().zip(&sent) {
            let port = PortId::of(host, "mlx5_0", 1);
            let (mut buckets, mut total) = (BTreeMap::<Time, Flow>::new(), FlowTotal::default());
            for (start, flow) in minutes.range(window.from.floor(width)..window.to.floor(width) + width) {
                *buckets.entry(start.floor(width)).or_default() += *flow;
                total += FlowTotal::of_minute(*flow);
            }
            let wanted: Vec<_> =
                buckets.iter().map(|(at, flow)| (port, Span::new(*at, *at + (width - 1)), *flow)).collect();
            assert_eq!(flows(app, &[port].into(), window).await.unwrap(), wanted, "{window:?}");
            assert_eq!(totals.get(&port).map(|it| it.sum), (!wanted.is_empty()).then_some(total.sum), "{window:?}");
            if has_exact_peaks && !wanted.is_empty() {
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
    // This leaves them as a release without rollups did.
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
    let totals = flow_totals(&site.app, window).await.unwrap();
    for number in numbers.clone() {
        let FlowTotal { sum, peak } = totals[&port(number)];
        assert_eq!((sum.wait_ticks, peak.wait_ticks), (4 * u64::from(number), u64::from(number)));
    }
    let minutes = flows(&site.app, &numbers.map(port).collect(), window).await.unwrap();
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
    assert_eq!(flow_totals(&Site::new().await.app, Span::at(START)).await.unwrap(), HashMap::new());
}

/// In an order that does not depend on hashing, with coverage as far as it lies in the window.
fn described(seen: &Observations, window: Span) -> Vec<String> {
    let host = |name: &str| {
        let (host, ports) = (&seen.reporters[name], seen.ports_of(name).collect::<Vec<_>>());
        let coverage: Vec<_> = host.coverage.within(window).collect();
        format!("{coverage:?} {:?} {:?} {:?} {ports:?}", host.versions, host.events, host.kernel_lines)
    };
    HOSTS.map(host).into()
}

#[tokio::test]
async fn the_long_memory_gives_what_the_database_does() {
    let mut site = Site::new().await;
    let sent = [readings(3), readings(4)];
    let now = START + 50 * HOUR;
    site.app.clock.set(now);
    for (host, batches) in HOSTS.into_iter().zip(&sent) {
        site.upload(host, &batches[40..]).await;
        site.app.settle().await.unwrap();
        site.upload(host, &batches[..40]).await;
    }
    site.app.checkpoint().await.unwrap();
    for _ in 0..2 {
        site.app.settle().await.unwrap();
        assert_eq!(site.app.cache.read().past.horizon, now - 32 * DAY);
        for window in windows(now).into_iter().filter(|window| window.from < now - 2 * HOUR) {
            let stored = site.app.store.read().await.unwrap().observations(with_aftermath(window)).await.unwrap();
            let scene = Scene::load_as_of(&site.app, window, window.to).await.unwrap();
            assert_eq!(described(&scene.seen, window), described(&stored, window), "{window:?}");
            let shared = cut(&Scene::load(&site.app, window).await.unwrap().seen, with_aftermath(window));
            assert_eq!(described(&shared, window), described(&stored, window), "{window:?}");
        }
        site.restart().await;
    }
}

#[tokio::test]
async fn a_noisy_fabric_is_remembered_for_less_long() {
    let (site, batches) = (Site::new().await, readings(5));
    let (now, room) = (START + 50 * HOUR, Room { changes: 20, records: 1000 });
    site.app.clock.set(now);
    site.upload("n1", &batches).await;
    let rises = async |from: Time| {
        let seen = Scene::load(&site.app, Span::new(from, now)).await.unwrap().seen;
        seen.ports.values().map(|port| port.rises_in(Span::new(from, now)).count()).sum::<usize>()
    };
    let all = rises(START).await;
    let at_start = site.app.store.read().await.unwrap().earliest_that_fits(room, START).await.unwrap();
    assert_eq!(rises(at_start).await, 20);
    site.app.cache.write().past.forget_the_old(now, now - 2 * HOUR, room);
    let horizon = site.app.cache.read().past.horizon;
    assert!((10..=20).contains(&rises(horizon).await));
    assert_eq!(rises(START).await, all);
}

#[tokio::test]
async fn pages_share_the_present_and_see_each_change_at_once() {
    let (site, batches) = (Site::new().await, readings(6));
    let now = batches[20].time;
    site.app.clock.set(now);
    site.upload("n1", &batches[..=20]).await;
    let load = async || Scene::load(&site.app, Span::new(now - DAY, now)).await.unwrap();
    let (first, second) = (load().await, load().await);
    assert!(Arc::ptr_eq(&first.seen, &second.seen) && Arc::ptr_eq(&first.fabric, &second.fabric));
    assert_eq!(crate::links::ranked(&site.app).links.len(), 1);
    site.upload("n2", &batches[..=20]).await;
    assert_eq!((first.seen.ports.len(), load().await.seen.ports.len()), (1, 2));
    assert_eq!(crate::links::ranked(&site.app).links.len(), 2);
    site.app.clock.set(now + HOUR);
    assert!(crate::links::ranked(&site.app).links.iter().all(|(_, link)| link.health != Health::Ok));
}

#[tokio::test]
async fn traffic_whose_minutes_are_gone_comes_in_coarser_buckets_with_the_same_sum() {
    let (site, sent) = (Site::new().await, readings(3));
    site.app.clock.set(START + 51 * HOUR);
    site.upload("n1", &sent).await;
    site.app.checkpoint().await.unwrap();
    let retention = toml::from_str("minutes = '12h'").unwrap();
    site.app.configure(crate::config::Config { retention, ..Default::default() });
    site.app.retain().await.unwrap();
    let (port, minutes) = (PortId::of("n1", "mlx5_0", 1), minutes_of(&sent));
    for (hours, width) in [(45, MINUTE), (30, 10 * MINUTE), (5, HOUR)] {
        let from = START.floor(HOUR) + hours * HOUR;
        let window = Span::new(from, from + (3 * HOUR - 1));
        let wanted: u64 = minutes.range(window.from..window.to).map(|(_, flow)| flow.sent_bytes).sum();
        let buckets = flows(&site.app, &[port].into(), window).await.unwrap();
        assert_eq!(buckets[0].1.length(), width - 1);
        assert_eq!(buckets.iter().map(|bucket| bucket.2.sent_bytes).sum::<u64>(), wanted);
        assert_eq!(flow_totals(&site.app, window).await.unwrap()[&port].sum.sent_bytes, wanted);
    }
    let stored = crate::store::Level::dividing(MINUTE).touching(Span::new(START, START + 30 * HOUR));
    let mut reading = site.app.store.read().await.unwrap();
    assert!(
        reading
            .tally_rollups(&crate::store::Ports::Half(port.0 % 2), &stored, HashMap::new())
            .await
            .unwrap()
            .is_empty()
    );
}

/// A host with this many ports, all of which count.
fn wide_batch(recorder: &mut Recorder, ports: u32, seq: u64, time: Time, counts: &[(&str, u64)]) -> Batch {
    let counters = counts.iter().map(|(name, value)| (Counter::named(name).unwrap(), *value)).collect();
    let (since, info) =
        ((seq > 1).then_some(time - HOUR), PortInfo { state: PortState::Active, ..PortInfo::default() });
    let read = |number| recorder.record(&PortName::new("mlx5_0", number), &info, &counters, since, time);
    Batch { seq, time, since, ports: (1..=ports).filter_map(read).collect(), ..Batch::default() }
}

#[tokio::test]
async fn a_diagnosis_of_many_ports_reads_its_earlier_hours_whole_and_loses_no_traffic() {
    let (site, mut recorder, start) = (Site::new().await, Recorder::default(), START.floor(HOUR));
    let batch = |hour: i64| {
        wide_batch(&mut recorder, 1, hour as u64 + 1, start + hour * HOUR, &[("port_xmit_wait", 60 * hour as u64)])
    };
    site.app.clock.set(start + 5 * HOUR);
    site.upload("n1", &Vec::from_iter((0..=5).map(batch))).await;
    let (port, window) = (PortId::of("n1", "mlx5_0", 1), Span::new(start, start + 5 * HOUR));
    let ports = (0..2499).map(PortId).chain([port]).collect();
    let mut scene = Scene::load_as_of(&site.app, window, window.to).await.unwrap();
    assert_eq!(scene.add_flows(&site.app, &ports, window).await.unwrap(), Some(start + 3 * HOUR));
    let history = &scene.seen.ports[&port];
    assert_eq!((history.flows.len(), history.flow_in(window).wait_ticks), (3 + 120, 300));
}

#[tokio::test]
async fn a_calm_job_in_a_large_fabric_is_reviewed_less_often_until_it_retries() {
    let (site, mut recorder) = (Site::new().await, Recorder::default());
    site.upload("wide", &[wide_batch(&mut Recorder::default(), 16_000, 1, START, &[])]).await;
    site.upload("n1", &[wide_batch(&mut recorder, 1, 1, START, &[("local_ack_timeout_err", 0)])]).await;
    let run = JobUpdate { nodes: "n1".parse().unwrap(), started: START, ..JobUpdate::default() };
    let mut writing = site.app.store.write().await.unwrap();
    writing.put_job("", "1", &run, START).await.unwrap();
    writing.commit().await.unwrap();
    let key = site.app.store.attempts("1").await.unwrap()[0].key;
    let reviewed_by = async |seconds: i64| {
        site.app.clock.set(START + seconds * SECOND);
        crate::jobs::review(&site.app).await.unwrap();
        (site.app.store.diagnosed_at(key).await.unwrap().unwrap() - START) / SECOND
    };
    assert_eq!([reviewed_by(0).await, reviewed_by(90).await, reviewed_by(120).await], [0, 0, 120]);
    site.upload("n1", &[wide_batch(&mut recorder, 1, 2, START + 120 * SECOND, &[("local_ack_timeout_err", 5)])]).await;
    assert_eq!(reviewed_by(150).await, 150);
}
