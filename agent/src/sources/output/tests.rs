use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use fabricwatch_core::logs::Pass;
use fabricwatch_core::model::{DAY, HOUR, MINUTE, SECOND};

use super::*;

const BANNER: &str = "Welcome to the cluster\n";

/// One job's file, an agent that follows it, and a clock.
struct Bench {
    folder: tempfile::TempDir,
    follower: Follower,
    positions: Positions,
    output: Vec<Output>,
    claim: Option<Claim>,
    now: Time,
}

impl Bench {
    fn new() -> Bench {
        let (folder, now) = (tempfile::tempdir().unwrap(), clock::wall());
        let follower = Follower::resume(Positions::new(), now);
        Bench { folder, follower, positions: Positions::new(), output: Vec::new(), claim: None, now }
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(format!("job-7.log{suffix}"))
    }

    fn append(&self, suffix: &str, text: &str) {
        self.append_bytes(suffix, text.as_bytes());
    }

    fn append_bytes(&self, suffix: &str, bytes: &[u8]) {
        let mut file = File::options().append(true).create(true).open(self.path(suffix)).unwrap();
        file.write_all(bytes).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_millis(self.now.0 as u64)).unwrap();
    }

    fn poll(&mut self) -> Vec<String> {
        self.now = self.now + 100;
        let target = Target {
            path: self.path("").display().to_string(),
            job: "7".into(),
            is_job_guessed: false,
            claim: self.claim.clone(),
        };
        let round = self.follower.poll(&[target], &|| self.now, &mut |path, positions, output| {
            self.positions.insert(path.into(), positions);
            self.output.extend(output);
        });
        round.problems
    }

    fn restart(&mut self) {
        self.follower = Follower::resume(self.positions.clone(), self.now);
    }

    /// Each error line that was sent, with whether it was live.
    fn errors(&self) -> Vec<(String, bool)> {
        let mut errors = Vec::new();
        let mut ends: BTreeMap<Pass, u64> = BTreeMap::new();
        for output in &self.output {
            for piece in &output.excerpts {
                assert!(ends.insert(output.pass, piece.range().end) <= Some(piece.start), "bytes were sent twice");
                let lines = str::from_utf8(&piece.text).unwrap().lines().filter(|line| line.contains("error"));
                errors.extend(lines.map(|line| (line.to_owned(), output.live)));
            }
        }
        errors
    }

    fn claim(&mut self, user: User, started: Time) {
        let (attempt, span) = (Attempt { cluster: "c".into(), started }, Span::new(started, started + DAY));
        self.claim = Some(Claim { attempt, user, span, as_of: self.now, must_exist: true });
    }
}

fn this_user() -> User {
    User { uid: rustix::process::geteuid().as_raw(), gid: rustix::process::getegid().as_raw(), groups: [].into() }
}

fn line(text: &str, live: bool) -> (String, bool) {
    (text.to_owned(), live)
}

#[test]
fn any_sequence_of_writes_rotations_truncations_and_restarts_gives_each_error_once() {
    for seed in 0..40 {
        let (mut random, mut bench, mut written) = (fastrand::Rng::with_seed(seed), Bench::new(), Vec::new());
        // The model: what a poll has not seen survives one rotation, and no truncation.
        let mut rotations = 0;
        for step in 0..60 {
            let error = format!("error {step}");
            match random.u8(..10) {
                0..=2 => {
                    bench.append("", &format!("{}{error}\n", "step\n".repeat(random.usize(..80))));
                    written.push(error);
                }
                3 => {
                    bench.append("", &error[..3]);
                    bench.poll();
                    bench.append("", &format!("{}\n", &error[3..]));
                    written.push(error);
                }
                4 => bench.restart(),
                kind @ 5..=7 => {
                    // Only a line of its own tells a file from the next, which has the same banner.
                    bench.append("", &format!("checkpoint {step}\n"));
                    bench.poll();
                    if kind != 7 {
                        bench.append("", &format!("{error}\n"));
                        written.push(error);
                    }
                    rotations += 1;
                    let rotated = format!(".{rotations}");
                    match kind {
                        5 => fs::rename(bench.path(""), bench.path(&rotated)).unwrap(),
                        6 => bench.append(&rotated, &fs::read_to_string(bench.path("")).unwrap()),
                        _ => {}
                    }
                    fs::write(bench.path(""), "").unwrap();
                    bench.append("", BANNER);
                }
                _ => _ = bench.poll(),
            }
        }
        bench.poll();
        let mut sent: Vec<_> = bench.errors().into_iter().map(|(line, _)| line).collect();
        sent.sort();
        written.sort();
        assert_eq!(sent, written, "seed {seed}");
    }
}

#[test]
fn only_what_is_seen_arriving_is_live() {
    let mut bench = Bench::new();
    bench.append("", "error before the start\n");
    bench.poll();
    bench.append("", "error while watched\n");
    bench.poll();
    bench.append("", "error while down\n");
    bench.restart();
    bench.poll();
    bench.append("", "error in a long stall\n");
    bench.now = bench.now + MINUTE;
    bench.poll();
    let live: Vec<_> = bench.errors().into_iter().map(|(_, live)| live).collect();
    assert_eq!(live, [false, true, false, false]);
}

#[test]
fn an_old_file_that_grows_is_read_without_its_old_lines() {
    let mut bench = Bench::new();
    bench.poll();
    bench.append("", "error long ago\n");
    bench.now = bench.now + 30 * DAY;
    bench.poll();
    assert_eq!(bench.output, []);
    bench.now = bench.now + 11 * SECOND;
    bench.append("", "error now\n");
    bench.poll();
    assert_eq!(bench.errors(), [line("error now", true)]);
    assert_eq!(bench.output[0].excerpts[0].lines_before, 1);
}

