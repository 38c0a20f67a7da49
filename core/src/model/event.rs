//! An asynchronous verbs event, as a node saw it.

use serde::{Deserialize, Serialize};

use super::{AsyncEvent, Time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub time: Time,
    pub device: String,
    /// The `ibv_event_type` number: a name would stop an older server from reading a newer agent's events.
    #[serde(with = "as_number")]
    pub kind: AsyncEvent,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub qp: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// How many similar events were merged into this one during a storm.
    #[serde(default = "one")]
    pub count: u32,
}

impl Event {
    pub fn new(time: Time, device: impl Into<String>, kind: AsyncEvent) -> Event {
        Event { time, device: device.into(), kind, port: None, qp: None, pid: None, job: None, rank: None, count: 1 }
    }
}

fn one() -> u32 {
    1
}

mod as_number {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::AsyncEvent;

    pub fn serialize<S: Serializer>(event: &AsyncEvent, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(event.0)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AsyncEvent, D::Error> {
        u32::deserialize(deserializer).map(AsyncEvent)
    }
}
