//! Finds where a job listens for RAS clients, so that the agent never talks to another program's port.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

const DEFAULT_PORT: u16 = 28028;
const MAX_ENVIRON_BYTES: u64 = 4 << 20;
/// `TCP_LISTEN`, as procfs prints it.
const LISTENING: &str = "0A";

/// The address on loopback, if every socket that listens on the job's port is held by one of `pids`. NCCL's processes
/// share the port, also with another job of their user, and the kernel would give the question to any of them.
pub fn of(procfs: &Path, pids: &[u32]) -> Option<SocketAddr> {
    let port = pids.iter().find_map(|pid| configured_port(procfs, *pid)).unwrap_or(DEFAULT_PORT);
    // The agent's own tables, since a job in a container may have another loopback.
    let tables = ["tcp", "tcp6"].into_iter().filter_map(|table| File::open(procfs.join("self/net").join(table)).ok());
    let rows = tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
    let listeners: Vec<_> = rows.filter_map(|row| listener(&row)).filter(|(at, _)| at.port() == port).collect();
    let held: BTreeSet<u64> =
        pids.iter().filter(|_| !listeners.is_empty()).flat_map(|pid| sockets(procfs, *pid)).collect();
    let local = |(at, _): &(SocketAddr, u64)| match at.ip() {
        ip if ip.is_loopback() => Some(*at),
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Some((Ipv4Addr::LOCALHOST, port).into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Some((Ipv6Addr::LOCALHOST, port).into()),
        _ => None,
    };
    listeners.iter().find_map(local).filter(|_| listeners.iter().all(|(_, inode)| held.contains(inode)))
}

fn configured_port(procfs: &Path, pid: u32) -> Option<u16> {
    let environ = File::open(procfs.join(format!("{pid}/environ"))).ok()?.take(MAX_ENVIRON_BYTES);
    let entry = BufReader::new(environ).split(0).map_while(Result::ok).find(|it| it.starts_with(b"NCCL_RAS_ADDR="))?;
    str::from_utf8(&entry).ok()?.rsplit_once(':')?.1.trim().parse().ok()
}

/// The address and inode of a row that listens. An address is printed as 32-bit words in the host's byte order.
fn listener(row: &str) -> Option<(SocketAddr, u64)> {
    let fields: Vec<&str> = row.split_whitespace().collect();
    let (address, port) = fields.get(1).filter(|_| fields.get(3) == Some(&LISTENING))?.split_once(':')?;
    let word = |at: usize| Some(u32::from_str_radix(address.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some((SocketAddr::new(ip.ok()?, u16::from_str_radix(port, 16).ok()?), fields.get(9)?.parse().ok()?))
}

fn sockets(procfs: &Path, pid: u32) -> impl Iterator<Item = u64> + use<> {
    let entries = fs::read_dir(procfs.join(format!("{pid}/fd"))).into_iter().flatten().flatten();
    entries.filter_map(|it| {
        fs::read_link(it.path()).ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    })
}
