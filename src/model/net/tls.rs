//! Which certificates are trusted and presented, and what to tell a person when TLS fails.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};

pub const CLIENT_CERT_CURE: &str =
    "if the server wants a client certificate, check --client-cert and --client-key";

#[derive(Clone, Default)]
pub struct Trust {
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
}

/// Named files are always read, so that a mistake in them shows at once. The system's roots cost milliseconds.
pub fn config(trust: &Trust, needs_roots: bool) -> Result<TlsConfig> {
    let mut roots = match &trust.ca_file {
        Some(path) => certificates(path, "--ca-file")?,
        None => Vec::new(),
    };
    if needs_roots {
        // This reads SSL_CERT_FILE and SSL_CERT_DIR too. The bundled roots serve images that have none.
        let system = rustls_native_certs::load_native_certs().certs;
        for der in system
            .iter()
            .chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS)
        {
            roots.push(Certificate::from_der(der).to_owned());
        }
    }
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange; see Cargo.toml for why it is used"
    )]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let config = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&roots))
        .client_cert(client_cert(trust)?);
    Ok(config.unversioned_rustls_crypto_provider(crypto).build())
}

fn client_cert(trust: &Trust) -> Result<Option<ClientCert>> {
    let Some(cert_file) = &trust.client_cert else {
        if trust.client_key.is_some() {
            bail!("--client-key needs --client-cert");
        }
        return Ok(None);
    };
    let chain = certificates(cert_file, "--client-cert")?;
    let key = private_key(trust.client_key.as_ref().unwrap_or(cert_file))?;
    Ok(Some(ClientCert::new_with_certs(&chain, key)))
}

fn private_key(path: &Path) -> Result<PrivateKey<'static>> {
    for item in pem(path, "--client-key")? {
        if let PemItem::PrivateKey(key) = item {
            return Ok(key);
        }
    }
    bail!(
        "{} holds no unencrypted PEM private key; pass one as --client-key",
        path.display()
    )
}

fn certificates(path: &Path, flag: &str) -> Result<Vec<Certificate<'static>>> {
    let mut found = Vec::new();
    for item in pem(path, flag)? {
        if let PemItem::Certificate(certificate) = item {
            found.push(certificate);
        }
    }
    if found.is_empty() {
        bail!(
            "{flag} {} holds no PEM certificate; convert it with `openssl x509 -inform der`",
            path.display()
        );
    }
    Ok(found)
}

fn pem(path: &Path, flag: &str) -> Result<Vec<PemItem<'static>>> {
    let bytes =
        std::fs::read(path).with_context(|| format!("cannot read {flag} {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
    let items: Result<_, _> = parse_pem(text.as_bytes()).collect();
    items.with_context(|| format!("{flag} {} is not valid PEM", path.display()))
}

/// What to do about an error, if it is one of TLS.
pub fn cure(error: &ureq::Error) -> Option<&'static str> {
    match error {
        ureq::Error::Rustls(error) => Some(cure_of(error)),
        ureq::Error::Io(error) => error.get_ref()?.downcast_ref().map(cure_of),
        _ => None,
    }
}

fn cure_of(error: &rustls::Error) -> &'static str {
    use rustls::CertificateError::{Other, UnknownIssuer};
    match error {
        rustls::Error::InvalidCertificate(Other(cause))
            if format!("{cause:?}").contains("CaUsedAsEndEntity") =>
        {
            "the server's certificate is marked as a CA (CA:TRUE), which a server may not use. Make it again with \
             `openssl req -x509 -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=DNS:HOST ...`, \
             and pass that one as --ca-file"
        }
        rustls::Error::InvalidCertificate(UnknownIssuer) => {
            "the server's certificate is not trusted: pass its root, and any intermediate that the server leaves out, \
             as --ca-file or SSL_CERT_FILE"
        }
        rustls::Error::InvalidCertificate(_) => {
            "the certificate must be in date, name API_URL's host in subjectAltName, and be signed by a root in --ca-file"
        }
        rustls::Error::AlertReceived(_) => CLIENT_CERT_CURE,
        rustls::Error::InvalidMessage(_) => "the server does not speak TLS; try http:// in API_URL",
        _ => "check --ca-file, --client-cert and --client-key",
    }
}
