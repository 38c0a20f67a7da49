//! `fabricwatch audit`, and `diagnose` and `import` of the same files, run as users run them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../core/fixtures/audit")
}

/// The exit status, and what it printed on standard output and standard error.
fn run(folder: &Path, args: &[&str]) -> (Option<i32>, String, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_fabricwatch")).env_clear().current_dir(folder).args(args).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn json_of(folder: &Path, args: &[&str]) -> Value {
    let (code, printed, complaint) = run(folder, args);
    assert_eq!(code, Some(0), "{complaint}");
    assert!(!printed.contains("5ec2e7c0de"), "{printed}");
    serde_json::from_str(&printed).unwrap()
}

/// ibdiagnet's folder with these of its files, each packed.
fn folder(endings: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in endings.iter().map(|ending| format!("ibdiagnet2.{ending}")) {
        let file = fs::File::create(folder.path().join(format!("{name}.gz"))).unwrap();
        let mut packed = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
        packed.write_all(&fs::read(fixtures().join(name)).unwrap()).unwrap();
    }
    folder
}

#[test]
fn a_folder_is_audited_as_json_as_text_and_by_diagnose() {
    let folder = folder(&["db_csv", "pm", "cables", "net_dump", "ibnetdiscover", "log"]);
    let audit = json_of(folder.path(), &["audit", "--json", "."]);
    let ends = json!([
        {"node": "n01", "device": "mlx5_0", "port": 1},
        {"node": "MF0;leaf1:MQM9700/U1", "port": 1, "port_label": "1/1/1"},
    ]);
    assert_eq!((&audit["links"], &audit["findings"][0]["ends"], &audit["changes"]), (&json!(6), &ends, &json!([])));
    let diagnosis = json_of(folder.path(), &["diagnose", "--json", "."]);
    assert_eq!((&diagnosis["verdict"], &diagnosis["suspects"][0]["ends"]), (&json!("fabric"), &ends));
    for command in ["audit", "diagnose"] {
        let (_, text, _) = run(folder.path(), &[command, "."]);
        assert!(text.starts_with("2 links need a visit") && text.contains("1. DEGRADED  n01 mlx5_0:1 ↔"), "{text}");
    }
}

#[test]
fn the_page_needs_no_other_file_and_keeps_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let report = fs::read_to_string(fixtures().join("ibqueryerrors.txt")).unwrap();
    fs::write(folder.path().join("errors"), report.replace("n03", "<script>\u{7}")).unwrap();
    let (_, page, _) = run(folder.path(), &["audit", "--html", "errors"]);
    assert!(page.contains("19817") && page.contains("&#60;script&#62; mlx5_0"), "{page}");
    assert!(["<script", "href=", "src=", "url(", "\u{7}"].iter().all(|text| !page.contains(text)), "{page}");
}

#[test]
fn a_named_file_that_cannot_be_audited_is_refused_by_name() {
    let (code, printed, complaint) = run(&fixtures(), &["audit", "../../Cargo.toml"]);
    assert!(
        code == Some(2) && printed.is_empty() && complaint.contains("Cargo.toml is not the output of"),
        "{complaint}"
    );
    let (code, printed, complaint) =
        run(&fixtures(), &["audit", "ibqueryerrors.txt", "ibdiagnet2.log", "../../Cargo.toml"]);
    assert!(code == Some(2) && printed.contains("19817") && !complaint.contains(".log"), "{complaint}");
}

#[test]
fn a_folder_imports_its_best_topology_and_says_whether_routing_is_adaptive() {
    for (endings, files, adaptive) in [(&["net_dump", "db_csv", "log"][..], 1, 1), (&["net_dump", "log", "pm"], 2, 2)] {
        let report = json_of(folder(endings).path(), &["import", "--dry-run", "--json", "."]);
        let read = report["files"].as_array().unwrap();
        assert_eq!((read.len(), &read[0]["links"]), (files, &json!(6)));
        assert_eq!(read[files - 1]["adaptive_switches"], adaptive);
        assert_eq!(report["layout"]["subnets"][0]["adaptive"], true);
    }
    let (code, _, complaint) = run(folder(&["pm"]).path(), &["import", "--dry-run", "."]);
    assert!(code == Some(2) && complaint.contains("none of ibdiagnet's topologies"), "{complaint}");
}
