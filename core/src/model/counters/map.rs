//! A small map keyed by counter. In JSON it is an object keyed by name.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Counter;

/// Ordered as the counter table is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CounterMap<T>(Vec<(Counter, T)>);

impl<T> Default for CounterMap<T> {
    fn default() -> Self {
        CounterMap(Vec::new())
    }
}

impl<T> CounterMap<T> {
    fn position(&self, counter: Counter) -> Result<usize, usize> {
        // Maps are mostly built in order.
        match self.0.last() {
            Some((last, _)) if *last >= counter => self.0.binary_search_by_key(&counter, |entry| entry.0),
            _ => Err(self.0.len()),
        }
    }

    pub fn get(&self, counter: Counter) -> Option<&T> {
        self.position(counter).ok().map(|at| &self.0[at].1)
    }

    pub fn get_mut(&mut self, counter: Counter) -> Option<&mut T> {
        self.position(counter).ok().map(|at| &mut self.0[at].1)
    }

    /// Returns the value that it replaces.
    pub fn insert(&mut self, counter: Counter, value: T) -> Option<T> {
        match self.position(counter) {
            Ok(at) => Some(std::mem::replace(&mut self.0[at].1, value)),
            Err(at) => {
                self.0.insert(at, (counter, value));
                None
            }
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Counter, &T) -> bool) {
        self.0.retain(|(counter, value)| keep(*counter, value));
    }

    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, &T)> + Clone {
        self.0.iter().map(|(counter, value)| (*counter, value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> FromIterator<(Counter, T)> for CounterMap<T> {
    fn from_iter<I: IntoIterator<Item = (Counter, T)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut map = CounterMap(Vec::with_capacity(entries.size_hint().0));
        for (counter, value) in entries {
            map.insert(counter, value);
        }
        map
    }
}

impl<T: Serialize> Serialize for CounterMap<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// A counter that a newer agent knows and we do not is skipped.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for CounterMap<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(PhantomData))
    }
}

struct Entries<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = CounterMap<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object keyed by counter name")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        // Room for the traffic counters of a busy port.
        let mut map = CounterMap(Vec::with_capacity(12));
        while let Some(counter) = entries.next_key_seed(Name)? {
            match counter {
                Some(counter) => _ = map.insert(counter, entries.next_value()?),
                None => _ = entries.next_value::<IgnoredAny>()?,
            }
        }
        Ok(map)
    }
}

/// Looks a name up without copying it.
struct Name;

impl<'de> de::DeserializeSeed<'de> for Name {
    type Value = Option<Counter>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Name {
    type Value = Option<Counter>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a counter's name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(Counter::named(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_counter_is_skipped() {
        let map: CounterMap<u64> = serde_json::from_str(r#"{"from_the_future":[1],"symbol_error":3}"#).unwrap();
        assert_eq!(serde_json::to_string(&map).unwrap(), r#"{"symbol_error":3}"#);
    }
}
