//! Asks the kernel for a part of a module's memory, as `ethtool -m` does. It takes `CAP_NET_ADMIN`.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with};

// From linux/netlink.h, genetlink.h and ethtool_netlink.h.
const ERROR: u16 = 2;
const REQUEST: u16 = 1;
const NESTED: u16 = 0x8000;
const CONTROL: u16 = 0x10;
const GET_FAMILY: u8 = 3;
const MODULE_EEPROM_GET: u8 = 31;
const HEADER_BYTES: usize = 20;
const I2C_ADDRESS: u8 = 0x50;

pub struct ModulePages {
    socket: OwnedFd,
    family: u16,
    /// Names the device by index and by name. The kernel refuses if they differ, as with another host's sysfs.
    device: Vec<u8>,
}

impl ModulePages {
    pub fn open(name: &str, index: u32) -> io::Result<ModulePages> {
        let socket =
            socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, Some(netlink::GENERIC))?;
        set_socket_timeout(&socket, Timeout::Recv, Some(Duration::from_secs(30)))?;
        let family = ask(&socket, CONTROL, GET_FAMILY, &attribute(2, b"ethtool\0"), 1)?;
        let family = u16::from_ne_bytes(*family.first_chunk().ok_or(io::ErrorKind::InvalidData)?);
        let device = [attribute(1, &index.to_ne_bytes()), attribute(2, format!("{name}\0").as_bytes())].concat();
        Ok(ModulePages { socket, family, device: attribute(1 | NESTED, &device) })
    }

    pub fn read(&self, page: u8, offset: u8, length: u8) -> io::Result<Vec<u8>> {
        let [offset, length] =
            [(2, offset), (3, length)].map(|(kind, value)| attribute(kind, &u32::from(value).to_ne_bytes()));
        let request = [self.device.clone(), offset, length, attribute(4, &[page]), attribute(6, &[I2C_ADDRESS])];
        ask(&self.socket, self.family, MODULE_EEPROM_GET, &request.concat(), 7)
    }
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [&(4 + value.len() as u16).to_ne_bytes()[..], &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

/// Returns the attribute `wanted` of the answer.
fn ask(socket: &OwnedFd, family: u16, command: u8, attributes: &[u8], wanted: u16) -> io::Result<Vec<u8>> {
    let length = ((HEADER_BYTES + attributes.len()) as u32).to_ne_bytes();
    let request =
        [&length[..], &family.to_ne_bytes(), &REQUEST.to_ne_bytes(), &[0; 8], &[command, 1, 0, 0], attributes];
    send(socket, &request.concat(), SendFlags::empty())?;
    let mut answer = vec![0; 8192];
    let (length, _) = recv(socket, &mut answer[..], RecvFlags::empty())?;
    value_in(&answer[..length], wanted).unwrap_or(Err(io::ErrorKind::InvalidData.into()))
}

fn value_in(answer: &[u8], wanted: u16) -> Option<io::Result<Vec<u8>>> {
    let word = |at: usize| Some(u16::from_ne_bytes(*answer.get(at..)?.first_chunk()?));
    if word(4)? == ERROR {
        return Some(Err(io::Error::from_raw_os_error(-i32::from_ne_bytes(*answer.get(16..)?.first_chunk()?))));
    }
    let mut starts =
        std::iter::successors(Some(HEADER_BYTES), |at| Some(at + usize::from(word(*at)?).max(4).next_multiple_of(4)));
    let at = starts.find(|at| word(at + 2) == Some(wanted))?;
    Some(Ok(answer.get(at + 4..at + usize::from(word(at)?))?.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_understands_the_question_and_loopback_has_no_module() {
        let refusal = |name| ModulePages::open(name, 1).unwrap().read(0, 128, 128).unwrap_err().raw_os_error().unwrap();
        if refusal("lo") == libc::EPERM {
            return eprintln!("skipped: this takes CAP_NET_ADMIN");
        }
        assert_eq!([refusal("lo"), refusal("another")], [libc::EOPNOTSUPP, libc::ENODEV]);
    }

    #[test]
    fn the_data_are_found_behind_other_attributes_and_a_cut_answer_has_none() {
        let answer =
            [vec![0; HEADER_BYTES], attribute(1 | NESTED, &attribute(2, b"eth0\0")), attribute(7, &[0x19, 0x50, 0])]
                .concat();
        assert_eq!(value_in(&answer, 7).unwrap().unwrap(), [0x19, 0x50, 0]);
        assert!((0..answer.len() - 1).all(|length| value_in(&answer[..length], 7).is_none()));
    }
}
