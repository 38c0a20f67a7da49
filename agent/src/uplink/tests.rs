use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Sender};

use clap::{Args, Command, FromArgMatches};
use fabricwatch_core::model::{AsyncEvent, Event, Time};
use tempfile::TempDir;

use super::*;
use crate::spool::Owner;

/// Only ends a test that would hang. It is far shorter than the wait that the server asks for.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Debug, PartialEq)]
struct Seen {
    server: String,
    is_backlog: bool,
    events: usize,
}

/// Accepts live uploads, defers the backlog for five minutes, and closes each connection.
fn busy_server(seen: Sender<Seen>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = url.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map(|line| line.unwrap().to_lowercase());
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
            let mut body = vec![0; header("content-length: ").unwrap().parse().unwrap()];
            reader.read_exact(&mut body).unwrap();
            let upload: Upload = serde_json::from_slice(&body).unwrap();
            let is_backlog = header("priority: ") == Some("u=7");
            let status = if is_backlog { "503 -\r\nRetry-After: 300" } else { "200 -" };
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
            let events = upload.batches.iter().map(|batch| batch.events.len()).sum();
            _ = seen.send(Seen { server: server.clone(), is_backlog, events });
        }
    });
    url
}

fn open(dir: &TempDir) -> Spool {
    let (mut spool, _) = Spool::open(dir.path(), 1 << 20, Owner { host: "n01".into(), boot_id: None }).unwrap();
    spool.begin_segment(States::new());
    spool
}

fn client(dir: &TempDir, servers: &str) -> Client {
    let file = dir.path().join("token");
    std::fs::write(&file, "the-agents-token-for-tests").unwrap();
    let words = ["agent", "--token-file", file.to_str().unwrap()];
    let matches = Credentials::augment_args(Command::new("agent")).get_matches_from(words);
    Client::new(servers, Credentials::from_arg_matches(&matches).unwrap()).unwrap()
}

#[test]
fn events_go_to_the_same_server_while_it_defers_the_backlog() {
    let (dir, (sender, seen)) = (TempDir::new().unwrap(), mpsc::channel());
    open(&dir).append(Batch::default(), States::new);
    let servers = [busy_server(sender.clone()), busy_server(sender)].join(",");
    let uplink = Uplink::start(open(&dir), client(&dir, &servers)).unwrap();
    let deferred = seen.recv_timeout(PATIENCE).unwrap();
    assert!(deferred.is_backlog);
    for _ in 0..3 {
        let events = vec![Event::new(Time(0), "mlx5_0", AsyncEvent::PORT_ERR)];
        uplink.send(Batch { events, ..Batch::default() }, States::new);
        let wanted = Seen { server: deferred.server.clone(), is_backlog: false, events: 1 };
        assert_eq!(seen.recv_timeout(PATIENCE).unwrap(), wanted);
    }
    assert!(uplink.0.state().spool.has(Lane::Backlog), "what was deferred is kept");
}
