//! A map whose copies share what they have not changed, so that a page can keep a million ports while readings arrive.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;

const PARTS: usize = 256;

/// The first change after a copy costs the pointers of one part, and one value.
#[derive(Clone, Debug)]
pub struct SharedMap<K, V>(Vec<Arc<HashMap<K, Arc<V>>>>);

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        SharedMap(vec![Arc::default(); PARTS])
    }
}

fn part_of(key: &(impl Hash + ?Sized)) -> usize {
    FixedState::default().hash_one(key) as usize % PARTS
}

impl<K: Clone + Eq + Hash, V: Clone> SharedMap<K, V> {
    pub fn get_key_value<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        self.0[part_of(key)].get_key_value(key).map(|(key, value)| (key, &**value))
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value(key).map(|(_, value)| value)
    }

    pub fn contains_key<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.get(key).is_some()
    }

    pub fn get_mut<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        Arc::make_mut(&mut self.0[part_of(key)]).get_mut(key).map(Arc::make_mut)
    }

    pub fn remove<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        Arc::make_mut(&mut self.0[part_of(key)]).remove(key).map(Arc::unwrap_or_clone)
    }

    pub fn insert(&mut self, key: K, value: V) {
        Arc::make_mut(&mut self.0[part_of(&key)]).insert(key, Arc::new(value));
    }

    /// Takes the value that `other` has for this key, without copying it.
    pub fn share(&mut self, other: &SharedMap<K, V>, key: K) {
        let part = part_of(&key);
        if let Some(value) = other.0[part].get(&key) {
            Arc::make_mut(&mut self.0[part]).insert(key, value.clone());
        }
    }

    /// The values of `other` replace those with the same key.
    pub fn extend(&mut self, other: SharedMap<K, V>) {
        for (own, theirs) in self.0.iter_mut().zip(other.0).filter(|(_, theirs)| !theirs.is_empty()) {
            Arc::make_mut(own).extend(Arc::unwrap_or_clone(theirs));
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&K, &V) -> bool) {
        for part in self.0.iter_mut().map(Arc::make_mut) {
            part.retain(|key, value| keep(key, value));
            part.shrink_to_fit();
        }
    }

    pub fn get_or_insert_with(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        Arc::make_mut(Arc::make_mut(&mut self.0[part_of(&key)]).entry(key).or_insert_with(|| Arc::new(new())))
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|part| part.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|part| part.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> + Clone {
        self.0.iter().flat_map(|part| part.iter()).map(|(key, value)| (key, &**value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.values_mut_if(|_| true)
    }

    /// The others stay shared.
    pub fn values_mut_if(&mut self, is_wanted: impl Fn(&V) -> bool) -> impl Iterator<Item = &mut V> {
        let all = self.0.iter_mut().flat_map(|part| Arc::make_mut(part).values_mut());
        all.filter(move |value| is_wanted(value)).map(Arc::make_mut)
    }
}

impl<K: Borrow<Q> + Clone + Eq + Hash, Q: Eq + Hash + ?Sized, V: Clone> Index<&Q> for SharedMap<K, V> {
    type Output = V;

    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K: Clone + Eq + Hash, V: Clone> FromIterator<(K, V)> for SharedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = SharedMap::default();
        entries.into_iter().for_each(|(key, value)| map.insert(key, value));
        map
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_its_values_and_shares_the_unchanged_ones() {
        let mut map: SharedMap<u32, u32> = (0..1000).map(|key| (key, key)).collect();
        let copy = map.clone();
        *map.get_mut(&7).unwrap() = 0;
        map.remove(&8);
        assert_eq!((map[&7], map.len(), copy[&7], copy.len()), (0, 999, 7, 1000));
        assert_eq!(map.iter().filter(|(key, value)| std::ptr::eq(*value, &copy[*key])).count(), 998);
    }
}
