//! Jobs whose ranks waited for each other: what the log says alone, and with what agents saw.

use super::pace::{LINK, narrow, running, steady, succeeded, with_case};
use super::*;
use crate::collectives::Wait;
use crate::collectives::{Culprit, Lapse, LineUp, Origin, Source, Straggler};
use crate::logs::LogFacts;
use crate::verdict::log;

fn timeout(rank: u32, local: u32, sequence: u64, operation: &str) -> String {
    format!(
        "[rank{rank}]:[E ProcessGroupNCCL.cpp:563] [Rank {local}] Watchdog caught collective operation timeout: \
         WorkNCCL(SeqNum={sequence}, OpType={operation}, NumelIn=64, NumelOut=64, Timeout(ms)=600000) ran for 600031 \
         milliseconds before timing out.\n"
    )
}

fn status(rank: u32, group: &str, local: u32, entered: u64, completed: u64) -> String {
    format!(
        "[rank{rank}]:[E ProcessGroupNCCL.cpp:1785] [PG ID 1 PG GUID {group} Rank {local}]  failure detected by watchdog at \
         work sequence id: {entered} PG status: last enqueued work: {entered}, last completed work: {completed}\n"
    )
}

fn timeouts(ranks: impl IntoIterator<Item = u32>) -> String {
    ranks.into_iter().map(|rank| timeout(rank, rank, 50, "ALLREDUCE")).collect()
}

fn facts_of(text: &str) -> LogFacts {
    let mut reader = Reader::default();
    reader.feed(text.as_bytes());
    reader.finish()
}

fn alone(text: &str) -> Diagnosis {
    log::alone(&facts_of(text))
}

fn first_rank(diagnosis: &Diagnosis) -> Option<u32> {
    diagnosis.suspects.iter().find_map(|it| if let Suspect::Rank { name } = it { name.parse().ok() } else { None })
}

#[test]
fn one_silent_rank_is_a_suspect_and_the_ranks_of_another_host_are_not() {
    for silent in 0..15 {
        let diagnosis = alone(&timeouts((0..16).rev().filter(|rank| *rank != silent)));
        assert_says(&diagnosis, Inconclusive, Low, &format!("rank {silent}"));
    }
    for ranks in [0..8, 8..16, 0..1, 5..6, 0..32] {
        assert_eq!(first_rank(&alone(&timeouts(ranks.clone()))), None, "{ranks:?}");
    }
    assert_eq!(first_rank(&alone(&timeouts((0..8).chain(16..24)))), None);
    assert!(alone(&timeouts(0..32)).summary.contains("look at the GPUs and links"));
}

#[test]
fn a_rank_that_is_behind_or_called_something_else_is_named_whatever_the_order_of_lines() {
    let signal = "[rank3]:[E ProcessGroupNCCL.cpp:1806] [PG ID 0 PG GUID 0(default_pg) Rank 3] Received a dump signal due to a \
                  collective timeout from  rank 0 and we will try our best to dump the debug info. Last enqueued NCCL \
                  work: 49, last completed NCCL work: 49.\n";
    let others = timeouts([0, 1, 2, 4, 5]);
    for (own, verdict, confidence) in
        [(signal.to_owned(), Inconclusive, Medium), (timeout(3, 3, 50, "BROADCAST"), Application, High)]
    {
        for text in [format!("{own}{others}"), format!("{others}{own}"), format!("{others}{own}").replace('\n', "\r\n")]
        {
            assert_says(&alone(&text), verdict, confidence, "rank 3");
        }
    }
}

#[test]
fn waiting_in_several_groups_is_followed_back_in_the_log() {
    // Ranks 4 to 7 are a group, in which three wait for rank 6. Ranks 0 to 3 wait for all four.
    let inner = [4, 5, 7]
        .map(|rank| timeout(rank, rank - 4, 900, "ALLGATHER") + &status(rank, "3(tensor)", rank - 4, 900, 899));
    let outer = (0..4).map(|rank| timeout(rank, rank, 50, "ALLREDUCE") + &status(rank, "0(default_pg)", rank, 50, 49));
    let diagnosis = alone(&outer.chain(inner).collect::<String>());
    assert_eq!(first_rank(&diagnosis), Some(6), "{diagnosis:#?}");
    assert!(diagnosis.summary.contains("group 3 (tensor)"), "{}", diagnosis.summary);
}

