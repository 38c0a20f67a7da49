use std::ops::RangeInclusive;

use fabricwatch_core::model::{AsyncEvent, Change, Counter, Event, Time};
use fabricwatch_core::wire::PortReading;
use tempfile::TempDir;

use super::*;

const SMALL: u64 = 64 << 10;
const LARGE: u64 = 64 << 20;

fn open_as(dir: &Path, limit: u64, host: &str, boot: &str) -> io::Result<(Spool, Option<Past>)> {
    let (mut spool, past) = Spool::open(dir, limit, Owner { host: host.into(), boot_id: Some(boot.into()) })?;
    spool.begin_segment(States::new());
    Ok((spool, past))
}

fn open(dir: &TempDir, limit: u64) -> (Spool, Option<Past>) {
    open_as(dir.path(), limit, "n01", "boot-1").unwrap()
}

/// The reading of second `n`, in which each named counter went from `n - 1` to `n`.
fn reading(n: u64, names: &[&str]) -> Batch {
    let changes = names.iter().map(|name| (Counter::named(name).unwrap(), Change(n - 1, n))).collect();
    let port = PortReading { device: "mlx5_0".into(), port: 1, since: None, changes, snapshot: None };
    let time = Time(n as i64 * 1000);
    Batch { time, since: Some(time - 1000), ports: vec![port], ..Batch::default() }
}

fn append_errors(spool: &mut Spool, seconds: RangeInclusive<u64>) {
    seconds.for_each(|n| _ = spool.append(reading(n, &["symbol_error"]), States::new));
}

/// Delivers everything, and returns it oldest first.
fn drain(spool: &mut Spool) -> Vec<Batch> {
    let mut batches: Vec<Batch> = Vec::new();
    while let Some(pending) = spool.next_upload(false).unwrap() {
        batches.extend(pending.batches.iter().map(|batch| serde_json::from_str(batch.get()).unwrap()));
        spool.delivered(pending, Vec::new());
    }
    batches.sort_by_key(|batch| batch.time);
    batches
}

/// The seconds whose change in this counter is there.
fn seconds(batches: &[Batch], name: &str) -> Vec<u64> {
    let ports = batches.iter().flat_map(|batch| &batch.ports);
    ports.filter_map(|port| Some(port.changes.get(Counter::named(name).unwrap())?.1)).collect()
}

/// The losses reported so far, plus those that the next batch will report.
fn lost(spool: &Spool, batches: &[Batch], what: Lost) -> u64 {
    let losses = batches.iter().flat_map(|batch| &batch.losses).chain(&spool.losses.0);
    losses.filter(|loss| loss.what == what).map(|loss| loss.count).sum()
}

