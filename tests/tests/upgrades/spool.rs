use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use fabricwatch_tests::{Agent, Sysfs, listen, wait_for, wait_until};
use serde_json::Value;
use tempfile::TempDir;

use crate::{fixture, json_fixture, time_of};

const SEGMENT: &str = "spool/000000000001.batches";

fn released_state() -> TempDir {
    let state = TempDir::new().unwrap();
    fs::create_dir(state.path().join("spool")).unwrap();
    for name in [SEGMENT, "spool/checkpoint"] {
        fs::copy(fixture(name), state.path().join(name)).unwrap();
    }
    state
}

fn records(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(&line[9..]).unwrap()).collect()
}

#[test]
fn the_released_spool_is_delivered_whole_and_its_counters_are_the_baseline() {
    assert_delivered(&released_state(), &[]);
}

#[test]
fn so_it_is_from_the_old_state_folder() {
    let old = released_state();
    assert_delivered(&TempDir::new().unwrap(), &["--old-state-dir", old.path().to_str().unwrap()]);
    assert_eq!(contents(&old), BTreeMap::new());
}

fn assert_delivered(state: &TempDir, flags: &[&str]) {
    let (sender, received) = mpsc::channel::<Value>();
    let url = listen(move |request| {
        sender.send(serde_json::from_slice(&request.body).unwrap()).ok().map(|()| (200, "{}".into()))
    });
    let (sysfs, procfs) = (Sysfs::default(), fabricwatch_tests::Procfs::default());
    procfs.set_boot_id("boot-of-n3");
    let port = sysfs.add_adapter("mlx5_0", 3);
    port.set("../../node_guid", "0000:0000:0000:0013");
    port.set("gids/0", "fe80:0000:0000:0000:0000:0000:0000:0013");
    for (counter, value) in [("symbol_error", 45), ("link_downed", 1), ("port_xmit_data", 2_000_000_000)] {
        port.set(&format!("counters/{counter}"), value);
    }
    let _agent = Agent::start_in(
        state.path(),
        &url,
        "n3",
        &sysfs,
        &[&["--procfs", procfs.root().to_str().unwrap()], flags].concat(),
    );

    let spooled = records(&fixture(SEGMENT));
    let (mut uploads, is_old) = (Vec::new(), |upload: &Value| upload["stream"] == spooled[0]["stream"]);
    let mut await_upload = |what: &str, is_it: &dyn Fn(&Value) -> bool| {
        wait_for(what, || {
            uploads.extend(received.try_iter());
            uploads.iter().find(|upload| is_it(upload)).cloned()
        })
    };
    let mut old = await_upload("the old batches", &is_old);
    assert_eq!(old["batches"].as_array().unwrap()[..], spooled[1..]);
    await_upload("the change since the release", &|upload| upload.to_string().contains(r#""symbol_error":[40,45]"#));
    wait_until("the segment to go", || !state.path().join(SEGMENT).exists());

    old["sent"] = json_fixture("upload.json")["sent"].take();
    let fresh = crate::Fresh::at(time_of(&old["sent"]));
    fresh.upload(&old);
    crate::wire::assert_knows_n3(&fresh.api);
}

fn contents(state: &TempDir) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(state.path().join("spool")).unwrap().map(|file| file.unwrap().path());
    paths.filter(|path| !path.ends_with("lock")).map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn a_newer_spool_is_refused_and_left_as_it_is() {
    for name in [SEGMENT, "spool/checkpoint"] {
        let (state, first_line) = (released_state(), r#"{"version":2,"layout":"unheard of"}"#);
        let mut checksum = flate2::Crc::new();
        checksum.update(first_line.as_bytes());
        fs::write(state.path().join(name), format!("{:08x} {first_line}\n", checksum.sum())).unwrap();
        let (before, sysfs) = (contents(&state), Sysfs::default());
        let mut agent = Agent::start_in(state.path(), &listen(|_| None), "n3", &sysfs, &[]);
        assert!(!agent.process.wait().success());
        assert!(agent.process.output().contains("a newer agent wrote it, in format 2"), "{name}");
        assert_eq!(contents(&state), before, "{name}");
    }
}
