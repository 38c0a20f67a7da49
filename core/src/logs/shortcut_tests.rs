//! The shortcuts for long logs change no result.

use super::row::RULES;
use super::*;

fn read(mut reader: Reader, text: &str) -> LogFacts {
    reader.feed(text.as_bytes());
    reader.finish()
}

fn assert_same(text: &str) -> LogFacts {
    let (fast, slow) = (read(Reader::with_shortcuts(true), text), read(Reader::with_shortcuts(false), text));
    let difference = fast.errors.iter().zip(&slow.errors).find(|(fast, slow)| fast != slow);
    assert!(fast == slow, "{difference:#?} in\n{text:.1000}");
    fast
}

/// Each digit goes up by `step`, and past 9 begins again at 0.
fn with_other_digits(text: &str, step: u32) -> String {
    let other = |letter: char| char::from_digit((letter.to_digit(10)? + step) % 10, 10);
    text.chars().map(|letter| other(letter).unwrap_or(letter)).collect()
}

fn completion(number: usize, status: u8) -> String {
    format!(
        "[[1,1],{number}][btl_openib_component.c:3492:handle_wc] from n{number} to: n{} error polling LP CQ with status \
         SOME ERROR status number {status} for wr_id {:x} opcode 0  vendor error 129 qp_idx 0\n",
        number + 1,
        number * 7919
    )
}

#[test]
fn every_row_reads_its_sample_alike_among_lines_that_differ_from_it_only_in_digits() {
    for rule in RULES.iter() {
        let copies = [1, 1, 1, 2, 0, 0, 7, 0].map(|step| with_other_digits(rule.row.sample.0, step));
        assert_same(&(copies.join("\n\n") + "\n"));
    }
}

#[test]
fn a_flood_keeps_its_first_last_and_unusual_errors_and_each_ranks_host() {
    let status = |number| if number == 6000 { 10 } else { 12 };
    let mut log = String::from_iter((0..6500).map(|number| completion(number, status(number))));
    log += "srun: error: n01: task 0: Segmentation fault (core dumped)\n";
    let facts = assert_same(&log);
    assert_eq!(facts.errors.len() as u64 + facts.errors_omitted, 6501);
    let ends = facts.errors.iter().take(1).chain(&facts.errors[MAX_ERRORS..]);
    assert_eq!(
        Vec::from_iter(ends.map(|it| (it.place.line, it.rank))),
        [(1, Some(0)), (6001, Some(6000)), (6501, Some(0))]
    );
    assert_eq!(facts.rank_hosts[&6499], "n6499");
}

#[test]
fn a_line_is_not_skipped_because_a_healthy_one_blurs_to_the_same() {
    let line = |adapter: &str| format!("worker 3: the send failed on {adapter}_0\n");
    let facts = assert_same(&(line("mlx7").repeat(50) + &line("mlx5")));
    assert_eq!(Vec::from_iter(facts.errors.iter().map(|it| it.place.line)), [51]);
}

#[test]
fn traces_of_successful_completions_are_no_errors_and_a_failed_one_among_them_is() {
    let line = |origin: &str, status: u8| {
        format!("n1:7:9 [0] {origin} Got completion from peer 192.0.2.4<40008> with status={status} opcode=1 len=512\n")
    };
    let healthy = line("3.5 ncclIbTest:2463 NCCL TRACE", 0).repeat(50);
    assert!(excerpt_lines::messages(healthy.as_bytes()).is_empty());
    let facts = assert_same(&format!("{healthy}{}{healthy}", line("net_ib.cc:2121 NCCL WARN NET/IB:", 5)));
    assert_eq!(Vec::from_iter(facts.errors.iter().map(|it| it.place.line)), [51]);
}
