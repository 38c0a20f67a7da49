//! The shape of a fabric, and the names and addresses in it.

use std::net::Ipv4Addr;

use fabricwatch_core::model::Guid;

/// Hosts count from 0, and have one adapter on each rail. Each leaf is joined to every spine of its pod.
#[derive(Clone, Copy, Debug)]
pub struct FatTree {
    /// What host names start with.
    pub prefix: &'static str,
    /// The top half of every GUID. Two trees that share a server need different ones.
    pub guid_prefix: u32,
    pub hosts: usize,
    pub rails: usize,
    pub hosts_per_leaf: usize,
    /// Each rail has leaves of its own. Otherwise all of a host's adapters go to one leaf.
    pub by_rail: bool,
    /// In each pod.
    pub spines: usize,
    /// `None` for two tiers.
    pub pods: Option<Pods>,
    pub technology: Technology,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technology {
    /// InfiniBand at 200 Gb/s.
    Hdr,
    /// InfiniBand at 400 Gb/s.
    Ndr,
    /// Ethernet at 400 Gb/s, with priority flow control. Switches hash each flow to one path.
    Roce,
}

impl Technology {
    /// As sysfs names the speed of a lane, on Ethernet too.
    pub(super) fn generation(self) -> &'static str {
        if self == Technology::Hdr { "HDR" } else { "NDR" }
    }
}

/// A third tier: the spines that have the same place in their pods share their core switches.
#[derive(Clone, Copy, Debug)]
pub struct Pods {
    pub leaves: usize,
    pub cores_per_spine: usize,
}

const LAST_UNICAST_LID: usize = 0xbfff;
const SWITCH_GUIDS: u64 = 1 << 31;

impl FatTree {
    /// Two tiers and one rail. Its GUIDs are locally administered ones, which no real device has.
    pub const fn plain(prefix: &'static str, number: u32, hosts: usize, hosts_per_leaf: usize, spines: usize) -> Self {
        let guid_prefix = 0x0200_0000 + number;
        let technology = Technology::Hdr;
        FatTree { prefix, guid_prefix, hosts, rails: 1, hosts_per_leaf, by_rail: false, spines, pods: None, technology }
    }

    pub fn is_ethernet(&self) -> bool {
        self.technology == Technology::Roce
    }

    pub fn host_name(&self, host: usize) -> String {
        format!("{}{:02}", self.prefix, host + 1)
    }

    pub(crate) fn device(rail: usize) -> String {
        format!("mlx5_{rail}")
    }

    pub(crate) fn pci_address(rail: usize) -> String {
        format!("0000:{:02x}:00.0", 0x1a + 3 * rail)
    }

    /// On the management network.
    pub(crate) fn address(&self, host: usize) -> Ipv4Addr {
        Ipv4Addr::from(10 << 24 | (self.guid_prefix & 0xf) << 20 | (host as u32 + 1))
    }

    /// Of a RoCE port.
    pub(super) fn rail_address(&self, host: usize, rail: usize) -> Ipv4Addr {
        Ipv4Addr::from(198 << 24 | 18 << 16 | (rail as u32) << 12 | (host as u32 + 1))
    }

    pub(super) fn guid(&self, host: usize, rail: usize) -> Guid {
        Guid(u64::from(self.guid_prefix) << 32 | (host as u64 + 1) << 8 | rail as u64)
    }

    pub(super) fn switch_guid(&self, switch: usize) -> Guid {
        Guid(u64::from(self.guid_prefix) << 32 | SWITCH_GUIDS | switch as u64)
    }

    /// Switches take the first LIDs. They repeat in a tree too large for one subnet.
    pub(super) fn lid(&self, host: usize, rail: usize) -> u32 {
        ((self.switches() + host * self.rails + rail) % LAST_UNICAST_LID) as u32 + 1
    }

    pub(super) fn leaf_of(&self, host: usize, rail: usize) -> usize {
        let group = host / self.hosts_per_leaf;
        if self.by_rail { group * self.rails + rail } else { group }
    }

    fn leaves(&self) -> usize {
        self.hosts.div_ceil(self.hosts_per_leaf) * if self.by_rail { self.rails } else { 1 }
    }

    fn leaves_per_pod(&self) -> usize {
        self.pods.map_or(self.leaves(), |pods| pods.leaves)
    }

    fn first_core(&self) -> usize {
        self.leaves() + self.leaves().div_ceil(self.leaves_per_pod()) * self.spines
    }

    fn cores_per_spine(&self) -> usize {
        self.pods.map_or(0, |pods| pods.cores_per_spine)
    }

    /// Switches are numbered a tier at a time, from the leaves up.
    pub(super) fn switches(&self) -> usize {
        self.first_core() + self.spines * self.cores_per_spine()
    }

    pub fn switch_name(&self, switch: usize) -> String {
        match switch {
            _ if switch < self.leaves() => format!("leaf{}", switch + 1),
            _ if switch < self.first_core() => format!("spine{}", switch - self.leaves() + 1),
            _ => format!("core{}", switch - self.first_core() + 1),
        }
    }

    /// The switches that this one's uplinks lead to.
    pub(super) fn above(&self, switch: usize) -> std::ops::Range<usize> {
        let (first, count) = match switch.checked_sub(self.leaves()) {
            None => (self.leaves() + switch / self.leaves_per_pod() * self.spines, self.spines),
            Some(_) if switch >= self.first_core() => (0, 0),
            Some(spine) => (self.first_core() + spine % self.spines * self.cores_per_spine(), self.cores_per_spine()),
        };
        first..first + count
    }
}
