//! Slurm hostlists such as `n[01-04,07],login1`: checked and counted without being expanded, and folded back.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostlistError {
    #[error("the hostlist has a bracket with no partner")]
    UnbalancedBracket,
    #[error("the hostlist's range {0:.40?} is not N or N-M with N at most M")]
    BadRange(String),
    #[error("a host name cannot hold {0:?}")]
    BadCharacter(char),
    #[error("a name in the hostlist is longer than {} characters", Hostlist::MAX_NAME_LENGTH)]
    NameTooLong,
    #[error("the hostlist names more than {} hosts", Hostlist::MAX_HOSTS)]
    TooManyHosts,
    #[error("the job names more than {} hosts", Hostlist::MAX_OF_A_JOB)]
    TooManyForAJob,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hostlist {
    text: String,
    patterns: Arc<[Box<[Part]>]>,
    len: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Literal(String),
    Numbers(Vec<Range>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Range {
    first: u64,
    last: u64,
    /// Numbers are padded with zeros to the length of the first.
    width: usize,
}

impl Hostlist {
    pub const MAX_HOSTS: usize = 1_000_000;
    /// A diagnosis holds every name of its job several times.
    pub const MAX_OF_A_JOB: usize = 100_000;
    pub const MAX_NAME_LENGTH: usize = 255;

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Refuses more hosts than a job may have.
    pub fn check_for_a_job(&self) -> Result<(), HostlistError> {
        if self.len > Hostlist::MAX_OF_A_JOB { Err(HostlistError::TooManyForAJob) } else { Ok(()) }
    }

    pub fn parse_for_a_job(text: &str) -> Result<Hostlist, HostlistError> {
        parse_up_to(text, Hostlist::MAX_OF_A_JOB, HostlistError::TooManyForAJob)
    }

    /// Reads a job's hosts. Of a list that is too long only the text is kept, for [`Hostlist::check_for_a_job`] to
    /// refuse, so that it does not make the whole of an upload unreadable.
    pub(super) fn of_a_job<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Hostlist, D::Error> {
        let text = String::deserialize(deserializer)?;
        match Hostlist::parse_for_a_job(&text) {
            Err(HostlistError::TooManyForAJob) => {
                Ok(Hostlist { text, patterns: Arc::default(), len: Hostlist::MAX_OF_A_JOB + 1 })
            }
            parsed => parsed.map_err(de::Error::custom),
        }
    }

    /// Reads a job's hosts or none, and refuses too many.
    pub fn of_a_job_if_any<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Hostlist>, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?;
        text.as_deref().map(Hostlist::parse_for_a_job).transpose().map_err(de::Error::custom)
    }

    /// The names, in the order given.
    pub fn iter(&self) -> impl Iterator<Item = String> + '_ {
        self.patterns.iter().flat_map(|parts| expand(parts))
    }

    /// The names, up to the most that a job may have. An earlier release stored jobs of any size.
    pub fn iter_for_a_job(&self) -> impl Iterator<Item = String> + '_ {
        self.iter().take(Hostlist::MAX_OF_A_JOB)
    }

    /// Whether it names this host, whatever the letter case.
    pub fn contains(&self, host: &str) -> bool {
        self.patterns.iter().any(|parts| matches(parts, host.as_bytes()))
    }

    /// The hosts of both, each once.
    pub fn union(&self, other: &Hostlist) -> Hostlist {
        // Parsing fails only with more than `MAX_HOSTS` names.
        Hostlist::fold(self.iter().chain(other.iter())).parse().unwrap_or_else(|_| self.clone())
    }

    /// The shortest usual spelling of a set of names.
    pub fn fold<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
        let mut groups: BTreeMap<(String, String), BTreeSet<(usize, u64)>> = BTreeMap::new();
        let mut plain = BTreeSet::new();
        for name in names {
            match split_last_number(name.as_ref()) {
                Some((prefix, digits, number, suffix)) => {
                    groups.entry((prefix.into(), suffix.into())).or_default().insert((digits, number));
                }
                None => _ = plain.insert(name.as_ref().to_owned()),
            }
        }
        let folded = groups.iter().map(|((prefix, suffix), numbers)| {
            let ranges = ranges_of(numbers).iter().map(Range::to_string).collect::<Vec<_>>().join(",");
            if numbers.len() == 1 { format!("{prefix}{ranges}{suffix}") } else { format!("{prefix}[{ranges}]{suffix}") }
        });
        folded.chain(plain).collect::<Vec<_>>().join(",")
    }

    /// As [`Hostlist::fold`], for a sentence. Names that do not fold could fill megabytes, so only the first are
    /// shown.
    pub fn fold_briefly(names: &[&str]) -> String {
        const LONGEST: usize = 64 * 1024;
        const NAMED: usize = 10;
        let folded = Hostlist::fold(names);
        match names.split_at_checked(NAMED).filter(|_| folded.len() > LONGEST) {
            Some((first, others)) => format!("{} and {} more hosts", Hostlist::fold(first), others.len()),
            None => folded,
        }
    }
}

