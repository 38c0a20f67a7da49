//! The journal's entries, and how they are stored.
//!
//! A commit is a run of frames. Nearly every entry holds only changes of counters, and is written as numbers. The others
//! are JSON in zstd, which is all that schema 8 had.

use anyhow::Context;
use fabricwatch_core::alerts::LoggedErrors;
use fabricwatch_core::model::{Change, Counter, CounterMap, Time};
use fabricwatch_core::wire::{Batch, PortReading};
use postcard::de_flavors::Slice;
use serde::{Deserialize, Serialize};

use crate::{Result, pack, unpack};

/// The first byte of a frame of numbers. A zstd frame starts with 0x28.
const NUMBERS: u8 = 1;

/// One change in the journal.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Readings {
        host: String,
        simulated: bool,
        #[serde(default)]
        holds: Holds,
        batches: Vec<Batch>,
    },
    /// Recent QP errors in a job's log.
    LogErrors {
        job: String,
        simulated: bool,
        errors: Vec<LoggedErrors>,
    },
    Recabled,
    /// An admin changed what is retired, or the baseline.
    ExpectationsChanged,
    /// Closes a generation, at the same place for every server.
    Sealed,
    Checkpointed {
        position: i64,
    },
    CableFindingsChanged,
    /// A link failed a test, or passed one after that.
    FailedTestsChanged,
}

/// How much of its batches an entry holds. These are stored by position too, so add new ones only at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    #[default]
    All,
    /// Their traffic and gauges went to the series store.
    Sparse,
    /// Several readings as one, only for the counters' latest values and bit error rates.
    Summary,
}

fn is_numbers(entry: &Entry) -> bool {
    matches!(entry, Entry::Readings { batches, .. } if batches.iter().all(Batch::has_only_changes))
}

pub(crate) fn encode(entries: &[Entry], out: &mut Vec<u8>) -> Result<()> {
    for frame in entries.chunk_by(|one, next| is_numbers(one) == is_numbers(next)) {
        match is_numbers(&frame[0]) {
            true => encode_numbers(frame, out)?,
            false => out.extend(pack(&frame)?),
        }
    }
    Ok(())
}

fn put(value: impl Serialize, out: &mut Vec<u8>) -> Result<()> {
    *out = postcard::to_extend(&value, std::mem::take(out))?;
    Ok(())
}

/// A counter is written as its place among those of the frame. Its name follows its first use, since the table's order
/// changes between releases.
fn encode_numbers(entries: &[Entry], out: &mut Vec<u8>) -> Result<()> {
    let (mut places, millis) = (CounterMap::default(), |time: Option<Time>| time.map(|time| time.0));
    put((NUMBERS, entries.len()), out)?;
    for entry in entries {
        let Entry::Readings { host, simulated, holds, batches } = entry else { unreachable!("chosen by is_numbers") };
        put((host, simulated, holds, batches.len()), out)?;
        for batch in batches {
            put((batch.seq, batch.time.0, millis(batch.since), batch.ports.len()), out)?;
            for reading in &batch.ports {
                put((&reading.device, reading.port, millis(reading.since), reading.changes.len()), out)?;
                for (counter, Change(from, to)) in reading.changes.iter() {
                    let place: usize = places.get(counter).copied().unwrap_or(places.len());
                    put((place, from, to.wrapping_sub(*from)), out)?;
                    if place == places.len() {
                        places.insert(counter, place);
                        put(counter.name(), out)?;
                    }
                }
            }
        }
    }
    Ok(())
}

pub(crate) fn decode(mut stored: &[u8]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    while let Some((first, rest)) = stored.split_first() {
        if *first == NUMBERS {
            let mut frame = Numbers { bytes: postcard::Deserializer::from_bytes(rest), counters: Vec::new() };
            entries.extend(frame.list(Numbers::entry)?);
            stored = frame.bytes.finalize()?;
        } else {
            let length = zstd::zstd_safe::find_frame_compressed_size(stored).ok().context("the journal is corrupt")?;
            entries.extend(unpack::<Vec<Entry>>(&stored[..length])?);
            stored = &stored[length..];
        }
    }
    Ok(entries)
}

struct Numbers<'a> {
    bytes: postcard::Deserializer<'a, Slice<'a>>,
    /// `None` for one that this release does not know.
    counters: Vec<Option<Counter>>,
}

impl<'a> Numbers<'a> {
    fn next<T: Deserialize<'a>>(&mut self) -> Result<T> {
        Ok(T::deserialize(&mut self.bytes)?)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.next::<usize>()?).map(|_| item(self)).collect()
    }

    fn entry(&mut self) -> Result<Entry> {
        let (host, simulated, holds) = self.next()?;
        Ok(Entry::Readings { host, simulated, holds, batches: self.list(Numbers::batch)? })
    }

    fn batch(&mut self) -> Result<Batch> {
        let (seq, time, since): (_, _, Option<i64>) = self.next()?;
        Ok(Batch {
            seq,
            time: Time(time),
            since: since.map(Time),
            ports: self.list(Numbers::reading)?,
            ..Batch::default()
        })
    }

    fn reading(&mut self) -> Result<PortReading> {
        let (device, port, since): (_, _, Option<i64>) = self.next()?;
        let changes = self.list(Numbers::change)?.into_iter().flatten().collect();
        Ok(PortReading { device, port, since: since.map(Time), changes, snapshot: None })
    }

    fn change(&mut self) -> Result<Option<(Counter, Change)>> {
        let (place, from, rise): (usize, u64, u64) = self.next()?;
        if place == self.counters.len() {
            let name = self.next()?;
            self.counters.push(Counter::named(name));
        }
        let counter = self.counters.get(place).context("the journal is corrupt")?;
        Ok(counter.map(|counter| (counter, Change(from, from.wrapping_add(rise)))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_of_both_kinds_come_back_in_order() {
        let readings = |names: [&str; 2], thinned| {
            let changes =
                names.map(|name| Counter::named(name).unwrap()).into_iter().zip([Change(u64::MAX, 3), Change(5, 9)]);
            let port = PortReading {
                device: "mlx5_0".into(),
                port: 2,
                since: Some(Time(4)),
                changes: changes.collect(),
                snapshot: None,
            };
            let batches = vec![Batch { seq: 7, time: Time(9), ports: vec![port], thinned, ..Batch::default() }];
            Entry::Readings { host: "n1".into(), simulated: true, holds: Holds::Sparse, batches }
        };
        let (first, second) = (["port_xmit_data", "symbol_error"], ["port_rcv_data", "symbol_error"]);
        let entries = [
            readings(first, false),
            readings(second, false),
            Entry::Sealed,
            readings(first, true),
            readings(second, false),
        ];
        let mut stored = Vec::new();
        encode(&entries, &mut stored).unwrap();
        assert_eq!(decode(&stored).unwrap(), entries);
    }
}
