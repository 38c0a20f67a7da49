//! The server's own CA. It is kept in the database, so that servers share it and a backup holds it.

use std::time::Duration;

use anyhow::Context;
use fabricwatch_core::model::{CaPin, DAY, Millis, Span, Time};
use fabricwatch_store::{Store, StoredCa};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use sha2::{Digest, Sha256};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// Every token and CA file would have to be replaced when it ends.
const LIFETIME: Millis = 50 * 365 * DAY;

pub struct CertificateAuthority {
    pub pem: String,
    certificate: CertificateDer<'static>,
    issuer: Issuer<'static, KeyPair>,
}

impl CertificateAuthority {
    /// The database's CA, which is generated if there is none.
    pub async fn establish(store: &Store, now: Time) -> anyhow::Result<CertificateAuthority> {
        if store.certificate_authority().await?.is_none() {
            store.offer_certificate_authority(&generate(now)?).await?;
        }
        CertificateAuthority::stored(store).await?.context("the new CA is not in the database")
    }

    pub async fn stored(store: &Store) -> anyhow::Result<Option<CertificateAuthority>> {
        let stored = store.certificate_authority().await?;
        stored.map(CertificateAuthority::parse).transpose().context("the table certificate_authority is corrupt")
    }

    fn parse(stored: StoredCa) -> anyhow::Result<CertificateAuthority> {
        // The parser's error is left out, since it may quote the key.
        let key = KeyPair::from_pem(&stored.private_key).ok().context("it holds no private key")?;
        let certificate = CertificateDer::from_pem_slice(stored.certificate.as_bytes())?;
        Ok(CertificateAuthority { pem: stored.certificate, certificate, issuer: Issuer::new(description(&key), key) })
    }

    #[cfg(test)]
    pub fn unstored(now: Time) -> CertificateAuthority {
        CertificateAuthority::parse(generate(now).unwrap()).unwrap()
    }

    pub fn pin(&self) -> CaPin {
        CaPin::of(&self.certificate)
    }

    /// A new key and its chain. The chain ends in the CA, where a client finds it by its pin.
    pub fn issue(
        &self,
        names: Vec<String>,
        valid: Span,
    ) -> anyhow::Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let (key, mut server) = (KeyPair::generate()?, CertificateParams::new(names)?);
        server.distinguished_name = common_name("fabricwatch server");
        server.is_ca = IsCa::ExplicitNoCa;
        server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        let certificate = dated(server, valid).signed_by(&key, &self.issuer)?;
        Ok((vec![certificate.into(), self.certificate.clone()], key.into()))
    }
}

/// It is valid from 1970, in case the clock was ahead at the first start.
fn generate(now: Time) -> anyhow::Result<StoredCa> {
    let key = KeyPair::generate()?;
    let certificate = dated(description(&key), Span::new(Time(0), now + LIFETIME)).self_signed(&key)?;
    Ok(StoredCa { certificate: certificate.pem(), private_key: key.serialize_pem() })
}

/// Certificates name their issuer by this, so it must never change for a key. The name tells two sites' CAs apart.
fn description(key: &KeyPair) -> CertificateParams {
    let (mut ca, id) = (CertificateParams::default(), hex::encode(&Sha256::digest(key.public_key_raw())[..6]));
    ca.distinguished_name = common_name(&format!("fabricwatch CA {id}"));
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    ca
}

fn common_name(text: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, text);
    name
}

fn dated(mut certificate: CertificateParams, valid: Span) -> CertificateParams {
    let date = |time: Time| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(time.0.max(0) as u64 / 1000);
    (certificate.not_before, certificate.not_after) = (date(valid.from), date(valid.to));
    certificate
}
