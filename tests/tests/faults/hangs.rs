//! Reads that never return, and peers that stop in the middle.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;

use fabricwatch_tests::{AGENT_TOKEN, Agent, Fate, Server, Sysfs, wait_for, wait_until};
use serde_json::json;

use crate::site::{Site, assert_unbroken, await_baseline, now};

#[test]
fn a_sysfs_read_that_never_returns_stops_only_its_device() {
    for file in ["counters/symbol_error", "hw_counters/req_cqe_error", "state", "rate", "gids/0", "../../fw_ver"] {
        let mut site = Site::start(&[]);
        site.sysfs.add_device("mlx5_1", |port| {
            port.make_adapter(2);
            fs::remove_file(port.0.join(file)).unwrap();
            assert!(Command::new("mkfifo").arg(port.0.join(file)).status().unwrap().success());
        });
        let api = site.server.client();
        wait_until("the agent to say so", || site.source("counters")["reason"] == "mlx5_1: a read has not returned");
        assert_eq!(api.port("n01", "mlx5_1").unwrap()["state"], "unknown", "{file}");
        let threads = site.agent.process.usage().threads;
        site.spool_error();
        site.relay.subject(5, Fate::Delivered);
        assert!(site.agent.process.usage().threads <= threads + 1, "{file}: one thread may be opening a device");
        assert_eq!(site.assert_each_reading_once(), 2, "{file}");
        assert!(site.agent.process.terminate().success(), "{file}");
    }
}

/// Sends all of an upload with one event but its last byte, which is only a line's end.
fn begin_upload(server: &Server, host: &str) -> TcpStream {
    let batch = json!({"seq": 1, "time": now(), "events": [{"time": now(), "device": "mlx5_0", "kind": 18}]});
    let body = json!({"version": 1, "stream": host, "host": host, "sent": now(), "batches": [batch]}).to_string();
    let mut stream = TcpStream::connect(server.url.strip_prefix("http://").unwrap()).unwrap();
    let head = format!("POST /api/v1/ingest HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {AGENT_TOKEN}\r\n");
    write!(stream, "{head}Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len() + 1).unwrap();
    stream
}

fn answer(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn uploads_that_stop_halfway_hold_up_nobody_and_count_only_if_they_are_finished() {
    let mut site = Site::start(&[]);
    let mut stalled: Vec<_> = (0..200).map(|number| begin_upload(&site.server, &format!("slow{number}"))).collect();
    site.spool_error();
    assert_eq!(site.assert_each_reading_once(), 2);
    let api = site.server.client();
    assert_eq!(api.list("/events").len(), 0);
    for cut in stalled.drain(3..) {
        cut.shutdown(Shutdown::Write).unwrap();
        assert!(!answer(cut).starts_with("HTTP/1.1 200"));
    }
    for mut slow in stalled {
        slow.write_all(b"\n").unwrap();
        assert!(answer(slow).starts_with("HTTP/1.1 200"));
    }
    let mut hosts: Vec<_> =
        api.list("/events").iter().map(|event| event["host"].as_str().unwrap().to_owned()).collect();
    hosts.sort();
    assert_eq!(hosts, ["slow0", "slow1", "slow2"]);
}

#[test]
#[ignore = "make soak runs it"]
fn the_server_lets_go_of_half_open_connections() {
    let server = Server::start(&[]);
    let before = server.process.usage().descriptors;
    let connect = |_| TcpStream::connect(server.url.strip_prefix("http://").unwrap()).unwrap();
    let _held: Vec<_> = (0..200).map(connect).chain((0..200).map(|_| begin_upload(&server, "slow"))).collect();
    wait_until("the connections", || server.process.usage().descriptors >= before + 400);
    // The database opens a few more as it is used.
    wait_until("their end", || server.process.usage().descriptors < before + 16);
    assert_eq!(server.client().list("/events").len(), 0);
}

#[test]
#[ignore = "make soak runs it"]
fn an_agent_gives_up_on_a_server_that_never_answers() {
    let (server, sysfs, mute) = (Server::start(&[]), Sysfs::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, urls) =
        (sysfs.add_adapter("mlx5_0", 1), format!("http://{},{}", mute.local_addr().unwrap(), server.url));
    let (mut agent, api, mut errors) = (Agent::start(&urls, "n01", &sysfs, &[]), server.client(), 0);
    mute.set_nonblocking(true).unwrap();
    // It picks its first server at random.
    let _held = wait_for("a call to the mute one", || {
        let call = mute.accept().ok();
        if call.is_none() && api.list("/changes").len() as u64 >= errors && !api.list("/ports").is_empty() {
            errors += 1;
            port.set("counters/symbol_error", errors);
            agent.restart();
        }
        call
    });
    await_baseline(&api, "n01");
    port.set("counters/symbol_error", errors + 1);
    assert_unbroken(&api, "n01", &agent, errors + 1);
    assert!(agent.process.output().contains("timeout"), "{}", agent.process.output());
}