fn split_last_number(name: &str) -> Option<(&str, usize, u64, &str)> {
    let label = name.split('.').next()?;
    let end = label.rfind(|c: char| c.is_ascii_digit())? + 1;
    let start = label[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let digits = Some(end - start).filter(|digits| *digits <= Range::MAX_DIGITS)?;
    Some((&name[..start], digits, name[start..end].parse().ok()?, &name[end..]))
}

fn ranges_of(numbers: &BTreeSet<(usize, u64)>) -> Vec<Range> {
    let mut ranges: Vec<Range> = Vec::new();
    for &(digits, number) in numbers {
        match ranges.last_mut() {
            Some(range) if range.last.checked_add(1) == Some(number) && range.spell(number).len() == digits => {
                range.last = number;
            }
            _ => ranges.push(Range { first: number, last: number, width: digits }),
        }
    }
    ranges
}

fn expand(parts: &[Part]) -> Box<dyn Iterator<Item = String> + '_> {
    let Some((last, before)) = parts.split_last() else { return Box::new(std::iter::once(String::new())) };
    match last {
        Part::Literal(text) => Box::new(expand(before).map(move |name| name + text)),
        Part::Numbers(ranges) => Box::new(expand(before).flat_map(move |name| {
            let numbers = ranges.iter().flat_map(|range| (range.first..=range.last).map(|number| range.spell(number)));
            numbers.map(move |number| format!("{name}{number}"))
        })),
    }
}

fn matches(parts: &[Part], name: &[u8]) -> bool {
    match parts.split_first() {
        None => name.is_empty(),
        Some((Part::Literal(text), rest)) => name
            .split_at_checked(text.len())
            .is_some_and(|(head, tail)| head.eq_ignore_ascii_case(text.as_bytes()) && matches(rest, tail)),
        Some((Part::Numbers(ranges), rest)) => {
            let digits = name.iter().take_while(|byte| byte.is_ascii_digit()).take(Range::MAX_DIGITS);
            let prefixes = digits.scan(0, |number, digit| {
                *number = *number * 10 + u64::from(digit - b'0');
                Some(*number)
            });
            prefixes.zip(1..).any(|(number, length)| {
                ranges.iter().any(|range| range.holds(number, length)) && matches(rest, &name[length..])
            })
        }
    }
}

impl Range {
    const MAX_DIGITS: usize = 18;

    fn parse(text: &str) -> Result<Range, HostlistError> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let number = |digits: &str| {
            let is_plain = digits.len() <= Range::MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
            digits.parse::<u64>().ok().filter(|_| is_plain)
        };
        match (number(first.trim()), number(last.trim())) {
            (Some(low), Some(high)) if low <= high => Ok(Range { first: low, last: high, width: first.trim().len() }),
            _ => Err(HostlistError::BadRange(text.into())),
        }
    }

    fn spell(self, number: u64) -> String {
        format!("{number:0width$}", width = self.width)
    }

    fn holds(self, number: u64, digits: usize) -> bool {
        let unpadded = number.checked_ilog10().unwrap_or(0) as usize + 1;
        (self.first..=self.last).contains(&number) && digits == unpadded.max(self.width)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(self.first))?;
        if self.last > self.first { write!(f, "-{}", self.spell(self.last)) } else { Ok(()) }
    }
}

/// Reads one name's pattern from the front of `text`; returns it, its count of hosts and what follows it.
fn parse_pattern(mut text: &str) -> Result<(Vec<Part>, u64, &str), HostlistError> {
    let (mut parts, mut hosts, mut length) = (Vec::new(), 1_u64, 0);
    while let Some(next) = text.chars().next().filter(|next| !is_separator(*next)) {
        if next == '[' {
            let (inside, rest) = text[1..].split_once(']').ok_or(HostlistError::UnbalancedBracket)?;
            let ranges = inside.split(',').map(Range::parse).collect::<Result<Vec<_>, _>>()?;
            let count = ranges.iter().fold(0_u64, |sum, range| sum.saturating_add(range.last - range.first + 1));
            hosts = hosts.saturating_mul(count);
            length += ranges.iter().map(|range| range.spell(range.last).len()).max().unwrap_or(0);
            match ranges[..] {
                [only] if count == 1 => push_literal(&mut parts, &only.spell(only.first)),
                _ => parts.push(Part::Numbers(ranges)),
            }
            text = rest;
        } else {
            let end = text.find(|c: char| !(c.is_ascii_alphanumeric() || "-_.".contains(c))).unwrap_or(text.len());
            match next {
                ']' => return Err(HostlistError::UnbalancedBracket),
                _ if end == 0 => return Err(HostlistError::BadCharacter(next)),
                _ => push_literal(&mut parts, &text[..end]),
            }
            length += end;
            text = &text[end..];
        }
        if length > Hostlist::MAX_NAME_LENGTH {
            return Err(HostlistError::NameTooLong);
        }
    }
    Ok((parts, hosts, text))
}