#[test]
fn last_lines_survive_deletion_and_a_missing_line_end() {
    let mut bench = Bench::new();
    bench.append("", BANNER);
    bench.poll();
    bench.append("", "error at the end");
    fs::remove_file(bench.path("")).unwrap();
    bench.poll();
    assert_eq!(bench.errors(), []);
    bench.now = bench.now + 3 * SECOND;
    bench.poll();
    assert_eq!(bench.errors(), [line("error at the end", true)]);
}

#[test]
fn a_file_that_is_begun_afresh_waits_to_hear_whose_it_is() {
    let mut bench = Bench::new();
    bench.append("", "error of an earlier job\n");
    bench.now = bench.now + HOUR;
    bench.claim(this_user(), bench.now);
    bench.poll();
    fs::write(bench.path(""), "").unwrap();
    bench.append("", "error again\n");
    bench.poll();
    assert_eq!(bench.errors(), []);
    let second = bench.now - 100;
    bench.claim(this_user(), second);
    bench.poll();
    assert_eq!(bench.errors(), [line("error again", true)]);
    assert_eq!(bench.output.last().unwrap().attempt.as_ref().unwrap().started, second);
}

#[test]
fn the_last_lines_are_sent_once_a_file_is_still_and_not_after_every_pause() {
    let mut bench = Bench::new();
    for step in 0..20 {
        bench.append("", &format!("step {step}\n"));
        for _ in 0..3 {
            bench.poll();
            bench.now = bench.now + 10 * SECOND;
        }
    }
    let sent = |bench: &Bench| -> Vec<u8> {
        bench.output.iter().flat_map(|output| &output.excerpts).flat_map(|piece| piece.text.clone()).collect()
    };
    assert_eq!(sent(&bench), b"step 0\n");
    bench.now = bench.now + MINUTE;
    bench.poll();
    assert!(sent(&bench).ends_with(b"step 18\nstep 19\n"));
}

#[test]
fn a_long_file_in_utf_16_is_followed_as_it_grows_and_across_a_restart() {
    let mut bench = Bench::new();
    let utf_16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let steps = format!("{}\n", "step ".repeat(20)).repeat(6000);
    bench.append_bytes("", &utf_16(&format!("\u{feff}error 1\n{steps}error 2\n")));
    for more in ["error 3\n", "error 4\n"] {
        (0..2).for_each(|_| _ = bench.poll());
        bench.append_bytes("", &utf_16(more));
        bench.now = bench.now + SECOND;
        bench.poll();
        bench.restart();
    }
    let lines: Vec<_> = bench.errors().into_iter().map(|(line, _)| line).collect();
    assert_eq!(lines, ["error 1", "error 2", "error 3", "error 4"]);
}

#[test]
fn a_job_that_comes_days_later_gets_what_it_appends_or_writes_again() {
    for (truncates, printed) in [(false, "error of the second\n"), (true, "error of the first\n")] {
        let mut bench = Bench::new();
        let poll = |bench: &mut Bench, job: Option<&str>| {
            let (path, claim) = (bench.path("").display().to_string(), bench.claim.clone());
            let target = job.map(|job| Target { path, job: job.into(), is_job_guessed: false, claim });
            bench.follower.poll(target.as_slice(), &|| bench.now, &mut |_, _, output| bench.output.extend(output));
        };
        bench.claim(this_user(), bench.now);
        bench.append("", "error of the first\n");
        poll(&mut bench, Some("first job"));
        (bench.now, bench.output) = (bench.now + 2 * DAY, Vec::new());
        poll(&mut bench, None);
        bench.claim(this_user(), bench.now);
        if truncates {
            fs::write(bench.path(""), "").unwrap();
        }
        bench.append("", printed);
        poll(&mut bench, Some("second job"));
        assert_eq!(Vec::from_iter(bench.errors().into_iter().map(|(line, _)| line + "\n")), [printed]);
    }
}

#[test]
fn only_regular_files_are_opened() {
    let mut bench = Bench::new();
    rustix::fs::mkfifoat(rustix::fs::CWD, bench.path(".pipe"), rustix::fs::Mode::RUSR).unwrap();
    for (to, reason) in [(".pipe", "not a regular file"), ("", "Too many levels")] {
        symlink(bench.path(to), bench.path("")).unwrap();
        assert!(bench.poll()[0].contains(reason), "{reason}");
        fs::remove_file(bench.path("")).unwrap();
    }
    bench.append(".other", "error of another\n");
    fs::hard_link(bench.path(".other"), bench.path("")).unwrap();
    assert!(bench.poll()[0].contains("hard links"));
    assert_eq!(bench.output, []);
}

#[test]
fn a_link_counts_only_if_the_owner_or_root_made_it() {
    assert!(open::check_links(&[0, 1000], 1000, 1).is_ok());
    assert!(open::check_links(&[0, 1000], 1001, 1).is_err());
    assert!(open::check_links(&[1000], 0, 1).is_err());
}

#[test]
fn a_file_that_its_user_cannot_read_is_not_read() {
    let mut bench = Bench::new();
    fs::set_permissions(bench.folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    bench.append(".private", "error in private\n");
    fs::set_permissions(bench.path(".private"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink(bench.path(".private"), bench.path("")).unwrap();
    // Root takes the other's rights and is denied. Anyone else cannot take them.
    bench.claim(User { uid: this_user().uid + 1, gid: 65534, groups: [].into() }, bench.now);
    bench.poll();
    assert!(bench.errors().is_empty() && bench.output[0].refusal.is_some(), "{:?}", bench.output);
    bench.claim(this_user(), bench.now - 100);
    bench.poll();
    assert_eq!(bench.errors().len(), 1, "the thread has its own rights back");
}
