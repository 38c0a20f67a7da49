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
    // These names are locked, so the cache now shows every namesake that another server has stored.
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
    Stream {
        received: Received::default(),
        clock_offset,
        newest: Time(0),
        doubted_offset: None,
        stored_as: None,
        wants_snapshot: false,
    }
}

/// Drops the batches that are already stored, and shifts the others' times to the server's clock.
pub(super) fn admit(stream: &mut Stream, upload: &mut Upload, arrived: Time) {
    revise_offset(stream, arrived - upload.sent, upload.sent);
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

/// A slow upload, or a server that froze, can only increase the measured offset. So an increase that they could explain
/// needs a wider margin, and a second sign: the next upload agrees, or the agent's clock has gone back.
fn revise_offset(stream: &mut Stream, measured: Millis, sent: Time) {
    let (increase, doubted) = (measured.saturating_sub(stream.clock_offset), stream.doubted_offset.take());
    if (-2 * SECOND..10 * SECOND).contains(&increase) {
        return;
    }
    let is_confirmed = doubted.is_some_and(|doubted| (measured - doubted).abs() < 2 * SECOND);
    let has_gone_back = sent + stream.clock_offset < stream.newest - 2 * SECOND;
    if (0..=LONGEST_UPLOAD).contains(&increase) && !is_confirmed && !has_gone_back {
        stream.doubted_offset = Some(measured);
    } else {
        stream.clock_offset = if measured.abs() < 2 * SECOND { 0 } else { measured };
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::wire::Batch;

    use super::*;

    #[test]
    fn slow_uploads_leave_batches_in_order_and_at_their_times() {
        let mut stream = Stream {
            received: Received::default(),
            clock_offset: 3 * SECOND,
            newest: Time(0),
            doubted_offset: None,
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
        assert_eq!(date(5, 110_000, 110_000, 123_000), 110_000, "a server that froze does not move a reading");
        assert_eq!(date(6, 124_000, 124_000, 124_100), 124_000);
        assert_eq!(date(7, 130_000, 130_000, 150_000), 130_000);
        assert_eq!(date(8, 135_000, 135_000, 155_000), 155_000, "two uploads agree that the clock is behind");
        assert_eq!(date(9, 120_000, 120_000, 160_000), 160_000, "a clock that steps back is corrected at once");
    }
}
