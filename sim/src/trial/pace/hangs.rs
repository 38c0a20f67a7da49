//! Collectives that never complete, with no retry and no RDMA error.

use fabricwatch_core::model::{ExitKind, MINUTE, SECOND, Span, Suspect, Time, Verdict};

use super::{Round, Trouble};
use crate::cluster::{Library, Rank, Run, Wait, link_of};
use crate::trial::Cause;

const SILENT: &str = "silent-rank";
const BEHIND: &str = "rank-behind";
const MISMATCH: &str = "collective-mismatch";
const DESYNC: &str = "desync-report";
const GROUPS: &str = "several-groups";
pub const OF_A_RANK: [&str; 5] = [SILENT, BEHIND, MISMATCH, DESYNC, GROUPS];
/// With fewer ranks, the odd one out cannot be told from the rest.
const LEAST_RANKS: usize = 4;

pub fn strike(round: &mut Round, place: usize, time: Time) {
    let (stage, traffic) = (&mut *round.stage, &round.traffic[place]);
    let ranks = stage.runs[place].ranks.clone();
    let Some(culprit) = stage.pick(ranks.into_iter().filter(|rank| Some(rank.rail) != traffic.unused_rail)) else {
        return;
    };
    // A job that is not communicating cannot hang in a collective.
    if traffic.busy_in(Span::at(time).widened(MINUTE, 0)) < MINUTE {
        return;
    }
    let is_pytorch = stage.runs[place].program.library == Library::Nccl;
    let of_a_rank = is_pytorch && stage.runs[place].ranks.len() >= LEAST_RANKS && stage.rng.u8(..6) > 0;
    let kind = match of_a_rank {
        true => OF_A_RANK[stage.rng.usize(..OF_A_RANK.len())],
        false if is_pytorch => "link-down-all-arrived",
        false => "link-down-no-watchdog",
    };
    let (sequence, has_old_wording) = (stage.rng.u32(100..90_000), kind != BEHIND && stage.rng.bool());
    let run = &mut stage.runs[place];
    if is_pytorch {
        let (operation, timeout) = ("ALLREDUCE", run.watchdog);
        let wait = Wait { group: 0, rank_in_group: 0, sequence, operation, timeout, has_old_wording };
        time_out(run, time, kind, &culprit, wait);
    } else {
        run.doom(time, run.span.to);
        run.state = Some("cancelled");
    }
    let cause = if of_a_rank {
        let culprit = Some(Suspect::Rank { name: culprit.number.to_string() });
        Cause { kind, verdict: Verdict::Application, time, culprit, left_a_trace: true }
    } else {
        let (link, end) = (link_of(culprit.port), run.span.to);
        stage.script.take_down(Span::new(time, end + 2 * MINUTE), link);
        let (left_a_trace, ends) = (stage.sees_port(culprit.port, time), stage.network.ends(link));
        Cause { kind, verdict: Verdict::Fabric, time, culprit: Some(Suspect::Link { ends }), left_a_trace }
    };
    round.note(place, Trouble::Hang, cause);
}

/// Each rank prints what its watchdog knows, and the job ends.
fn time_out(run: &mut Run, since: Time, kind: &str, culprit: &Rank, wait: Wait) {
    let end = since + wait.timeout;
    let reporter = usize::from(culprit.number == 0);
    run.doom(since, end + 3 * SECOND);
    for rank in run.ranks.clone() {
        let time = end + (rank.number * 37 % 900) as i64;
        let (own, is_culprit) = (Wait { rank_in_group: rank.number, ..wait }, rank.number == culprit.number);
        let aborts = match kind {
            BEHIND if is_culprit => {
                run.output.dump_signal(end + SECOND, &rank, own, reporter);
                false
            }
            SILENT | DESYNC | GROUPS if is_culprit => false,
            // The first rank to time out reports, and the launcher ends the rest.
            DESYNC if rank.number != reporter => false,
            DESYNC => {
                run.output.collective_times_out(time, &rank, own);
                run.output.desync_report(time, &rank, own, culprit.number);
                true
            }
            MISMATCH if is_culprit => {
                run.output.collective_times_out(time, &rank, Wait { operation: "BROADCAST", ..own });
                true
            }
            // Every second rank shares a group with the culprit and waits there. The others wait for all of them.
            GROUPS if rank.number % 2 == culprit.number % 2 => {
                let (group, rank_in_group, sequence) = (1 + rank.number % 2, rank.number / 2, wait.sequence / 3);
                let inner = Wait { group, rank_in_group, sequence, operation: "_ALLGATHER_BASE", ..wait };
                run.output.collective_times_out(time, &rank, inner);
                true
            }
            _ => {
                run.output.collective_times_out(time, &rank, own);
                true
            }
        };
        let (delay, signal) = if aborts { (2 * SECOND, 6) } else { (4 * SECOND, 15) };
        run.kill(time + delay, &rank, ExitKind::Signal(signal));
    }
}
