//! The days before the demo's hour: a cable that costs three jobs and is swapped, and two jobs that fail by themselves.

use fabricwatch_core::model::{DAY, HOUR, MINUTE, Span, Time};

use crate::cluster::{ErrorRates, Monitoring, Script, link_of, ports_of};
use crate::past::{Cause, Mishap, Past};

const SWAPPED_CABLE: usize = 4;
const HOSTS_PER_JOB: usize = 8;

/// What would have begun before the span is left out.
pub fn write(script: &mut Script, monitoring: &Monitoring, span: Span, now: Time) {
    let (network, swap) = (script.network.clone(), now - 2 * DAY);
    if swap > span.from {
        let port = network.adapter(SWAPPED_CABLE, 0);
        let worn = Span::new((now - 9 * DAY - 12 * HOUR).max(span.from), swap);
        script.link_errors(worn, port, ErrorRates { first: 0.2, last: 5.0, spoils: 0.07 });
        script.take_down(Span::new(swap, swap + 6 * MINUTE), link_of(port));
    }
    let crowded = Span::new(now - 20 * HOUR, now - 15 * HOUR);
    if crowded.from > span.from {
        script.congest(crowded, ports_of(network.trunks().start)[0], 0.3);
    }
    let mishaps = [
        (9 * 24 + 2, 11, Cause::Memory, "genome-assembly", "user9", 5),
        (9 * 24, SWAPPED_CABLE, Cause::Cable, "ocean-model", "user4", 9),
        (6 * 24, SWAPPED_CABLE, Cause::Cable, "combustion", "user5", 14),
        (4 * 24, 17, Cause::Bug, "halo-solver", "user5", 1),
        // Its hosts stay idle for the swap.
        (2 * 24, SWAPPED_CABLE, Cause::Cable, "plasma", "user3", 6),
    ]
    .map(|(hours, host, cause, program, user, after_hours)| Mishap {
        time: now - hours * HOUR - 12 * MINUTE,
        host,
        cause,
        program,
        user,
        after_hours,
    });
    Past::new(script, monitoring, span).fill(HOSTS_PER_JOB, DAY, &mishaps);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Step;
    use crate::story;

    const END: Time = Time(1_700_000_000_000);

    fn play(length: i64) -> Vec<Step> {
        let mut cluster = story::cluster_with_past(END - length, END, 10_000);
        (0..=length / HOUR).map(|hour| cluster.coast_to(END - length + hour * HOUR)).collect()
    }

    fn failed(steps: &[Step]) -> Vec<&str> {
        let ended = steps.iter().flat_map(|step| &step.ended);
        ended.filter(|job| job.record.failed()).map(|job| job.record.name.as_str()).collect()
    }

    #[test]
    fn the_cable_is_clean_once_swapped_and_every_mishap_ends_a_job() {
        let steps = play(10 * DAY);
        let past = ["genome-assembly", "ocean-model", "combustion", "halo-solver", "plasma"];
        assert_eq!(failed(&steps), [&past[..], &["climate", "halo-solver"]].concat());
        let batches = steps.iter().flat_map(|step| &step.batches[SWAPPED_CABLE]);
        let erring = batches.filter(|batch| {
            batch
                .ports
                .iter()
                .flat_map(|port| batch.error_changes(port))
                .any(|(counter, ..)| counter.name() == "symbol_error")
        });
        let last_error = erring.map(|batch| batch.time).max().unwrap();
        assert!(Span::at(END - 2 * DAY).widened(HOUR, MINUTE).contains(last_error));
    }

    #[test]
    fn a_short_history_leaves_out_what_came_before_it() {
        let steps = play(3 * HOUR);
        assert_eq!(failed(&steps), ["climate", "halo-solver"]);
        assert!(steps.iter().flat_map(|step| &step.ended).all(|job| job.record.started > END - 3 * HOUR));
    }
}