fn bytes_in(dir: &TempDir) -> u64 {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

/// A spool that a dead agent left with three readings, and its one segment.
fn left_behind() -> (TempDir, PathBuf, Vec<u8>) {
    let dir = TempDir::new().unwrap();
    append_errors(&mut open(&dir, LARGE).0, 1..=3);
    let path = Segment::path(dir.path(), 1);
    let bytes = fs::read(&path).unwrap();
    (dir, path, bytes)
}

#[test]
fn a_spool_that_keeps_order_sends_an_earlier_runs_batches_first() {
    let (dir, ..) = left_behind();
    let (mut spool, _) = open(&dir, LARGE);
    append_errors(&mut spool, 4..=5);
    assert!(spool.next_upload(false).unwrap().unwrap().is_current);
    spool.keeps_order = true;
    let pending = spool.next_upload(true).unwrap().unwrap();
    assert!(!pending.is_current);
    assert_eq!(pending.lane, Lane::Live, "the newest batch waits for it");
}

fn append_traffic(spool: &mut Spool, seconds: RangeInclusive<u64>) {
    seconds.for_each(|n| _ = spool.append(reading(n, &["port_xmit_data"]), States::new));
}

fn seconds_in(pending: &PendingUpload) -> Vec<i64> {
    pending.batches.iter().map(|batch| serde_json::from_str::<Batch>(batch.get()).unwrap().time.0 / 1000).collect()
}

#[test]
fn after_an_outage_the_live_upload_is_small_and_holds_the_newest_readings_and_recent_news() {
    let dir = TempDir::new().unwrap();
    let (mut spool, _) = open(&dir, LARGE);
    // With 30 adapters, ten seconds fill the live lane.
    for n in 1..=100 {
        let mut batch = reading(n, &[if [20, 60].contains(&n) { "symbol_error" } else { "port_xmit_data" }]);
        batch.ports = vec![batch.ports[0].clone(); 30];
        batch.events.extend((n == 50).then(|| Event::new(batch.time, "mlx5_0", AsyncEvent::PORT_ERR)));
        spool.append(batch, States::new);
    }
    let wanted: Vec<_> = [50, 60].into_iter().chain(90..=100).collect();
    let live = spool.next_upload(false).unwrap().unwrap();
    assert_eq!((live.lane, &seconds_in(&live)), (Lane::Live, &wanted));
    assert!(live.batches.iter().map(|batch| batch.get().len()).sum::<usize>() < 32 << 10);
    spool.delivered(live, Vec::new());
    let backlog = spool.next_upload(false).unwrap().unwrap();
    assert_eq!(backlog.lane, Lane::Backlog);
    assert_eq!(seconds_in(&backlog), (1..=100).filter(|n| !wanted.contains(n)).collect::<Vec<_>>());
    spool.delivered(backlog, Vec::new());
    assert!(spool.is_empty());
}

#[test]
fn the_batch_that_fills_a_segment_is_still_live() {
    let dir = TempDir::new().unwrap();
    let (mut spool, _) = open(&dir, SMALL);
    for n in 1..=200 {
        append_traffic(&mut spool, n..=n);
        let pending = spool.next_upload(true).unwrap().unwrap();
        assert_eq!((pending.lane, seconds_in(&pending)), (Lane::Live, vec![n as i64]));
        spool.delivered(pending, Vec::new());
    }
    assert!(spool.segments[0].number > 2);
}

#[test]
fn each_batch_is_sent_once_or_counted_as_lost_however_the_lanes_fare() {
    for (seed, limit) in (0..6).zip([SMALL, 4 * SMALL, LARGE].repeat(2)) {
        let (dir, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(seed));
        let (mut spool, mut sent, mut last) = (open(&dir, limit).0, Vec::<Batch>::new(), 0);
        for _ in 0..25 {
            let pending = spool.next_upload(random.u8(..4) == 0).unwrap();
            let more = random.u64(1..400);
            append_traffic(&mut spool, last + 1..=last + more);
            last += more;
            match pending.filter(|_| random.bool()) {
                Some(pending) => {
                    sent.extend(
                        pending.batches.iter().map(|batch| serde_json::from_str::<Batch>(batch.get()).unwrap()),
                    );
                    spool.delivered(pending, Vec::new());
                }
                None => spool.not_delivered(),
            }
        }
        sent.extend(drain(&mut spool));
        let mut traffic = seconds(&sent, "port_xmit_data");
        traffic.sort_unstable();
        assert!(traffic.windows(2).all(|pair| pair[0] < pair[1]), "seed {seed}");
        assert_eq!(traffic.len() as u64 + lost(&spool, &sent, Lost::Traffic), last, "seed {seed}");
    }
}

#[test]
fn a_restart_sends_old_batches_under_their_old_numbers() {
    let dir = TempDir::new().unwrap();
    let (mut spool, past) = open(&dir, LARGE);
    assert!(past.is_none());
    append_errors(&mut spool, 1..=3);
    let old_stream = spool.stream.clone();
    drop(spool);
    let (mut spool, past) = open(&dir, LARGE);
    assert!(past.is_some_and(|past| past.is_unbroken && seconds(&past.batches, "symbol_error") == [1, 2, 3]));
    assert_eq!(spool.next_upload(false).unwrap().unwrap().stream, old_stream);
    assert_ne!(spool.stream, old_stream);
    append_errors(&mut spool, 4..=4);
    assert_eq!(drain(&mut spool).iter().map(|batch| batch.seq).collect::<Vec<_>>(), [1, 2, 3, 1]);
    assert!(spool.is_empty() && !Segment::path(dir.path(), 1).exists());
}

#[test]
fn a_tail_torn_at_any_byte_costs_only_its_own_batch() {
    let bytes = left_behind().2;
    for missing in 1..record::lines(&bytes).last().unwrap().len() {
        let (dir, path, bytes) = left_behind();
        fs::write(path, &bytes[..bytes.len() - missing]).unwrap();
        let (mut spool, past) = open(&dir, LARGE);
        assert!(past.is_some_and(|past| past.is_unbroken && past.batches.len() == 2), "{missing}");
        assert_eq!(seconds(&drain(&mut spool), "symbol_error"), [1, 2], "{missing}");
    }
}

#[test]
fn corrupt_lines_are_skipped_and_reported() {
    for (line, kept, count) in [(2, &[1, 3][..], 1), (0, &[], 3)] {
        let (dir, path, mut bytes) = left_behind();
        let at = record::lines(&bytes).take(line).map(<[u8]>::len).sum::<usize>() + 20;
        bytes[at] ^= 1;
        fs::write(path, bytes).unwrap();
        let (mut spool, past) = open(&dir, LARGE);
        assert!(!past.unwrap().is_unbroken);
        let batches = drain(&mut spool);
        assert_eq!(seconds(&batches, "symbol_error"), kept);
        assert_eq!(lost(&spool, &batches, Lost::Readings), count);
    }
}

#[test]
fn a_full_spool_drops_traffic_first_and_says_so() {
    let dir = TempDir::new().unwrap();
    let (mut spool, _) = open(&dir, SMALL);
    for n in 1..=2000 {
        let names = ["port_xmit_data", "port_rcv_data", "symbol_error"];
        let mut batch = reading(n, &names[..if n % 100 == 0 { 3 } else { 2 }]);
        batch.events.extend((n == 7).then(|| Event::new(batch.time, "mlx5_0", AsyncEvent::PORT_ERR)));
        spool.append(batch, States::new);
        assert!(bytes_in(&dir) <= SMALL);
    }
    let batches = drain(&mut spool);
    assert_eq!(seconds(&batches, "symbol_error"), (1..=20).map(|n| n * 100).collect::<Vec<_>>());
    assert_eq!(batches.iter().flat_map(|batch| &batch.events).count(), 1);
    let (traffic, dropped) = (seconds(&batches, "port_xmit_data"), lost(&spool, &batches, Lost::Traffic));
    assert!(dropped > 1000);
    assert_eq!(traffic, (dropped + 1..=2000).collect::<Vec<_>>());
    assert_eq!(lost(&spool, &batches, Lost::Readings), 0);
    assert!(batches.windows(2).all(|pair| pair[1].since == Some(pair[0].time)), "no time goes unobserved");
    assert!(batches.iter().all(|batch| batch.thinned == (batch.time <= Time(dropped as i64 * 1000))));
}

#[test]
fn a_spool_full_of_errors_drops_the_oldest_and_counts_each() {
    let dir = TempDir::new().unwrap();
    let (mut spool, _) = open(&dir, SMALL);
    let event = Event::new(Time(0), "mlx5_0", AsyncEvent::PORT_ERR);
    spool.append(Batch { events: vec![event], ..reading(1, &["symbol_error"]) }, States::new);
    append_errors(&mut spool, 2..=1500);
    assert!(bytes_in(&dir) <= SMALL && spool.wants_snapshot);
    let batches = drain(&mut spool);
    let dropped = lost(&spool, &batches, Lost::Readings);
    assert_eq!(seconds(&batches, "symbol_error"), (dropped + 1..=1500).collect::<Vec<_>>());
    assert_eq!(lost(&spool, &batches, Lost::Events), 1);
}

#[test]
fn an_upload_in_flight_is_not_thinned_or_dropped() {
    let dir = TempDir::new().unwrap();
    let (mut spool, _) = open(&dir, SMALL);
    append_errors(&mut spool, 1..=10);
    let pending = spool.next_upload(false).unwrap().unwrap();
    append_errors(&mut spool, 11..=1000);
    spool.delivered(pending, Vec::new());
    let batches = drain(&mut spool);
    assert_eq!(seconds(&batches, "symbol_error")[0], 11);
    assert_eq!(10 + batches.len() as u64 + lost(&spool, &batches, Lost::Readings), 1000);
}

#[test]
fn readings_wait_in_memory_while_the_disk_refuses_them() {
    let dir = TempDir::new().unwrap();
    let obstacle = dir.path().join("unfinished");
    fs::create_dir(&obstacle).unwrap();
    let (mut spool, _) = open(&dir, SMALL);
    append_errors(&mut spool, 1..=100);
    assert_eq!(spool.status().state, SourceState::Failing);
    fs::remove_dir(obstacle).unwrap();
    append_errors(&mut spool, 101..=200);
    assert_eq!(spool.status().state, SourceState::Working);
    drop(spool);
    assert_eq!(seconds(&drain(&mut open(&dir, SMALL).0), "symbol_error"), (1..=200).collect::<Vec<_>>());
}

#[test]
fn old_values_are_no_baseline_after_a_reboot_or_on_a_cloned_host() {
    let (dir, ..) = left_behind();
    assert!(!open_as(dir.path(), LARGE, "n01", "boot-2").unwrap().1.unwrap().is_unbroken);
    let (mut clone, past) = open_as(dir.path(), LARGE, "n02", "boot-3").unwrap();
    assert!(past.is_none());
    assert_eq!(clone.next_upload(false).unwrap().unwrap().host, "n01");
}

#[test]
fn a_spool_in_use_or_from_a_newer_agent_is_refused() {
    let (dir, path, _) = left_behind();
    let refusal = || open_as(dir.path(), LARGE, "n01", "boot-1").err().unwrap().to_string();
    let first = open(&dir, LARGE);
    assert!(refusal().contains("another agent"));
    drop(first);
    fs::write(&path, record::encode(&serde_json::json!({"version": record::VERSION + 1}))).unwrap();
    assert!(refusal().contains("a newer agent") && path.exists());
}

#[test]
fn batches_go_out_whatever_their_header_says_of_the_wall_clock() {
    let (dir, ..) = left_behind();
    let (mut spool, _) = open(&dir, LARGE);
    spool.clock = serde_json::from_str(r#"{"booted": "1970-01-01T00:00:00Z"}"#).unwrap();
    spool.segments[0].header.wall_lead = i64::MIN;
    assert_eq!(seconds(&drain(&mut spool), "symbol_error"), [1, 2, 3]);
}

/// A reading in which each of so many ports counted an error.
fn wide_reading(n: u64, ports: u32) -> Batch {
    let mut batch = reading(n, &["symbol_error"]);
    batch.ports = (0..ports).map(|port| PortReading { port, ..batch.ports[0].clone() }).collect();
    batch
}

#[test]
fn a_sweep_larger_than_the_spool_is_kept_whole_in_small_uploads_and_resumed_from() {
    let dir = TempDir::new().unwrap();
    let (mut spool, _) = open(&dir, SMALL);
    (spool.keeps_order, spool.part_limits.readings) = (true, 16 << 10);
    spool.append(wide_reading(1, 5000), States::new);
    append_errors(&mut spool, 2..=3);
    assert!(bytes_in(&dir) > 4 * SMALL && spool.segments.iter().all(|segment| segment.length < 32 << 10));
    drop(spool);

    let (mut spool, past) = open(&dir, SMALL);
    assert!(past.is_some_and(|past| past.is_unbroken && seconds(&past.batches, "symbol_error") == [2, 3]));
    spool.keeps_order = true;
    let batches = drain(&mut spool);
    assert!(batches.iter().map(|batch| batch.seq).eq(1..=batches.len() as u64));
    assert_eq!((seconds(&batches, "symbol_error").len(), lost(&spool, &batches, Lost::Readings)), (5002, 0));
}

#[test]
fn what_is_refused_for_its_size_is_split_or_else_reported() {
    let refuse = |batch: Batch| {
        let dir = TempDir::new().unwrap();
        let (mut spool, _) = open(&dir, LARGE);
        spool.append(batch.clone(), States::new);
        let pending = spool.next_upload(false).unwrap().unwrap();
        spool.split_refused(&pending, batch);
        spool.delivered(pending, Vec::new());
        let batches = drain(&mut spool);
        let arrived = seconds(&batches, "symbol_error").len();
        (batches.len(), arrived, lost(&spool, &batches, Lost::Events), spool.status().state)
    };
    assert!(matches!(refuse(wide_reading(1, 2000)), (2..=3, 2000, 0, SourceState::Working)));
    let events = vec![Event::new(Time(0), "mlx5_0", AsyncEvent::PORT_ERR); 2000];
    assert_eq!(refuse(Batch { events, ..Batch::default() }), (0, 0, 2000, SourceState::Partial));
}
