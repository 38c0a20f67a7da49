//! The switches that the user names.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::{Context, ensure};
use fabricwatch_core::model::Hostlist;

/// Each takes a thread and a socket.
const MOST_SWITCHES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub host: String,
    pub port: u16,
    has_default_port: bool,
}

impl Target {
    pub fn authority(&self) -> String {
        let Target { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&if self.has_default_port { self.host.clone() } else { self.authority() })
    }
}

/// Each switch once, in order of name.
pub fn list(given: &[String], file: Option<&Path>, default_port: u16) -> anyhow::Result<Vec<Target>> {
    let mut targets = BTreeSet::new();
    given.iter().try_for_each(|text| add_line(text, default_port, &mut targets))?;
    if let Some(file) = file {
        let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        for (number, line) in (1..).zip(fabricwatch_core::text::plain(&bytes).lines()) {
            add_line(line, default_port, &mut targets)
                .with_context(|| format!("line {number} of {}", file.display()))?;
        }
        ensure!(!targets.is_empty(), "{} names no switch", file.display());
    }
    Ok(targets.into_iter().collect())
}

fn add_line(line: &str, default_port: u16, targets: &mut BTreeSet<Target>) -> anyhow::Result<()> {
    let mut is_in_brackets = false;
    let is_separator = |c: char| {
        is_in_brackets = c == '[' || is_in_brackets && c != ']';
        c.is_whitespace() || !is_in_brackets && matches!(c, ',' | ';' | '"')
    };
    for word in line.split('#').next().unwrap_or_default().split(is_separator).filter(|word| !word.is_empty()) {
        // The word may be a URL with a password, so that is not quoted.
        ensure!(!word.contains(['@', '/']), "a switch is HOST or HOST:PORT, with no user, scheme or prefix length");
        let (hosts, port) =
            parse(word, default_port).with_context(|| format!("{word:.80?} is not HOST or HOST:PORT"))?;
        targets.extend(hosts.into_iter().map(|host| Target { host, port, has_default_port: port == default_port }));
        ensure!(
            targets.len() <= MOST_SWITCHES,
            "one poller reads at most {MOST_SWITCHES} switches: divide them among several"
        );
    }
    Ok(())
}

fn parse(word: &str, default_port: u16) -> anyhow::Result<(Vec<String>, u16)> {
    if let Ok(address) = word.parse::<SocketAddr>() {
        return Ok((vec![address.ip().to_string()], address.port()));
    }
    if let Ok(address) = word.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok((vec![address.to_string()], default_port));
    }
    let (hosts, port) = match word.rsplit_once(':') {
        Some((hosts, port)) => (hosts, port.parse().context("its port is no number up to 65535")?),
        None => (word, default_port),
    };
    let hosts: Hostlist = hosts.to_lowercase().parse()?;
    ensure!(!hosts.is_empty(), "it names no host");
    Ok((hosts.iter().take(MOST_SWITCHES + 1).collect(), port))
}
