//! A network driver's own statistics, as `ethtool -S` prints them. Asking takes no privilege.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;

use fabricwatch_core::model::{Counter, CounterMap};

const GET_STRINGS: u32 = 0x1b;
const GET_STATS: u32 = 0x1d;
const STATS_SET: u32 = 1;
const NAME_BYTES: usize = 32;
/// The kernel writes as many entries as the driver has at that moment, whatever buffer size it is given. Pages that it
/// does not write to cost nothing.
const MAX_ENTRIES: usize = 1 << 18;

pub struct Ethtool {
    /// Any socket will do: it only names a network namespace.
    socket: UnixDatagram,
    name: CString,
    /// Where each counter is among the values, and how many those were.
    layout: Option<(Vec<(Counter, usize)>, usize)>,
}

impl Ethtool {
    /// `None` unless our network namespace has that name under that index: sysfs may be another host's, or a copy.
    pub fn open(name: &str, index: u32) -> Option<Ethtool> {
        let name = CString::new(name).ok().filter(|name| name.count_bytes() < libc::IFNAMSIZ)?;
        // SAFETY: the name ends in a NUL.
        let is_ours = index != 0 && unsafe { libc::if_nametoindex(name.as_ptr()) } == index;
        Some(Ethtool { socket: UnixDatagram::unbound().ok().filter(|_| is_ours)?, name, layout: None })
    }

    pub fn read(&mut self) -> io::Result<CounterMap<u64>> {
        let values = self.ask(&[GET_STATS, 0], size_of::<u64>())?;
        let count = values.len() / size_of::<u64>();
        if self.layout.as_ref().is_none_or(|layout| layout.1 != count) {
            let names = self.ask(&[GET_STRINGS, STATS_SET, 0], NAME_BYTES)?;
            self.layout = Some((positions(&names), names.len() / NAME_BYTES));
        }
        match &self.layout {
            Some((positions, names)) if *names == count => Ok(pick(positions, &values)),
            _ => Err(io::Error::other("the driver changed its statistics during the read")),
        }
    }

    /// Names can move while their number stays, as when PFC goes to another priority.
    pub fn forget_names(&mut self) {
        self.layout = None;
    }

    /// Sends a header whose last field the kernel sets to the number of entries, and returns those entries.
    fn ask(&self, header: &[u32], entry_bytes: usize) -> io::Result<Vec<u8>> {
        let header: Vec<u8> = header.iter().flat_map(|field| field.to_ne_bytes()).collect();
        let mut pages = Pages::new(header.len() + MAX_ENTRIES * entry_bytes)?;
        let buffer = pages.bytes();
        buffer[..header.len()].copy_from_slice(&header);
        let ifr_name = std::array::from_fn(|at| self.name.as_bytes().get(at).map_or(0, |byte| *byte as libc::c_char));
        let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_data: buffer.as_mut_ptr().cast() };
        let mut request = libc::ifreq { ifr_name, ifr_ifru };
        // SAFETY: the request and its buffer outlive the call, and the buffer has room for far more than a driver has.
        if unsafe { libc::ioctl(self.socket.as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request) } < 0 {
            return Err(io::Error::last_os_error());
        }
        let (header, entries) = buffer.split_at(header.len());
        let count = header.last_chunk().map_or(0, |count| u32::from_ne_bytes(*count) as usize);
        Ok(entries[..count.min(MAX_ENTRIES) * entry_bytes].to_vec())
    }
}

/// Zeroed memory straight from the kernel. The allocator might touch all of it, and keep it.
struct Pages {
    start: *mut libc::c_void,
    length: usize,
}

impl Pages {
    fn new(length: usize) -> io::Result<Pages> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), length, access, kind, -1, 0) };
        if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Pages { start, length }) }
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours alone, and lives as long as the borrow.
        unsafe { std::slice::from_raw_parts_mut(self.start.cast(), self.length) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        unsafe { libc::munmap(self.start, self.length) };
    }
}

/// Some drivers pad a name with spaces, and one that fills its slot has no NUL.
fn positions(names: &[u8]) -> Vec<(Counter, usize)> {
    let known = |(at, slot): (usize, &[u8])| {
        let name = str::from_utf8(slot.split(|byte| *byte == 0).next()?).ok()?;
        Some((Counter::named(name.trim()).filter(|counter| counter.is_of_netdev())?, at))
    };
    names.chunks(NAME_BYTES).enumerate().filter_map(known).collect()
}

fn pick(positions: &[(Counter, usize)], values: &[u8]) -> CounterMap<u64> {
    let (values, _) = values.as_chunks();
    positions.iter().filter_map(|(counter, at)| Some((*counter, u64::from_ne_bytes(*values.get(*at)?)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_network_devices_rows_are_picked() {
        let names = ["rx_bytes", "rx_crc_errors_phy ", "rx0_packets", "tx_prio3_pause_duration", "rx_discards_phy"];
        let names: Vec<u8> = names.iter().flat_map(|name| format!("{name:\0<32}").into_bytes()).collect();
        let values: Vec<u8> = [1_u64, 2, 3, 4].iter().flat_map(|value| value.to_ne_bytes()).collect();
        let picked = serde_json::to_string(&pick(&positions(&names), &values)).unwrap();
        assert_eq!(picked, r#"{"rx_crc_errors_phy":2,"tx_prio3_pause_duration":4}"#);
    }

    #[test]
    fn a_device_of_another_namespace_is_not_asked_and_one_without_statistics_gives_none() {
        assert!(Ethtool::open("lo", 77).is_none());
        assert!(Ethtool::open("lo", 1).unwrap().read().unwrap_or_default().is_empty());
    }
}
