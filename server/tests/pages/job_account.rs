//! What a job's page shows beneath the verdict, its ticket text, and overruling.

use fabricwatch_core::model::*;
use fabricwatch_core::wire::{self, Batch, Recorder, Upload};
use serde_json::json;

use crate::site::*;

pub fn completion(host: &str, peer: &str, status: u8) -> String {
    let words = if status == 12 { "RETRY EXCEEDED ERROR" } else { "LOCAL QP OPERATION ERROR" };
    format!(
        "[[1,1],0][btl_openib_component.c:3492:handle_wc] from {host} to: {peer} error polling LP CQ with status \
         {words} status number {status} for wr_id 1 opcode 0  vendor error 129 qp_idx 0\n"
    )
}

async fn fail(site: &Site, id: &str, name: &str, nodes: &str, ended: Time, log: String) {
    let job = json!({"name": name, "user": format!("{name}-owner"), "nodes": nodes, "started": ended - 10 * MINUTE,
        "ended": ended, "exit_code": 1});
    site.write("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
    site.write("POST", &format!("/api/v1/jobs/{id}/log"), log).await;
}

async fn upload(site: &Site, host: &str, batches: Vec<Batch>) {
    let (stream, host) = (format!("more of {host}"), host.into());
    let upload = Upload { version: wire::VERSION, stream, host, simulated: false, sent: NOW, oldest_seq: 1, batches };
    site.write("POST", wire::PATH, json!(upload).to_string()).await;
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in {rest}")).1);
}

#[tokio::test]
async fn nine_days_later_the_page_has_the_route_the_timeline_and_the_pairs() {
    let site = Site::with_hosts().await;
    fail(&site, "7", "solver", "clean,pulled,silent", NOW - 9 * MINUTE, completion("clean", "pulled", 12).repeat(3))
        .await;
    site.clock.set(NOW + 9 * DAY);
    site.app.checkpoint().await.unwrap();
    site.app.run_due_tasks().await.unwrap();
    let page = site.get("/jobs/7", &[READER]).await.text;
    let pictures = ["<h2>Fabric</h2>", "The route", "links around the run", "<h2>Timeline"];
    assert_in_order(&page, &[&pictures[..], &["Suspects", "href=\"/links/", "from=2023-11-14T21:36:00Z"]].concat());
    assert_in_order(&page, &["candidates only", "wire clean", "links unknown", "wire down", "<h2>Timeline"]);
    let timeline = ["<h2>Timeline", "the agent was silent", "job started", "became down", "First error", "exit code 1"];
    assert_in_order(&page, &timeline);
    assert!(page.contains("no agent saw its processes"));
    assert_in_order(&page, &["by host pair", ">pulled</th>", ">clean</th>", ">3</td>", "Links examined", "1 down"]);
}

#[tokio::test]
async fn a_ticket_names_no_other_job_or_process() {
    let site = Site::new().await;
    for (id, name) in ["chem", "cfd", "qcd", "solver"].into_iter().enumerate() {
        let (host, ended) = (format!("n{id}"), NOW - HOUR + id as Millis * 15 * MINUTE);
        let time = ended - 20 * SECOND;
        if name == "solver" {
            let text = "Out of memory: Killed process 4321 (secret_sim) total-vm:1kB, anon-rss:1kB".into();
            let events = vec![Event { job: Some("0".into()), ..Event::new(time, "mlx5_7", AsyncEvent::QP_ACCESS_ERR) }];
            let kernel_lines = vec![KernelLine { time, text }];
            upload(&site, "n9", vec![Batch { seq: 1, time, events, kernel_lines, ..Batch::default() }]).await;
        }
        fail(&site, &id.to_string(), name, &format!("{host},n9"), ended, completion(&host, "n9", 2)).await;
    }
    fail(&site, "4", "solver", "n3,n9", NOW - 15 * MINUTE, completion("n3", "n9", 12)).await;
    for (id, secret, evidence_for_owner) in [
        ("3", "qcd", "+ 3 other jobs failed in this way at n9"),
        ("4", "secret_sim", "at 21:44:40 UTC: the kernel of n9 killed"),
    ] {
        let page = site.get(&format!("/jobs/{id}"), &[READER]).await.text;
        let evidence = page.split_once("<h2>Evidence").unwrap().1.split_once("</section>").unwrap().0;
        assert!(evidence.contains(secret) && !page.contains("mlx5_7"), "{evidence}");
        let ticket = site.get(&format!("/jobs/{id}/ticket"), &[READER]).await;
        assert_eq!(ticket.header("content-type"), "text/plain; charset=utf-8");
        assert_in_order(&ticket.text, &["User: solver-owner", "Verdict: ", "First error", "for lack of memory"]);
        assert!(ticket.text.contains(evidence_for_owner), "{}", ticket.text);
        for other in ["chem", "cfd", "qcd", "secret_sim", "4321", "mlx5_7"] {
            assert!(!ticket.text.contains(other), "{other} is in {}", ticket.text);
        }
    }
}

#[tokio::test]
async fn only_an_admin_overrules_and_withdraws() {
    let site = Site::new().await;
    fail(&site, "7", "solver", "a,b", NOW, completion("a", "b", 2)).await;
    assert!(!site.get("/jobs/7", &[READER]).await.text.contains("/ruling"));
    assert!(site.get("/jobs/7", &[ADMIN]).await.text.contains("action=\"/jobs/7/ruling?attempt=1\""));
    let post = async |path, who, form: &str| site.send("POST", path, &[who], form.into()).await;
    assert_eq!(post("/jobs/7/ruling", READER, "verdict=fabric&note=x").await.status, 403);
    assert!(post("/jobs/7/ruling", ADMIN, "verdict=fabric&note=+").await.text.contains("the note is empty"));
    let ruled = post("/jobs/7/ruling", ADMIN, "verdict=fabric&note=%3Ci%3Ebent+pin").await;
    let page = site.get(ruled.header("location"), &[READER]).await.text;
    assert!(page.contains("<h2>Fabric</h2>") && page.contains("bent pin") && !page.contains("<i>bent"));
    let ticket = site.get("/jobs/7/ticket", &[READER]).await.text;
    assert!(ticket.contains("Verdict: Fabric. ") && !ticket.contains("program solver"), "{ticket}");
    assert_eq!(post("/jobs/7/ruling/withdraw", READER, "").await.status, 403);
    assert_eq!(post("/jobs/7/ruling/withdraw", ADMIN, "").await.status, 303);
    assert!(site.get("/jobs/7", &[READER]).await.text.contains("<h2>Application</h2>"));
}

#[tokio::test]
async fn a_roce_job_shows_pauses_by_rail_and_the_odd_mtu() {
    let site = Site::new().await;
    for host in 1..=4 {
        let (mut recorder, name) = (Recorder::default(), PortName::new("mlx5_0", 1));
        let mtu = Some(if host == 4 { 1500 } else { 9000 });
        let info = PortInfo { state: PortState::Active, link_layer: LinkLayer::Ethernet, mtu, ..PortInfo::default() };
        let batch = |step: Millis| {
            let time = NOW - 12 * MINUTE + step * INTERVAL;
            let (since, paused_us) = ((step > 0).then(|| time - INTERVAL), if host == 2 { 2_500_000 } else { 0 });
            let counters = [(Counter::named("rx_prio3_pause_duration").unwrap(), paused_us * step as u64)];
            let port = recorder.record(&name, &info, &counters.into_iter().collect(), since, time);
            let host = (step == 0).then(|| HostInfo { interval_ms: INTERVAL, ..HostInfo::default() });
            Batch { seq: step as u64 + 1, time, since, host, ports: port.into_iter().collect(), ..Batch::default() }
        };
        upload(&site, &format!("n{host}"), (0..=72).map(batch).collect()).await;
    }
    fail(&site, "7", "train", "n[1-4]", NOW, "starting\n".into()).await;
    let rail = [
        "RoCE by rail",
        "4 ports",
        "25%",
        ">n2<",
        "median 0%",
        "not counted",
        ">n4<",
        "MTU is 1500",
        "unobserved at 4",
    ];
    assert_in_order(&site.get("/jobs/7", &[READER]).await.text, &rail);
}

#[tokio::test]
async fn a_storm_on_a_thousand_hosts_makes_a_small_page() {
    let site = Site::new().await;
    let log = (0..6000).map(|line| completion(&format!("n{}", line % 1000), &format!("n{}", line / 7), 12)).collect();
    fail(&site, "7", "solver", "n[0-999]", NOW, log).await;
    let page = site.get("/jobs/7", &[READER]).await.text;
    assert!(page.len() < 200_000, "{} bytes", page.len());
    assert_in_order(&page, &["no agent reported", "988 others", "went past the limit"]);
}

#[tokio::test]
async fn a_rank_killed_for_memory_stands_before_the_errors_and_the_rest_are_folded() {
    let (site, killed) = (Site::new().await, NOW - 40 * SECOND);
    let process = |rank: u32| {
        let (time, manner) =
            if rank == 2 { (killed, ExitKind::OutOfMemory) } else { (NOW - SECOND, ExitKind::Signal(15)) };
        let (started, exit) = (NOW - 9 * MINUTE, Some(Exit { span: Span::at(time), manner: Some(manner) }));
        Process { pid: 100 + rank, started, job: Some("7".into()), rank: Some(rank), exit, ..Process::default() }
    };
    let batch = Batch { seq: 1, time: NOW, processes: (0..6).map(process).collect(), ..Batch::default() };
    upload(&site, "b", vec![batch]).await;
    fail(&site, "7", "solver", "a,b", NOW, completion("a", "b", 12)).await;
    let ticket = site.get("/jobs/7/ticket", &[READER]).await.text;
    let order =
        ["Timeline", "rank 2 on b was killed for lack of memory", "15 (4 times)", "retry exceeded", "job ended"];
    assert_in_order(&ticket, &order);
}

#[tokio::test]
async fn a_ticket_begins_with_its_readers_answers_and_has_only_their_steps() {
    let site = Site::with_hosts().await;
    fail(&site, "7", "solver", "clean,pulled", NOW - 9 * MINUTE, completion("clean", "pulled", 12)).await;
    let ticket = site.get("/jobs/7/ticket", &[READER]).await.text;
    assert!(ticket.starts_with("Job: 7\n\nWas it your program? No. "), "{ticket}");
    let parts = ["Should you resubmit? Yes.", "went down", "What you can do:", "sbatch --exclude=pulled", "Verdict: "];
    assert_in_order(&ticket, &parts);
    let diagnosis = site.get("/api/v1/jobs/7/diagnosis", &[READER]).await.text;
    for admins in ["Reseat", "ssh ", "scontrol"] {
        assert!(diagnosis.contains(admins) && !ticket.contains(admins), "{admins}: {ticket}");
    }
}

#[tokio::test]
async fn the_signs_of_one_link_going_down_are_listed_as_one_event() {
    let (site, down) = (Site::new().await, NOW - 10 * MINUTE);
    let read = |time: Millis| match NOW - HOUR + time < down {
        true => (vec![("link_downed", 0)], PortState::Active),
        false => (vec![("link_downed", 1)], PortState::Down),
    };
    site.report_counters("b", 60, read).await;
    let events = vec![Event { port: Some(1), ..Event::new(down - SECOND, "mlx5_0", AsyncEvent::PORT_ERR) }];
    upload(&site, "b", vec![Batch { seq: 1, time: NOW, events, ..Batch::default() }]).await;
    fail(&site, "7", "solver", "a,b", down + 30 * SECOND, completion("a", "b", 12)).await;
    let page = site.get("/jobs/7", &[READER]).await.text;
    for title in ["<h2>Timeline", "<h2>Evidence"] {
        let panel = page.split_once(title).unwrap().1.split_once("</section>").unwrap().0;
        let items =
            Vec::from_iter(panel.split("<li").filter(|item| item.contains("down") || item.contains("PORT_ERR")));
        assert!(matches!(items[..], [one] if one.contains("PORT_ERR") && one.contains("link_downed")), "{items:#?}");
    }
}

#[tokio::test]
async fn a_job_with_no_user_has_only_the_processes_of_the_user_that_its_log_shows() {
    let site = Site::new().await;
    let process = |pid: u32, user: &str, before_end: Millis| {
        let exit = Some(Exit { span: Span::at(NOW - before_end), manner: Some(ExitKind::Signal(11)) });
        Process { pid, started: NOW - 9 * MINUTE, user: Some(user.into()), exit, ..Process::default() }
    };
    let processes =
        vec![process(4321, "mallory", 50 * SECOND), process(700, "ana", SECOND), process(701, "ana", 40 * SECOND)];
    upload(&site, "b", vec![Batch { seq: 1, time: NOW, processes, ..Batch::default() }]).await;
    let named = "[b:700 :0:700] ib_mlx5_log.c:171  Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)\n";
    for (id, log, expected) in [(1, completion("a", "b", 12), "it has no user"), (2, named.into(), "process 701 on b")]
    {
        let job = json!({"nodes": "a,b", "started": NOW - 10 * MINUTE, "ended": NOW, "exit_code": 1});
        site.write("PUT", &format!("/api/v1/jobs/{id}"), job.to_string()).await;
        site.write("POST", &format!("/api/v1/jobs/{id}/log"), log).await;
        let ticket = site.get(&format!("/jobs/{id}/ticket"), &[READER]).await.text;
        assert!(ticket.contains(expected) && !ticket.contains("4321"), "{ticket}");
        assert_eq!(ticket.contains("signal 11"), id == 2, "{ticket}");
    }
}
