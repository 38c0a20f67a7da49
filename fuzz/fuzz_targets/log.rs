//! Job output, its excerpts, and the verdict on it.

#![no_main]

use std::sync::LazyLock;

use fabricwatch_core::links::Fabric;
use fabricwatch_core::logs::{self, LogFacts, Place, Progress, Reader};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::text::Chunks;
use fabricwatch_core::verdict;
use fabricwatch_fuzz::site;

/// The reader takes its text so much at a time.
const BATCH: usize = 64 << 10;
/// More than any message reaches back.
const BLANK_LINES: usize = 8;
const MAX_UNPACKED: usize = 1 << 20;

static FABRIC: LazyLock<Fabric> = LazyLock::new(|| site::small(&Observations::default()));

fabricwatch_fuzz::target!(check);

fn check(log: &[u8]) {
    let facts = read(log);
    serde_json::to_vec(&verdict::log::alone(&facts)).expect("it can be written");
    site::diagnose(&FABRIC, &Observations::default(), &Default::default(), &site::failed_job(), &facts);
    let cut = crc32fast::hash(log) as usize % (log.len() + 1);
    assert_eq!(after_padding(BATCH.saturating_sub(cut + BLANK_LINES), log), after_padding(0, log), "cut at {cut}");
    let pieces = logs::excerpts(log).pieces;
    let excerpts = pieces.iter().map(|piece| (piece.lines_before, &piece.text[..]));
    assert_eq!(read_parts(excerpts).errors, facts.errors, "from excerpts");
    follow(log, cut);
    let decoded: usize = Chunks::new(log, MAX_UNPACKED as u64).map(|chunk| chunk.len()).sum();
    // A byte of broken UTF-16 can become three.
    assert!(decoded <= 3 * MAX_UNPACKED.max(log.len()));
}

fn read(log: &[u8]) -> LogFacts {
    read_parts([(0, log)].into_iter())
}

fn read_parts<'a>(parts: impl Iterator<Item = (u64, &'a [u8])>) -> LogFacts {
    let mut reader = Reader::default();
    for (lines_before, text) in parts {
        reader.start(Place { file: String::new(), line: lines_before + 1 });
        reader.feed(text);
    }
    reader.finish()
}

fn after_padding(length: usize, log: &[u8]) -> LogFacts {
    read(&[&vec![b'.'; length][..], &[b'\n'; BLANK_LINES], log].concat())
}

/// As an agent does with a file that grows: each byte is sent at most once, in its place.
fn follow(log: &[u8], cut: usize) {
    let (mut progress, mut sent) = (Progress::default(), Vec::new());
    for end in [cut, log.len()] {
        let text = &log[progress.context as usize..end];
        assert!(progress.is_continued_by(text));
        let pieces = progress.advance(text).0;
        for piece in pieces.into_iter().chain(progress.tail(&log[progress.context as usize..end])) {
            let (before, rest) = log.split_at(piece.start as usize);
            assert!(rest.starts_with(&piece.text));
            assert_eq!(piece.lines_before as usize, before.iter().filter(|byte| **byte == b'\n').count());
            sent.push(piece.range());
        }
    }
    sent.sort_by_key(|range| range.start);
    assert!(sent.windows(2).all(|pair| pair[0].end <= pair[1].start));
}
