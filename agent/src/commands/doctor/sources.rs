//! Tries each of the agent's sources. What they read is thrown away.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use fabricwatch_core::model::{SourceState, SourceStatus};
use fabricwatch_core::wire::Batch;
use serde::Serialize;

use super::milliseconds;
use crate::clock::Clock;
use crate::settings::Settings;
use crate::sources::{self, Turn};

/// The wait between readings of a source that is still starting.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Serialize)]
pub struct SourceCheck {
    #[serde(flatten)]
    pub status: SourceStatus,
    /// The time until the source was set up and had given its first reading.
    pub read_ms: Option<f64>,
}

/// A source that hangs leaves those after it untried, as it would in the agent.
pub fn try_all(settings: Arc<Settings>, deadline: Instant) -> io::Result<Vec<SourceCheck>> {
    let (sender, receiver) = mpsc::channel::<(usize, SourceStatus, Option<Duration>)>();
    thread::Builder::new().name("sources".into()).spawn(move || {
        let mut sources = sources::of_a_node(&settings);
        for (index, source) in sources.iter().enumerate() {
            let reason = Some("its first reading did not come in time".into());
            _ = sender.send((index, SourceStatus { state: SourceState::Failing, reason, ..source.status() }, None));
        }
        let turn = Turn { clock: Clock::set_from_wall(), events: &[], wants_snapshot: false };
        let mut unsettled: Vec<_> =
            sources.iter_mut().enumerate().map(|(index, source)| (index, source, None)).collect();
        loop {
            unsettled.retain_mut(|(index, source, began)| {
                let began = *began.get_or_insert_with(Instant::now);
                source.read(&turn, &mut Batch::default());
                let took = (!source.is_starting()).then(|| began.elapsed());
                sender.send((*index, source.status(), took)).is_ok() && took.is_none()
            });
            if unsettled.is_empty() {
                break;
            }
            thread::sleep(PAUSE);
        }
        // Closing a device can hang too.
        drop(sender);
    })?;
    let mut trials = Vec::new();
    while let Ok((index, status, took)) = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
        let trial = SourceCheck { status, read_ms: took.map(milliseconds) };
        match trials.get_mut(index) {
            Some(held) => *held = trial,
            None => trials.push(trial),
        }
    }
    if trials.is_empty() {
        return Err(io::Error::other("the sources did not start in time: try a longer --timeout"));
    }
    Ok(trials)
}
