//! Verifies a switch before it is sent a password.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Clone, Default, clap::Args)]
pub struct Certificates {
    /// The CAs that sign the switches' certificates for gNMI, or those certificates themselves, in PEM
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_GNMI_CA_FILE")]
    pub gnmi_ca_file: Option<PathBuf>,
    /// A client certificate for gNMI, in PEM
    #[arg(long, value_name = "FILE", requires = "gnmi_key_file")]
    gnmi_cert_file: Option<PathBuf>,
    /// That certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "gnmi_cert_file")]
    gnmi_key_file: Option<PathBuf>,
}

impl Certificates {
    /// Reads the files anew.
    pub fn config(&self) -> anyhow::Result<Arc<ClientConfig>> {
        let file = self
            .gnmi_ca_file
            .as_ref()
            .context("gNMI needs --gnmi-ca-file, with the switches' CA or their own certificates")?;
        let (listed, mut roots) = (read(file)?, RootCertStore::empty());
        roots.add_parsable_certificates(listed.iter().cloned());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let by_ca = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { listed, by_ca }));
        let mut config = match self.gnmi_cert_file.as_ref().zip(self.gnmi_key_file.as_ref()) {
            Some((certificate, key)) => {
                // The parser's error may quote the file.
                let secret = PrivateKeyDer::from_pem_file(key)
                    .ok()
                    .with_context(|| format!("cannot read a key in PEM from {}", key.display()))?;
                builder.with_client_auth_cert(read(certificate)?, secret)?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Arc::new(config))
    }
}

fn read(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let found = Vec::from_iter(CertificateDer::pem_slice_iter(&pem).map_while(Result::ok));
    ensure!(!found.is_empty(), "{} holds no certificate in PEM", file.display());
    Ok(found)
}

/// Most switches sign their own certificates, for no name that they are reached by. One that is listed is trusted as it is.
#[derive(Debug)]
struct Verifier {
    listed: Vec<CertificateDer<'static>>,
    by_ca: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        switch: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.listed.iter().any(|listed| listed.as_ref() == switch.as_ref()) {
            true => Ok(ServerCertVerified::assertion()),
            false => self.by_ca.verify_server_cert(switch, chain, name, ocsp_response, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        switch: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_ca.verify_tls12_signature(message, switch, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        switch: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_ca.verify_tls13_signature(message, switch, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_ca.supported_verify_schemes()
    }
}
