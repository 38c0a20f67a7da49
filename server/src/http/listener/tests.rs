use std::io::{Read, Write};

use axum::routing::get;
use tokio::runtime::Runtime;

use super::*;

const NEVER: Duration = Duration::from_secs(3600);
const SOON: Duration = Duration::from_millis(300);
const PATIENT: Limits = Limits { connections: 100, greeting: NEVER, idle: NEVER };
const REQUEST: &str = "GET / HTTP/1.1\r\nHost: here\r\n\r\n";
const HALF_A_REQUEST: &str = "GET / HTTP/1.1\r\nHo";

struct Server {
    address: SocketAddr,
    _runtime: Runtime,
}

impl Server {
    fn start(limits: Limits, identity: Option<Identity>) -> Server {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let endless = || futures_util::stream::repeat_with(|| std::io::Result::Ok(vec![0; 1 << 16]));
        let router = Router::new()
            .route("/", get("hello"))
            .route(fabricwatch_core::wire::PATH, axum::routing::post(async |body: String| body))
            .route("/endless", get(move || async move { axum::body::Body::from_stream(endless()) }));
        runtime.spawn(serve(
            listener,
            router,
            identity.map(Arc::new).map_or(Tls::Off, Tls::Given),
            limits,
            std::future::pending(),
        ));
        Server { address, _runtime: runtime }
    }

    fn send(&self, text: &str) -> std::net::TcpStream {
        let mut stream = std::net::TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }
}

fn status(stream: &mut std::net::TcpStream) -> String {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).into_owned()
}

fn is_closed(mut stream: std::net::TcpStream) -> bool {
    stream.read_to_end(&mut Vec::new()).is_ok()
}

fn identity() -> Option<Identity> {
    let folder = tempfile::tempdir().unwrap();
    let words = "req -x509 -newkey ed25519 -nodes -subj /CN=here -out cert -keyout key".split(' ');
    let made = std::process::Command::new("openssl").args(words).current_dir(&folder).output();
    assert!(made.expect("this test needs openssl").status.success());
    Some(Identity::load(folder.path().join("cert"), folder.path().join("key")).unwrap())
}

#[test]
fn slow_peers_hold_up_nobody() {
    for (identity, slow, expected) in [(None, HALF_A_REQUEST, "200"), (identity(), "\x16\x03", "426")] {
        let server = Server::start(PATIENT, identity);
        let _slow = [server.send(""), server.send(slow)];
        assert_eq!(status(&mut server.send(REQUEST)), expected);
    }
}

#[test]
fn a_peer_that_never_finishes_its_greeting_is_closed() {
    for (identity, slow) in [(None, HALF_A_REQUEST), (identity(), "\x16\x03")] {
        let server = Server::start(Limits { greeting: SOON, ..PATIENT }, identity);
        assert!([server.send(""), server.send(slow)].into_iter().all(is_closed));
    }
}

#[test]
fn a_large_plain_upload_to_a_tls_port_gets_its_answer() {
    let (server, length) = (Server::start(PATIENT, identity()), MOST_REFUSED_BYTES);
    let upload = format!("POST / HTTP/1.1\r\nHost: here\r\nContent-Length: {length}\r\n\r\n{}", "x".repeat(length));
    assert_eq!(status(&mut server.send(&upload)), "426");
}

#[test]
fn an_idle_connection_is_closed() {
    let server = Server::start(Limits { idle: SOON, ..PATIENT }, None);
    assert!([server.send(REQUEST), server.send(&format!("{REQUEST}{HALF_A_REQUEST}"))].into_iter().all(is_closed));
}

#[test]
fn a_peer_that_does_not_read_loses_its_place() {
    let server = Server::start(Limits { connections: 1, idle: SOON, ..PATIENT }, None);
    let _deaf = server.send("GET /endless HTTP/1.1\r\nHost: here\r\n\r\n");
    assert_eq!(status(&mut server.send(REQUEST)), "200");
}

#[test]
fn idle_connections_make_room_when_there_is_none() {
    let server = Server::start(Limits { connections: 2, ..PATIENT }, None);
    let mut peers: Vec<_> = (0..6).map(|_| server.send(REQUEST)).collect();
    assert_eq!(peers.iter_mut().map(status).collect::<Vec<_>>(), ["200"; 6]);
}

const UPLOAD: &str = "POST /api/v1/ingest HTTP/1.1\r\nHost: here\r\nContent-Length: 5\r\n\r\nhello";

/// Reads up to the end of the next response body.
fn answer(stream: &mut std::net::TcpStream) -> String {
    let mut text = Vec::new();
    while !text.ends_with(b"\r\n\r\nhello") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        text.extend(byte);
    }
    String::from_utf8(text).unwrap()
}

#[test]
fn a_connection_that_rests_after_an_upload_takes_the_next_request() {
    let server = Server::start(PATIENT, None);
    let mut stream = server.send("");
    for request in [UPLOAD, UPLOAD, REQUEST, UPLOAD] {
        stream.write_all(request.as_bytes()).unwrap();
        let answer = answer(&mut stream);
        assert!(answer.starts_with("HTTP/1.1 200") && !answer.contains("close"), "{answer}");
    }
    stream.write_all([UPLOAD, REQUEST].concat().as_bytes()).unwrap();
    assert!(answer(&mut stream).starts_with("HTTP/1.1 200") && answer(&mut stream).starts_with("HTTP/1.1 200"));
}

#[test]
fn a_resting_connection_is_closed_when_idle_or_when_its_peer_asks() {
    let (hasty, patient) = (Server::start(Limits { idle: SOON, ..PATIENT }, None), Server::start(PATIENT, None));
    assert!(is_closed(hasty.send(UPLOAD)));
    assert!(is_closed(patient.send(&UPLOAD.replace("Host:", "Connection: close\r\nHost:"))));
}
