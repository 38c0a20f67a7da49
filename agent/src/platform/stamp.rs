//! Tells with one system call that a file or folder has not changed.

use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

/// A file's times advance in ticks of the kernel's clock, so a change within one tick of the last may leave them as they are.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    device: (u32, u32),
    changed: Duration,
}

impl Stamp {
    /// `None` if there is no such file, or if it changed so recently that another change might not show.
    pub fn of(path: &Path) -> Option<Stamp> {
        // Without this flag, NFS answers from a cache that may be a minute old.
        let flags = AtFlags::STATX_FORCE_SYNC;
        let stat = statx(CWD, path, flags, StatxFlags::INO | StatxFlags::SIZE | StatxFlags::CTIME).ok()?;
        let changed = Duration::new(stat.stx_ctime.tv_sec.try_into().ok()?, stat.stx_ctime.tv_nsec);
        // A file server with whole seconds, such as Lustre, has a longer tick.
        let tick = if changed.subsec_nanos() == 0 { Duration::from_secs(1) + TICK } else { TICK };
        let is_settled = SystemTime::UNIX_EPOCH.elapsed().ok()?.saturating_sub(changed) > tick;
        let device = (stat.stx_dev_major, stat.stx_dev_minor);
        is_settled.then_some(Stamp { inode: stat.stx_ino, size: stat.stx_size, device, changed })
    }
}
