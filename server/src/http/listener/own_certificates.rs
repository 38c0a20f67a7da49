//! The certificates that the server's own CA issues for it. They exist only in memory, and renew themselves.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use fabricwatch_core::model::{DAY, Millis, Span, Time};
use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;

use super::identity::acceptor;
use crate::platform::Clock;
use crate::services::access::CertificateAuthority;

const RENEWAL_AGE: Millis = 30 * DAY;
/// A certificate is valid for this long before and after it is in use, for clients whose clocks are off.
const MARGIN: Millis = 30 * DAY;
/// Every address of 127.0.0.0/8 is this host's, so the certificates that are kept need a limit.
const MOST_ADDRESSES: usize = 256;

pub struct OwnCertificates {
    authority: Arc<CertificateAuthority>,
    names: Vec<String>,
    clock: Clock,
    /// By the address that clients connected to, with the time of issue.
    issued: Mutex<HashMap<IpAddr, (Time, TlsAcceptor)>>,
}

impl OwnCertificates {
    pub fn new(authority: Arc<CertificateAuthority>, names: Vec<String>, clock: Clock) -> OwnCertificates {
        OwnCertificates { authority, names, clock, issued: Mutex::default() }
    }

    /// The certificate also holds `address`, so one that the host gains later needs no setting. It never holds a name
    /// just because a client asks for it: a browser that trusts the CA would take this server for any site.
    pub(super) fn acceptor(&self, address: IpAddr) -> anyhow::Result<TlsAcceptor> {
        let (now, mut issued) = (self.clock.now(), self.issued.lock());
        if let Some((_, kept)) = issued.get(&address).filter(|(time, _)| (0..RENEWAL_AGE).contains(&(now - *time))) {
            return Ok(kept.clone());
        }
        let names = self.names.iter().cloned().chain([address.to_string()]).collect();
        let (chain, key) = self.authority.issue(names, Span::new(now - MARGIN, now + RENEWAL_AGE + MARGIN))?;
        let new = acceptor(chain, key)?;
        if issued.len() >= MOST_ADDRESSES {
            issued.clear();
        }
        issued.insert(address, (now, new.clone()));
        Ok(new)
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::CaPin;
    use fabricwatch_trust::{PublicCas, Trust};
    use tokio_rustls::TlsConnector;

    use super::*;

    const ADDRESS: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1));

    fn certificates(now: Time) -> OwnCertificates {
        OwnCertificates::new(CertificateAuthority::unstored(now).into(), vec!["head".into()], Clock::starting_at(now))
    }

    fn by_pin(own: &OwnCertificates) -> Trust {
        Trust::new(&CaPin::set("secret", Some(own.authority.pin())), None, PublicCas::BuiltIn).unwrap()
    }

    fn by_file(own: &OwnCertificates) -> Trust {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &own.authority.pem).unwrap();
        Trust::new("secret", Some(file.path()), PublicCas::BuiltIn).unwrap()
    }

    /// A handshake in memory. It gives the server's certificate, or the client's objection.
    async fn shake(server: TlsAcceptor, client: &Trust, name: &'static str) -> Result<Vec<u8>, String> {
        let (near, far) = tokio::io::duplex(1 << 16);
        let connect = TlsConnector::from(client.tls()).connect(name.try_into().unwrap(), near);
        let stream = tokio::join!(connect, server.accept(far)).0.map_err(|error| error.to_string())?;
        Ok(stream.get_ref().1.peer_certificates().unwrap()[0].to_vec())
    }

    #[tokio::test]
    async fn a_pin_holds_under_any_name_and_a_ca_file_under_the_servers_own() {
        let own = certificates(Clock::System.now());
        for (name, is_own) in [("head", true), ("192.0.2.1", true), ("alias", false), ("192.0.2.2", false)] {
            let server = own.acceptor(ADDRESS).unwrap();
            shake(server.clone(), &by_pin(&own), name).await.unwrap();
            assert_eq!(shake(server, &by_file(&own), name).await.is_ok(), is_own, "{name}");
        }
    }

    #[tokio::test]
    async fn the_pinned_ca_must_have_signed_the_certificate_whatever_the_clocks_say() {
        for skew in [0, -400 * DAY, 400 * DAY] {
            let now = Clock::System.now() + skew;
            let (own, other) = (certificates(now), certificates(now));
            shake(own.acceptor(ADDRESS).unwrap(), &by_pin(&own), "head").await.unwrap();
            let refusal = shake(other.acceptor(ADDRESS).unwrap(), &by_pin(&own), "head").await.unwrap_err();
            assert!(skew != 0 || refusal.contains("NotThePinnedCa"), "{refusal}");

            // A chain that merely includes the pinned CA.
            let issue = |by: &OwnCertificates| by.authority.issue(vec!["head".into()], Span::new(now - DAY, now + DAY));
            let (mut chain, key) = issue(&other).unwrap();
            chain.extend(issue(&own).unwrap().0.pop());
            let refusal = shake(acceptor(chain, key).unwrap(), &by_pin(&own), "head").await.unwrap_err();
            assert!(refusal.contains("UnknownIssuer"), "{refusal}");
        }
    }

    #[tokio::test]
    async fn a_certificate_is_renewed_with_age_and_when_the_clock_steps_back() {
        let today = Clock::System.now();
        let own = certificates(today);
        let client = by_file(&own);
        let served_at = async |time| {
            own.clock.set(time);
            shake(own.acceptor(ADDRESS).unwrap(), &client, "head").await
        };
        for (wrong, objection) in [(today - 100 * DAY, "expired"), (today + 100 * DAY, "not valid yet")] {
            assert!(served_at(wrong).await.unwrap_err().contains(objection));
            let renewed = served_at(today).await.unwrap();
            assert_eq!(served_at(today + 29 * DAY).await.unwrap(), renewed);
        }
    }
}
