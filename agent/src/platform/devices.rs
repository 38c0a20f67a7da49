//! Which RDMA devices to watch. Listing them touches no hardware.

use std::os::unix::fs::DirEntryExt;
use std::path::PathBuf;
use std::{fs, io};

use fabricwatch_core::model::SourceState;
use glob::Pattern;

#[derive(Clone, Default)]
pub struct Devices {
    pub sysfs: PathBuf,
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceId {
    pub name: String,
    /// Distinguishes a device from an earlier one with the same name.
    inode: u64,
}

impl Devices {
    pub fn folder(&self) -> PathBuf {
        self.sysfs.join("class/infiniband")
    }

    pub fn wants(&self, name: &str) -> bool {
        let matches = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }

    pub fn list(&self) -> io::Result<Vec<DeviceId>> {
        let entries = match fs::read_dir(self.folder()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut devices = Vec::new();
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if self.wants(&name) && !entry.file_type().is_ok_and(|kind| kind.is_file()) {
                devices.push(DeviceId { name, inode: entry.ino() });
            }
        }
        Ok(devices)
    }

    pub fn verbs_folder(&self) -> PathBuf {
        self.sysfs.join("class/infiniband_verbs")
    }

    /// The wanted devices that the host has and this network namespace does not show. Their verbs files show anywhere.
    pub fn in_containers(&self) -> Vec<String> {
        let files = fs::read_dir(self.verbs_folder()).into_iter().flatten().flatten();
        let names = files.filter_map(|file| self.behind_verbs_file(file.file_name().to_str()?));
        let mut hidden = Vec::from_iter(names.filter(|name| self.wants(name) && !self.folder().join(name).exists()));
        hidden.sort_unstable();
        hidden
    }

    /// The device that a file such as `uverbs0` opens.
    pub fn behind_verbs_file(&self, file: &str) -> Option<String> {
        Some(fs::read_to_string(self.verbs_folder().join(file).join("ibdev")).ok()?.trim().to_owned())
    }

    /// Whether the text names a device, by name or PCI address, and none that is watched.
    pub fn is_only_about_unwatched(&self, text: &str) -> bool {
        let names = fs::read_dir(self.folder()).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let is_named = |name: &String| {
            let function = fs::read_link(self.folder().join(name).join("device")).unwrap_or_default();
            text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
                || function.file_name().is_some_and(|address| text.contains(&*address.to_string_lossy()))
        };
        let named: Vec<_> = names.map(|name| name.to_string_lossy().into_owned()).filter(is_named).collect();
        !named.is_empty() && !named.iter().any(|name| self.wants(name))
    }

    /// The source's status when there is no device to watch.
    pub fn why_none(&self) -> (SourceState, String) {
        if self.include.is_empty() && self.exclude.is_empty() {
            (SourceState::Unsupported, "this host has no RDMA device".into())
        } else {
            (SourceState::Off, "no RDMA device passes --include and --exclude".into())
        }
    }
}
