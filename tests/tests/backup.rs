//! `fabricwatch backup` beside a server that goes on storing, and a server on the copy.

use std::os::unix::fs::PermissionsExt;
use std::process::Output;

use fabricwatch_tests::{Agent, Postgres, Server, Sysfs, program, wait_until};
use serde_json::json;

fn back_up(database: &str, file: &std::path::Path) -> Output {
    program("fabricwatch").args(["backup", "--database", database]).arg(file).output().unwrap()
}

fn assert_restored(database: &str) {
    let (server, sysfs) = (Server::start(&["--database", database]), Sysfs::default());
    let (api, port) = (server.client(), sysfs.add_adapter("mlx5_0", 1));
    let _agent = Agent::start(&server.url, "n1", &sysfs, &[]);
    wait_until("the baseline", || api.port("n1", "mlx5_0").is_some());
    port.set("counters/symbol_error", 700);
    wait_until("the change", || api.list("/changes").len() == 1);
    api.put(
        "/jobs/7",
        &json!({"nodes": "n1", "started": "2026-01-01T00:00:00Z", "ended": "2026-01-01T01:00:00Z", "exit_code": 139}),
    );
    api.post(
        "/jobs/7/log",
        "mpirun noticed that process rank 1 with PID 9 on node n1 exited on signal 11 (Segmentation fault).\n",
    );

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("Monday's copy.db");
    let made = back_up(database, &file);
    assert!(made.status.success(), "{made:?}");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "the one file is all of it");
    let refused = back_up(database, &file);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("exists already"), "{refused:?}");
    port.set("counters/symbol_error", 800);
    wait_until("the server to go on", || api.list("/changes").len() == 2);

    let restored = Server::start(&["--database", &format!("sqlite://{}", file.display())]);
    let copy = restored.client();
    assert_eq!(copy.list("/changes"), api.list("/changes")[1..]);
    assert_eq!(copy.port("n1", "mlx5_0").unwrap()["counters"]["symbol_error"], 700);
    assert_eq!(copy.get("/jobs/7/diagnosis")["verdict"], "application");
}

#[test]
fn a_backup_of_sqlite_is_served_again() {
    let folder = tempfile::tempdir().unwrap();
    assert_restored(&format!("sqlite://{}/live.db", folder.path().display()));
}

#[test]
fn a_backup_of_postgresql_is_served_again() {
    assert_restored(&Postgres::start().url());
}

#[test]
fn a_missing_database_is_named_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let refused = back_up(&format!("sqlite://{}/none.db", folder.path().display()), &folder.path().join("copy"));
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("there is no database at"), "{refused:?}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
