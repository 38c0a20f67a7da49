//! Just enough of an HTTP server to stand in for another, and to hang up where a real one would not.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

pub struct Request {
    /// In lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

/// Serves one request at a time until the tests end, and returns its URL. An answer of `None` cuts the connection.
pub fn listen(answer: impl FnMut(Request) -> Option<(u16, String)> + Send + 'static) -> String {
    listen_on(TcpListener::bind("127.0.0.1:0").unwrap(), answer)
}

pub fn listen_on(
    listener: TcpListener,
    mut answer: impl FnMut(Request) -> Option<(u16, String)> + Send + 'static,
) -> String {
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            if let Some((status, body)) = read_request(&stream).and_then(&mut answer) {
                let head = format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}", body.len());
                _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
            }
        }
    });
    url
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().skip(1).map_while(Result::ok);
    let header = |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()));
    let headers: HashMap<String, String> = lines.map_while(header).collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some(Request { headers, body })
}
