//! How every client verifies a server before it sends its token.

#![forbid(unsafe_code)]

mod verifier;

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use fabricwatch_core::model::CaPin;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::verifier::Verifier;

/// The CAs that are trusted when no CA file is given.
#[derive(Clone, Copy, Debug)]
pub enum PublicCas {
    /// Mozilla's list, for node images that have none.
    BuiltIn,
    System,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the token names a CA, so it is not sent over plain HTTP: use https://, \
     or for a server with --plain-http remove the token's end, from .ca- on"
)]
pub struct PlainHttpError;

/// A token, and the TLS settings that verify its server.
#[derive(Clone)]
pub struct Trust {
    token: String,
    tls: Arc<ClientConfig>,
}

impl Trust {
    pub fn new(token: &str, ca_file: Option<&Path>, public: PublicCas) -> anyhow::Result<Trust> {
        ensure!(!CaPin::is_cut_off(token), "the end of the token, after .ca-, is cut off: copy it again");
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let (pin, given) = (CaPin::split(token).1, ca_file.map(read_ca_file).transpose()?);
        let verifier = Verifier::new(pin, given, public, provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let tls = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
        Ok(Trust { token: token.into(), tls: Arc::new(tls) })
    }

    /// As it was given.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// What goes in the `Authorization` header.
    pub fn secret(&self) -> &str {
        CaPin::split(&self.token).0
    }

    pub fn tls(&self) -> Arc<ClientConfig> {
        self.tls.clone()
    }

    /// Call this before a request. A token with a pin leaves this host only over TLS.
    pub fn check_url(&self, url: &str) -> Result<(), PlainHttpError> {
        let is_safe = |url: http::Uri| url.scheme_str() == Some("https") || url.host().is_some_and(is_loopback);
        let may_send = CaPin::split(&self.token).1.is_none() || url.parse().is_ok_and(is_safe);
        may_send.then_some(()).ok_or(PlainHttpError)
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

fn read_ca_file(file: &Path) -> anyhow::Result<RootCertStore> {
    let pem = std::fs::read(file).with_context(|| format!("cannot read the CA file {}", file.display()))?;
    let mut found = RootCertStore::empty();
    found.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).map_while(Result::ok));
    ensure!(!found.is_empty(), "the CA file {} holds no certificate in PEM", file.display());
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_that_was_not_copied_whole_is_refused_by_name() {
        let token = CaPin::set("secret", Some(CaPin::of(b"a certificate")));
        let refusal = Trust::new(&token[..token.len() - 7], None, PublicCas::BuiltIn).err().unwrap();
        assert!(refusal.to_string().contains("cut off"), "{refusal}");
    }

    #[test]
    fn a_token_with_a_pin_leaves_the_host_only_over_tls() {
        let trust = |pin| Trust::new(&CaPin::set("secret", pin), None, PublicCas::BuiltIn).unwrap();
        let (pinned, bare) = (trust(Some(CaPin::of(b"ca"))), trust(None));
        assert_eq!([pinned.secret(), bare.secret()], ["secret"; 2]);
        for (url, may_send) in [
            ("https://head:9470/watch", true),
            ("http://127.0.0.1:9470", true),
            ("http://[::1]:9470/", true),
            ("http://localhost", true),
            ("http://head:9470", false),
            ("http://192.0.2.1", false),
            ("http://localhost.example", false),
            ("http://127.0.0.1@head", false),
        ] {
            assert_eq!(pinned.check_url(url).is_ok(), may_send, "{url}");
            assert!(bare.check_url(url).is_ok(), "{url}");
        }
    }
}
