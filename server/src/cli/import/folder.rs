//! Chooses what to import of ibdiagnet's folder, in which several files give the same cabling.

use std::cmp::Reverse;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use fabricwatch_core::model::Time;
use fabricwatch_core::text::{decode, plain};
use fabricwatch_core::topology::formats::run_time;

/// The most detailed first.
const CABLING: [&str; 5] = ["db_csv", "ibnetdiscover", "lst", "net_dump", "net_dump_ext"];
const HEAD_BYTES: u64 = 64 << 10;

pub struct Chosen {
    pub cabling: PathBuf,
    /// The log of the same run.
    pub log: Option<PathBuf>,
}

pub fn choose(folder: &Path) -> anyhow::Result<Chosen> {
    let mut files = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<PathBuf>>>()?;
    files.retain(|path| path.is_file());
    files.sort();
    let ranked = |path: &PathBuf| {
        let rank = CABLING.iter().position(|it| ending(path) == *it)?;
        Some((Reverse(time_of(path)), rank, path.clone()))
    };
    let (Reverse(time), _, cabling) = files.iter().filter_map(ranked).min().with_context(|| {
        format!("this folder has none of ibdiagnet's topologies, whose names end in .{}", CABLING.join(", ."))
    })?;
    let log = files.into_iter().find(|path| ending(path) == "log" && time.is_some() && time_of(path) == time);
    Ok(Chosen { cabling, log })
}

fn ending(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit('.').next().unwrap_or_default().to_owned()
}

fn time_of(path: &Path) -> Option<Time> {
    let mut head = Vec::new();
    decode(File::open(path).ok()?, u64::MAX).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    run_time(&plain(&head))
}
