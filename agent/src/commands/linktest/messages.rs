//! What the coordinator and the hosts say to each other.

use std::net::SocketAddr;

use fabricwatch_core::model::{LinkTest, PortInfo, PortName};
use serde::{Deserialize, Serialize};

/// A host's first message. The answer is the reason why it is refused, or none.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub run: String,
    /// In the list of hosts.
    pub position: usize,
    pub host: String,
    pub ports: Vec<(PortName, PortInfo)>,
    /// Why it can drive none of them.
    pub obstacle: Option<String>,
}

/// Every host gets every order, if need be an empty one, so that silence always means a coordinator that is gone.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Start a receiver on each of these ports, for so many seconds. The answer has a `Listening` for each.
    Receive(Vec<PortName>, u32),
    /// Send from the same ports to these receivers, where there is one. The answer has a `PortResult` for each.
    Send(Vec<Option<SocketAddr>>),
    Finish(Results),
}

/// A receiver's TCP port, or why it has none.
pub type Listening = Result<u16, String>;

/// One host's share of the results.
#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub tests: Vec<LinkTest>,
    pub uploaded: bool,
    pub notes: Vec<String>,
}
