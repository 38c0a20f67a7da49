//! A port's identity and settings. Every file may be missing or may fail.

use std::fs;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use fabricwatch_core::model::{Guid, LinkLayer, PortInfo};

use crate::platform::sysfs::{link_target, text};

/// Tables have hundreds of slots, filled from the front, and reading one may be a firmware command.
const UNUSED_SLOTS_THAT_END_A_TABLE: usize = 16;

/// Where a port's files are.
pub struct Place {
    pub device: PathBuf,
    pub port: PathBuf,
    pub netdevs: PathBuf,
}

impl Place {
    pub fn new(sysfs: &Path, device: &Path, number: u32) -> Place {
        Place { device: device.into(), port: device.join(format!("ports/{number}")), netdevs: sysfs.join("class/net") }
    }

    /// The port's attributes, except its state and rate. Given what `was` read before, a table that begins the same and
    /// has nothing in the next slot is not searched further.
    pub fn attributes(&self, was: Option<&PortInfo>) -> PortInfo {
        let of_port = |name: &str| text(&self.port.join(name));
        let of_device = |name: &str| text(&self.device.join(name));
        let link_layer = match of_port("link_layer").as_deref() {
            Some("InfiniBand" | "IB") => LinkLayer::InfiniBand,
            Some("Ethernet") => LinkLayer::Ethernet,
            _ => LinkLayer::Unknown,
        };
        let is_ethernet = link_layer == LinkLayer::Ethernet;
        // 0xffff is what a port shows until a subnet manager has given it a LID.
        let lid = |name| hex(&of_port(name)?).filter(|lid| !is_ethernet && ![0, 0xffff].contains(lid));
        let netdev = is_ethernet.then(|| of_port("gid_attrs/ndevs/0").or_else(|| of_device("parent"))).flatten();
        let gids = table(&self.port.join("gids"), was.map(|was| &was.gids[..]), gid);
        PortInfo {
            physical_state: of_port("phys_state").and_then(|text| Some(text.split_once(": ")?.1.to_owned())),
            link_layer,
            guid: of_port("gids/0").and_then(|text| gid(&text)).and_then(|gid| nonzero(Guid(gid.to_bits() as u64))),
            node_guid: of_device("node_guid").and_then(|text| nonzero(text.parse().ok()?)),
            lid: lid("lid"),
            lmc: of_port("lid_mask_count").and_then(|text| text.parse().ok()).unwrap_or(0),
            sm_lid: lid("sm_lid"),
            subnets: if is_ethernet { super::netdev::subnets(&gids) } else { Vec::new() },
            gids,
            pkeys: table(&self.port.join("pkeys"), was.map(|was| &was.pkeys[..]), |text| {
                u16::try_from(hex(text)?).ok().filter(|key| key << 1 != 0)
            }),
            mtu: netdev.as_ref().and_then(|name| text(&self.netdevs.join(name).join("mtu"))?.parse().ok()),
            netdev,
            firmware: of_device("fw_ver"),
            model: of_device("hca_type"),
            board: of_device("board_id"),
            pci_address: link_target(&self.device.join("device")).filter(|name| name.contains(':')),
            physical_device: self.physical_device(),
            ..PortInfo::default()
        }
    }

    /// The RDMA device of a virtual function's parent, or its PCI address if we cannot see one.
    fn physical_device(&self) -> Option<String> {
        let parent = self.device.join("device/physfn");
        let address = link_target(&parent)?;
        let device = fs::read_dir(parent.join("infiniband")).into_iter().flatten().flatten().next();
        Some(device.map_or(address, |entry| entry.file_name().to_string_lossy().into_owned()))
    }
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

fn nonzero(guid: Guid) -> Option<Guid> {
    (guid.0 != 0).then_some(guid)
}

/// An unused slot is zero, or the link-local prefix alone.
fn gid(text: &str) -> Option<Ipv6Addr> {
    text.parse().ok().filter(|gid: &Ipv6Addr| ![0, 0xfe80 << 112].contains(&gid.to_bits()))
}

fn table<T: PartialEq>(folder: &Path, was: Option<&[T]>, used: impl Fn(&str) -> Option<T>) -> Vec<T> {
    let (mut entries, mut slot, mut end) = (Vec::new(), 0, UNUSED_SLOTS_THAT_END_A_TABLE);
    while slot < end {
        if let Some(entry) = text(&folder.join(slot.to_string())).and_then(|text| used(&text)) {
            end = slot + 1 + UNUSED_SLOTS_THAT_END_A_TABLE;
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        } else if was == Some(&entries) {
            break;
        }
        slot += 1;
    }
    entries
}
