//! One run of an agent: which batches are new, how far its clock is off, and which host it is.

use fabricwatch_core::model::{MINUTE, Millis, SECOND, Time};
use fabricwatch_core::telemetry::Machine;
use fabricwatch_core::telemetry::Namesakes;
use fabricwatch_core::wire::Upload;
use fabricwatch_store::Streams;
use fabricwatch_store::{Received, Stream};

use crate::state::Cache;

/// The largest error that a slow upload can cause in a measured clock offset.
const LONGEST_UPLOAD: Millis = MINUTE;

/// Chooses the name that each new stream is stored under, from the first upload that describes its machine.
pub(super) async fn name_streams(
    cache: &Cache,
    streams: &mut Streams,
    uploads: &[(Upload, Time)],
    now: Time,
) -> anyhow::Result<()> {
    let describing = uploads.iter().filter_map(|(upload, _)| {
        let machine = upload.batches.iter().find_map(|batch| Machine::described_by(batch, upload.simulated))?;
        Some(((upload.stream.clone(), upload.host.clone()), machine))
    });
    let unnamed: Vec<_> =
        describing.filter(|(key, _)| streams.get(key).is_some_and(|it| it.stored_as.is_none())).collect();
    if unnamed.is_empty() {
        return Ok(());
    }
    // Writers take turns, so the cache now shows every host that another server has stored.
    cache.catch_up().await?;
    let mut namesakes = Namesakes::of(unnamed.iter().map(|((_, host), _)| &**host), &cache.read().seen, now);
    for (key, machine) in unnamed {
        if let Some(stream) = streams.get_mut(&key) {
            stream.stored_as.get_or_insert_with(|| namesakes.admit(&key.1, machine));
        }
    }
    Ok(())
}

/// The initial state of the stream, if this upload is its first.
pub(super) fn first_of(upload: &Upload, arrived: Time) -> Stream {
    let measured = arrived - upload.sent;
    let clock_offset = if measured.abs() < 2 * SECOND { 0 } else { measured };
    Stream { received: Received::default(), clock_offset, newest: Time(0), stored_as: None, wants_snapshot: false }
}

/// Drops the batches that are already stored, and shifts the others' times to the server's clock.
pub(super) fn admit(stream: &mut Stream, upload: &mut Upload, arrived: Time) {
    stream.clock_offset = revised_offset(stream.clock_offset, arrived - upload.sent);
    upload.batches.retain_mut(|batch| {
        let is_newest = stream.received.highest() < Some(batch.seq);
        // A batch cannot be newer than its arrival. If it seems so, it is from an earlier boot with another clock.
        batch.shift(stream.clock_offset.min((arrived + 2 * SECOND) - batch.time));
        if is_newest {
            // Keep batches in order when the offset changes: agents send only changes, so one dated too early would be
            // lost.
            let behind = stream.newest - batch.time;
            if (1..=LONGEST_UPLOAD).contains(&behind) {
                batch.shift(behind + 1);
            }
            stream.newest = batch.time;
            let has_skipped = batch.seq - stream.received.highest().unwrap_or(0) > 1;
            stream.wants_snapshot = (stream.wants_snapshot || has_skipped) && batch.host.is_none();
        }
        stream.received.insert(batch.seq)
    });
    stream.received.mark_received_below(upload.oldest_seq);
}

/// Updates the clock offset. A slow upload can only increase the measured offset, so an increase needs a wider margin.
fn revised_offset(held: Millis, measured: Millis) -> Millis {
    match measured.saturating_sub(held) {
        difference if (-2 * SECOND..10 * SECOND).contains(&difference) => held,
        _ if measured.abs() < 2 * SECOND => 0,
        _ => measured,
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::wire::Batch;

    use super::*;

    #[test]
    fn a_slow_first_upload_leaves_batches_in_order() {
        let mut stream = Stream {
            received: Received::default(),
            clock_offset: 3 * SECOND,
            newest: Time(0),
            stored_as: None,
            wants_snapshot: false,
        };
        let mut date = |seq, read, sent, arrived| {
            let batches = vec![Batch { seq, time: Time(read), ..Batch::default() }];
            let (id, host, sent) = ("a".to_owned(), "n1".to_owned(), Time(sent));
            let mut upload = Upload { version: 1, stream: id, host, simulated: false, sent, oldest_seq: 0, batches };
            admit(&mut stream, &mut upload, Time(arrived));
            upload.batches[0].time.0
        };
        assert_eq!(date(1, 100_000, 100_000, 103_000), 103_000);
        assert_eq!(date(3, 101_000, 103_100, 103_200), 103_001);
        assert_eq!(date(4, 104_000, 104_000, 104_100), 104_000);
        assert_eq!(date(2, 100_500, 105_000, 105_100), 100_500, "a late batch keeps its own time");
    }
}
