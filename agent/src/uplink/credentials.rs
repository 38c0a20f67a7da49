//! The token that the agent shows and the CAs that it trusts. Both can change while it runs.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use fabricwatch_core::model::token_file;
use fabricwatch_trust::{PublicCas, Trust};

#[derive(Clone, Default, clap::Args)]
pub struct Credentials {
    /// Take the token from this file, and not from FABRICWATCH_TOKEN; it is read again when the server refuses
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Trust the CAs in this PEM file in place of the public ones; not needed for the CA that the token names
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_CA_FILE")]
    ca_file: Option<PathBuf>,
}

impl Credentials {
    /// The first token, or the one after `refused`: in a rotation a file holds two.
    fn token(&self, refused: Option<&str>) -> anyhow::Result<String> {
        let Some(file) = &self.token_file else {
            let token = std::env::var("FABRICWATCH_TOKEN").unwrap_or_default().trim().to_owned();
            ensure!(!token.is_empty(), "set FABRICWATCH_TOKEN to the server's agent token, or give --token-file");
            ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "FABRICWATCH_TOKEN must be one word in ASCII");
            return Ok(token);
        };
        let read = || anyhow::Ok(token_file::tokens(&std::fs::read_to_string(file)?, "agent")?);
        let mut tokens = read().with_context(|| format!("cannot use the token file {}", file.display()))?;
        let next = tokens.iter().rposition(|token| Some(token.as_str()) == refused).map_or(0, |last| last + 1);
        Ok(tokens.swap_remove(next % tokens.len()))
    }

    /// The advice to print when the token is refused.
    pub fn advice(&self) -> String {
        match &self.token_file {
            Some(file) => format!("{} must hold the server's agent token", file.display()),
            None => "FABRICWATCH_TOKEN must be the server's agent token".into(),
        }
    }

    /// Reads the files anew. `refused` is the token that last failed.
    pub fn trust(&self, refused: Option<&str>) -> anyhow::Result<Trust> {
        Trust::new(&self.token(refused)?, self.ca_file.as_deref(), PublicCas::BuiltIn)
    }
}
