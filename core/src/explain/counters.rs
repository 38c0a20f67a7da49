//! Port counters, from the table that the agent reads them by.

use super::{Explanation, Kind, Row, statuses};
use crate::model::counters::{Unit, Width};
use crate::model::{Counter, Signal, Verdict};

pub fn all() -> impl Iterator<Item = Explanation> {
    Counter::all().map(|counter| {
        let spec = counter.spec();
        let unit = match spec.unit {
            Unit::Words => ", in units of 4 bytes",
            Unit::Bytes => ", in bytes",
            Unit::Ticks => ", in ticks of the device's clock",
            Unit::Microseconds => ", in microseconds",
            Unit::Events | Unit::Packets => "",
        };
        let ceiling = match spec.width {
            Width::Stops(bits @ ..64) => {
                format!(" Where it is {bits} bits wide it stops at {}, and then cannot count.", (1u64 << bits) - 1)
            }
            _ => String::new(),
        };
        let meaning = format!("Counts {}{unit}. A rise points at {}.{ceiling}", spec.meaning, spec.signal.points_at());
        let (verdict, advice) = response(spec.signal);
        Explanation::new(Kind::Counter, spec.name.to_owned(), None, &Row(verdict, &meaning, &advice))
    })
}

fn response(signal: Signal) -> (Verdict, String) {
    use Signal::*;
    let (verdict, advice) = match signal {
        Failures(_, Some(status)) => {
            let mirrored = statuses::of(status);
            return (mirrored.points_to, format!("It mirrors {status}. {}", mirrored.advice));
        }
        SentData | ReceivedData | ReceivedPackets | Activity => return (Verdict::NoFaultFound, "Nothing.".to_owned()),
        SymbolErrors | BadPackets | Retrains | IntegrityFaults => {
            (Verdict::Fabric, "reseat or replace the cable, and read the port at its other end")
        }
        LinkDowns => (Verdict::Fabric, "rule out a restart of either end, then check the cable"),
        PathCorruption => (Verdict::Fabric, "look for the link upstream that counts corrupted packets"),
        Discards | Misrouted => (Verdict::Fabric, "look for a link or host that went away, then for congestion"),
        Loss => (Verdict::Fabric, "look for errors and discards on the path; on RoCE check PFC and ECN"),
        StormPaused | StormPausing => (Verdict::Fabric, "follow the pauses back to the port that sends them first"),
        PartitionDrops => (Verdict::Configuration, "compare both ends' partition keys"),
        Misconfiguration => (Verdict::Configuration, "compare this host's settings with those of its peers"),
        AdapterFaults => (Verdict::Node, "read the host's kernel log"),
        NotReady | Failures(_, None) => (Verdict::Application, "diagnose the output of the job that was running"),
        Timeouts => (Verdict::Inconclusive, "ask first whether the peer died, then read the path's counters"),
        AllFailures(_) | Flushes(_) => (Verdict::Inconclusive, "find the more specific counter that rose with it"),
        ManagementDrops | SendWait | CongestionNotices | PauseTime | PausingTime | PauseFrames | CorrectedErrors
        | LaneErrors(_) | UncorrectedErrors | ReceivedBits => {
            (Verdict::Inconclusive, "compare it with other ports, and act only if jobs are slow or fail")
        }
    };
    (verdict, format!("A total does not show when it rose, so read it twice. If it rises, {advice}."))
}
