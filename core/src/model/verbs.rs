//! Completion statuses and asynchronous events, numbered as in rdma-core's `verbs.h`.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

/// An `ibv_wc_status` number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct WcStatus(pub u8);

/// Each status's name without `IBV_WC_`, and its plain words.
const STATUSES: [(&str, &str); 24] = [
    ("SUCCESS", "success"),
    ("LOC_LEN_ERR", "local length error"),
    ("LOC_QP_OP_ERR", "local QP operation error"),
    ("LOC_EEC_OP_ERR", "local EE context operation error"),
    ("LOC_PROT_ERR", "local protection error"),
    ("WR_FLUSH_ERR", "work request flushed"),
    ("MW_BIND_ERR", "memory window bind error"),
    ("BAD_RESP_ERR", "bad response"),
    ("LOC_ACCESS_ERR", "local access error"),
    ("REM_INV_REQ_ERR", "remote invalid request"),
    ("REM_ACCESS_ERR", "remote access error"),
    ("REM_OP_ERR", "remote operation error"),
    ("RETRY_EXC_ERR", "retry exceeded"),
    ("RNR_RETRY_EXC_ERR", "receiver not ready"),
    ("LOC_RDD_VIOL_ERR", "local RD domain violation"),
    ("REM_INV_RD_REQ_ERR", "remote invalid RD request"),
    ("REM_ABORT_ERR", "operation aborted"),
    ("INV_EECN_ERR", "invalid EE context number"),
    ("INV_EEC_STATE_ERR", "invalid EE context state"),
    ("FATAL_ERR", "fatal error"),
    ("RESP_TIMEOUT_ERR", "response timeout"),
    ("GENERAL_ERR", "general error"),
    ("TM_ERR", "tag matching error"),
    ("TM_RNDV_INCOMPLETE", "tag matching rendezvous incomplete"),
];

impl WcStatus {
    pub const LOCAL_LENGTH: WcStatus = WcStatus(1);
    pub const LOCAL_QP_OPERATION: WcStatus = WcStatus(2);
    pub const LOCAL_PROTECTION: WcStatus = WcStatus(4);
    pub const FLUSHED: WcStatus = WcStatus(5);
    pub const REMOTE_INVALID_REQUEST: WcStatus = WcStatus(9);
    pub const REMOTE_ACCESS: WcStatus = WcStatus(10);
    pub const REMOTE_OPERATION: WcStatus = WcStatus(11);
    pub const RETRY_EXCEEDED: WcStatus = WcStatus(12);
    pub const RECEIVER_NOT_READY: WcStatus = WcStatus(13);

    pub fn all() -> impl Iterator<Item = WcStatus> {
        (0..STATUSES.len() as u8).map(WcStatus)
    }

    /// The name in `verbs.h`, without `IBV_WC_`.
    pub fn name(self) -> Option<&'static str> {
        STATUSES.get(usize::from(self.0)).map(|row| row.0)
    }

    pub fn words(self) -> &'static str {
        STATUSES.get(usize::from(self.0)).map_or("unknown status", |row| row.1)
    }

    /// The peer sent this status, so the path worked at that moment.
    pub fn is_reply(self) -> bool {
        matches!(self.0, 9..=11 | 13)
    }

    /// The adapter refused a request or buffer of its own host.
    pub fn is_local(self) -> bool {
        matches!(self.0, 1 | 2 | 4 | 6 | 8)
    }
}

impl fmt::Display for WcStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (status {})", self.words(), self.0)
    }
}

/// An `ibv_event_type` number. In JSON it is its name; one that we do not know is `IBV_EVENT_UNKNOWN_<n>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AsyncEvent(pub u32);

