//! The token that the agent shows and the CAs that it trusts. Both can change while it runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use fabricwatch_core::model::token_file;
use ureq::tls::{PemItem, RootCerts, parse_pem};

#[derive(Clone, Default, clap::Args)]
pub struct Credentials {
    /// Take the token from this file, and not from FABRICWATCH_TOKEN; it is read again when the server refuses
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Trust only the CAs in this PEM file to sign the server's certificate [default: the public CAs]
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_CA_FILE")]
    ca_file: Option<PathBuf>,
}

impl Credentials {
    /// The first token, or the one after `refused`: in a rotation a file holds two.
    pub fn token(&self, refused: Option<&str>) -> anyhow::Result<String> {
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

    pub fn authorities(&self) -> anyhow::Result<RootCerts> {
        self.ca_file.as_deref().map_or(Ok(RootCerts::WebPki), read_authorities)
    }
}

fn read_authorities(file: &Path) -> anyhow::Result<RootCerts> {
    let pem = std::fs::read(file).with_context(|| format!("cannot read the CA file {}", file.display()))?;
    let certificate = |item| if let PemItem::Certificate(certificate) = item { Some(certificate) } else { None };
    let found: Vec<_> = parse_pem(&pem).map_while(Result::ok).filter_map(certificate).collect();
    ensure!(!found.is_empty(), "the CA file {} holds no certificate in PEM", file.display());
    Ok(RootCerts::new_with_certs(&found))
}
