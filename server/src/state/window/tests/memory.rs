//! Tests that the cache agrees with the database.

use super::*;

/// Describes the observations in a stable order, with coverage clipped to the window.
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
        site.app.run_due_tasks().await.unwrap();
        site.upload(host, &batches[..40]).await;
    }
    site.app.checkpoint().await.unwrap();
    for _ in 0..2 {
        site.app.run_due_tasks().await.unwrap();
        assert_eq!(site.app.cache.read().past.horizon, now - 32 * DAY);
        for window in windows(now).into_iter().filter(|window| window.from < now - 2 * HOUR) {
            let stored = site.app.store.read().await.unwrap().observations(with_aftermath(window)).await.unwrap();
            let of_a_job = super::super::shared::with_processes(&site.app.cache, window).await.unwrap();
            assert_eq!(described(&of_a_job, window), described(&stored, window), "{window:?}");
            let shared = cut(&FabricWindow::load(&site.app.cache, window).await.unwrap().seen, with_aftermath(window));
            assert_eq!(described(&shared, window), described(&stored, window), "{window:?}");
        }
        site.restart().await;
    }
}

#[tokio::test]
async fn a_fabric_is_shared_only_among_times_at_which_it_is_the_same() {
    let (site, now) = (Site::new().await, START + 50 * HOUR);
    site.app.clock.set(now);
    site.upload("n1", &readings(7)).await;
    site.upload("n2", &readings(8)).await;
    let windows = async |is_shared| SharedWindows::new(&site.app.cache, now, is_shared).await.unwrap();
    let (mut shared, mut alone, mut built) = (windows(true).await, windows(false).await, Vec::new());
    for time in (0..600).map(|step| now - 5 * HOUR + step * 29 * SECOND) {
        let window = Span::new(time - HOUR, time);
        let (one, other) =
            (shared.load(&site.app.cache, window, time).await, alone.load(&site.app.cache, window, time).await);
        let (one, other) = (one.unwrap().fabric, other.unwrap().fabric);
        assert_eq!(format!("{:?}", one.links), format!("{:?}", other.links), "{time}");
        built.push(one);
    }
    built.dedup_by(|a, b| Arc::ptr_eq(a, b));
    assert!((2..200).contains(&built.len()), "{}", built.len());
}

#[tokio::test]
async fn a_noisy_fabric_is_remembered_for_less_long() {
    let (site, batches) = (Site::new().await, readings(5));
    let (now, room) = (START + 50 * HOUR, CacheLimits { changes: 20, records: 1000 });
    site.app.clock.set(now);
    site.upload("n1", &batches).await;
    let rises = async |from: Time| {
        let seen = FabricWindow::load(&site.app.cache, Span::new(from, now)).await.unwrap().seen;
        seen.ports.values().map(|port| port.rises_in(Span::new(from, now)).count()).sum::<usize>()
    };
    let all = rises(START).await;
    let at_start = site.app.store.read().await.unwrap().earliest_that_fits(room, START).await.unwrap();
    assert_eq!(rises(at_start).await, 20);
    site.app.cache.write().past.evict_old(now, now - 2 * HOUR, room);
    let horizon = site.app.cache.read().past.horizon;
    assert!((10..=20).contains(&rises(horizon).await));
    assert_eq!(rises(START).await, all);
}

#[tokio::test]
async fn a_host_whose_status_keeps_changing_is_remembered_for_less_long() {
    let (site, now, room) = (Site::new().await, START + 50 * HOUR, CacheLimits { changes: 1000, records: 20 });
    site.app.clock.set(now);
    let described_at = |hour: i64| {
        let state = if hour % 2 == 0 { SourceState::Working } else { SourceState::Failing };
        let sources = vec![SourceStatus { name: "verbs".into(), state, reason: None }];
        let host = Some(HostInfo { interval_ms: MINUTE, sources, ..HostInfo::default() });
        Batch { seq: hour as u64 + 1, time: START + hour * HOUR, host, ..Batch::default() }
    };
    site.upload("n1", &Vec::from_iter((0..50).map(described_at))).await;
    let at_start = site.app.store.read().await.unwrap().earliest_that_fits(room, START).await.unwrap();
    assert_eq!(at_start, START + 29 * HOUR + 1);
    site.app.cache.write().past.evict_old(now, now - 2 * HOUR, room);
    let held = site.app.cache.read().past.seen.reporters["n1"].versions.len();
    assert!((10..=21).contains(&held), "{held}");
    let all = FabricWindow::load(&site.app.cache, Span::new(START, now)).await.unwrap().seen;
    assert_eq!(all.reporters["n1"].versions.len(), 50);
}

#[tokio::test]
async fn pages_share_the_present_and_see_each_change_at_once() {
    let (site, batches) = (Site::new().await, readings(6));
    let now = batches[20].time;
    site.app.clock.set(now);
    site.upload("n1", &batches[..=20]).await;
    let load = async || FabricWindow::load(&site.app.cache, Span::new(now - DAY, now)).await.unwrap();
    let (first, second) = (load().await, load().await);
    assert!(Arc::ptr_eq(&first.seen, &second.seen) && Arc::ptr_eq(&first.fabric, &second.fabric));
    assert_eq!(site.app.ranked_links().links.len(), 1);
    site.upload("n2", &batches[..=20]).await;
    assert_eq!((first.seen.ports.len(), load().await.seen.ports.len()), (1, 2));
    assert_eq!(site.app.ranked_links().links.len(), 2);
    site.app.clock.set(now + HOUR);
    assert!(site.app.ranked_links().links.iter().all(|(_, link)| link.health != Health::Ok));
}
