//! What a terminal or `pdsh` adds to a tool's output, and what that says of where the tool ran.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::audit::snapshot::PortKey;
use crate::model::End;
use crate::topology::formats::pattern;

/// What `pdsh` and `clush` put before each line.
pub(super) const HOST_PREFIX: &str = "[A-Za-z0-9_.-]+: ";

static PREFIX: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{HOST_PREFIX}")));
/// `[root@n01 ~]# ibstat`, `me@n01:~$ ibstat`, `n01:~ # ibstat` or `$ ibstat`.
static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[^@]{0,40}@([A-Za-z0-9_.-]+)[^$#%]{0,200}[$#%]|[A-Za-z0-9_.-]+:[~/][^$#]{0,200}[$#]|(?:ba)?sh-[0-9.]+[$#]|\$|PS [^>]*>)(?: (.*)|$)",
    )
});
static COMMAND_AS_ROOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^# (?:.* )?(?:ibstat|m(?:lx|st)link|ethtool)\b"));
static SSH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bssh +(?:-[tTqn]+ +)*(?:[^ @]+@)?([A-Za-z0-9][A-Za-z0-9_.-]*) "));
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:#|[=*-]{3}|=~=|Script (?:started|done)|Last login|login as|\[sudo\]|ibwarn:|logout|exit$|Connection to |[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9]{2} [0-9:]{8} [A-Z]+ [0-9]{4}$)",
    )
});

/// What one command printed on one host.
#[derive(Default)]
pub(super) struct Output<'a> {
    pub file: &'a str,
    /// Its place among the file's outputs.
    index: usize,
    pub host: Option<&'a str>,
    /// Only to be searched: it may hold a key.
    pub command: &'a str,
    pub lines: Vec<&'a str>,
}

impl<'a> Output<'a> {
    /// The word after one of these in the command.
    pub fn argument(&self, flags: &[&str]) -> Option<&'a str> {
        self.command.split_whitespace().skip_while(|word| !flags.contains(word)).nth(1).filter(|it| !it.contains('$'))
    }

    /// Identifies and names the `nth` of `count` ports in this output.
    pub fn port(&self, device: Option<&str>, nth: usize, count: usize) -> (PortKey, End) {
        let place =
            (self.index > 0 && self.host.is_none() || count > 1).then(|| format!(", part {}", self.index + nth + 1));
        let node = self.host.unwrap_or(self.file).to_owned();
        let end = End { node, device: device.map(String::from), port: 1, ..End::default() };
        match self.host.zip(device).filter(|_| count == 1) {
            Some((host, device)) => (PortKey::Device(host.into(), device.into()), end),
            None => {
                let key = PortKey::Anonymous(self.file.into(), self.index, nth);
                (key, End { node: end.node.clone() + &place.unwrap_or_default(), ..end })
            }
        }
    }
}

pub(super) fn outputs<'a>(file: &'a str, text: &'a str) -> Vec<Output<'a>> {
    let (mut outputs, mut by_host, mut unprefixed) = (vec![Output { file, ..Output::default() }], HashMap::new(), 0);
    // A line such as `State: Active` looks prefixed too, so a host is a prefix under which a format shows.
    let prefix = |line: &'a str| PREFIX.find(line).map(|found| (&line[..found.end() - 2], &line[found.end()..]));
    let is_gathered = text.lines().filter_map(prefix).any(|(_, rest)| super::SIGNS.is_match(rest));
    for line in text.lines() {
        let prompt = PROMPT.captures(line);
        let index = outputs.len();
        if let Some((host, rest)) = prefix(line).filter(|_| is_gathered) {
            let at = *by_host.entry(host).or_insert(index);
            if at == index {
                let command = outputs[unprefixed].command;
                outputs.push(Output { file, index, host: Some(host), command, lines: Vec::new() });
            }
            outputs[at].lines.push(rest);
        } else if prompt.is_some() || COMMAND_AS_ROOT.is_match(line) {
            let part = |group| Some(prompt.as_ref()?.get(group)?.as_str());
            let command = part(2).unwrap_or(line);
            let host = SSH.captures(command).and_then(|found| Some(found.get(1)?.as_str())).or(part(1));
            // A prompt before which nothing was printed is no part of its own.
            let printed = outputs[unprefixed].index
                + usize::from(outputs[unprefixed].lines.iter().any(|it| super::SIGNS.is_match(it)));
            outputs.push(Output { file, index: printed, host, command, lines: Vec::new() });
            (unprefixed, by_host) = (index, HashMap::new());
        } else {
            outputs[unprefixed].lines.push(line);
        }
    }
    outputs
}

/// The lines that programs printed: no prompts, and no greeting before the command that gave the first `is_sign` line.
pub(super) fn printed_lines(text: &str, is_sign: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    let before = text.lines().take_while(|line| !is_sign(line)).enumerate();
    let greeting = before.filter(|(_, line)| PROMPT.is_match(line)).last().map_or(0, |(number, _)| number);
    text.lines().skip(greeting).filter(|line| !PROMPT.is_match(line) && !NOISE.is_match(line))
}
