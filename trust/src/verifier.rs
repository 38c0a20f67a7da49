//! Checks a server's certificate: by the CA that the token names, or else by the trusted CAs and the server's name.

use std::sync::{Arc, OnceLock};

use fabricwatch_core::model::CaPin;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};

use crate::PublicCas;

/// rustls prints this type's name, by which `tls_advice` knows it.
#[derive(Debug, thiserror::Error)]
#[error("the server does not have the CA that the token names")]
struct NotThePinnedCa;

#[derive(Debug)]
pub struct Verifier {
    pin: Option<CaPin>,
    /// Those of the CA file, or the public ones once they are needed.
    trusted: OnceLock<RootCertStore>,
    public: PublicCas,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        pin: Option<CaPin>,
        given: Option<RootCertStore>,
        public: PublicCas,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Verifier {
        Verifier { pin, trusted: given.map_or_else(OnceLock::new, OnceLock::from), public, algorithms }
    }

    fn trusted(&self) -> &RootCertStore {
        self.trusted.get_or_init(|| match self.public {
            PublicCas::BuiltIn => webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect(),
            PublicCas::System => {
                let mut found = RootCertStore::empty();
                found.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                found
            }
        })
    }

    /// The pinned CA signs only for the servers of one database, so its signature is the whole proof. The name is not
    /// compared, so any alias, address or tunnel works. Nor are the dates, so a node with a wrong clock still reports:
    /// the certificate's key exists only in the memory that also holds the CA's.
    fn verify_pinned(&self, server: &ParsedCertificate, ca: &CertificateDer, now: UnixTime) -> Result<(), Error> {
        let mut only = RootCertStore::empty();
        only.add(ca.clone())?;
        let verify_at = |time| verify_server_cert_signed_by_trust_anchor(server, &only, &[], time, self.algorithms.all);
        match verify_at(now) {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidYetContext { not_before: valid, .. }
                | CertificateError::ExpiredContext { not_after: valid, .. },
            )) => verify_at(valid),
            outcome => outcome,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let server = ParsedCertificate::try_from(server)?;
        if let Some(ca) = chain.iter().find(|ca| Some(CaPin::of(ca)) == self.pin) {
            return self.verify_pinned(&server, ca, now).map(|()| ServerCertVerified::assertion());
        }
        // A proxy in front of the server has a certificate from another CA.
        match verify_server_cert_signed_by_trust_anchor(&server, self.trusted(), chain, now, self.algorithms.all) {
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) if self.pin.is_some() => {
                Err(CertificateError::Other(OtherError(Arc::new(NotThePinnedCa))).into())
            }
            signed => signed.and_then(|()| verify_server_name(&server, name)).map(|()| ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, server, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, server, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
