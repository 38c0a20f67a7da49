//! A spool's checkpoint (the first line) and a segment (the rest). A line that begins with `{` gets a true checksum,
//! which no mutation would find; any other is damage.

#![no_main]

use std::fs;

use fabricwatch_agent::spool::{Owner, Spool, States};
use fabricwatch_core::wire::Batch;
use serde_json::value::RawValue;

const LEAST_LIMIT: u64 = 64 << 10;

fabricwatch_fuzz::target!(check);

fn sealed(line: &[u8]) -> Vec<u8> {
    match line.strip_suffix(b"\n") {
        Some(json @ [b'{', ..]) => [format!("{:08x} ", crc32fast::hash(json)).as_bytes(), line].concat(),
        _ => line.to_vec(),
    }
}

fn sound_json(line: &[u8]) -> Option<String> {
    let json = str::from_utf8(line).ok()?.strip_suffix('\n').filter(|json| json.starts_with('{'))?;
    Some(serde_json::from_str::<&RawValue>(json).ok()?.get().to_owned())
}

fn check(bytes: &[u8]) {
    let lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
    let Some((checkpoint, segment)) = lines.split_first() else { return };
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("checkpoint"), sealed(checkpoint)).unwrap();
    let content: Vec<u8> = segment.iter().flat_map(|line| sealed(line)).collect();
    fs::write(dir.path().join("000000000001.batches"), content).unwrap();
    let owner = Owner { host: "n3".into(), boot_id: Some("boot-of-n3".into()) };
    let mut spool = match Spool::open(dir.path(), LEAST_LIMIT, owner) {
        Ok((spool, _)) => spool,
        Err(error) => return assert!(error.to_string().contains("a newer agent"), "{error}"),
    };
    spool.begin_segment(States::default());
    let old = deliver(&mut spool);
    spool.append(Batch::default(), States::default);
    let next: Batch = serde_json::from_str(&deliver(&mut spool)[0]).expect("the next batch can be read");
    let written = segment.get(1..).unwrap_or_default();
    let sound: Vec<String> = written.iter().filter_map(|line| sound_json(line)).collect();
    let is_whole = old.len() == written.len();
    assert!(old.is_empty() || old == sound, "each sound batch is sent once");
    assert!(is_whole || !next.losses.is_empty(), "what is lost is told");
}

fn deliver(spool: &mut Spool) -> Vec<String> {
    let mut sent = Vec::new();
    while let Some(parcel) = spool.next_upload(true).unwrap() {
        parcel.now();
        sent.extend(parcel.batches.iter().map(|batch| batch.get().to_owned()));
        spool.delivered(parcel, Vec::new());
    }
    sent
}
