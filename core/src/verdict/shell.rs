//! Names come from users' logs, and next steps are pasted into root shells.

/// `text` as one shell word that is neither expanded nor taken for an option.
pub fn word(text: &str) -> String {
    let text: String = text.trim_start_matches('-').chars().filter(|c| !c.is_control()).collect();
    let is_plain =
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.,:/@".contains(&byte));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Runs `command` on `host`. Words from outside in `command` must have been through [`word`].
pub fn on_host(host: &str, command: &str) -> String {
    format!("ssh {} {}", word(host), word(command))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_a_word() {
        assert_eq!(word("n01.local"), "n01.local");
        assert_eq!(word("a'; $(b)\n"), r"'a'\''; $(b)'");
        assert_eq!(word("-oProxyCommand=x"), "'oProxyCommand=x'");
        assert_eq!(on_host("n01", "ulimit -l"), "ssh n01 'ulimit -l'");
    }
}
