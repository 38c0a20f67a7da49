//! Completions in a real bash, and man pages through a real `man`.

use std::process::Command;

use fabricwatch_tests::program;

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.is_empty(), "{command:?}: {complaints}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn bash_completes_commands_options_and_values() {
    const PRESS_TAB: &str = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        [[ $(complete -p "$1") =~ -F\ ([^ ]+) ]]
        "${BASH_REMATCH[1]}" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    let cases = [
        ("fabricwatch diag", "diagnose"),
        ("fabricwatch serve --lis", "--listen"),
        ("fabricwatch check-config --he", "--help"),
        ("fabricwatch completions z", "zsh"),
        ("fabricwatch-agent --spool", "--spool-limit"),
        ("fabricwatch-agent doc", "doctor"),
        ("fabricwatch-agent doctor --js", "--json"),
    ];
    for (typed, offered) in cases {
        let (words, script) = (Vec::from_iter(typed.split(' ')), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&script, stdout(program(words[0]).args(["completions", "bash"]))).unwrap();
        let reply = stdout(Command::new("bash").args(["-c", PRESS_TAB]).arg(script.path()).args(words));
        assert_eq!(reply.trim(), offered, "{typed}");
    }
}

#[test]
fn each_command_has_a_man_page_that_renders() {
    let folder = tempfile::tempdir().unwrap();
    let pages = folder.path().join("man/man1");
    for name in ["fabricwatch", "fabricwatch-agent"] {
        stdout(program(name).arg("man").arg(&pages));
        let help = stdout(program(name).arg("--help"));
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let commands = Vec::from_iter(commands.filter(|command| !["", "help"].contains(command)));
        assert!(commands.contains(&"man"), "{help}");
        for page in commands.iter().map(|command| format!("{name}-{command}")).chain([name.into()]) {
            let text = stdout(Command::new("man").arg("-M").arg(folder.path().join("man")).arg(&page));
            assert!(text.contains(&format!("{page} ")) && text.contains("--help"), "{text}");
        }
    }
}
