//! Reads the files in which schedulers and MPI launchers list a job's hosts.

use fabricwatch_core::model::HostlistError;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use fabricwatch_core::model::Hostlist;
use fabricwatch_core::text::decode;

/// PBS lists a host once for each of its cores.
const MAX_BYTES: u64 = 256 << 20;
const HEADINGS: [&str; 8] = ["host", "hosts", "hostname", "hostnames", "name", "node", "nodes", "nodename"];

pub fn read(file: &Path) -> anyhow::Result<Hostlist> {
    let mut bytes = Vec::new();
    decode(File::open(file)?, u64::MAX)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    parse(str::from_utf8(&bytes).context("it is not text in UTF-8 or UTF-16")?)
}

fn parse(text: &str) -> anyhow::Result<Hostlist> {
    let (mut hosts, mut previous) = (BTreeSet::new(), "");
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        if std::mem::replace(&mut previous, line) == line {
            continue;
        }
        let mut add = || {
            let words = words(line.split('#').next().unwrap_or_default());
            for word in host_words(&words)? {
                hosts.extend(host(word)?.iter().take(Hostlist::MAX_OF_A_JOB + 1));
                ensure!(hosts.len() <= Hostlist::MAX_OF_A_JOB, HostlistError::TooManyForAJob);
            }
            Ok(())
        };
        add().with_context(|| format!("line {number}, {:?}", line.trim().chars().take(60).collect::<String>()))?;
    }
    ensure!(!hosts.is_empty(), "it names no host");
    Ok(Hostlist::fold(hosts).parse()?)
}

/// Splits a line into words, leaving out settings such as Open MPI's `slots=4`.
fn words(line: &str) -> Vec<String> {
    let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut is_in_range = false;
    let is_separator = |c: char| {
        is_in_range = c == '[' || is_in_range && c != ']';
        !is_in_range && (c.is_whitespace() || matches!(c, ',' | ';' | '+' | '"' | '\''))
    };
    line.split(is_separator).filter(|word| !word.is_empty() && !word.contains('=')).map(String::from).collect()
}

fn is_count(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn host_words(words: &[String]) -> anyhow::Result<Vec<&str>> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_queue = |word: &str| word.contains('@') || word.ends_with(".q");
    let has_digit = |word: &&str| word.contains(|c: char| c.is_ascii_digit());
    let is_heading = |word: &&str| HEADINGS.iter().any(|it| it.eq_ignore_ascii_case(word.trim_end_matches(':')));
    ensure!(!words.iter().any(is_heading) || words.first().is_some_and(has_digit), "begin a heading with #");
    Ok(match words[..] {
        [first, ..] if is_count(first) => bail!("it begins with a number, and not with a host"),
        _ if !words.iter().any(|word| is_count(word)) => words,
        // Grid Engine's slots and queue, and LSF's list of processors.
        [host, slots, next, ..] if is_count(slots) && (is_queue(next) || is_count(next)) => vec![host],
        // Each host with its slots, as in LSF's $LSB_MCPU_HOSTS.
        _ if words.chunks(2).all(|pair| matches!(pair, [host, slots] if !is_count(host) && is_count(slots))) => {
            words.into_iter().step_by(2).collect()
        }
        _ => bail!("cannot tell which words are hosts: put one host on each line, or give --nodes"),
    })
}

/// Takes off MPICH's `:4`, PBS's `/0*4` and ssh's `user@`.
fn host(word: &str) -> anyhow::Result<Hostlist> {
    let word = word.rsplit('@').next().unwrap_or(word);
    let (name, slots) = word.split_once([':', '/']).unwrap_or((word, "1"));
    let is_slots = slots.split(['*', '-']).all(is_count);
    ensure!(is_slots && !name.is_empty(), "{word:.60} is neither a host, nor a host with its slots");
    Ok(name.parse()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_all_of_its_hosts() {
        for text in [
            "n1\nn1\nn2\nn3\n",
            "n1\r\n\r\nn2\r\nn3",
            "n1\rn2\rn3\r",
            "n1 n1 n2\tn3\n",
            "n1,n2, n3;",
            "\"n1\",\"n2\"\n\"n3\"\n",
            "n[1,2] n3",
            "n1 4 n2 4 n3 16\n",
            "n1 4 all.q@n1 UNDEFINED\nn2 4 long@n2 <NULL>\nn3 2 all.q@n3 0,0:0,1\n",
            "# hosts\nn1 slots=4 max_slots=8\nn2 slots = 4 # new\nana@n3\n",
            "n1:4\nn2:4 ifhn=n2-ib\nn3\n",
            "n1:4,n2:4,n3",
            "n1/0*4+n2/0-3+n3/1",
            "n1 0,1,2\nn2 4\nn3\n",
        ] {
            assert_eq!(parse(text).unwrap().to_string(), "n[1-3]", "{text:?}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_line() {
        for (text, cause) in [
            ("n1\rn2 4 n3\r", "line 2, \"n2 4 n3\": cannot tell which words are hosts"),
            ("Host,Slots\nn1,4\n", "line 1, \"Host,Slots\": begin a heading with #"),
            ("4 n1\n", "begins with a number"),
            ("n1:n2\n", "n1:n2 is neither a host"),
            ("# none\n\n", "names no host"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
