//! The accuracy runner on one small site. `make accuracy` holds the rules to their targets.

use fabricwatch_tests::program;

/// Its exit code, and what it printed.
fn accuracy(arguments: &str) -> (Option<i32>, String) {
    let output = program("fabricwatch-accuracy").args(arguments.split(' ')).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// How many jobs each judge got right, from one row of the figures.
fn counts(report: &str, figure: &str) -> Vec<u32> {
    let row = report.lines().find(|line| line.starts_with(figure)).unwrap_or_else(|| panic!("{report}"));
    row.split('(').skip(1).map(|cell| cell.split('/').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn a_seed_gives_one_report_in_which_the_server_beats_the_baselines() {
    let arguments = "--seed 7 --jobs 1 --only jobs --misses";
    let (code, report) = accuracy(arguments);
    assert_eq!(code, Some(report.contains("\nFAIL ").into()), "{report}");
    for figure in ["fabric: recall", "the faulty link is first"] {
        let [ours, log_alone, worst_link] = counts(&report, figure)[..] else { panic!("{report}") };
        assert!(ours > log_alone && ours > worst_link, "{report}");
    }
    assert_eq!(counts(&report, "passing jobs that are blamed")[0], 0, "{report}");
    assert_eq!(accuracy(arguments).1, report);
}

#[test]
fn one_job_is_shown_with_its_truth_and_an_unknown_one_is_refused() {
    let (code, shown) = accuracy("--seed 1 --show 1001");
    assert_eq!(code, Some(0), "{shown}");
    assert!(shown.contains("\nTruth: ") && shown.contains("\"simulated\": true"), "{shown}");
    let (code, refusal) = accuracy("--seed 1 --show 1999");
    assert_eq!(code, Some(2));
    assert!(refusal.contains("no job 1999"), "{refusal}");
}

#[test]
fn single_jobs_of_the_measuring_seeds_are_never_shown() {
    for arguments in ["--misses", "--show 1001", "--seed 7,100 --misses"] {
        let (code, refusal) = accuracy(arguments);
        assert_eq!(code, Some(2), "{refusal}");
        assert!(refusal.contains("need a --seed below 100"), "{refusal}");
    }
}
