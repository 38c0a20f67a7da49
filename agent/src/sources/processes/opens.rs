//! Learns at once, through fanotify, which process opens a device. The opener is never made to wait.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The size of `fanotify_event_metadata`, which a record with a file's handle and name follows.
const METADATA: usize = 24;
/// In that record, after its header and the file system's id.
const HANDLE: usize = METADATA + 12;

pub struct Opens(File);

impl Opens {
    /// Events carry the file's name. In fanotify's older mode the kernel would open the device for us, which it must
    /// not.
    pub fn new() -> io::Result<Opens> {
        let flags = libc::FAN_CLASS_NOTIF | libc::FAN_CLOEXEC | libc::FAN_REPORT_DFID_NAME | libc::FAN_UNLIMITED_MARKS;
        // SAFETY: the call takes no pointer. Unlimited marks are asked for only to be refused without privilege, since
        // the kernel would then withhold the PIDs.
        match unsafe { libc::fanotify_init(flags, libc::O_RDONLY as u32) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, and ours alone.
            descriptor => Ok(Opens(unsafe { File::from_raw_fd(descriptor) })),
        }
    }

    /// Covers files that appear later. The folder goes with the last device, so it must be watched anew.
    pub fn watch(&self, folder: &Path) -> io::Result<()> {
        let (path, events) = (CString::new(folder.as_os_str().as_bytes())?, libc::FAN_OPEN | libc::FAN_EVENT_ON_CHILD);
        // SAFETY: the path is a C string that outlives the call.
        match unsafe {
            libc::fanotify_mark(self.0.as_raw_fd(), libc::FAN_MARK_ADD, events, libc::AT_FDCWD, path.as_ptr())
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Waits for opens of verbs files, and gives the PID and the file's name of each.
    pub fn next(&self) -> io::Result<Vec<(u32, String)>> {
        let mut events = [0; 4096];
        loop {
            match (&self.0).read(&mut events) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                length => return Ok(decode(&events[..length?])),
            }
        }
    }
}

fn decode(mut events: &[u8]) -> Vec<(u32, String)> {
    let word = |event: &[u8], offset: usize| Some(u32::from_ne_bytes(*event.get(offset..)?.first_chunk()?));
    let open = |event: &[u8]| {
        let name = event.get(HANDLE + 8 + word(event, HANDLE)? as usize..)?;
        let name = CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?;
        let pid = word(event, METADATA - 4).filter(|pid| *pid != 0 && name.starts_with("uverbs"))?;
        Some((pid, name.to_owned()))
    };
    let mut opens = Vec::new();
    while let Some(event) = word(events, 0).and_then(|length| events.split_off(..METADATA.max(length as usize))) {
        opens.extend(open(event));
    }
    opens
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(pid: u32, name: &str) -> Vec<u8> {
        let length = (HANDLE + 8 + 12 + name.len() + 1) as u32;
        let words = [length, 0, 0, 0, 0, pid, 0, 0, 0, 12, 1, 0, 0, 0].map(u32::to_ne_bytes);
        [words.as_flattened(), name.as_bytes(), &[0]].concat()
    }

    #[test]
    fn whole_events_of_verbs_files_are_decoded() {
        let events = [event(40, "rdma_cm"), event(41, "uverbs12"), event(0, "uverbs0"), event(42, "uverbs0")].concat();
        assert_eq!(decode(&events), [(41, "uverbs12".to_owned()), (42, "uverbs0".to_owned())]);
        assert_eq!(decode(&events[..events.len() - 1]).len(), 1);
    }
}