const EVENTS: [&str; 21] = [
    "CQ_ERR",
    "QP_FATAL",
    "QP_REQ_ERR",
    "QP_ACCESS_ERR",
    "COMM_EST",
    "SQ_DRAINED",
    "PATH_MIG",
    "PATH_MIG_ERR",
    "DEVICE_FATAL",
    "PORT_ACTIVE",
    "PORT_ERR",
    "LID_CHANGE",
    "PKEY_CHANGE",
    "SM_CHANGE",
    "SRQ_ERR",
    "SRQ_LIMIT_REACHED",
    "QP_LAST_WQE_REACHED",
    "CLIENT_REREGISTER",
    "GID_CHANGE",
    "WQ_FATAL",
    "DEVICE_SPEED_CHANGE",
];

impl AsyncEvent {
    pub const CQ_ERR: AsyncEvent = AsyncEvent(0);
    pub const QP_FATAL: AsyncEvent = AsyncEvent(1);
    pub const QP_REQ_ERR: AsyncEvent = AsyncEvent(2);
    pub const QP_ACCESS_ERR: AsyncEvent = AsyncEvent(3);
    pub const PATH_MIG: AsyncEvent = AsyncEvent(6);
    pub const PATH_MIG_ERR: AsyncEvent = AsyncEvent(7);
    pub const DEVICE_FATAL: AsyncEvent = AsyncEvent(8);
    pub const PORT_ACTIVE: AsyncEvent = AsyncEvent(9);
    pub const PORT_ERR: AsyncEvent = AsyncEvent(10);
    pub const LID_CHANGE: AsyncEvent = AsyncEvent(11);
    pub const PKEY_CHANGE: AsyncEvent = AsyncEvent(12);
    pub const SM_CHANGE: AsyncEvent = AsyncEvent(13);
    pub const SRQ_ERR: AsyncEvent = AsyncEvent(14);
    pub const CLIENT_REREGISTER: AsyncEvent = AsyncEvent(17);
    pub const GID_CHANGE: AsyncEvent = AsyncEvent(18);
    pub const WQ_FATAL: AsyncEvent = AsyncEvent(19);

    pub fn all() -> impl Iterator<Item = AsyncEvent> {
        (0..EVENTS.len() as u32).map(AsyncEvent)
    }

    /// Takes the name with or without `IBV_EVENT_`.
    pub fn from_name(name: &str) -> Option<AsyncEvent> {
        let name = name.strip_prefix("IBV_EVENT_").unwrap_or(name);
        match name.strip_prefix("UNKNOWN_") {
            Some(number) => number.parse().ok().map(AsyncEvent),
            None => EVENTS.iter().position(|known| *known == name).map(|number| AsyncEvent(number as u32)),
        }
    }

    /// What the program did wrong, if this queue event shows that.
    pub fn misuse(self) -> Option<&'static str> {
        match self {
            AsyncEvent::QP_ACCESS_ERR => Some("refused an access to memory that was not registered for it"),
            AsyncEvent::QP_REQ_ERR => Some("received a request that its queue could not take"),
            AsyncEvent::CQ_ERR => Some("overran a completion queue"),
            _ => None,
        }
    }

    pub fn is_queue_error(self) -> bool {
        matches!(self.0, 0..=3 | 14 | 19)
    }

    /// Its `element` is a port number.
    pub fn is_port_event(self) -> bool {
        matches!(self.0, 9..=13 | 17 | 18)
    }
}

impl fmt::Display for AsyncEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match EVENTS.get(self.0 as usize) {
            Some(name) => write!(f, "IBV_EVENT_{name}"),
            None => write!(f, "IBV_EVENT_UNKNOWN_{}", self.0),
        }
    }
}

impl Serialize for AsyncEvent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for AsyncEvent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        AsyncEvent::from_name(&name).ok_or_else(|| de::Error::custom(format!("{name:.40?} is not an ibv_event_type")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_from_a_newer_library_keeps_its_number() {
        assert_eq!(AsyncEvent(3).to_string(), "IBV_EVENT_QP_ACCESS_ERR");
        for number in 0..40 {
            assert_eq!(AsyncEvent::from_name(&AsyncEvent(number).to_string()), Some(AsyncEvent(number)));
        }
    }
}
