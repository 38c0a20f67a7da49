//! Replaces a site's names in a diagnosis, so that it can leave the site as a bug report.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::model::short_name;

/// The keys whose values are names, each with what stands in for them.
const NAMING: [(&str, &str); 11] = [
    ("node", "node"),
    ("host", "node"),
    ("hosts", "node"),
    ("peer_host", "node"),
    ("user", "user"),
    ("namespace", "user"),
    ("cluster", "cluster"),
    ("name", "name"),
    ("pod", "pod"),
    ("function", "function"),
    ("uid", "uid"),
];
/// The keys whose values are our own words, which a job may be named like.
const FIXED: [&str; 11] = [
    "verdict",
    "ruled_verdict",
    "confidence",
    "kind",
    "stance",
    "fault",
    "state",
    "library",
    "audience",
    "test",
    "result",
];

static PLACES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?<address> \w+://\S+ | [\w.+-]+@[\w.-]+ | \b0x[0-9a-fA-F]{16}\b
          | \b(?:[a-z][a-z0-9-]*\.){2,}(?:com|edu|gov|mil|net|org|local|internal|cluster|[a-z][ad-gi-nq-xz])\b )
      | (?<lead> ^ | [\s"'=(\[] ) (?<path> (?:~[\w.-]*|\.*|[\w.-]+/[\w.-]+)/[^\s"':,;()\[\]]+ )
      | (?<hostlist> \b[A-Za-z][\w.-]*\[\d+[-,][\d,-]+\][\w.-]* )
      | (?<ip> (?:[0-9a-fA-F]{0,4}:){2,7}[0-9a-fA-F.]*[0-9a-fA-F] | \b\d{1,3}(?:\.\d{1,3}){3}\b )"#;
    Regex::new(pattern).expect("the pattern is valid")
});
static PART: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[^\W_]+").expect("the pattern is valid"));
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w(?:[\w.-]*\w)?").expect("the pattern is valid"));

#[derive(Default)]
struct Aliases(HashMap<String, String>);

impl Aliases {
    fn of(&mut self, name: &str, kind: &str) -> String {
        let number = self.0.len() + 1;
        self.0.entry(name.to_lowercase()).or_insert_with(|| format!("{kind}{number}")).clone()
    }

    fn learn(&mut self, value: &Value, key: &str) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, field)| self.learn(field, key)),
            Value::Array(items) => items.iter().for_each(|item| self.learn(item, key)),
            Value::String(name) if name.contains(char::is_alphabetic) => {
                NAMING.iter().filter(|it| it.0 == key).for_each(|(_, kind)| _ = self.of(name, kind));
            }
            _ => {}
        }
    }

    fn rewrite(&mut self, text: &str, phrases: &[(Regex, String)], is_host: &dyn Fn(&str) -> bool) -> String {
        let text =
            phrases.iter().fold(text.to_owned(), |text, (phrase, alias)| phrase.replace_all(&text, alias).into());
        let text = PLACES.replace_all(&text, |found: &Captures| match (found.name("path"), found.name("ip")) {
            (Some(path), _) if path.as_str().starts_with("/sys/") => found[0].to_owned(),
            (Some(path), _) => format!("{}/{}", &found["lead"], self.of(path.as_str(), "path")),
            (_, Some(ip)) if ip.as_str().parse::<IpAddr>().is_err() => found[0].to_owned(),
            _ => self.of(&found[0], if found.name("hostlist").is_some() { "nodes" } else { "address" }),
        });
        let mut alias = |word: &str| {
            let short = short_name(word);
            let known = self.0.get(&word.to_lowercase()).or(self.0.get(&short)).cloned();
            known.or_else(|| is_host(&word.to_lowercase()).then(|| self.of(&short, "node")))
        };
        // A name may also be part of a word, as in alice_ml.
        let word = |found: &Captures| {
            alias(&found[0]).unwrap_or_else(|| {
                PART.replace_all(&found[0], |part: &Captures| alias(&part[0]).unwrap_or_else(|| part[0].to_owned()))
                    .into()
            })
        };
        WORD.replace_all(&text, word).into()
    }

    fn apply(&mut self, value: &mut Value, key: &str, phrases: &[(Regex, String)], is_host: &dyn Fn(&str) -> bool) {
        match value {
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, field)| self.apply(field, key, phrases, is_host))
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item, key, phrases, is_host)),
            Value::String(file) if key == "file" => *file = format!("/{}", self.of(file, "path")),
            Value::String(text) if !FIXED.contains(&key) => *text = self.rewrite(text, phrases, is_host),
            _ => {}
        }
    }
}

/// Each name, path and address gets one alias throughout. `is_host` knows the site's hosts and switches, in lower case.
pub fn replace_names(report: &mut Value, is_host: &dyn Fn(&str) -> bool) {
    let mut aliases = Aliases::default();
    aliases.learn(report, "");
    let is_phrase = |name: &str| WORD.find(name).is_none_or(|word| word.len() < name.len());
    let mut phrases = Vec::from_iter(aliases.0.iter().filter(|(name, _)| is_phrase(name)));
    phrases.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
    let compiled = |(name, alias): (&String, &String)| {
        Some((Regex::new(&format!("(?i){}", regex::escape(name))).ok()?, alias.clone()))
    };
    let phrases = Vec::from_iter(phrases.into_iter().filter_map(compiled));
    aliases.apply(report, "", &phrases, is_host);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_paths_and_addresses_go_and_the_rest_stays() {
        let text = "alice on GPU07.corp.example and gpu[01-04] via MF0;core sw:1 to gpu09 (::ffff:10.1.2.3) at 10:11:12, in /home/alice/x.py, ~bob/p, data/bob/a.h5, alice_ml, GPU09 and login7.corp.edu: status 12";
        let mut report = json!({"user": "alice", "name": "fabric", "verdict": "fabric", "text": text, "ends": [{"node": "gpu07"}, {"node": "MF0;core sw:1"}]});
        replace_names(&mut report, &|word| word == "gpu09");
        let text = report["text"].as_str().unwrap();
        assert!(
            !["alice", "gpu", "GPU", "corp", "core", "bob", "10.1", "home"].iter().any(|name| text.contains(name)),
            "{text}"
        );
        assert!(text.contains("at 10:11:12") && text.ends_with(": status 12"), "{text}");
        assert!(text.contains(&format!("on {} and", report["ends"][0]["node"].as_str().unwrap())), "{report}");
        assert_eq!(report["verdict"], "fabric");
    }
}
