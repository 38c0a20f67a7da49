//! The counters of the network device behind a RoCE port, which alone sees the wire: CRC and FEC errors, and pauses.

use std::fs;
use std::net::{IpAddr, Ipv6Addr};
use std::path::{Path, PathBuf};

use fabricwatch_core::model::{Counter, CounterMap};
use ipnet::IpNet;

use super::ethtool::Ethtool;
use super::file::OpenFile;
use crate::platform::sysfs::text;
use crate::sources::backoff::Backoff;

/// A VLAN on a bond is two devices above the wire.
const MOST_LAYERS: usize = 4;

/// The physical devices under one name: itself, or the members of a bond.
#[derive(Default)]
pub struct Netdev {
    members: Vec<Member>,
}

struct Member {
    folder: PathBuf,
    files: Vec<(Counter, OpenFile)>,
    ethtool: Option<Ethtool>,
    backoff: Backoff,
}

impl Netdev {
    /// Looks again at what the device is made of, and at which counters it has.
    pub fn rescan(&mut self, netdevs: &Path, name: &str) {
        let mut known = std::mem::take(&mut self.members);
        for name in physical_devices(netdevs, name, MOST_LAYERS) {
            let folder = netdevs.join(&name);
            let held = known.iter().position(|member| member.folder == folder).map(|at| known.swap_remove(at));
            let mut member = held.unwrap_or_else(|| Member::open(folder, &name));
            member.ethtool.iter_mut().for_each(Ethtool::forget_names);
            self.members.push(member);
        }
    }

    /// A sum that lacked a member would look like a reset, so such a counter is left out.
    pub fn read(&mut self) -> CounterMap<u64> {
        let add = |sum: CounterMap<u64>, more: CounterMap<u64>| {
            sum.iter().filter_map(|(counter, value)| Some((counter, value.wrapping_add(*more.get(counter)?)))).collect()
        };
        self.members.iter_mut().map(Member::read).reduce(add).unwrap_or_default()
    }
}

impl Member {
    fn open(folder: PathBuf, name: &str) -> Member {
        let found = Counter::all().filter(|counter| counter.is_of_netdev()).filter_map(|counter| {
            let paths = [folder.join("statistics"), folder.clone()].map(|parent| parent.join(counter.name()));
            Some((counter, OpenFile::new(paths.into_iter().find(|path| path.exists())?)))
        });
        let ethtool = text(&folder.join("ifindex")).and_then(|index| Ethtool::open(name, index.parse().ok()?));
        Member { files: found.collect(), ethtool, backoff: Backoff::default(), folder }
    }

    fn read(&mut self) -> CounterMap<u64> {
        let mut values = CounterMap::default();
        if let Some(ethtool) = self.ethtool.as_mut().filter(|_| self.backoff.is_due()) {
            match ethtool.read() {
                Ok(read) => (values, self.backoff) = (read, Backoff::default()),
                Err(_) => self.backoff.failed(),
            }
        }
        for (counter, file) in &mut self.files {
            file.read(|text| text.parse().ok()).map(|value| values.insert(*counter, value));
        }
        let all = values.clone();
        let has = |name| Counter::named(name).is_some_and(|whole| all.get(whole).is_some());
        values.retain(|counter, _| !counter.spec().part_of.is_some_and(has));
        values
    }
}

fn physical_devices(netdevs: &Path, name: &str, layers: usize) -> Vec<String> {
    let entries = fs::read_dir(netdevs.join(name)).into_iter().flatten().flatten();
    let lower: Vec<String> =
        entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_prefix("lower_")?.to_owned())).collect();
    if lower.is_empty() || layers == 0 {
        return vec![name.to_owned()];
    }
    lower.iter().flat_map(|lower| physical_devices(netdevs, lower, layers - 1)).collect()
}

/// A RoCE port has a GID for each address of its network device, and of the VLANs on that.
pub fn subnets(gids: &[Ipv6Addr]) -> Vec<String> {
    let routable = gids.iter().filter(|gid| !gid.is_unicast_link_local());
    let addresses: Vec<IpAddr> = routable.map(Ipv6Addr::to_canonical).collect();
    let interfaces = if addresses.is_empty() { Vec::new() } else { if_addrs::get_if_addrs().unwrap_or_default() };
    let own = interfaces.iter().filter(|interface| addresses.contains(&interface.ip())).filter_map(|interface| {
        let prefix = match &interface.addr {
            if_addrs::IfAddr::V4(address) => address.prefixlen,
            if_addrs::IfAddr::V6(address) => address.prefixlen,
        };
        Some(IpNet::new(interface.ip(), prefix).ok()?.trunc().to_string())
    });
    own.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
