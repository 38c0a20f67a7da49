//! Moves a spool to another folder, which may be on another file system and may hold a spool already.
//!
//! Nothing is removed until all is on the new disk. A move that is cut short can leave a batch in both places, and the
//! server counts it once.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::checkpoint::Checkpoint;
use super::segment::Segment;
use super::{ID_FILE, lock, record};

#[derive(Debug)]
pub enum Relocation {
    NotNeeded,
    Done,
    /// The new folder cannot take the spool, which is whole in the old one.
    NotWritten(io::Error),
}

/// An error means that the old spool cannot be used either.
pub fn relocate(old: &Path, new: &Path) -> io::Result<Relocation> {
    if !old.try_exists()?
        || Segment::numbers_in(old)?.is_empty()
        || new.canonicalize().ok() == Some(old.canonicalize()?)
    {
        return Ok(Relocation::NotNeeded);
    }
    let _lock = lock(old)?;
    let (numbers, mut written) = (Segment::numbers_in(old)?, Vec::new());
    if let Err(error) = copy(old, &numbers, new, &mut written) {
        written.iter().for_each(|path| record::remove(path));
        return Ok(Relocation::NotWritten(error));
    }
    record::remove(&Checkpoint::path(old));
    numbers.iter().for_each(|number| record::remove(&Segment::path(old, *number)));
    record::remove(&old.join(ID_FILE));
    Ok(Relocation::Done)
}

fn copy(old: &Path, numbers: &[u64], new: &Path, written: &mut Vec<PathBuf>) -> io::Result<()> {
    let _lock = lock(new)?;
    let last_present = Segment::numbers_in(new)?.last().copied();
    // With two spools it is unknown which checkpoint is the later, and the earlier would report changes again.
    record::remove(&Checkpoint::path(new));
    let renumbered = |number| Segment::path(new, last_present.unwrap_or(0) + number);
    let mut files: Vec<_> = numbers.iter().map(|number| (Segment::path(old, *number), renumbered(*number))).collect();
    files.push((old.join(ID_FILE), new.join(ID_FILE)));
    files.extend(last_present.is_none().then(|| (Checkpoint::path(old), Checkpoint::path(new))));
    for (from, to) in files.into_iter().filter(|(from, _)| from.exists()) {
        record::replace(&to, &fs::read(from)?, true)?;
        written.push(to);
    }
    File::open(new)?.sync_all()
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::wire::Batch;
    use tempfile::TempDir;

    use super::*;
    use crate::spool::{Owner, Spool, States};

    fn open(dir: &Path) -> (Spool, bool) {
        let owner = Owner { host: "n01".into(), boot_id: Some("boot".into()) };
        let (spool, past) = Spool::open(dir, 1 << 20, owner).unwrap();
        (spool, past.is_some_and(|past| past.is_unbroken))
    }

    /// Leaves one undelivered batch, and returns its stream.
    fn run_in(dir: &Path) -> String {
        let (mut spool, _) = open(dir);
        spool.begin_segment(States::new());
        spool.append(Batch::default(), States::new);
        spool.stream
    }

    /// The streams that have something to deliver, and whether the counters have a baseline.
    fn held(dir: &Path) -> (Vec<String>, bool) {
        let (spool, has_baseline) = open(dir);
        let unsent = spool.segments.iter().filter(|segment| !segment.is_delivered());
        (unsent.map(|segment| segment.header.stream.clone()).collect(), has_baseline)
    }

    fn folders() -> (TempDir, PathBuf, PathBuf) {
        let root = TempDir::new().unwrap();
        let (old, new) = (root.path().join("old"), root.path().join("new"));
        (root, old, new)
    }

    #[test]
    fn a_spool_moves_once_with_its_baseline_and_its_id() {
        let (_root, old, new) = folders();
        assert!(matches!(relocate(&old, &new), Ok(Relocation::NotNeeded)) && !old.exists());
        let (streams, id) = (vec![run_in(&old), run_in(&old)], open(&old).0.id());
        assert!(matches!(relocate(&old, &old.join(".")), Ok(Relocation::NotNeeded)));
        assert!(matches!(relocate(&old, &new), Ok(Relocation::Done)));
        assert!(matches!(relocate(&old, &new), Ok(Relocation::NotNeeded)));
        assert_eq!(held(&new), (streams, true));
        assert_eq!(open(&new).0.id(), id);
    }

    #[test]
    fn two_spools_are_both_kept_and_neither_is_the_baseline() {
        let (_root, old, new) = folders();
        let streams = vec![run_in(&new), run_in(&old)];
        assert!(matches!(relocate(&old, &new), Ok(Relocation::Done)));
        assert_eq!(held(&new), (streams, false));
    }

    #[test]
    fn a_spool_that_cannot_move_stays_whole() {
        let (_root, old, new) = folders();
        let streams = vec![run_in(&old)];
        let in_use = open(&old);
        assert!(relocate(&old, &new).is_err());
        drop(in_use);
        // The segment is copied, and then the checkpoint cannot be.
        fs::create_dir_all(Checkpoint::path(&new)).unwrap();
        assert!(matches!(relocate(&old, &new), Ok(Relocation::NotWritten(_))));
        assert_eq!(held(&old), (streams, true));
        assert!(Segment::numbers_in(&new).unwrap().is_empty());
    }
}
