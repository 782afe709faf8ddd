//! Trusts what `--ca-cert` names: an authority, or a server's own self-signed certificate.

use std::{path::Path, sync::Arc};

use reqwest::Certificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use rustls_platform_verifier::Verifier;

#[derive(Debug)]
struct Trust {
    usual: Verifier,
    given: Vec<CertificateDer<'static>>,
}

pub fn read_certificates(path: &Path) -> Result<Vec<Certificate>, String> {
    let pem = std::fs::read(path)
        .map_err(|error| format!("cannot read --ca-cert {}: {error}", path.display()))?;
    let found = Certificate::from_pem_bundle(&pem)
        .ok()
        .filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("--ca-cert {} holds no PEM certificate", path.display()))
}

pub fn config(path: &Path) -> Result<ClientConfig, String> {
    read_certificates(path)?;
    let unusable =
        |error: &dyn std::fmt::Display| format!("cannot use --ca-cert {}: {error}", path.display());
    let given: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|it| unusable(&it))?;
    let provider = CryptoProvider::get_default().ok_or("there is no TLS provider")?;
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|it| unusable(&it))?;
    let usual = Verifier::new_with_extra_roots(given.clone(), provider.clone())
        .map_err(|it| unusable(&it))?;
    let trust = Arc::new(Trust { usual, given });
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(trust)
        .with_no_client_auth())
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(own, chain, name, ocsp, now) {
            // `openssl req -x509` marks its certificate as an authority. webpki objects to that after it has checked the dates.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if self.given.contains(own) && format!("{why:?}").contains("CaUsedAsEndEntity") =>
            {
                verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
