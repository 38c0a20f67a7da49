//! Settings and token files, in the forms in which people save them.

use std::process::Command;

const SETTINGS: &str = "# ours\n\n[thresholds]\nsymbol_errors = 7\n";

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// All that the command prints when it is given these bytes as a file, after `args`.
fn printed(args: &[&str], bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwatch"));
    let output = command.env_clear().args(args).arg(file.path()).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn settings_are_read_to_their_last_line_however_they_were_saved() {
    let forms: [fn(&str) -> Vec<u8>; 3] =
        [utf16, |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(), |text| text.trim_end().into()];
    for save in forms {
        assert!(printed(&["check-config"], &save(SETTINGS)).contains("no fault found"));
        let answer = printed(&["check-config"], &save(&SETTINGS.replace("errors", "erors")));
        assert!(answer.contains("line 4") && answer.contains("symbol_erors"), "{answer}");
    }
}

#[test]
fn long_settings_in_utf16_are_not_cut_in_silence() {
    let answer = printed(&["check-config"], &utf16(&format!("#{}\nmistake = 1\n", "x".repeat(600_000))));
    assert!(answer.contains("line 2") && answer.contains("mistake"), "{answer}");
}

#[test]
fn a_token_file_in_utf16_is_read_by_the_line() {
    let answer = printed(&["status", "--server", "http://127.0.0.1:1", "--token-file"], &utf16("# ours\nBearer two\n"));
    assert!(answer.contains("line 2 is not a token"), "{answer}");
}
