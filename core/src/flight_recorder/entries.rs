//! The fields of a dump, from a pickle or from JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::MAX_ENTRIES;
use super::pickle::{Pickle, Value};

/// The limits on what is looked at within one entry. A pickle can repeat one huge value in each.
const MOST_FIELDS: usize = 64;
const MOST_ITEMS: usize = 128;
const LONGEST_TEXT: usize = 1024;
const LONGEST_JSON_DETAIL: usize = 256 << 10;
pub const MOST_GROUPS: usize = 256;

#[derive(Deserialize)]
#[serde(bound(deserialize = "D: Deserialize<'de>"))]
pub struct Dump<'a, D> {
    /// The ranks of each group by its name, as text: `[0, 1, 2, 3]`.
    #[serde(borrow, default)]
    pub pg_config: BTreeMap<String, Config<'a>>,
    /// The oldest first.
    #[serde(borrow, default = "Vec::new", deserialize_with = "bounded_list")]
    pub entries: Vec<Entry<'a, D>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config<'a> {
    #[serde(borrow)]
    pub ranks: Text<'a>,
}

#[derive(Default, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Times are nanoseconds since 1970, and absent or 0 if unknown.
#[derive(Deserialize)]
#[serde(default = "Entry::empty", bound(deserialize = "D: Deserialize<'de>"))]
pub struct Entry<'a, D> {
    pub record_id: u64,
    /// The group's name and description. PyTorch 2.2 has only `pg_id`, which counts within a rank.
    #[serde(borrow)]
    pub process_group: Option<(Text<'a>, Text<'a>)>,
    pub pg_id: u64,
    #[serde(alias = "seq_id")]
    pub collective_seq_id: u64,
    pub p2p_seq_id: u64,
    pub is_p2p: bool,
    #[serde(borrow)]
    pub profiling_name: Text<'a>,
    #[serde(borrow)]
    pub state: Text<'a>,
    pub retired: bool,
    pub timeout_ms: Option<i64>,
    pub time_created_ns: i64,
    pub time_discovered_started_ns: Option<i64>,
    pub time_discovered_completed_ns: Option<i64>,
    pub input_sizes: Option<D>,
    pub input_dtypes: Option<D>,
    pub frames: Option<D>,
}

impl<D> Entry<'_, D> {
    fn empty() -> Self {
        Entry {
            record_id: 0,
            process_group: None,
            pg_id: 0,
            collective_seq_id: 0,
            p2p_seq_id: 0,
            is_p2p: false,
            profiling_name: Text::default(),
            state: Text::default(),
            retired: false,
            timeout_ms: None,
            time_created_ns: 0,
            time_discovered_started_ns: None,
            time_discovered_completed_ns: None,
            input_sizes: None,
            input_dtypes: None,
            frames: None,
        }
    }
}

/// A part of an entry that is decoded only for the few entries where a rank stopped.
pub trait Detail {
    fn decode<T: DeserializeOwned>(&self) -> Option<T>;
}

impl Detail for &RawValue {
    fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(Some(self.get()).filter(|text| text.len() <= LONGEST_JSON_DETAIL)?).ok()
    }
}

impl Detail for (&Pickle<'_>, Value) {
    fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_value(as_json(self.0, self.1, 0)).ok()
    }
}

/// A detail is a list of short lists or dicts, so nothing deeper is taken.
fn as_json(pickle: &Pickle, value: Value, depth: usize) -> serde_json::Value {
    const MOST_WITHIN: usize = 8;
    let (inner, most) = (|item| as_json(pickle, item, depth + 1), if depth == 0 { MOST_ITEMS } else { MOST_WITHIN });
    match value {
        Value::Int(number) => number.into(),
        Value::Text(..) => text(pickle.bytes_of(value)).0.into(),
        Value::List(_) if depth < 2 => pickle.items(value).take(most).map(inner).collect(),
        Value::Dict(_) if depth < 2 => {
            pickle.fields(value).take(most).map(|(key, it)| (text(key).0, inner(it))).collect()
        }
        _ => serde_json::Value::Null,
    }
}