#[test]
fn pytorchs_own_reports_name_the_rank() {
    let print = |rank, operation| {
        format!(
            "Rank {rank} is running collective: CollectiveFingerPrint(SequenceNumber=6, OpType={operation}, TensorShape=[8], TensorDtypes=Float, TensorDeviceTypes=TensorOptions(dtype=float))"
        )
    };
    let mismatch = |rank, own, other, others| {
        format!(
            "[rank{rank}]: RuntimeError: Detected mismatch between collectives on ranks. {}, but {}.\n",
            print(rank, own),
            print(other, others)
        )
    };
    let desync = "\t - [0] Timeout at collective: ALLREDUCE, #50\n\t   - [3] finished collective #49, but didn't join collective #50 (count from 1)\n";
    for text in [
        timeouts([0]) + desync,
        "[rank0]: RuntimeError: [Rank 0]: Ranks 3 failed to pass monitoredBarrier in 9000 ms\n".to_owned(),
        mismatch(3, "REDUCE", 0, "ALLREDUCE") + &mismatch(0, "ALLREDUCE", 3, "REDUCE"),
    ] {
        assert_eq!(first_rank(&alone(&text)), Some(3), "{text}");
    }
}

#[test]
fn a_rank_that_died_first_is_named_with_the_host_from_torchruns_report() {
    let report =
        |code| format!("  host      : gpu7\n  rank      : 13 (local_rank: 5)\n  exitcode  : {code} (pid: 4410)\n");
    let killed =
        "E0519 12:30:45.3 4400 api.py:869] failed (exitcode: -9) local_rank: 5 (pid: 4410) of binary: python\n";
    let raised = "[rank13]: Traceback (most recent call last):\n[rank13]:   File \"fit.py\", line 3, in <module>\n[rank13]: KeyError: 'x'\n";
    for text in [killed.to_owned() + &report(-9), timeouts((0..16).filter(|rank| *rank != 13)) + raised + &report(1)] {
        let diagnosis = alone(&text);
        assert_eq!(first_rank(&diagnosis), Some(13));
        assert!(diagnosis.summary.starts_with("Rank 13 on gpu7 "), "{}", diagnosis.summary);
    }
}

#[test]
fn a_link_that_went_down_explains_a_wait_only_if_it_is_of_the_rank_that_was_waited_for() {
    let all_but = |rank| timeouts((0..6).filter(|it| *it != rank));
    for (text, suspect) in [
        (timeouts(0..6), LINK),
        (all_but(1), LINK),
        (timeouts([0, 1, 2, 4, 5]) + &timeout(3, 3, 50, "REDUCE"), "rank 3"),
    ] {
        let mut site = Site::new(6, 1);
        site.start_ranks("7");
        steady(&mut site, 20, 100.0);
        site.pull_cable("n2", 0);
        steady(&mut site, 10, 0.0);
        let diagnosis = fail(&site, &text);
        assert_eq!(diagnosis.suspects[0].to_string(), suspect, "{diagnosis:#?}");
    }
}

#[test]
fn agents_show_that_the_highest_rank_was_silent_and_where_it_ran() {
    let mut site = Site::new(6, 1);
    site.start_ranks("7");
    steady(&mut site, 20, 100.0);
    steady(&mut site, 10, 0.0);
    let suspects = Vec::from_iter(fail(&site, &timeouts(0..5)).suspects.iter().map(Suspect::to_string));
    assert_eq!(suspects, ["rank 5", "host n6"]);
}

fn with_line_ups(site: &Site, job: &JobUpdate, line_ups: Vec<LineUp>) -> Diagnosis {
    let facts = LogFacts { line_ups, ..LogFacts::default() };
    with_case(site, job, |case| diagnose(&Case { log: &facts, ..case }))
}

fn straggling(rank: u32, span: Span) -> Vec<LineUp> {
    let straggler =
        Straggler { rank, late: 90, collectives: 100, delay_ms: 700, span, percent_lost: 50, ..Straggler::default() };
    vec![LineUp { source: Source::Dumps, ranks: (0..6).collect(), stragglers: vec![straggler], ..LineUp::default() }]
}

#[test]
fn a_straggler_behind_a_bad_link_is_the_links_fault_and_one_on_clean_links_is_not() {
    let mut site = Site::new(6, 1);
    site.start_ranks("7");
    steady(&mut site, 5, 20.0);
    narrow(&mut site, 0, 2);
    let began = site.now;
    steady(&mut site, 10, 20.0);
    let (job, late) = (succeeded(&site), Span::new(began, site.now));

    let behind_it = with_line_ups(&site, &job, straggling(1, late));
    assert_says(&behind_it, Fabric, Medium, LINK);
    assert_eq!((first_rank(&behind_it), behind_it.slowdown.unwrap().lost_seconds), (Some(1), Some(300)));

    let elsewhere = with_line_ups(&site, &job, straggling(4, late));
    assert_says(&elsewhere, Inconclusive, Medium, "rank 4");
    assert!(elsewhere.summary.contains("links were clean") && elsewhere.slowdown.is_none(), "{}", elsewhere.summary);

    let late_before = with_line_ups(&site, &job, straggling(1, Span::new(began - 5 * MINUTE, site.now)));
    assert_says(&late_before, Inconclusive, Medium, "rank 1");
    assert!(!late_before.summary.contains("clean"));

    site.silence("n5");
    steady(&mut site, 10, 20.0);
    let unwatched = with_line_ups(&site, &succeeded(&site), straggling(4, Span::new(began, site.now)));
    assert!(!unwatched.summary.contains("clean"), "{}", unwatched.summary);
}

