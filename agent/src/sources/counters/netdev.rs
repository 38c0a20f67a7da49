//! The counters of the network device behind a RoCE port, which alone sees the wire: CRC and FEC errors, and pauses.

use std::net::{IpAddr, Ipv6Addr};
use std::path::{Path, PathBuf};

use fabricwatch_core::model::{Counter, CounterMap};
use ipnet::IpNet;

use super::ethtool::Ethtool;
use super::file::OpenFile;
use crate::platform::sysfs::text;
use crate::sources::backoff::Backoff;

/// One physical network device.
pub struct Netdev {
    pub name: String,
    pub folder: PathBuf,
    /// A member of a bond takes the bond's address, and LLDP gives its own.
    pub mac: Option<String>,
    files: Vec<(Counter, OpenFile)>,
    ethtool: Option<Ethtool>,
    backoff: Backoff,
}

impl Netdev {
    pub fn open(netdevs: &Path, name: String) -> Netdev {
        let folder = netdevs.join(&name);
        let found = Counter::all().filter(|counter| counter.is_of_netdev()).filter_map(|counter| {
            let paths = [folder.join("statistics"), folder.clone()].map(|parent| parent.join(counter.name()));
            Some((counter, OpenFile::new(paths.into_iter().find(|path| path.exists())?)))
        });
        let ethtool = text(&folder.join("ifindex")).and_then(|index| Ethtool::open(&name, index.parse().ok()?));
        let mac = text(&folder.join("bonding_slave/perm_hwaddr")).or_else(|| text(&folder.join("address")));
        Netdev { files: found.collect(), mac, ethtool, backoff: Backoff::default(), folder, name }
    }

    pub fn forget_names(&mut self) {
        self.ethtool.iter_mut().for_each(Ethtool::forget_names);
    }

    pub fn read(&mut self) -> CounterMap<u64> {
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

/// The IPoIB device on an adapter's port. Its children for other partitions have the same statistics.
pub fn ipoib_device(adapter: &Path, port: u32) -> Option<String> {
    const INFINIBAND: &str = "32";
    let devices = std::fs::read_dir(adapter.join("device/net")).ok()?.flatten().filter(|device| {
        let value = |file| text(&device.path().join(file));
        value("type").as_deref() == Some(INFINIBAND)
            && value("dev_port").and_then(|it| it.parse().ok()) == port.checked_sub(1)
    });
    devices.filter_map(|device| device.file_name().into_string().ok()).min_by_key(|name| (name.len(), name.clone()))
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
