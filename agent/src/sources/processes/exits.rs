//! The kernel's process connector, which reports when and with what status each thread of the host ends.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use fabricwatch_core::model::Millis;
use rustix::event::{PollFd, PollFlags, poll};

use super::exit_tracker::{Notice, ThreadEvent};
use crate::clock::Clock;

const LISTEN: u32 = 1;
const ANSWER: u32 = 0;
const CORE_DUMP: u32 = 0x4000_0000;
const EXIT: u32 = 0x8000_0000;
/// Where `struct proc_event` begins, after `nlmsghdr` and `cn_msg`.
const EVENT: usize = 36;
/// Room for some thousands of threads that end at once.
const QUEUE_BYTES: libc::c_int = 4 << 20;

pub struct Exits(File);

impl Exits {
    pub fn subscribe() -> io::Result<Exits> {
        let mut socket = open_socket()?;
        socket.write_all(&request(&[LISTEN]))?;
        // The kernel answers within the write, unless the caller is in a container, which it ignores.
        let mut message = [0; 256];
        loop {
            match socket.read(&mut message) {
                Ok(length) if word(&message[..length], EVENT) == Some(ANSWER) => break,
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(io::Error::other("no answer")),
                Err(error) => return Err(error),
            }
        }
        if let Some(code @ 1..) = word(&message, EVENT + 16) {
            return Err(io::Error::from_raw_os_error(code as i32));
        }
        // Since Linux 6.6 this spares us the forks and execs. Older kernels ignore it.
        socket.write_all(&request(&[LISTEN, EXIT | CORE_DUMP]))?;
        Ok(Exits(socket))
    }

    pub fn next(&mut self, clock: Clock) -> io::Result<Notice> {
        let mut message = [0; 256];
        loop {
            match self.0.read(&mut message) {
                Ok(length) => match decode(&message[..length]) {
                    Some((pid, uptime, what)) => return Ok(Notice { pid, time: clock.at_uptime(uptime), what }),
                    None => continue,
                },
                // The next reading finds the processes whose notices were lost.
                Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => continue,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
            rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], None))?;
        }
    }
}

fn open_socket() -> io::Result<File> {
    let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: the call takes no pointer.
    let socket = match unsafe { libc::socket(libc::AF_NETLINK, kind, libc::NETLINK_CONNECTOR) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and ours alone.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    let (descriptor, size) = (socket.as_raw_fd(), QUEUE_BYTES);
    // SAFETY: zeroes are a valid address, and each pointer is to a local of the size given. Without privilege the queue
    // keeps its default size.
    let bound = unsafe {
        libc::setsockopt(descriptor, libc::SOL_SOCKET, libc::SO_RCVBUFFORCE, (&raw const size).cast(), 4);
        let mut address: libc::sockaddr_nl = std::mem::zeroed();
        (address.nl_family, address.nl_groups) = (libc::AF_NETLINK as u16, libc::CN_IDX_PROC);
        libc::bind(descriptor, (&raw const address).cast(), size_of_val(&address) as u32)
    };
    if bound == 0 { Ok(socket) } else { Err(io::Error::last_os_error()) }
}

/// An `nlmsghdr`, a `cn_msg` and the words.
fn request(words: &[u32]) -> Vec<u8> {
    let length = size_of_val(words);
    let mut message = vec![0; EVENT];
    message[..4].copy_from_slice(&((EVENT + length) as u32).to_ne_bytes());
    message[4..6].copy_from_slice(&(libc::NLMSG_DONE as u16).to_ne_bytes());
    message[16..20].copy_from_slice(&libc::CN_IDX_PROC.to_ne_bytes());
    message[20..24].copy_from_slice(&libc::CN_VAL_PROC.to_ne_bytes());
    message[32..34].copy_from_slice(&(length as u16).to_ne_bytes());
    message.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
    message
}

/// The process, the time on the monotonic clock, and what happened.
fn decode(message: &[u8]) -> Option<(u32, Millis, ThreadEvent)> {
    let nanos = u64::from_ne_bytes(*message.get(EVENT + 8..)?.first_chunk()?);
    let (thread, pid) = (word(message, EVENT + 16)?, word(message, EVENT + 20)?);
    let what = match word(message, EVENT)? {
        EXIT => ThreadEvent::ThreadEnded { is_main: thread == pid, status: word(message, EVENT + 24)? as i32 },
        CORE_DUMP => ThreadEvent::DumpsCore,
        _ => return None,
    };
    Some((pid, (nanos / 1_000_000) as Millis, what))
}

fn word(message: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*message.get(offset..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_notice_of_an_end_is_decoded() {
        let message = |what: u32| {
            let data = [41, 40, 9, 17].map(u32::to_ne_bytes);
            [&[0; EVENT][..], &what.to_ne_bytes(), &[0; 4], &2_500_000_000_u64.to_ne_bytes(), data.as_flattened()]
                .concat()
        };
        assert_eq!(decode(&message(EXIT)), Some((40, 2500, ThreadEvent::ThreadEnded { is_main: false, status: 9 })));
        assert_eq!(decode(&message(LISTEN)), None);
        assert!((0..EVENT + 28).all(|length| decode(&message(EXIT)[..length]).is_none()));
    }
}
