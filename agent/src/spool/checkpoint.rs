//! Lets the next run go on from exactly the last batch that this one spooled.
//!
//! The sources' states are saved each time a segment begins. Those states and that segment's batches always agree,
//! wherever the agent is killed, and nothing is written at a reading but its batch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use fabricwatch_core::wire::Batch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::record;
use super::segment::Segment;
use crate::clock::Clock;

/// The saved states, by source name.
pub type States = BTreeMap<String, Box<RawValue>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Owner {
    pub host: String,
    pub boot_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub version: u32,
    pub owner: Owner,
    pub clock: Clock,
    /// The segment that holds the batches made since.
    pub segment: u64,
    pub states: States,
}

/// What an earlier run on this host left.
pub struct Past {
    states: States,
    /// Made after the states were saved.
    pub batches: Vec<Batch>,
    /// The host has not restarted and no batch is missing, so the old counter values are a baseline.
    pub is_unbroken: bool,
    /// Its clock, if the host has not restarted.
    pub(super) clock: Option<Clock>,
}

impl Checkpoint {
    pub fn path(dir: &Path) -> PathBuf {
        dir.join("checkpoint")
    }
}

impl Past {
    pub(super) fn recover(dir: &Path, owner: &Owner, segments: &[Segment]) -> io::Result<Option<Past>> {
        let line = fs::read(Checkpoint::path(dir)).unwrap_or_default();
        let saved = record::decode_versioned::<Checkpoint>(&line)?;
        let Some(saved) = saved.filter(|saved| saved.owner.host == owner.host) else { return Ok(None) };
        let is_same_boot = owner.boot_id.is_some() && saved.owner.boot_id == owner.boot_id;
        let segment = segments.iter().find(|segment| segment.number == saved.segment);
        let bytes = segment.and_then(|segment| segment.undelivered_bytes().ok());
        // An unfinished last line was never sent, so its changes are still to be reported. A corrupt one may have been
        // sent.
        let finished = record::lines(bytes.as_deref().unwrap_or_default()).filter(|line| line.ends_with(b"\n"));
        let batches: Vec<Option<Batch>> = finished.map(record::decode).collect();
        Ok(Some(Past {
            states: saved.states,
            is_unbroken: is_same_boot && bytes.is_some() && batches.iter().all(Option::is_some),
            batches: batches.into_iter().flatten().collect(),
            clock: is_same_boot.then_some(saved.clock),
        }))
    }

    pub fn is_same_boot(&self) -> bool {
        self.clock.is_some()
    }

    pub fn state<T: DeserializeOwned>(&self, source: &str) -> Option<T> {
        serde_json::from_str(self.states.get(source)?.get()).ok()
    }
}
