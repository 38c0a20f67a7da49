use fabricwatch_core::model::{DAY, Exit, ExitKind, MINUTE, Process, SECOND, Span, Time};
use fabricwatch_core::wire::Batch;
use serde_json::json;

use crate::site::{Agent, INTERVAL, START, Site, retry_exceeded};

fn rank(started: Time, exit: Option<Exit>) -> Process {
    let fields = json!({"pid": 40, "fingerprint": 7, "started": started, "job": "7", "rank": 1, "devices": ["mlx5_0"]});
    Process { exit, ..serde_json::from_value(fields).unwrap() }
}

fn reading(site: &Site, agent: &mut Agent, process: Process) -> Batch {
    site.clock.set(site.clock.now() + INTERVAL);
    Batch { processes: vec![process], ..agent.read(site.clock.now(), &[]) }
}

#[tokio::test]
async fn reports_in_any_order_and_on_a_corrected_clock_make_one_process() {
    for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0], [2, 0, 1]] {
        let site = Site::new().await;
        let mut agent = site.agent("n1").await;
        let died = |manner| Some(Exit { span: Span::at(START + 12 * SECOND), manner: Some(manner) });
        let reports = [
            rank(START, None),
            rank(START + 3 * SECOND, died(ExitKind::Signal(9))),
            rank(START, died(ExitKind::OutOfMemory)),
        ];
        let batches = reports.map(|process| reading(&site, &mut agent, process));
        for index in order {
            site.upload(&agent, &batches[index..=index]).await;
        }
        let listing = site.get("/api/v1/processes?job=7").await;
        assert_eq!((&listing["total"], &listing["items"][0]["exit"]["out_of_memory"]), (&json!(1), &json!(true)));
    }
}

#[tokio::test]
async fn a_late_word_of_a_death_changes_the_verdict_and_it_holds_days_later() {
    let mut site = Site::new().await;
    let (mut reporter, mut peer) = (site.agent("n1").await, site.agent("n2").await);
    let exit = Exit { span: Span::at(site.clock.now() + SECOND), manner: Some(ExitKind::Signal(9)) };
    let delayed = reading(&site, &mut peer, rank(START, Some(exit)));
    site.report(&mut reporter, &[]).await;
    site.report(&mut reporter, &[("local_ack_timeout_err", 7)]).await;
    site.end_job("7", "n[1-2]", START, &retry_exceeded("n1", "n2")).await;
    site.pass(10 * MINUTE).await;
    assert_eq!(site.get("/api/v1/jobs?verdict=inconclusive").await["total"], 1);
    site.upload(&peer, &[delayed]).await;
    assert_eq!(site.get("/api/v1/jobs?verdict=application").await["total"], 1);
    site.pass(9 * DAY).await;
    site.restart().await;
    assert_eq!(site.get("/api/v1/jobs/7/diagnosis").await["verdict"], "application");
}

#[tokio::test]
async fn processes_and_events_carry_the_label_of_the_array_task_that_ran_there() {
    let site = Site::new().await;
    let task = json!({"nodes": "n1", "started": START, "array_task": "5_2"});
    site.ok("PUT", "/api/v1/jobs/7", task.to_string()).await;
    for (host, label) in [("n1", json!("5_2")), ("elsewhere", json!(null))] {
        let mut agent = site.agent(host).await;
        let event = json!({"time": site.clock.now(), "device": "mlx5_0", "kind": 3, "job": "7"});
        let events = vec![serde_json::from_value(event).unwrap()];
        let batch = Batch { events, ..reading(&site, &mut agent, rank(START, None)) };
        site.upload(&agent, &[batch]).await;
        for list in ["processes?job=5_2&", "events?"] {
            let item = &site.get(&format!("/api/v1/{list}host={host}")).await["items"][0];
            assert_eq!((&item["job"], &item["array_task"]), (&json!("7"), &label), "{list} {host}");
        }
    }
}
