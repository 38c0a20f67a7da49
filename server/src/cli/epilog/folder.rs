//! The private folder in which jobs wait, a file for each.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::job::EndedJob;
use crate::cli::output::complain;

#[derive(Clone, Copy)]
pub struct Limits {
    pub jobs: usize,
    pub bytes: u64,
}

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    limits: Limits,
}

impl Folder {
    /// Opens the folder, which must be private: its files hold users' output, and paths that root will open.
    pub fn open(path: &Path, limits: Limits) -> anyhow::Result<Folder> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let (path, own) = (path.canonicalize()?, rustix::process::geteuid().as_raw());
        let metadata = path.metadata()?;
        ensure!(metadata.uid() == own && metadata.mode() & 0o077 == 0, "it must be this user's, with the mode 700");
        Ok(Folder { path, limits })
    }

    /// Locks the folder. `None` if another process holds the lock.
    pub fn lock(&self) -> anyhow::Result<Option<File>> {
        let folder = File::open(&self.path)?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(folder)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// The waiting jobs' file names, oldest first.
    pub fn names(&self) -> anyhow::Result<Vec<String>> {
        Ok(self.files()?.into_iter().filter(|name| name.ends_with(".json")).collect())
    }

    fn files(&self) -> anyhow::Result<Vec<String>> {
        let entries = fs::read_dir(&self.path)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<String> = entries.filter(|name| name.starts_with("job-")).collect();
        names.sort();
        Ok(names)
    }

    /// `None` if the job has been delivered meanwhile. A corrupt file is deleted.
    pub fn load(&self, name: &str) -> anyhow::Result<Option<EndedJob>> {
        let path = self.path.join(name);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let job = serde_json::from_slice(&bytes).inspect_err(|_| _ = fs::remove_file(&path));
        job.with_context(|| format!("{} was corrupt, and has been deleted", path.display()))
    }

    /// Saves the job, and deletes the oldest jobs if the folder exceeds its limits.
    pub fn save(&self, job: &EndedJob) -> anyhow::Result<()> {
        let (name, bytes) = (name_of(job), serde_json::to_vec(job)?);
        let (mut count, mut size) = (1, bytes.len() as u64);
        for other in self.files()?.iter().rev().filter(|other| **other != name) {
            let path = self.path.join(other);
            (count, size) = (count + 1, size + path.metadata().map_or(0, |metadata| metadata.len()));
            if (count > self.limits.jobs || size > self.limits.bytes) && fs::remove_file(&path).is_ok() {
                complain(&format!("too many jobs wait, so {} is deleted", path.display()));
            }
        }
        let draft = self.path.join(format!("{name}.{}", std::process::id()));
        let written = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft);
        let written = written.and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_all()));
        Ok(written
            .and_then(|()| fs::rename(&draft, self.path.join(name)))
            .inspect_err(|_| _ = fs::remove_file(&draft))?)
    }

    pub fn remove(&self, job: &EndedJob) {
        _ = fs::remove_file(self.path.join(name_of(job)));
    }
}

fn name_of(job: &EndedJob) -> String {
    format!("job-{:015}-{}.json", job.noticed.0, job.id)
}
