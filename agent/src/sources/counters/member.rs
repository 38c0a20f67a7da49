//! Reads one member of a bond as a port of its own.
//!
//! The RDMA port cannot speak for it: that is active while any member is up, and mlx5 gives it the first member's rate.

use std::sync::Arc;

use fabricwatch_core::model::{BondMembership, PortInfo, PortName, PortState, Rate};

use super::netdev::Netdev;
use super::port::Sample;
use crate::platform::sysfs::{link_target, text};

/// The bits of an 802.3ad port's state that say that no LACP partner is heard: defaulted and expired.
const NO_PARTNER: u8 = 0xc0;

pub struct Member {
    pub netdev: Netdev,
    /// As last read. Reading the speed asks the firmware, so it is not done at every turn.
    state: PortState,
    rate: Option<Rate>,
    pci_address: Option<String>,
}

impl Member {
    pub fn new(netdev: Netdev) -> Member {
        Member { netdev, state: PortState::Unknown, rate: None, pci_address: None }
    }

    /// The member shares the addresses, MTU and adapter of `rdma_port`, which `bond` describes.
    pub fn read(&mut self, rdma_port: &PortName, bond: &PortInfo, is_rescan: bool) -> Sample {
        let (monitored, role) = (self.text("bonding_slave/mii_status"), self.text("bonding_slave/state"));
        let (is_failed, is_backup) =
            (monitored.as_deref().is_some_and(|it| it != "up"), role.as_deref() == Some("backup"));
        let (state, physical_state) = match self.has_carrier().or(monitored.as_ref().map(|_| !is_failed)) {
            None => (PortState::Unknown, None),
            Some(false) => (PortState::Down, Some("NoCarrier")),
            // The bond's monitor, such as its ARP probe, has given the member up.
            Some(true) if is_failed => (PortState::Down, Some("FailedInBond")),
            Some(true) if bond.state.is_down() => (PortState::Down, Some("BondDown")),
            Some(true) if is_backup && self.is_left_out_by_lacp() => (PortState::Init, Some("NotAggregated")),
            Some(true) => (PortState::Active, Some("LinkUp")),
        };
        if is_rescan || state != self.state {
            // The speed is -1, or cannot be read, while it is unknown.
            let mbps =
                self.text("speed").and_then(|text| text.parse().ok()).filter(|mbps| (1..u32::MAX).contains(mbps));
            self.rate = mbps.map(|mbps| Rate { mbps, lanes: None, generation: None });
            self.pci_address = link_target(&self.netdev.folder.join("device")).filter(|name| name.contains(':'));
            self.state = state;
        }
        // With no monitor, a bond goes on sending over a dead member.
        let in_use = !is_backup && !is_failed && (monitored.is_some() || !state.is_down());
        let info = PortInfo {
            state,
            physical_state: physical_state.map(String::from),
            rate: self.rate.clone(),
            guid: None,
            netdev: Some(self.netdev.name.clone()),
            mac: self.netdev.mac.clone(),
            pci_address: self.pci_address.clone(),
            bond: Some(BondMembership { rdma_port: rdma_port.clone(), in_use }),
            ..bond.clone()
        };
        Sample { counters: self.netdev.read(), ..Sample::new(PortName::new(&self.netdev.name, 1), Arc::new(info)) }
    }

    fn text(&self, file: &str) -> Option<String> {
        text(&self.netdev.folder.join(file))
    }

    /// `carrier` cannot be read while the device is set down, and some drivers leave `operstate` unknown.
    fn has_carrier(&self) -> Option<bool> {
        let is_running = self.text("operstate").filter(|state| state != "unknown").map(|state| state == "up");
        let has_carrier = self.text("carrier").map(|carrier| carrier == "1");
        is_running.into_iter().chain(has_carrier).min()
    }

    /// Whether a backup in an 802.3ad bond should be carrying traffic. One in another aggregator that has a partner is
    /// a standby, as with two switches that share no port channel. Other modes show `N/A` in these files.
    fn is_left_out_by_lacp(&self) -> bool {
        let Some(state) = self.text("bonding_slave/ad_actor_oper_port_state").and_then(|it| it.parse::<u8>().ok())
        else {
            return false;
        };
        let active = self.text("master/bonding/ad_aggregator");
        state & NO_PARTNER != 0 || active.is_some() && active == self.text("bonding_slave/ad_aggregator_id")
    }
}
