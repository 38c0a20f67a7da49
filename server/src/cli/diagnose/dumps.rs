//! Reads flight recorder dumps, on as many cores as there are.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use fabricwatch_core::flight_recorder::{self, Dumps, HEAD_BYTES, MAX_DUMP_BYTES};
use fabricwatch_core::model::Time;
use fabricwatch_core::text::decode;
use indicatif::ProgressBar;

/// Each thread holds one dump, so this bounds the memory too.
const MOST_THREADS: usize = 8;

/// A file that cannot be read is no dump, so that it is reported like any other.
pub fn is_dump(path: &Path) -> bool {
    let mut head = Vec::new();
    let text = File::open(path).and_then(|file| decode(file, MAX_DUMP_BYTES));
    text.and_then(|text| text.take(HEAD_BYTES as u64).read_to_end(&mut head)).is_ok() && flight_recorder::is_dump(&head)
}

/// Takes each file with the time that it was last written.
pub fn read(files: &[(&Path, Option<Time>)], progress: &ProgressBar, after_each: impl Fn() + Sync) -> Dumps {
    let (dumps, next) = (parking_lot::Mutex::new(Dumps::default()), AtomicUsize::new(0));
    let work = || {
        let mut buffer = Vec::new();
        while let Some((path, written)) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
            let name = path.display().to_string();
            let text = File::open(path).and_then(|file| decode(progress.wrap_read(file), MAX_DUMP_BYTES));
            let dump = text.map_err(|error: io::Error| error.to_string());
            let dump = dump.and_then(|text| flight_recorder::read(&name, *written, text, &mut buffer));
            dumps.lock().add(&name, dump);
            after_each();
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(files.len());
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    dumps.into_inner()
}
