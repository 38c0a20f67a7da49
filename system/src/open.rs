//! Opens a path that a user controls.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fabricwatch_core::model::Time;
use rustix::fs::{CWD, Mode, OFlags, openat, readlinkat};
use rustix::io::Errno;

const MAX_LINKS: usize = 40;

/// A regular file, and how it stood when it was opened.
pub struct Opened {
    pub file: File,
    metadata: Metadata,
}

impl Opened {
    pub fn of(file: File) -> io::Result<Opened> {
        Ok(Opened { metadata: regular(file.metadata()?)?, file })
    }

    pub fn inode(&self) -> u64 {
        self.metadata.ino()
    }

    pub fn owner(&self) -> u32 {
        self.metadata.uid()
    }

    pub fn group(&self) -> u32 {
        self.metadata.gid()
    }

    pub fn length(&self) -> u64 {
        self.metadata.len()
    }

    pub fn modified(&self) -> Time {
        Time(self.metadata.mtime().saturating_mul(1000).saturating_add(self.metadata.mtime_nsec() / 1_000_000).max(0))
    }

    /// Not every file system knows.
    pub fn created(&self) -> Option<Time> {
        Some(jiff::Timestamp::try_from(self.metadata.created().ok()?).ok()?.into()).filter(|time| *time > Time(0))
    }

    /// Fewer if the file is shorter.
    pub fn bytes(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let (mut file, length) = (&self.file, range.end.saturating_sub(range.start));
        let mut bytes = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(range.start))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

fn regular(metadata: Metadata) -> io::Result<Metadata> {
    if metadata.is_file() { Ok(metadata) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Resolves the path a part at a time, so that nothing can be swapped between a check and its use, no device or pipe
/// is opened, and `/proc/self/fd` gives no way round a folder's permissions.
///
/// Unless the thread acts `as_its_user`, it may have more rights than whoever made the path. A link is then followed
/// only if the file's own owner made it, or an administrator.
pub fn open(path: &Path, as_its_user: bool) -> io::Result<Opened> {
    let reversed = |path: &Path| -> Vec<OsString> { path.iter().rev().map(OsStr::to_owned).collect() };
    let at = |folder: &File, name: &OsStr, flags: OFlags| {
        openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()).map(File::from)
    };
    let mut folder = File::from(openat(CWD, "/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
    let (mut parts, mut link_owners) = (reversed(path), Vec::new());
    while let Some(name) = parts.pop() {
        // Asking for a folder is what makes the automounter mount it.
        let entry = match at(&folder, &name, OFlags::PATH | OFlags::DIRECTORY) {
            Err(Errno::NOTDIR | Errno::LOOP) => at(&folder, &name, OFlags::PATH)?,
            entry => {
                folder = entry?;
                continue;
            }
        };
        let metadata = entry.metadata()?;
        if metadata.is_symlink() {
            link_owners.push(metadata.uid());
            if link_owners.len() > MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            parts.extend(reversed(Path::new(OsStr::from_bytes(readlinkat(&entry, "", Vec::new())?.as_bytes()))));
            continue;
        }
        if !parts.is_empty() {
            return Err(Errno::NOTDIR.into());
        }
        regular(metadata)?;
        let opened = Opened::of(at(&folder, &name, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?)?;
        if !as_its_user {
            check_links(&link_owners, opened.metadata.uid(), opened.metadata.nlink())?;
        }
        return Ok(opened);
    }
    Err(io::Error::other("it is not a regular file"))
}

pub fn check_links(link_owners: &[u32], owner: u32, names: u64) -> io::Result<()> {
    if link_owners.iter().any(|maker| ![0, owner].contains(maker)) {
        return Err(io::Error::other("it is reached by a link that its owner did not make"));
    }
    if names > 1 {
        return Err(io::Error::other("it has several hard links, and it is unknown who made them"));
    }
    Ok(())
}
