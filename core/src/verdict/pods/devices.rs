//! The physical RDMA device behind a pod's address or virtual function.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::model::{PodAddress, PodRun, PortInfo, short_name};
use crate::verdict::Case;

/// The pod that had this address: the job's own latest, or else another that its log names.
pub fn with_address<'a>(case: &Case<'a>, ip: IpAddr) -> Option<(&'a PodRun, &'a PodAddress)> {
    let mut pods = case.log.pods.iter().rev().chain(&case.log.peer_pods);
    pods.find_map(|run| Some((run, run.addresses.iter().find(|address| address.ip == ip)?)))
}

/// The addresses of the job's pods on a host.
pub fn addresses_on<'a>(case: &Case<'a>, host: &str) -> Vec<&'a PodAddress> {
    let host = short_name(host);
    case.log.pods.iter().filter(|run| short_name(&run.node) == host).flat_map(|run| &run.addresses).collect()
}

fn ports<'a>(case: &Case<'a>, host: &str) -> Vec<(&'a str, &'a PortInfo)> {
    let ports = case.seen.ports_of(host).map(|(_, port)| port);
    ports.filter_map(|port| Some((port.rdma_device(), &port.versions.last()?.info))).collect()
}

/// By what Multus says of its device, or else by its subnet, as with macvlan or ipvlan.
pub fn behind_address<'a>(case: &Case<'a>, host: &str, address: &PodAddress) -> Option<&'a str> {
    let ports = ports(case, host);
    let is_at = |info: &PortInfo, pci: &Option<String>| pci.is_some() && info.pci_address == *pci;
    let physical = |(device, info): &(&'a str, &'a PortInfo)| info.physical_device.as_deref().unwrap_or(device);
    let is_named = |(device, info): &&(&str, &PortInfo)| {
        is_at(info, &address.physical_pci_address)
            || is_at(info, &address.pci_address)
            || address.rdma_device.as_deref() == Some(device)
    };
    let has_subnet = |(_, info): &&(&str, &PortInfo)| {
        info.subnets.iter().any(|subnet| subnet.parse::<IpNet>().is_ok_and(|subnet| subnet.contains(&address.ip)))
    };
    ports.iter().find(is_named).map(physical).or_else(|| {
        let mut devices = ports.iter().filter(has_subnet).map(physical);
        devices.next().filter(|first| devices.all(|other| other == *first))
    })
}

/// The physical device, if `device` is a virtual function of the host.
pub fn behind_function<'a>(case: &Case<'a>, host: &str, device: &str) -> Option<&'a str> {
    let seen = ports(case, host)
        .into_iter()
        .filter(|(name, _)| *name == device)
        .find_map(|(_, info)| info.physical_device.as_deref());
    seen.or_else(|| {
        let address =
            addresses_on(case, host).into_iter().find(|address| address.rdma_device.as_deref() == Some(device))?;
        behind_address(case, host, address)
    })
}
