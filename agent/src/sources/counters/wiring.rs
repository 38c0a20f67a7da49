//! Finds the physical network devices under a RoCE port.
//!
//! mlx5 turns a bond of one card's ports into one RDMA device, which only the first port's PCI function lists. A bond
//! across cards leaves each port its own RDMA device, though their GIDs can all name the bond.

use std::fs;
use std::path::Path;

use fabricwatch_core::model::PortName;

use super::attributes::Place;
use crate::platform::sysfs::{link_target, text};

/// A VLAN on a bond is two devices above the wire.
const MOST_LAYERS: usize = 4;

pub struct Wiring {
    /// In order of name.
    pub devices: Vec<String>,
    /// They are members of a bond that carries this port's traffic.
    pub is_bond: bool,
    /// The port sits on one member of a bond, and does not use the others.
    pub is_beside_others: bool,
}

impl Wiring {
    /// `netdev` is the device that the port's GID names.
    pub fn of(place: &Place, name: &PortName, netdev: &str) -> Wiring {
        let folder = |device: &str| place.netdevs.join(device);
        // Old kernels name a member in the GID, and not the bond.
        let master =
            link_target(&folder(netdev).join("master")).filter(|master| folder(master).join("bonding").exists());
        let mut all = physical_devices(&place.netdevs, master.as_deref().unwrap_or(netdev), MOST_LAYERS);
        all.sort();
        let rdma_devices = |device: &str| entries(&folder(device).join("device/infiniband"));
        let own: Vec<&String> = all.iter().filter(|device| rdma_devices(device).contains(&name.device)).collect();
        let devices = match own[..] {
            // A software device, such as rxe, uses just what it was put on.
            [] if master.is_some() => vec![netdev.to_owned()],
            [] => all.clone(),
            [first] => {
                let driver = |device: &str| link_target(&folder(device).join("device/driver"));
                let is_merged = |other: &String| rdma_devices(other).is_empty() && driver(other) == driver(first);
                all.iter().filter(|other| *other == first || is_merged(other)).cloned().collect()
            }
            // mlx4 has one PCI function for both ports, and keeps both as RDMA ports.
            _ => {
                let index = name.port.saturating_sub(1).to_string();
                own.iter()
                    .filter(|it| text(&folder(it).join("dev_port")).as_ref() == Some(&index))
                    .map(|it| (*it).clone())
                    .collect()
            }
        };
        let is_lone_member =
            |only: &String| own.is_empty() && only != netdev && folder(only).join("bonding_slave").exists();
        let is_bond = devices.len() > 1 || devices.first().is_some_and(is_lone_member);
        Wiring { is_beside_others: !is_bond && devices.len() < all.len(), devices, is_bond }
    }
}

fn entries(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}

fn physical_devices(netdevs: &Path, name: &str, layers: usize) -> Vec<String> {
    let entries = entries(&netdevs.join(name));
    let lower: Vec<&str> = entries.iter().filter_map(|entry| entry.strip_prefix("lower_")).collect();
    if lower.is_empty() || layers == 0 {
        // A bridge also joins containers and virtual machines, which have no cable.
        let has = |wanted: &str| entries.iter().any(|entry| entry == wanted);
        return Vec::from_iter((has("device") || !has("brport")).then(|| name.to_owned()));
    }
    lower.iter().flat_map(|lower| physical_devices(netdevs, lower, layers - 1)).collect()
}
