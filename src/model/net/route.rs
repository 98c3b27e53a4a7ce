//! The way to one endpoint: its proxy, its TLS trust, and what to tell a person when either fails.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use ureq::http::Uri;
use ureq::tls::{Certificate, ClientCert, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, ProxyProtocol};

use super::proxy;
use super::proxy::{Choice, Forward};
use crate::model::fault::{Fault, classify};
use crate::model::provider::{base_of, origin};

const CONNECT: Duration = Duration::from_secs(20);
const CLIENT_CERT_CURE: &str =
    "if the server wants a client certificate, check --client-cert and --client-key";

#[derive(Clone, Default)]
pub struct Trust {
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Route {
    pub url: Uri,
    pub proxy: Option<Choice>,
    tls: TlsConfig,
}

impl Route {
    pub fn new(url: &Uri, trust: &Trust) -> Result<Route> {
        #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
        resolve_without_plugins();
        let proxy = proxy::choose(url, &|name| std::env::var(name).ok())?;
        let secure_proxy = proxy
            .as_ref()
            .is_some_and(|choice| choice.proxy.protocol() == ProxyProtocol::Https);
        let tls = tls(trust, url.scheme_str() == Some("https") || secure_proxy)?;
        Ok(Route {
            url: url.clone(),
            proxy,
            tls,
        })
    }

    fn forwarding_proxy(&self) -> Option<&ureq::Proxy> {
        let proxy = self.proxy.as_ref().map(|choice| &choice.proxy);
        proxy.filter(|proxy| {
            self.url.scheme_str() == Some("http") && proxy.protocol() == ProxyProtocol::Http
        })
    }

    pub fn agent(&self) -> Agent {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // A redirect would carry the key to another host.
            .max_redirects(0)
            .timeout_connect(Some(CONNECT))
            .user_agent(concat!("caveman/", env!("CARGO_PKG_VERSION")))
            .tls_config(self.tls.clone());
        if self.forwarding_proxy().is_some() {
            let connector = DefaultConnector::new().chain(Forward(origin(&self.url)));
            return Agent::with_parts(
                config.proxy(None).build(),
                connector,
                DefaultResolver::default(),
            );
        }
        config
            .proxy(self.proxy.as_ref().map(|choice| choice.proxy.clone()))
            .build()
            .new_agent()
    }

    /// A request to `url`, which has this route's origin.
    pub fn request(&self, url: &str) -> ureq::http::request::Builder {
        let Some(proxy) = self.forwarding_proxy() else {
            return ureq::http::Request::builder().uri(url);
        };
        let target = origin(&self.url);
        let request = ureq::http::Request::builder()
            .uri(url.replacen(
                &target,
                &format!("http://{}:{}", proxy.host(), proxy.port()),
                1,
            ))
            .header("host", target.trim_start_matches("http://"));
        let Some(user) = proxy.username() else {
            return request;
        };
        let login = base64::prelude::BASE64_STANDARD
            .encode(format!("{user}:{}", proxy.password().unwrap_or_default()));
        request.header("proxy-authorization", format!("Basic {login}"))
    }

    /// For the doctor: whether the proxy, if there is one, takes a connection.
    pub fn reach_proxy(&self) -> Result<String> {
        let Some(choice) = &self.proxy else {
            return Ok("none for this host".into());
        };
        let cure =
            || format!("cannot reach {choice}; correct it, or add the model's host to NO_PROXY");
        let mut addresses = (
            choice.proxy.host().trim_matches(['[', ']']),
            choice.proxy.port(),
        )
            .to_socket_addrs()
            .with_context(cure)?;
        addresses
            .find_map(|address| TcpStream::connect_timeout(&address, CONNECT).ok())
            .with_context(cure)?;
        Ok(format!("{choice} answers"))
    }

    /// For the doctor: whether the server answers at all, to a request that carries no key.
    pub fn reach(&self) -> Result<(), Fault> {
        let agent = self.agent();
        let request = self
            .request(&format!("{}/models", base_of(&self.url)))
            .body(())
            .map_err(|e| self.explain(&e.into()))?;
        let response = agent
            .configure_request(request)
            .timeout_global(Some(CONNECT))
            .build();
        match agent
            .run(response)
            .map_err(|error| self.explain(&error))?
            .status()
            .as_u16()
        {
            407 => Err(classify(407, "the proxy wants a login", None)),
            _ => Ok(()),
        }
    }

