//! What a port is and how it is set up. Every attribute is optional: drivers differ in what they expose.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

/// A port as its watcher names it: `mlx5_0` port 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct PortName {
    pub device: String,
    pub port: u32,
}

impl PortName {
    pub fn new(device: impl Into<String>, port: u32) -> PortName {
        PortName { device: device.into(), port }
    }

    /// A port of an Ethernet switch, as its poller names it. `switch` must have no space.
    pub fn on_switch(switch: &str, interface: &str) -> PortName {
        PortName::new(format!("{switch} {interface}"), 1)
    }

    /// The switch and the interface of a name from [`PortName::on_switch`].
    pub fn switch_and_interface(&self) -> Option<(&str, &str)> {
        self.device.split_once(' ')
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.device, self.port)
    }
}

/// In JSON it is `0x` and 16 hex digits, since many readers round a 64-bit number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl fmt::Debug for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Guid {
    type Err = String;

    /// Takes hex digits, with or without `0x` and sysfs's colons.
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim_start_matches("0x").trim_start_matches("0X").replace(':', "");
        u64::from_str_radix(&digits, 16).map(Guid).map_err(|_| format!("{text:.40?} is not a GUID"))
    }
}

impl Serialize for Guid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Guid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PortState {
    Down,
    Init,
    Armed,
    Active,
    ActiveDefer,
    #[default]
    #[serde(other)]
    Unknown,
}

impl PortState {
    /// From the number in sysfs's `state` and in a PortInfo datagram.
    pub fn from_number(number: u32) -> PortState {
        match number {
            1 => PortState::Down,
            2 => PortState::Init,
            3 => PortState::Armed,
            4 => PortState::Active,
            5 => PortState::ActiveDefer,
            _ => PortState::Unknown,
        }
    }

