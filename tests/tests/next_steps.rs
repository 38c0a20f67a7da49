//! The next steps of every log in `cases/`.

use std::fs;
use std::path::Path;
use std::process::Command;

use fabricwatch_core::logs::Reader;
use fabricwatch_core::model::Verdict;
use fabricwatch_core::verdict::{self, Diagnosis};

struct Case {
    name: String,
    log: String,
    diagnosis: Diagnosis,
}

impl Case {
    fn commands(&self) -> impl Iterator<Item = &str> {
        self.diagnosis.next_steps.iter().filter_map(|step| step.command.as_deref())
    }

    fn steps(&self) -> String {
        let texts = self.diagnosis.next_steps.iter().map(|step| step.text.as_str());
        Vec::from_iter(texts.chain(self.commands())).join("\n")
    }
}

fn cases() -> Vec<Case> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")).unwrap().map(Result::unwrap);
    let read = |folder: fs::DirEntry| {
        let (log, mut reader) = (fs::read(folder.path().join("job.log")).unwrap(), Reader::default());
        reader.feed(&log);
        Case {
            name: folder.file_name().into_string().unwrap(),
            log: String::from_utf8_lossy(&log).into_owned(),
            diagnosis: verdict::log::alone(&reader.finish()),
        }
    };
    folders.map(read).collect()
}

#[track_caller]
fn assert_never(words: &[&str], applies: impl Fn(&Case) -> bool) {
    let cases = Vec::from_iter(cases().into_iter().filter(applies));
    assert!(!cases.is_empty());
    for (case, steps) in cases.iter().map(|case| (case, case.steps())) {
        assert!(!words.iter().any(|word| steps.contains(word)), "{}:\n{steps}", case.name);
    }
}

#[test]
fn every_failure_has_steps_that_bash_can_parse() {
    for case in cases().iter().filter(|case| case.diagnosis.verdict != Verdict::NoFaultFound) {
        assert!(!case.diagnosis.next_steps.is_empty(), "{}", case.name);
        // The remote shell parses what ssh is given.
        let remote = case.commands().filter_map(|it| it.strip_prefix("ssh ")?.split_once(" '")?.1.strip_suffix('\''));
        let remote = Vec::from_iter(remote.map(|command| command.replace(r"'\''", "'")));
        let script = Vec::from_iter(case.commands().chain(remote.iter().map(String::as_str))).join("\n");
        assert!(Command::new("bash").args(["-n", "-c", &script]).status().unwrap().success(), "{}", case.name);
    }
}

#[test]
fn infinibands_counters_are_not_read_for_other_networks_gpus_or_file_systems() {
    let others = ["efa", "cxi", "gloo", "socket", "gpu", "cuda", "xid", "lustre", "gpfs"];
    let is_other = |case: &Case| {
        let has_status = case.diagnosis.errors.iter().any(|error| error.wc_status.is_some());
        !has_status && case.name.split('-').any(|word| others.contains(&word))
    };
    assert_never(&["symbol_error", "local_ack_timeout_err", "smpquery", "link layer"], is_other);
}

#[test]
fn python_is_not_rebuilt() {
    assert_never(&["with -g"], |case| case.log.contains("most recent call"));
}

#[test]
fn the_founding_cases_get_their_writers_questions_answered() {
    let cases = cases();
    let local_qp = ["Too little registered memory is an unlikely cause", "ulimit -l", "ib_mthca", "abort_print_stack"];
    for (name, answers) in [
        ("founding-local-qp-error", local_qp),
        ("founding-local-qp-error-with-dump", local_qp),
        ("founding-mvapich-qp-to-rtr", ["VIADEV_USE_XRC=0", "on demand", "VIADEV_ON_DEMAND_THRESHOLD", "fw_ver|XRC"]),
    ] {
        let steps = cases.iter().find(|case| case.name == name).unwrap().steps();
        assert!(answers.iter().all(|answer| steps.contains(answer)), "{name}:\n{steps}");
    }
}

#[test]
fn pause_frames_are_read_from_the_members_of_a_bond() {
    let root = tempfile::tempdir().unwrap();
    let net = root.path().join("class/net");
    for physical in ["eth0", "eth1"] {
        fs::create_dir_all(net.join(physical).join("device/net").join(physical)).unwrap();
    }
    for (upper, lower) in [("bond0", "eth0"), ("bond0", "eth1"), ("bond0.7", "bond0")] {
        fs::create_dir_all(net.join(upper)).unwrap();
        std::os::unix::fs::symlink(net.join(lower), net.join(upper).join(format!("lower_{lower}"))).unwrap();
    }
    let both = "eth0:rx_pause of -S eth0\neth1:rx_pause of -S eth1\n";
    for (interface, expected) in [("eth1", "eth1:rx_pause of -S eth1\n"), ("bond0", both), ("bond0.7", both)] {
        let command = verdict::commands::pause_frames(interface).replace("/sys", root.path().to_str().unwrap());
        let script = format!("ethtool() {{ echo rx_bytes; echo rx_pause of $*; }}; {command}");
        let output = Command::new("bash").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    }
}
