//! Flight recorder dumps as pickles and as JSON, NCCL's RAS reports, and the verdict on them.

#![no_main]

use fabricwatch_core::collectives::ras::{self, TextReader};
use fabricwatch_core::flight_recorder::{self, Dumps};
use fabricwatch_core::logs::LogFacts;
use fabricwatch_core::{verdict, wire};
use fabricwatch_fuzz::assert_survives_json;

/// Parts the dumps of one input.
const NEXT_RANK: u8 = 0xf7;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut dumps = Dumps::default();
    // Each part stands for two ranks, so that there is always something to line up.
    for (rank, bytes) in data.split(|byte| *byte == NEXT_RANK).take(4).flat_map(|part| [part, part]).enumerate().skip(1)
    {
        let name = format!("trace_{}", rank - 1);
        flight_recorder::is_dump(bytes);
        dumps.add(&name, flight_recorder::read(&name, None, bytes, &mut Vec::new()));
    }
    let mut text = TextReader::default();
    String::from_utf8_lossy(data).lines().for_each(|line| text.read(line));
    let reports = ras::read_json(data).into_iter().chain([text.finish()]);
    let line_ups = Vec::from_iter(reports.filter_map(|it| ras::line_up(&it)).chain(dumps.line_up()));
    line_ups.iter().for_each(assert_survives_json);
    assert_eq!(wire::check::line_ups(&line_ups), Ok(()));
    verdict::log::alone(&LogFacts { line_ups, ..LogFacts::default() });
});