    /// From a name as tools print it: `Active` or `ACT`, `Initializing` or `INI`.
    pub fn named(name: &str) -> PortState {
        match name.trim().to_ascii_lowercase().get(..3) {
            Some("dow" | "dwn") => PortState::Down,
            Some("ini") => PortState::Init,
            Some("arm") => PortState::Armed,
            Some("act") => PortState::Active,
            _ => PortState::Unknown,
        }
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_up(self) -> bool {
        matches!(self, PortState::Active | PortState::ActiveDefer)
    }

    /// Known to carry no traffic. An unknown state is neither up nor down.
    pub fn is_down(self) -> bool {
        matches!(self, PortState::Down | PortState::Init | PortState::Armed)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum LinkLayer {
    InfiniBand,
    Ethernet,
    #[default]
    #[serde(other)]
    Unknown,
}

/// A link's negotiated speed. Width and speed codes are not ordered, so links are compared by `mbps`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Rate {
    /// All lanes together, in Mb/s, as the generation is sold: 4X QDR is 40,000.
    pub mbps: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lanes: Option<u8>,
    /// `HDR` and the like.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<String>,
}

const LANE_MBPS: [(&str, u32); 9] = [
    ("SDR", 2_500),
    ("DDR", 5_000),
    ("QDR", 10_000),
    ("FDR10", 10_000),
    ("FDR", 14_000),
    ("EDR", 25_000),
    ("HDR", 50_000),
    ("NDR", 100_000),
    ("XDR", 200_000),
];

impl Rate {
    pub fn from_lanes(lanes: u8, generation: &str) -> Option<Rate> {
        let (name, lane_mbps) = LANE_MBPS.iter().find(|(name, _)| name.eq_ignore_ascii_case(generation))?;
        Some(Rate { mbps: lane_mbps * u32::from(lanes), lanes: Some(lanes), generation: Some((*name).into()) })
    }

    /// From sysfs's `200 Gb/sec (4X HDR)`; the bracket, or the generation in it, can be missing.
    pub fn from_sysfs(text: &str) -> Option<Rate> {
        let mut words = text.split([' ', '(', ')', '\n']).filter(|word| !word.is_empty());
        let mbps = (words.next()?.parse::<f64>().ok()? * 1000.0) as u32;
        let lanes = words.nth(1).and_then(|width| width.strip_suffix('X')?.parse().ok());
        (mbps > 0).then(|| Rate { mbps, lanes, generation: words.next().map(String::from) })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Gb/s", f64::from(self.mbps) / 1000.0)?;
        match (self.lanes, &self.generation) {
            (Some(lanes), Some(generation)) => write!(f, " ({lanes}X {generation})"),
            _ => Ok(()),
        }
    }
}

/// How the narrowest PCIe link between an adapter and the processor runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Pcie {
    pub width: u32,
    /// Of one lane, in a second: 16,000 for PCIe 4.0.
    pub megatransfers: u32,
}

impl Pcie {
    pub fn is_slower_than(self, other: Pcie) -> bool {
        let total = |link: Pcie| u64::from(link.width) * u64::from(link.megatransfers);
        total(self) < total(other)
    }
}

impl fmt::Display for Pcie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "x{} at {} GT/s", self.width, f64::from(self.megatransfers) / 1000.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct PortInfo {
    pub state: PortState,
    /// `LinkUp`, `Polling`, `Disabled` and so on, as the kernel spells them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub physical_state: Option<String>,
    pub link_layer: LinkLayer,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// The port's GUID. Absent where it is missing or zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guid: Option<Guid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_guid: Option<Guid>,
    /// Absent where the port has none, as on Ethernet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lid: Option<u32>,
    /// The port also answers to the next 2^lmc - 1 LIDs.
    pub lmc: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sm_lid: Option<u32>,
    /// The table's used entries, each once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub gids: Vec<Ipv6Addr>,
    /// The table's used entries, with their membership bit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pkeys: Vec<u16>,
    /// The network device behind an Ethernet port, and its MTU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub netdev: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu: Option<u32>,
    /// The MAC address of the network device on the wire, in lower case with colons. LLDP may know the port by it alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mac: Option<String>,
    /// The IP networks of an Ethernet port's addresses, such as `10.1.0.0/24`, sorted. Link-local ones are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subnets: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pci_address: Option<String>,
    /// As last read while the port was up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pcie: Option<Pcie>,
    /// For a virtual function, the device that it belongs to. Such a port is no cable of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub physical_device: Option<String>,
    /// Set if this is no RDMA port but a member of the bond under one. Its `device` is then a network device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bond: Option<BondMembership>,
    /// The device has moved into a container's network namespace, where it cannot be read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_container: bool,
    /// The device has left the host: unplugged or unloaded, or a virtual function that was given away.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
}

/// A network device's place in the bond under an RDMA port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BondMembership {
    /// The RDMA port, such as `mlx5_bond_0:1`.
    #[serde(flatten)]
    pub rdma_port: PortName,
    /// Whether the bond sends over this member. A backup is not in use, and a dead member is until the bond notices.
    pub in_use: bool,
}

impl PortInfo {
    /// RoCE uses the largest power of two up to 4096 that fits in a frame with its headers.
    pub fn path_mtu(&self) -> Option<u32> {
        const HEADERS: u32 = 96;
        Some(1 << self.mtu?.saturating_sub(HEADERS).clamp(256, 4096).ilog2())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_compare_by_speed_not_by_code() {
        assert_eq!(Rate::from_sysfs("100 Gb/sec (2X HDR)\n"), Rate::from_lanes(2, "HDR"));
        assert_eq!(Rate::from_sysfs("2.5 Gb/sec (1X SDR)"), Rate::from_lanes(1, "sdr"));
        assert_eq!(Rate::from_sysfs("10 Gb/sec (4X)"), Some(Rate { mbps: 10_000, lanes: Some(4), generation: None }));
        assert_eq!(Rate::from_sysfs("0 GB/sec"), None);
        assert_eq!(Rate::from_lanes(4, "???"), None);
    }

    #[test]
    fn a_guid_reads_in_each_spelling() {
        for text in ["0002:c903:0010:0010", "0x2c90300100010", "0002C90300100010"] {
            assert_eq!(text.parse::<Guid>().unwrap().to_string(), "0x0002c90300100010");
        }
    }
}
