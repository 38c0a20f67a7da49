//! The real server's deliveries, when it or a receiver dies.

use std::sync::{Arc, Barrier, mpsc};

use fabricwatch_tests::{Agent, Server, Sysfs, Webhook, listen, wait_for, wait_until};
use serde_json::Value;
use tempfile::NamedTempFile;

fn tables(urls: &[&str]) -> String {
    let table =
        |(at, url)| format!("[[receivers]]\nname = 'r{at}'\nkind = 'webhook'\nurl = '{url}/PathHush?key=KeyHush'\n");
    urls.iter().enumerate().map(table).collect()
}

fn start(urls: &[&str]) -> (Server, NamedTempFile) {
    let config = NamedTempFile::new().unwrap();
    std::fs::write(&config, tables(urls)).unwrap();
    (Server::start(&["--config", config.path().to_str().unwrap()]), config)
}

/// Returns once the server has an incident in its outbox.
fn cause_burst(server: &Server) {
    let sysfs = Sysfs::default();
    let port = sysfs.add_adapter("mlx5_0", 1);
    let _agent = Agent::start(&server.url, "n01", &sysfs, &[]);
    wait_for("the port", || server.client().port("n01", "mlx5_0"));
    port.set("hw_counters/req_cqe_error", 12);
    wait_until("a delivery", || !deliveries(server, "").is_empty());
}

fn deliveries(server: &Server, filter: &str) -> Vec<Value> {
    server.client().list(&format!("/deliveries?incident=1&{filter}"))
}

#[test]
fn nothing_is_lost_when_the_server_is_killed_in_an_attempt_or_between_two() {
    let ((arrived, arrivals), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let hanging = listen(move |request| {
        arrived.send((request.headers["webhook-id"].clone(), request.body)).unwrap();
        _ = released.recv();
        Some((200, String::new()))
    });
    let (open, opened) = mpsc::channel::<()>();
    let refusing = listen(move |_| Some((if opened.try_recv().is_ok() { 200 } else { 503 }, String::new())));
    let (mut server, _config) = start(&[&hanging, &refusing]);
    cause_burst(&server);
    let first = wait_for("an attempt", || arrivals.try_recv().ok());
    wait_until("a refusal", || deliveries(&server, "receiver=r1")[0]["status"] == 503);
    server.process.kill();
    drop(release);
    open.send(()).unwrap();
    server.restart();
    wait_until("both deliveries", || deliveries(&server, "state=delivered").len() == 2);
    assert_eq!((arrivals.try_recv().unwrap(), deliveries(&server, "").len()), (first, 2));
}

#[test]
fn no_receiver_waits_for_another() {
    // Neither answers until both have been called, so taking turns would cost one of them a second attempt.
    let both = Arc::new(Barrier::new(2));
    let urls = [both.clone(), both].map(|both| {
        let mut both = Some(both);
        listen(move |_| {
            both.take().map(|both| both.wait());
            Some((200, String::new()))
        })
    });
    let (server, _config) = start(&[&urls[0], &urls[1]]);
    cause_burst(&server);
    wait_until("both deliveries", || deliveries(&server, "state=delivered").len() == 2);
    assert!(deliveries(&server, "").iter().all(|delivery| delivery["attempts"] == 1));
}

#[test]
fn a_reload_adds_and_corrects_receivers_and_the_log_keeps_their_secrets() {
    let (broken, webhook) = (listen(|_| None), Webhook::start(0));
    let (mut server, config) = start(&[]);
    std::fs::write(&config, tables(&[&broken])).unwrap();
    server.process.hang_up();
    server.process.wait_for_line("reloaded");
    cause_burst(&server);
    server.process.wait_for_line("the receiver r0 at");
    let logged = deliveries(&server, "");
    std::fs::write(&config, tables(&[&webhook.url])).unwrap();
    server.process.hang_up();
    wait_until("the alert", || !webhook.payloads().is_empty());
    assert!(!format!("{logged:?}{}", server.process.output()).contains("Hush"));
}
