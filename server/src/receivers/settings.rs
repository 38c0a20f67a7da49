//! `[[receivers]]` in the settings file. No error quotes a value that could be a secret in the wrong place.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use reqwest::Url;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::receiver::parse_url;
use super::route::{self, Route};
use super::signature::SigningKey;
use super::{Kind, Receiver};

const MOST_RECEIVERS: usize = 100;
const LONGEST_NAME: usize = 64;
const FORM: &str = "each receiver is a table that starts with [[receivers]], and has a name, a kind and a url";

#[derive(Default)]
pub struct Receivers(pub(crate) Vec<Arc<Receiver>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(deserialize_with = "name")]
    name: String,
    kind: Kind,
    #[serde(default, deserialize_with = "url")]
    url: Option<Url>,
    #[serde(default, deserialize_with = "url_file")]
    url_file: Option<Url>,
    #[serde(default, deserialize_with = "secret")]
    secret: Vec<String>,
    #[serde(default, deserialize_with = "secret_file")]
    secret_file: Vec<String>,
    #[serde(default, deserialize_with = "token_file")]
    bearer_token_file: Option<String>,
    #[serde(default, deserialize_with = "severity")]
    severity: Vec<&'static str>,
    #[serde(default, deserialize_with = "verdict")]
    verdict: Vec<&'static str>,
}

impl Table {
    fn check(self) -> Result<Receiver, String> {
        let url = match (self.url, self.url_file) {
            (Some(url), None) | (None, Some(url)) => url,
            _ => return Err("give it either url or url_file".into()),
        };
        let secrets = [self.secret, self.secret_file].concat();
        if !secrets.is_empty() && self.kind != Kind::Webhook {
            return Err("only the kind \"webhook\" is signed with a secret".into());
        }
        if self.bearer_token_file.is_some() && (url.password().is_some() || !url.username().is_empty()) {
            return Err("give it either a bearer token or a user in its URL".into());
        }
        let receiver = Receiver::new(self.name, self.kind, url, &secrets, self.bearer_token_file.as_deref())?;
        Ok(Receiver { route: Route { severities: self.severity, verdicts: self.verdict }, ..receiver })
    }
}

/// Checks a key's value as it is read, so that an error gets that line.
macro_rules! checked {
    ($($key:ident($raw:ty) -> $value:ty = $check:expr;)*) => {$(
        fn $key<'de, D: Deserializer<'de>>(from: D) -> Result<$value, D::Error> {
            let check: fn($raw) -> Result<$value, String> = $check;
            check(<$raw>::deserialize(from)?).map_err(Error::custom)
        }
    )*};
}

checked! {
    name(String) -> String = check_name;
    url(String) -> Option<Url> = |text| parse_url(&text).map(Some);
    url_file(String) -> Option<Url> = |path| parse_url(&read_one(&path)?).map(Some);
    secret(Words) -> Vec<String> = |secrets| check_secrets(secrets.list());
    secret_file(Words) -> Vec<String> = |paths| {
        check_secrets(paths.list().iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?.concat())
    };
    token_file(String) -> Option<String> = |path| read_one(&path).map(Some);
    severity(Words) -> Vec<&'static str> = |words| route::severities(&words.list());
    verdict(Words) -> Vec<&'static str> = |words| route::verdicts(&words.list());
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum Words {
    One(String),
    Several(Vec<String>),
}

impl Words {
    fn list(self) -> Vec<String> {
        match self {
            Words::One(word) => vec![word],
            Words::Several(words) => words,
        }
    }
}

fn check_name(name: String) -> Result<String, String> {
    let is_plain = name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
    let rule =
        || format!("a receiver's name is a letter or digit, and then those, '-', '_' or '.', {LONGEST_NAME} at most");
    is_plain.then_some(name).ok_or_else(rule)
}

fn check_secrets(secrets: Vec<String>) -> Result<Vec<String>, String> {
    if secrets.is_empty() {
        return Err("the list of secrets is empty: leave it out to send unsigned".into());
    }
    secrets.iter().try_for_each(|secret| secret.parse::<SigningKey>().map(drop))?;
    Ok(secrets)
}

/// A file's lines, but for empty ones and comments.
fn read(path: &str) -> Result<Vec<String>, String> {
    // A relative path would mean one file to check-config and another to the server.
    if !Path::new(path).is_absolute() {
        return Err("this must be a file's whole path, starting with /".into());
    }
    let text =
        crate::platform::read_text(Path::new(path)).map_err(|error| format!("cannot read that file: {error:#}"))?;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    Some(lines.map(String::from).collect::<Vec<_>>())
        .filter(|lines| !lines.is_empty())
        .ok_or("that file is empty".into())
}

fn read_one(path: &str) -> Result<String, String> {
    let [line] = read(path)?.try_into().map_err(|_| "that file must have one line only")?;
    Ok(line)
}

impl<'de> Deserialize<'de> for Receivers {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Receivers, D::Error> {
        let (Part::List(parts), mut names) = (Part::deserialize(from)?, HashSet::new()) else {
            return Err(Error::custom(FORM));
        };
        if parts.len() > MOST_RECEIVERS {
            return Err(Error::custom(format!("there are more than {MOST_RECEIVERS} receivers")));
        }
        let receiver = |part| match part {
            Part::Receiver(receiver) if names.insert(receiver.name.clone()) => Ok(receiver),
            Part::Receiver(receiver) => Err(Error::custom(format!("two receivers are named {}", receiver.name))),
            Part::List(_) => Err(Error::custom(FORM)),
        };
        parts.into_iter().map(receiver).collect::<Result<_, _>>().map(Receivers)
    }
}

/// Deserialized by hand: serde's errors would quote the URL in `receivers = ["https://…"]`, and omit a bad table's
/// line.
enum Part {
    List(Vec<Part>),
    Receiver(Arc<Receiver>),
}

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Part, D::Error> {
        from.deserialize_any(PartVisitor)
    }
}

struct PartVisitor;

impl<'de> Visitor<'de> for PartVisitor {
    type Value = Part;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("[[receivers]]")
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<Part, E> {
        Err(E::custom(FORM))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Part, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Part::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Part, A::Error> {
        let table = Table::deserialize(MapAccessDeserializer::new(keys))?;
        let name = table.name.clone();
        let receiver = table.check().map_err(|fault| Error::custom(format!("receiver {name}: {fault}")))?;
        Ok(Part::Receiver(Arc::new(receiver)))
    }
}
