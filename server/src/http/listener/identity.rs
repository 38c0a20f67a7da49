//! The server's certificate and key, which can be replaced while it serves.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::verify_server_cert_signed_by_trust_anchor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{CertificateError, Error, RootCertStore, ServerConfig, crypto};

pub struct Identity {
    files: Files,
    /// The acceptor, with the file contents that it was built from.
    current: RwLock<(Contents, TlsAcceptor)>,
}

struct Files {
    certificate: PathBuf,
    key: PathBuf,
}

type Contents = (Vec<u8>, Vec<u8>);

impl Identity {
    pub fn load(certificate: PathBuf, key: PathBuf) -> anyhow::Result<Identity> {
        let files = Files { certificate, key };
        let contents = files.read()?;
        let acceptor = files.acceptor(&contents)?;
        Ok(Identity { files, current: RwLock::new((contents, acceptor)) })
    }

    /// Reloads the files, and returns whether they changed. If they are invalid, the old certificate and key stay.
    pub fn reload(&self) -> anyhow::Result<bool> {
        let contents = self.files.read()?;
        if contents == self.current.read().0 {
            return Ok(false);
        }
        let acceptor = self.files.acceptor(&contents)?;
        *self.current.write() = (contents, acceptor);
        Ok(true)
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.current.read().1.clone()
    }
}

impl Files {
    fn read(&self) -> anyhow::Result<Contents> {
        let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        Ok((read(&self.certificate)?, read(&self.key)?))
    }

    /// The PEM parser's errors are left out, since they may quote a line of the key.
    fn acceptor(&self, (chain, key): &Contents) -> anyhow::Result<TlsAcceptor> {
        let (certificate_file, key_file) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        let own = chain.first().with_context(|| format!("{certificate_file} is not a whole certificate in PEM"))?;
        let own = ParsedCertificate::try_from(own)
            .with_context(|| format!("{certificate_file} is not an X.509 v3 certificate, with a subjectAltName"))?;
        if let Some(fault) = fault_of_dates(&own) {
            bail!("the certificate in {certificate_file} {fault}");
        }
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| anyhow!("{key_file} holds no private key in PEM, or one with a passphrase"))?;
        acceptor(chain, key).map_err(|error| match error {
            Error::InconsistentKeys(_) => {
                anyhow!("{key_file} is not the key of the first certificate in {certificate_file}")
            }
            error => anyhow!("cannot use the key in {key_file}: {error}"),
        })
    }
}

pub(super) fn acceptor(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<TlsAcceptor, Error> {
    let builder = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
    let mut config = builder.with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// rustls looks at the dates before it looks for an issuer, so this needs no CA.
fn fault_of_dates(certificate: &ParsedCertificate) -> Option<&'static str> {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    match verify_server_cert_signed_by_trust_anchor(certificate, &RootCertStore::empty(), &[], UnixTime::now(), &[]) {
        Err(Error::InvalidCertificate(Expired | ExpiredContext { .. })) => Some("has expired"),
        Err(Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. })) => Some("is not valid yet"),
        _ => None,
    }
}
