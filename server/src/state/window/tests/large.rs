//! Limits on the work for large jobs.

use fabricwatch_core::telemetry::PortId;

use super::*;

/// A batch from a host with this many ports, each with these counter values.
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
    let (flows, by_the_minute) = flows_of_job(&site.app.cache, &ports, &Default::default(), window).await.unwrap();
    assert_eq!(by_the_minute, Some(start + 3 * HOUR));
    assert_eq!((flows.of(port).len(), flows.total(port, window).wait_ticks), (3 + 120, 300));
}

#[tokio::test]
async fn healthy_jobs_on_many_hosts_are_reviewed_less_often_until_they_retry() {
    let (site, mut recorder) = (Site::new().await, Recorder::default());
    site.upload("n1", &[wide_batch(&mut recorder, 1, 1, START, &[("local_ack_timeout_err", 0)])]).await;
    let run = JobUpdate { nodes: "n[1-2400]".parse().unwrap(), started: START, ..JobUpdate::default() };
    let mut writing = site.app.store.write().await.unwrap();
    writing.put_job("", "1", &run, START).await.unwrap();
    writing.commit().await.unwrap();
    let key = site.app.store.attempts("1").await.unwrap()[0].key;
    let reviewed_by = async |seconds: i64| {
        site.app.clock.set(START + seconds * SECOND);
        site.app.run_due_tasks().await.unwrap();
        (site.app.store.job_inputs(&[key]).await.unwrap().remove(0).last.unwrap().computed - START) / SECOND
    };
    assert_eq!([reviewed_by(0).await, reviewed_by(90).await, reviewed_by(120).await], [0, 0, 120]);
    site.upload("n1", &[wide_batch(&mut recorder, 1, 2, START + 120 * SECOND, &[("local_ack_timeout_err", 5)])]).await;
    assert_eq!(reviewed_by(150).await, 150);
}
