//! Reads what an endpoint of UFM's telemetry serves: the latest sample of each port, as CSV or Prometheus text.
//!
//! `formats` splits the text into rows, `fields` knows the names that each value has had, and `row` reads the values.

mod cabling;
mod fields;
mod formats;
mod row;
#[cfg(test)]
mod tests;

pub use cabling::cables;

use crate::model::{CounterMap, Guid, PortInfo, Time};
use crate::physical::Measurement;

/// A node's GUID, and a port's number.
pub type Socket = (Guid, u32);

/// One port in one sample. What the endpoint does not give is absent.
#[derive(Clone, Debug, PartialEq)]
pub struct PortSample {
    pub socket: Socket,
    pub port_guid: Option<Guid>,
    /// When UFM read the port, by its own clock.
    pub time: Option<Time>,
    pub description: String,
    /// The node's PCI device id.
    pub model: Option<u32>,
    pub partner: Option<Socket>,
    pub info: PortInfo,
    pub counters: CounterMap<u64>,
    /// The 64-bit registers of the error counters that have two.
    pub wide: CounterMap<u64>,
    /// Its rates and histogram are of all the time since the counters were cleared.
    pub measurement: Measurement,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UfmError {
    #[error("it is not UFM's CSV or Prometheus text: no column or label gives a port's GUID and number")]
    NotTelemetry,
    #[error("it is JSON or a web page: ask for /csv/metrics, /csv/xcset/NAME or /metrics")]
    OtherFormat,
    #[error("it lists no port")]
    NoPorts,
    #[error("it lists more than {MOST_PORTS} ports")]
    TooManyPorts,
}

const MOST_PORTS: usize = 500_000;

/// Each port once, in order of its socket. A row that names no port is left out.
pub fn parse(text: &str) -> Result<Vec<PortSample>, UfmError> {
    let rows = formats::rows(text.trim_start_matches('\u{feff}'))?;
    let is_light_in_dbm = rows.iter().any(row::Row::has_negative_light);
    let mut ports: Vec<PortSample> = rows.iter().filter_map(|row| row.sample(is_light_in_dbm)).collect();
    ports.sort_by_key(|port| (port.socket, std::cmp::Reverse(port.time)));
    ports.dedup_by_key(|port| port.socket);
    if ports.is_empty() { Err(UfmError::NoPorts) } else { Ok(ports) }
}