/// Joins adjacent literals, since each part costs a step for every name that is expanded.
fn push_literal(parts: &mut Vec<Part>, text: &str) {
    match parts.last_mut() {
        Some(Part::Literal(before)) => before.push_str(text),
        _ => parts.push(Part::Literal(text.into())),
    }
}

fn is_separator(c: char) -> bool {
    c == ',' || c.is_whitespace()
}

impl FromStr for Hostlist {
    type Err = HostlistError;

    fn from_str(text: &str) -> Result<Self, HostlistError> {
        parse_up_to(text, Hostlist::MAX_HOSTS, HostlistError::TooManyHosts)
    }
}

fn parse_up_to(text: &str, most: usize, too_many: HostlistError) -> Result<Hostlist, HostlistError> {
    let (mut patterns, mut hosts) = (Vec::new(), 0_u64);
    let mut rest = text.trim_start_matches(is_separator);
    while !rest.is_empty() {
        let (parts, count, after) = parse_pattern(rest)?;
        hosts = hosts.saturating_add(count);
        if hosts > most as u64 {
            return Err(too_many);
        }
        patterns.push(parts.into_boxed_slice());
        rest = after.trim_start_matches(is_separator);
    }
    Ok(Hostlist { text: text.trim().into(), patterns: patterns.into(), len: hosts as usize })
}

impl fmt::Display for Hostlist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for Hostlist {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Hostlist {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn names(text: &str) -> Vec<String> {
        text.parse::<Hostlist>().unwrap().iter().collect()
    }

    #[test]
    fn expands_as_slurm_does() {
        assert_eq!(names("n[08-10,007],login"), ["n08", "n09", "n10", "n007", "login"]);
        assert_eq!(names("r[1-2]n[9-10]-ib"), ["r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"]);
        assert_eq!(names(" a, b\r\nc,,"), ["a", "b", "c"]);
    }

    #[test]
    fn membership_respects_padding() {
        let list: Hostlist = "n[08-10]".parse().unwrap();
        assert!(list.contains("N09") && list.contains("n10"));
        assert!(!list.contains("n9") && !list.contains("n010") && !list.contains("n0"));
    }

    #[test]
    fn refuses_with_the_cause() {
        let refusal = |text: &str| text.parse::<Hostlist>().unwrap_err();
        assert_eq!(refusal("n[1-3"), HostlistError::UnbalancedBracket);
        assert_eq!(refusal("n1-3]"), HostlistError::UnbalancedBracket);
        assert_eq!(refusal("n[5-1]"), HostlistError::BadRange("5-1".into()));
        assert_eq!(refusal("n[]"), HostlistError::BadRange(String::new()));
        assert_eq!(refusal("n1;reboot"), HostlistError::BadCharacter(';'));
        assert_eq!(refusal("n[0-1000000]"), HostlistError::TooManyHosts);
        assert_eq!(refusal(&"[1-999999999]".repeat(9)), HostlistError::TooManyHosts);
        assert_eq!(refusal(&"[1]".repeat(300)), HostlistError::NameTooLong);
        assert_eq!("n[1-1000000]".parse::<Hostlist>().unwrap().len(), 1_000_000);
    }

    #[test]
    fn folds_to_the_usual_spelling() {
        assert_eq!(Hostlist::fold(["n03", "n01", "login", "n02", "n07", "g9", "g10"]), "g[9-10],n[01-03,07],login");
    }

    #[test]
    fn a_number_too_long_for_a_range_is_folded_as_a_word() {
        let hosts = ["n1000000000000000000", "n1000000000000000001"];
        assert_eq!(names(&Hostlist::fold(hosts)), hosts);
    }

    #[test]
    fn a_sentence_counts_the_hosts_that_would_make_it_too_long() {
        let briefly = |text| Hostlist::fold_briefly(&names(text).iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(briefly("n[1-20000]"), "n[1-20000]");
        assert_eq!(briefly("r[10-99]n1").split(',').count(), 90);
        assert_eq!(briefly("r[1-20000]n1"), "r10n1,r1n1,r2n1,r3n1,r4n1,r5n1,r6n1,r7n1,r8n1,r9n1 and 19990 more hosts");
    }

    #[test]
    fn brackets_with_one_number_add_no_step() {
        let list: Hostlist = "n[1-2][07]x[3-3]".parse().unwrap();
        assert_eq!(list.patterns[0].len(), 3);
        assert_eq!(list.iter().collect::<Vec<_>>(), ["n107x3", "n207x3"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn folding_keeps_the_set(hosts in prop::collection::btree_set("[ab]{1,2}[019]{0,3}(x|\\.d1)?", 1..40)) {
            let list: Hostlist = Hostlist::fold(&hosts).parse().unwrap();
            prop_assert_eq!(list.len(), hosts.len());
            prop_assert!(hosts.iter().all(|host| list.contains(host)));
            prop_assert_eq!(list.iter().collect::<BTreeSet<_>>(), hosts);
        }
    }
}