#[test]
fn a_slow_link_and_a_straggler_elsewhere_are_both_reported() {
    let mut site = Site::new(6, 1);
    site.start_ranks("7");
    steady(&mut site, 15, 160.0);
    narrow(&mut site, 0, 1);
    steady(&mut site, 10, 16.0);
    let late = Span::new(site.now - 9 * MINUTE, site.now);
    assert_says(&with_line_ups(&site, &succeeded(&site), straggling(1, late)), Fabric, High, LINK);
    let both = with_line_ups(&site, &succeeded(&site), straggling(4, late));
    assert_says(&both, Fabric, Medium, LINK);
    assert!(both.summary.contains("rank 4 on n5 kept coming last"), "{}", both.summary);
}

#[test]
fn ras_counts_only_in_the_silence_that_became_a_hang_and_a_host_that_is_cut_off_is_not_believed() {
    let answer = |host: &str, time, lapse, ranks: &[u32]| LineUp {
        source: Source::Ras,
        is_stuck: true,
        culprits: vec![Culprit { lapse, ranks: ranks.iter().copied().collect(), ..Culprit::default() }],
        origin: Some(Origin { place: host.into(), time }),
        ..LineUp::default()
    };
    let mut site = Site::new(6, 1);
    site.start_ranks("7");
    steady(&mut site, 20, 100.0);
    steady(&mut site, 3, 0.0);
    let in_a_checkpoint = answer("n1", site.now, Lapse::NeverArrived, &[0]);
    assert_eq!(with_line_ups(&site, &running(&site), vec![in_a_checkpoint.clone()]).verdict, NoFaultFound);

    steady(&mut site, 20, 100.0);
    steady(&mut site, 15, 0.0);
    assert_eq!(first_rank(&with_line_ups(&site, &running(&site), vec![in_a_checkpoint.clone()])), None);
    let cut_off = answer("n3", site.now, Lapse::Unresponsive, &[0, 1, 3, 4, 5]);
    let answers = vec![in_a_checkpoint, cut_off, answer("n2", site.now - MINUTE, Lapse::Unresponsive, &[2])];
    let hung = with_line_ups(&site, &running(&site), answers);
    assert_says(&hung, Inconclusive, Medium, "rank 2");
    assert!(hung.summary.contains("Rank 2 on n3") && hung.activity.unwrap().is_hung(), "{}", hung.summary);
}

#[test]
fn only_the_last_start_of_the_ranks_counts_and_lines_that_ran_together_are_each_read() {
    let at = |time: &str, silent, sequence| -> String {
        let ranks = [2, 0, 1, 3, 4, 5, 6, 7].into_iter().filter(|rank| *rank != silent);
        ranks
            .map(|rank| timeout(rank, rank, sequence, "ALLREDUCE").replace("[E ", &format!("[E0301 {time}.1 ")))
            .collect()
    };
    let restart = "[default] Worker group FAILED. 2/3 attempts left; will restart worker group\n";
    for text in [
        at("09:00:00", 2, 900) + &at("10:00:00", 5, 120),
        timeouts((0..8).filter(|it| *it != 2)) + restart + &at("10:00:00", 5, 50),
    ] {
        assert_says(&alone(&text), Inconclusive, Low, "rank 5");
    }
    assert_eq!(alone(&(at("09:00:00", 2, 900) + restart)).line_up, None);
    assert_eq!(first_rank(&alone(&timeouts(0..8).replacen('\n', "", 3))), None);
}

#[test]
fn two_culprits_are_both_named() {
    let diagnosis = alone(&(timeouts([0, 1, 2, 4, 6, 7]) + &timeout(3, 3, 50, "BROADCAST")));
    assert_eq!(Vec::from_iter(diagnosis.suspects.iter().map(Suspect::to_string)), ["rank 3", "rank 5"]);
    assert!(evidence(&diagnosis).contains("ranks 0-2,4,6-7 waited"), "{diagnosis:#?}");
    assert!(alone(&timeouts((0..64).filter(|rank| ![5, 40].contains(rank)))).summary.starts_with("Ranks 5,40 "));
}

#[test]
fn dumps_that_end_at_another_collective_than_the_log_are_left_out() {
    for (sequence, culprit) in [(50, 1), (9, 5)] {
        let mut facts = facts_of(&timeouts([0, 1, 2, 3, 4, 6, 7]));
        let culprits =
            vec![Culprit { lapse: Lapse::OtherCollective, ranks: [1].into_iter().collect(), ..Culprit::default() }];
        let waits = vec![Wait { sequence: Some(sequence), ..Wait::default() }];
        facts.line_ups.push(LineUp { source: Source::Dumps, is_stuck: true, culprits, waits, ..LineUp::default() });
        assert_eq!(first_rank(&log::alone(&facts)), Some(culprit));
    }
}
