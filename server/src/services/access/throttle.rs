//! Limits how many wrong secrets one address may try.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv6Addr};

use fabricwatch_core::model::{MINUTE, Millis, Time};
use parking_lot::Mutex;

const MOST_WRONG: usize = 20;
const WINDOW: Millis = 5 * MINUTE;
const MOST_ADDRESSES: usize = 50_000;

/// Where a request came from. It is absent where the server asks itself for a page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Peer(Option<IpAddr>);

impl Peer {
    /// One IPv6 host can use a whole /64.
    pub fn at(address: IpAddr) -> Peer {
        Peer(Some(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        }))
    }
}

/// Secrets are known here by their hashes.
#[derive(Default)]
pub struct Throttle(Mutex<Tries>);

#[derive(Default)]
struct Tries {
    /// An agent that repeats one revoked token counts once.
    wrong: HashMap<Peer, (Time, HashSet<String>)>,
    /// Behind a proxy all share an address, and one guesser must not lock the others out.
    right: HashSet<(Peer, String)>,
}

impl Throttle {
    pub const REFUSAL: &str = "too many failed logins from this address: wait 5 minutes";

    pub fn allows(&self, peer: Peer, hash: &str, now: Time) -> bool {
        let tries = self.0.lock();
        let is_spent = |(since, wrong): &(Time, HashSet<_>)| now - *since < WINDOW && wrong.len() >= MOST_WRONG;
        !tries.wrong.get(&peer).is_some_and(is_spent) || tries.right.contains(&(peer, hash.to_owned()))
    }

    pub fn note_right(&self, peer: Peer, hash: &str) {
        let mut tries = self.0.lock();
        if tries.right.len() < MOST_ADDRESSES {
            tries.right.insert((peer, hash.to_owned()));
        }
    }

    pub fn note_wrong(&self, peer: Peer, hash: &str, now: Time) {
        let mut tries = self.0.lock();
        if tries.wrong.len() >= MOST_ADDRESSES {
            tries.wrong.retain(|_, (since, wrong)| now - *since < WINDOW && wrong.len() >= MOST_WRONG / 2);
        }
        let (since, wrong) = tries.wrong.entry(peer).or_default();
        if now - *since >= WINDOW {
            (*since, *wrong) = (now, HashSet::new());
        }
        if wrong.insert(hash.to_owned()) && wrong.len() == MOST_WRONG {
            let address = peer.0.map_or("this server".into(), |address| address.to_string());
            tracing::warn!("{MOST_WRONG} failed logins from {address}: it is refused for up to 5 minutes");
        }
    }
}
