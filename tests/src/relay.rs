//! Stands between an agent and the server, and fails as a network does.

use std::sync::{Arc, Mutex};

use fabricwatch_core::model::Millis;
use fabricwatch_core::wire;

use crate::listener::listen;
use crate::{AGENT_TOKEN, Client, Server, wait_until};

/// What becomes of an upload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Delivered,
    /// The connection is cut before the server sees it.
    Lost,
    /// The server commits it, and then the connection is cut.
    ReplyLost,
    /// Something in between answers with this status.
    Answered(u16),
    /// The next upload that holds this text is answered with 400, and all others are delivered.
    RefusedOnce(&'static str),
}

pub struct Relay {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    server: String,
    fate: Fate,
    /// Uploads that have met the present fate.
    uploads: usize,
    repeated: usize,
    clock_error: Millis,
}

impl Relay {
    pub fn to(server: &Server) -> Relay {
        let state =
            State { server: server.url.clone(), fate: Fate::Delivered, uploads: 0, repeated: 0, clock_error: 0 };
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        let url = listen(move |request| {
            let mut state = shared.lock().unwrap();
            let answer = match state.fate {
                Fate::Lost => None,
                Fate::Answered(status) => Some((status, String::new())),
                Fate::RefusedOnce(text) if String::from_utf8_lossy(&request.body).contains(text) => {
                    state.fate = Fate::Delivered;
                    Some((400, String::new()))
                }
                Fate::Delivered | Fate::ReplyLost | Fate::RefusedOnce(_) => {
                    let content = request.headers.iter().filter(|(name, _)| *name == "content-encoding");
                    let headers: Vec<_> = content.map(|(name, value)| (name.as_str(), value.as_str())).collect();
                    let client = Client::new(&state.server, AGENT_TOKEN);
                    let upload = with_clock_error(request.body, state.clock_error);
                    let (status, body) = client.request("POST", wire::PATH, &headers, &upload).ok()?;
                    state.repeated += serde_json::from_str(&body).map_or(0, |receipt: wire::Receipt| receipt.repeated);
                    (state.fate != Fate::ReplyLost).then_some((status, body))
                }
            };
            state.uploads += 1;
            answer
        });
        Relay { url, state }
    }

    /// Call it after the server restarts.
    pub fn follow(&self, server: &Server) {
        self.state.lock().unwrap().server.clone_from(&server.url);
    }

    pub fn set(&self, fate: Fate) {
        let mut state = self.state.lock().unwrap();
        (state.fate, state.uploads) = (fate, 0);
    }

    /// From now on, uploads read as if their agent's clock were this far ahead.
    pub fn set_clock_error(&self, error: Millis) {
        self.state.lock().unwrap().clock_error = error;
    }

    /// Sets the fate, and returns once this many uploads have met it.
    pub fn subject(&self, uploads: usize, fate: Fate) {
        self.set(fate);
        wait_until(&format!("{uploads} uploads to be {fate:?}"), || self.state.lock().unwrap().uploads >= uploads);
    }

    /// How many batches the server has said that it had already.
    pub fn repeated(&self) -> usize {
        self.state.lock().unwrap().repeated
    }
}

fn with_clock_error(body: Vec<u8>, error: Millis) -> Vec<u8> {
    if error == 0 {
        return body;
    }
    let mut upload: wire::Upload = serde_json::from_slice(&body).expect("a small upload is not packed");
    upload.sent = upload.sent + error;
    upload.batches.iter_mut().for_each(|batch| batch.shift(error));
    serde_json::to_vec(&upload).unwrap()
}