fn text(bytes: &[u8]) -> Text<'_> {
    Text(String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_TEXT)]))
}

fn too_many() -> String {
    format!("it has more than {MAX_ENTRIES} entries")
}

fn bounded_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct List<T>(Vec<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list of entries")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Vec<T>, A::Error> {
            while let Some(item) = items.next_element()? {
                if self.0.len() == MAX_ENTRIES {
                    return Err(de::Error::custom(too_many()));
                }
                self.0.push(item);
            }
            Ok(self.0)
        }
    }
    deserializer.deserialize_seq(List(Vec::new()))
}

pub fn of_json(bytes: &[u8]) -> Result<Dump<'_, &RawValue>, String> {
    let text = str::from_utf8(bytes).map_err(|error| format!("its JSON is malformed ({error})"))?;
    serde_json::from_str(text).map_err(|error| match error.is_eof() {
        true => "it is cut short".to_owned(),
        false => format!("its JSON is not that of a dump ({:.120})", error.to_string()),
    })
}

pub fn of_pickle<'a>(pickle: &'a Pickle<'a>) -> Result<Dump<'a, (&'a Pickle<'a>, Value)>, String> {
    let field = |dict, name: &str| pickle.fields(dict).take(MOST_FIELDS).find(|(key, _)| *key == name.as_bytes());
    let field = |dict, name: &str| field(dict, name).map_or(Value::None, |(_, value)| value);
    let (configs, entries) = (field(pickle.root, "pg_config"), field(pickle.root, "entries"));
    if !matches!((configs, entries), (Value::Dict(_), _) | (_, Value::List(_))) {
        return Err("its pickle is not that of a dump".to_owned());
    }
    if pickle.items(entries).nth(MAX_ENTRIES).is_some() {
        return Err(too_many());
    }
    let config = |(name, config)| {
        let ranks = Text(String::from_utf8_lossy(pickle.bytes_of(field(config, "ranks"))));
        (text(name).0.into_owned(), Config { ranks })
    };
    Ok(Dump {
        pg_config: pickle.fields(configs).take(MOST_GROUPS).map(config).collect(),
        entries: pickle.items(entries).map(|dict| entry(pickle, dict)).collect(),
    })
}

fn entry<'a>(pickle: &'a Pickle<'a>, dict: Value) -> Entry<'a, (&'a Pickle<'a>, Value)> {
    let mut entry = Entry::empty();
    for (key, value) in pickle.fields(dict).take(MOST_FIELDS) {
        let number = if let Value::Int(number) = value { Some(number) } else { None };
        let count = number.map_or(0, |number| number.max(0) as u64);
        match key {
            b"record_id" => entry.record_id = count,
            b"process_group" => {
                let mut parts = pickle.items(value).map(|part| text(pickle.bytes_of(part)));
                entry.process_group = parts.next().zip(parts.next());
            }
            b"pg_id" => entry.pg_id = count,
            b"collective_seq_id" | b"seq_id" => entry.collective_seq_id = count,
            b"p2p_seq_id" => entry.p2p_seq_id = count,
            b"is_p2p" => entry.is_p2p = value == Value::Bool(true),
            b"profiling_name" => entry.profiling_name = text(pickle.bytes_of(value)),
            b"state" => entry.state = text(pickle.bytes_of(value)),
            b"retired" => entry.retired = value == Value::Bool(true),
            b"timeout_ms" => entry.timeout_ms = number,
            b"time_created_ns" => entry.time_created_ns = number.unwrap_or(0),
            b"time_discovered_started_ns" => entry.time_discovered_started_ns = number,
            b"time_discovered_completed_ns" => entry.time_discovered_completed_ns = number,
            b"input_sizes" => entry.input_sizes = Some((pickle, value)),
            b"input_dtypes" => entry.input_dtypes = Some((pickle, value)),
            b"frames" => entry.frames = Some((pickle, value)),
            _ => {}
        }
    }
    entry
}
