//! A file of tokens: one a line, bare or as the server writes them (`FABRICWATCH_AGENT_TOKEN=…`).

/// Its messages never quote the file, which holds secrets.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenFileError {
    #[error("line {0} is not a token, which is one word in ASCII")]
    BadLine(usize),
    #[error("it holds no {0} token")]
    NoToken(String),
}

/// The tokens for `role`, in the file's order: at least one. Lines that name another role are left out.
pub fn tokens(text: &str, role: &str) -> Result<Vec<String>, TokenFileError> {
    let own = format!("{}_TOKEN", role.to_uppercase());
    let mut tokens = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
        let setting = line.trim_start_matches("export ").strip_prefix("FABRICWATCH_").and_then(|it| it.split_once('='));
        let token = match setting {
            Some((name, value)) if name == own || name == "TOKEN" => value.trim_matches(['"', '\'']),
            None if !line.starts_with('#') => line,
            _ => continue,
        };
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(TokenFileError::BadLine(index + 1));
        }
        tokens.extend((!token.is_empty()).then(|| token.to_owned()));
    }
    if tokens.is_empty() { Err(TokenFileError::NoToken(role.into())) } else { Ok(tokens) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_gives_the_same_tokens() {
        for text in [
            "one\ntwo==",
            "\u{feff}# rotated in May\r\n\r\n one \r\ntwo==\r\n",
            "FABRICWATCH_ADMIN_TOKEN=other\nFABRICWATCH_AGENT_TOKEN=one\nexport FABRICWATCH_TOKEN=\"two==\"\n",
        ] {
            assert_eq!(tokens(text, "agent").unwrap(), ["one", "two=="], "{text:?}");
        }
        assert_eq!(tokens("one\nBearer two", "agent"), Err(TokenFileError::BadLine(2)));
        assert_eq!(tokens("FABRICWATCH_READ_TOKEN=x", "agent"), Err(TokenFileError::NoToken("agent".into())));
    }
}
