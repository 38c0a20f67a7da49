//! What the agent says of its host.

use std::fs;
use std::net::IpAddr;

use fabricwatch_core::model::{HostInfo, Millis};

use crate::settings::Settings;

pub fn describe(settings: &Settings) -> HostInfo {
    let boot_id = fs::read_to_string(settings.procfs.join("sys/kernel/random/boot_id"));
    HostInfo {
        boot_id: boot_id.ok().map(|id| id.trim().to_owned()),
        kernel: Some(rustix::system::uname().release().to_string_lossy().into_owned()),
        agent_version: env!("CARGO_PKG_VERSION").into(),
        interval_ms: settings.interval.as_millis() as Millis,
        sweeps: settings.sweeps,
        ..HostInfo::default()
    }
}

pub fn addresses() -> std::io::Result<Vec<IpAddr>> {
    let interfaces = if_addrs::get_if_addrs()?;
    let mut addresses: Vec<_> = interfaces.iter().map(|each| each.ip()).filter(|ip| !ip.is_loopback()).collect();
    addresses.sort_unstable();
    addresses.dedup();
    Ok(addresses)
}
