//! The text that an agent meets: `/dev/kmsg`, Slurm's rows and patterns for output files, and token files.

#![no_main]

use fabricwatch_agent::kernel_log::{faults, record};
use fabricwatch_core::model::{DAY, Time, token_file};
use fabricwatch_core::slurm::{Listed, Version, paths, sacct, squeue};

fabricwatch_fuzz::target!(check);

fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut lag = record::Lag::default();
    for record in text.lines().filter_map(record::Record::parse) {
        lag.measure(record.stamp, DAY);
        assert!(lag.uptime_of(record.stamp) <= DAY);
        faults::subject(record.text);
        faults::killed_for_memory(record.text);
    }

    let mut lines = text.lines().map(String::from);
    let [stdout, stderr, name] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let job = Listed {
        id: "71".into(),
        array: (text.len() % 2 == 1).then(|| ("70".into(), 1)),
        batch_host: Some("n1".into()),
        work_dir: "/scratch".into(),
        stdout,
        stderr,
        name,
        ..Listed::default()
    };
    assert!(paths::of(&job).iter().all(|path| path.starts_with('/') && path.len() <= 4096));
    _ = (squeue::jobs(&text, Version(24, 11), "|", Time(0)), squeue::steps(&text, "|"));
    _ = sacct::jobs(&text, Version(24, 11), "|");

    let tokens = token_file::tokens(&text, "agent");
    assert_eq!(token_file::tokens(&format!("\u{feff}{}", text.replace('\n', "\r\n")), "agent"), tokens);
    assert!(tokens.iter().flatten().all(|token| !token.is_empty() && token.is_ascii()));
}
