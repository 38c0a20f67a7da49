use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;

use fabricwatch_core::model::{Change, Counter, MINUTE, Process, SECOND, Time};
use fabricwatch_core::wire::PortReading;

use super::*;

/// Rank 1 of 4 is one operation behind.
const TEXT: &str = "Job summary\n===========\n\n  Nodes  Processes         GPUs  Processes     GPUs\n      1          4            1          4        4\n\
    Group     Comms     Nodes     Ranks     Ranks     Ranks    Status  Errors\n    0         1         1         4         4         4   RUNNING  MISMATCH\n\
    #0-0 (77aa) MISMATCH\n  Communicator ranks have different AllReduce operation counts\n  3 ranks have launched up to operation 8\n  \
    Rank 1 has launched up to operation 7 -- GPU 1 managed by process 41 on node 192.0.2.1\n";

/// A procfs with this host's own sockets, in which process 40 holds `held` and has RAS on `port`.
fn procfs(port: u16, held: &[&TcpListener]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    symlink("/proc/self", root.path().join("self")).unwrap();
    std::fs::create_dir_all(root.path().join("40/fd")).unwrap();
    std::fs::write(root.path().join("40/environ"), format!("A=b\0NCCL_RAS_ADDR=localhost:{port}\0")).unwrap();
    for socket in held.iter().map(|it| std::os::fd::AsRawFd::as_raw_fd(*it)) {
        let target = std::fs::read_link(format!("/proc/self/fd/{socket}")).unwrap();
        symlink(target, root.path().join(format!("40/fd/{socket}"))).unwrap();
    }
    root
}

fn ask_job(procfs: &Path) -> std::io::Result<Option<LineUp>> {
    ask(procfs, &SilentJob { id: "7".into(), pids: vec![40] }, || {})
}

/// Answers as a release with no JSON does.
fn serve(listener: TcpListener, report: &'static str) {
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
                let reply = match &*line {
                    "VERBOSE STATUS" => report,
                    _ if line.starts_with("TIMEOUT ") => "OK\n",
                    _ => "ERROR: Unknown command\n",
                };
                stream.write_all(reply.as_bytes()).unwrap();
                if reply == report {
                    break;
                }
            }
        }
    });
}

#[test]
fn a_job_that_listens_is_asked_twice_and_an_answer_that_is_no_report_is_an_error() {
    for (report, expected) in
        [(TEXT, Ok("1".to_owned())), ("HTTP/1.1 400\n", Err("what it sent is no RAS report".to_owned()))]
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let procfs = procfs(listener.local_addr().unwrap().port(), &[&listener]);
        serve(listener, report);
        let line_up = ask_job(procfs.path()).map(Option::unwrap).map_err(|error| error.to_string());
        assert!(line_up.iter().all(|it| it.missing.is_empty()));
        assert_eq!(line_up.map(|it| it.blamed().to_string()), expected);
    }
}

#[test]
fn a_port_on_which_another_program_listens_is_never_connected_to() {
    let anothers = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = anothers.local_addr().unwrap().port();
    let own = TcpListener::bind(("127.0.0.2", port)).unwrap();
    for held in [&[][..], &[&own]] {
        assert_eq!(ask_job(procfs(port, held).path()).unwrap(), None);
    }
    for listener in [anothers, own] {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}

/// The seconds at which a host with these ranks asks. Its adapter is busy in the minutes for which `is_busy`.
fn questions(ranks: &[u32], is_busy: impl Fn(i64) -> bool) -> Vec<i64> {
    let rank = |rank: &u32| Process {
        job: Some("7".into()),
        rank: Some(*rank),
        devices: vec!["mlx5_0".into()],
        ..Process::default()
    };
    let (mut silences, counter) = (Silences::default(), Counter::named("port_rcv_packets").unwrap());
    let asks = |second: &i64| {
        let changes =
            [(counter, Change(0, if is_busy((second - 1) / 60) { 1_000_000 } else { 20 }))].into_iter().collect();
        let ports = vec![PortReading { device: "mlx5_0".into(), port: 1, since: None, changes, snapshot: None }];
        let time = Time(second * SECOND);
        silences.note(&Batch { time, since: Some(time - 10 * SECOND), ports, ..Batch::default() });
        silences.take_due(time, || ranks.iter().map(rank).collect()).is_some()
    };
    (10..=100 * MINUTE / SECOND).step_by(10).filter(asks).collect()
}

#[test]
fn few_hosts_ask_ever_more_seldom_and_only_after_traffic_has_stopped() {
    assert_eq!(questions(&[0, 1], |minute| minute < 10), [720, 840, 1080, 1560, 2520, 4320]);
    assert_eq!(questions(&[8, 9], |minute| minute < 10)[0], 800);
    assert_eq!(questions(&[0], |minute| !(10..13).contains(&minute)), [720]);
    for (ranks, busy_minutes) in [([24, 25], 10), ([0, 1], 0), ([0, 1], 100)] {
        assert!(questions(&ranks, |minute| minute < busy_minutes).is_empty());
    }
}
