//! Which incidents a receiver wants.

use fabricwatch_core::alerts::{Alert, Severity};
use fabricwatch_core::model::Verdict;

const SEVERITIES: [&str; 3] = ["critical", "warning", "info"];
/// Stands for an incident that has no verdict, or none yet.
const NO_VERDICT: &str = "none";

/// The severities and verdicts that a receiver wants. An empty list matches all.
#[derive(Default)]
pub struct Route {
    pub severities: Vec<&'static str>,
    pub verdicts: Vec<&'static str>,
}

impl Route {
    pub fn takes(&self, alert: &Alert) -> bool {
        let is_among = |wanted: &[&str], word: &str| wanted.is_empty() || wanted.contains(&word);
        let risen_to = alert.scope.signs.escalated.map(Severity::as_str);
        (is_among(&self.severities, alert.label("severity"))
            || risen_to.is_some_and(|it| is_among(&self.severities, it)))
            && is_among(&self.verdicts, alert.scope.verdict.map_or(NO_VERDICT, Verdict::as_str))
    }
}

pub fn severities(words: &[String]) -> Result<Vec<&'static str>, String> {
    choose("severity", &SEVERITIES, words)
}

pub fn verdicts(words: &[String]) -> Result<Vec<&'static str>, String> {
    choose("verdict", &[&Verdict::ALL.map(Verdict::as_str)[..], &[NO_VERDICT]].concat(), words)
}

fn choose(what: &str, known: &[&'static str], words: &[String]) -> Result<Vec<&'static str>, String> {
    if words.is_empty() {
        return Err(format!("an empty list would take no incident: leave {what} out to take all"));
    }
    let find = |word: &String| {
        let found = known.iter().copied().find(|known| known.eq_ignore_ascii_case(word.trim()));
        found.ok_or_else(|| format!("\"{word:.20}\" is no {what}: there are {}", known.join(", ")))
    };
    words.iter().map(find).collect()
}