    /// Faults of trust and of proxy login are final, since waiting cures neither.
    pub fn explain(&self, error: &ureq::Error) -> Fault {
        let way = self
            .proxy
            .as_ref()
            .map_or("with no proxy".into(), |choice| format!("through {choice}"));
        let failed = format!("cannot reach {} {way}: {error}", origin(&self.url));
        let tls = match error {
            ureq::Error::Rustls(error) => Some(error),
            ureq::Error::Io(error) => error
                .get_ref()
                .and_then(|inner| inner.downcast_ref::<rustls::Error>()),
            _ => None,
        };
        match (tls, error) {
            (Some(error), _) => Fault::Final(format!("{failed}; {}", tls_cure(error))),
            (_, ureq::Error::ConnectProxyFailed(reason)) if reason.contains("responded 4") => {
                Fault::Final(format!(
                    "{failed}; check the user and password in the proxy variable, or add the host to NO_PROXY"
                ))
            }
            (_, ureq::Error::Http(_)) => Fault::Final(format!(
                "{failed}; check API_KEY and --header for stray characters"
            )),
            // Under TLS 1.3 a server refuses a client only once that is writing, so the hang-up can hide the alert.
            (_, ureq::Error::Io(error))
                if self.url.scheme_str() == Some("https")
                    && matches!(
                        error.kind(),
                        BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
                    ) =>
            {
                Fault::transient(format!(
                    "{failed}; the other side hung up; {CLIENT_CERT_CURE}"
                ))
            }
            _ => Fault::transient(format!(
                "{failed}; check API_URL, that the server runs, and HTTPS_PROXY and NO_PROXY"
            )),
        }
    }
}

/// A static glibc would load the host's name-service plugins, and crash on those of another version.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
fn resolve_without_plugins() {
    unsafe extern "C" {
        fn __nss_configure_lookup(
            database: *const libc::c_char,
            services: *const libc::c_char,
        ) -> libc::c_int;
    }
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: both strings are static, and no name is looked up before the first route exists.
    ONCE.call_once(|| unsafe {
        __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
    });
}

fn tls_cure(error: &rustls::Error) -> &'static str {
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

/// Named files are always read, so that a mistake in them shows at once. The system's roots cost milliseconds.
fn tls(trust: &Trust, needed: bool) -> Result<TlsConfig> {
    let mut roots = trust
        .ca_file
        .as_deref()
        .map_or(Ok(Vec::new()), |path| certificates(path, "--ca-file"))?;
    if needed {
        // This reads SSL_CERT_FILE and SSL_CERT_DIR too. The bundled roots serve images that have none.
        let system = rustls_native_certs::load_native_certs().certs;
        let known = system
            .iter()
            .chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
        roots.extend(known.map(|der| Certificate::from_der(der).to_owned()));
    }
    let client = match (&trust.client_cert, &trust.client_key) {
        (None, None) => None,
        (None, Some(_)) => bail!("--client-key needs --client-cert"),
        (Some(cert), key) => {
            let key = key.as_ref().unwrap_or(cert);
            let found = pem(key, "--client-key")?
                .into_iter()
                .find_map(|item| match item {
                    PemItem::PrivateKey(key) => Some(key),
                    _ => None,
                });
            let missing = || {
                format!(
                    "{} holds no unencrypted PEM private key; pass one as --client-key",
                    key.display()
                )
            };
            Some(ClientCert::new_with_certs(
                &certificates(cert, "--client-cert")?,
                found.with_context(missing)?,
            ))
        }
    };
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange; see Cargo.toml for why it is used"
    )]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let config = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&roots))
        .client_cert(client);
    Ok(config.unversioned_rustls_crypto_provider(crypto).build())
}

fn certificates(path: &Path, flag: &str) -> Result<Vec<Certificate<'static>>> {
    let found = pem(path, flag)?.into_iter().filter_map(|item| match item {
        PemItem::Certificate(certificate) => Some(certificate),
        _ => None,
    });
    let found: Vec<_> = found.collect();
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
    let items = parse_pem(
        String::from_utf8_lossy(&bytes)
            .replace('\u{feff}', "")
            .as_bytes(),
    )
    .collect::<Result<_, _>>();
    items.with_context(|| format!("{flag} {} is not valid PEM", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hang_up_under_tls_is_retried_and_names_the_client_certificate() {
        let names_it = |url: &str, kind: std::io::ErrorKind| {
            let route = Route {
                url: url.parse().unwrap(),
                proxy: None,
                tls: TlsConfig::default(),
            };
            let fault = route.explain(&ureq::Error::Io(kind.into()));
            assert!(!matches!(fault, Fault::Final(_)));
            format!("{fault:?}").contains("--client-cert")
        };
        for kind in [
            BrokenPipe,
            ConnectionAborted,
            ConnectionReset,
            UnexpectedEof,
        ] {
            assert!(names_it("https://localhost", kind));
            assert!(!names_it("http://localhost", kind));
        }
        assert!(!names_it(
            "https://localhost",
            std::io::ErrorKind::ConnectionRefused
        ));
    }
}
