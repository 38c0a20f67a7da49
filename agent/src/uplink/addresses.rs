//! Remembers the server's addresses. ureq looks them up at each request, on a new thread, even with a connection open.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ureq::config::Config;
use ureq::http::Uri;
use ureq::http::uri::{Authority, Scheme};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

const LIFETIME: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct Addresses(Arc<Mutex<Option<Known>>>);

#[derive(Debug)]
struct Known {
    server: (Option<Scheme>, Option<Authority>),
    addresses: ResolvedSocketAddrs,
    since: Instant,
}

impl Addresses {
    /// A server that fails may have moved.
    pub fn forget(&self) {
        *self.known() = None;
    }

    fn known(&self) -> MutexGuard<'_, Option<Known>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn of(
        &self,
        uri: &Uri,
        now: Instant,
        look_up: impl FnOnce() -> Result<ResolvedSocketAddrs, ureq::Error>,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let server = (uri.scheme().cloned(), uri.authority().cloned());
        if let Some(known) = self.known().as_ref().filter(|it| it.server == server && now < it.since + LIFETIME) {
            return Ok(known.addresses.clone());
        }
        let addresses = look_up()?;
        *self.known() = Some(Known { server, addresses: addresses.clone(), since: now });
        Ok(addresses)
    }
}

impl Resolver for Addresses {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        self.of(uri, Instant::now(), || DefaultResolver::default().resolve(uri, config, timeout))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_looked_up_again_only_after_a_minute_a_failure_or_a_change_of_server() {
        let (addresses, start) = (Addresses::default(), Instant::now());
        let looks_up = |url: &str, second| {
            let now = start + Duration::from_secs(second);
            let mut has_looked = false;
            let look_up = || {
                has_looked = true;
                Ok(addresses.empty())
            };
            addresses.of(&url.parse().unwrap(), now, look_up).unwrap();
            has_looked
        };
        assert_eq!([0, 5, 59, 60, 65].map(|second| looks_up("http://a/", second)), [true, false, false, true, false]);
        addresses.forget();
        assert!(["http://a/", "https://a/", "https://b/", "https://b:1/"].iter().all(|url| looks_up(url, 66)));
    }
}
