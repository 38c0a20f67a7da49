//! What a node says of itself, decoded.

use fabricwatch_core::model::{Guid, LinkLayer, PortInfo, PortState, Rate};
use fabricwatch_core::topology::{NodeId, NodeKind};

use super::datagram::Data;

const LAST_UNICAST_LID: u64 = 0xbfff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeInfo {
    pub kind: NodeKind,
    pub id: NodeId,
    /// For a switch, that of port 0.
    pub port_guid: Guid,
    pub system: Option<Guid>,
    pub model: u32,
    pub ports: u8,
    /// The port by which the request came in.
    pub entry: u8,
}

impl NodeInfo {
    pub fn decode(data: &Data) -> NodeInfo {
        let (kind, guid_at) = match data.field(16, 8) {
            2 => (NodeKind::Switch, 96),
            3 => (NodeKind::Router, 160),
            _ => (NodeKind::Adapter, 160),
        };
        NodeInfo {
            kind,
            id: Guid(data.field(guid_at, 64)),
            port_guid: Guid(data.field(160, 64)),
            system: Some(Guid(data.field(32, 64))).filter(|guid| guid.0 != 0),
            model: data.field(240, 16) as u32,
            // To a request for counters, port 255 means all of them summed.
            ports: data.field(24, 8).min(254) as u8,
            entry: data.field(288, 8) as u8,
        }
    }
}

/// Any user with root on a host can set this text.
pub fn description(data: &Data) -> String {
    let text = data.0[..64].split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).replace(char::is_control, " ")
}

/// How many entries of the forwarding table are in use, from `SwitchInfo`.
pub fn table_length(data: &Data) -> usize {
    data.field(0, 16).min(data.field(48, 16).min(LAST_UNICAST_LID) + 1) as usize
}

/// The speed fields of `PortInfo` that a node fills in. A switch says so at port 0, for all its ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Speeds {
    extended: bool,
    second_extended: bool,
}

impl Speeds {
    pub fn decode(data: &Data) -> Speeds {
        let (capabilities, more) = (data.field(160, 32), data.field(480, 16));
        Speeds {
            extended: capabilities & 0x4000 != 0,
            second_extended: capabilities & 0x8000 != 0 && more & 0x800 != 0,
        }
    }

    fn rate(self, data: &Data) -> Option<Rate> {
        let lanes = match data.field(248, 8) {
            1 => 1,
            2 => 4,
            4 => 8,
            8 => 12,
            16 => 2,
            _ => return None,
        };
        let generation = match (if self.extended { data.field(496, 4) } else { 0 }, data.field(280, 4)) {
            _ if self.second_extended && data.field(449, 2) != 0 => "XDR",
            (0, 1) => "SDR",
            (0, 2) => "DDR",
            (0, 4) => "QDR",
            (1, _) => "FDR",
            (2, _) => "EDR",
            (4, _) => "HDR",
            (8, _) => "NDR",
            _ => return None,
        };
        Rate::from_lanes(lanes, generation)
    }
}

/// A switch's LID is its port 0's: at its other ports the field is undefined.
pub fn port_info(data: &Data, speeds: Speeds, has_lid: bool) -> PortInfo {
    const PHYSICAL_STATES: [&str; 7] =
        ["Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery", "Phy Test"];
    let state = PortState::from_number(data.field(260, 4) as u32);
    let lid = Some(data.field(128, 16)).filter(|lid| has_lid && (1..=LAST_UNICAST_LID).contains(lid));
    let physical_state = (1..).zip(PHYSICAL_STATES).find(|(number, _)| *number == data.field(264, 4));
    PortInfo {
        state,
        physical_state: physical_state.map(|(_, name)| name.into()),
        link_layer: LinkLayer::InfiniBand,
        rate: speeds.rate(data).filter(|_| state != PortState::Down),
        lid: lid.map(|lid| lid as u32),
        lmc: lid.map_or(0, |_| data.field(277, 3) as u8),
        ..PortInfo::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sweep::testing::data;

    fn rate(capabilities: [u8; 2], width: u8, speeds: [u8; 3]) -> Option<String> {
        let data = data(&[
            (22, &[capabilities[0]]),
            (60, &[capabilities[1]]),
            (31, &[width, 0x74]),
            (35, &[speeds[0]]),
            (62, &[speeds[1]]),
            (56, &[speeds[2]]),
        ]);
        port_info(&data, Speeds::decode(&data), true).rate.map(|rate| rate.to_string())
    }

    #[test]
    fn a_speed_field_counts_only_where_the_node_claims_it() {
        assert_eq!(rate([0x40, 0], 16, [0x47, 0x47, 0]).unwrap(), "100 Gb/s (2X HDR)");
        assert_eq!(rate([0, 0], 2, [0x47, 0x47, 0]).unwrap(), "40 Gb/s (4X QDR)");
        assert_eq!(rate([0x40, 0], 1, [0x27, 0x07, 0]).unwrap(), "5 Gb/s (1X DDR)");
        assert_eq!(rate([0xc0, 0], 2, [0x47, 0x8f, 0x20]).unwrap(), "400 Gb/s (4X NDR)");
        assert_eq!(rate([0xc0, 8], 2, [0x47, 0x8f, 0x20]).unwrap(), "800 Gb/s (4X XDR)");
        assert_eq!(rate([0x40, 0], 3, [0x47, 0x47, 0]), None);
    }

    #[test]
    fn a_port_that_is_down_has_no_rate_and_an_unassigned_lid_is_none() {
        let port =
            |lid: [u8; 2]| port_info(&data(&[(16, &lid), (31, &[2, 0x71, 0x22, 0xc2, 0x47])]), Speeds::default(), true);
        let down = port([1, 4]);
        assert_eq!((down.state, down.physical_state.as_deref(), down.rate), (PortState::Down, Some("Polling"), None));
        assert_eq!((down.lid, down.lmc), (Some(260), 2));
        assert_eq!([port([0, 0]).lid, port([0xff, 0xff]).lid], [None; 2]);
    }

    #[test]
    fn a_switch_goes_by_its_nodes_guid_and_an_adapter_by_its_ports() {
        let node = |kind| NodeInfo::decode(&data(&[(2, &[kind, 40]), (19, &[0x10]), (27, &[0x11]), (36, &[7])]));
        assert_eq!((node(2).id, node(1).id, node(3).kind), (Guid(0x10), Guid(0x11), NodeKind::Router));
        assert_eq!((node(2).ports, node(2).entry, node(2).system), (40, 7, None));
    }

    #[test]
    fn a_description_stops_at_its_end_and_holds_no_control_character() {
        assert_eq!(description(&data(&[(0, b"n1\n\xffmlx5_0\0old")])), "n1 \u{fffd}mlx5_0");
        assert_eq!(description(&data(&[(0, &[b'x'; 70])])).len(), 64);
    }

    #[test]
    fn a_table_is_no_longer_than_the_switch_or_the_lids_allow() {
        let length =
            |capacity: u16, top: u16| table_length(&data(&[(0, &capacity.to_be_bytes()), (6, &top.to_be_bytes())]));
        assert_eq!([length(0xc000, 64), length(0, 64), length(0xffff, 0xffff)], [65, 0, 0xc000]);
    }
}
