//! The way to one endpoint: its proxy, its TLS trust, and what to tell a person when either fails.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use ureq::http::Uri;
use ureq::tls::TlsConfig;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, ProxyProtocol};

use super::proxy;
use super::proxy::{Choice, Forward};
pub use super::tls::Trust;
use super::tls::{self, CLIENT_CERT_CURE};
use crate::model::address::{base_of, origin};
use crate::model::fault::{Fault, classify};

const CONNECT: Duration = Duration::from_secs(20);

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
        let needs_roots = url.scheme_str() == Some("https") || secure_proxy;
        let tls = tls::config(trust, needs_roots)?;
        Ok(Route {
            url: url.clone(),
            proxy,
            tls,
        })
    }

    /// The proxy, if it is to get whole URLs and not a tunnel.
    fn forwarding_proxy(&self) -> Option<&ureq::Proxy> {
        let proxy = &self.proxy.as_ref()?.proxy;
        let is_plain =
            self.url.scheme_str() == Some("http") && proxy.protocol() == ProxyProtocol::Http;
        if is_plain { Some(proxy) } else { None }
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
        let proxy_origin = format!("http://{}:{}", proxy.host(), proxy.port());
        let request = ureq::http::Request::builder()
            .uri(url.replacen(&target, &proxy_origin, 1))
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
        let host = choice.proxy.host().trim_matches(['[', ']']);
        let mut addresses = (host, choice.proxy.port())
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
        let request = agent
            .configure_request(request)
            .timeout_global(Some(CONNECT))
            .build();
        let response = agent.run(request).map_err(|error| self.explain(&error))?;
        match response.status().as_u16() {
            407 => Err(classify(407, "the proxy wants a login", None)),
            _ => Ok(()),
        }
    }

    /// Faults of trust and of proxy login are final, since waiting cures neither.
    pub fn explain(&self, error: &ureq::Error) -> Fault {
        let way = match &self.proxy {
            Some(choice) => format!("through {choice}"),
            None => "with no proxy".into(),
        };
        let failed = format!("cannot reach {} {way}: {error}", origin(&self.url));
        if let Some(cure) = tls::cure(error) {
            return Fault::Final(format!("{failed}; {cure}"));
        }
        let uses_tls = self.url.scheme_str() == Some("https");
        match error {
            ureq::Error::ConnectProxyFailed(reason) if reason.contains("responded 4") => {
                Fault::Final(format!(
                    "{failed}; check the user and password in the proxy variable, or add the host to NO_PROXY"
                ))
            }
            ureq::Error::Http(_) => Fault::Final(format!(
                "{failed}; check API_KEY and --header for stray characters"
            )),
            // Under TLS 1.3 a server refuses a client only once that is writing, so the hang-up can hide the alert.
            ureq::Error::Io(error) if uses_tls && is_hang_up(error) => Fault::transient(format!(
                "{failed}; the other side hung up; {CLIENT_CERT_CURE}"
            )),
            _ => Fault::transient(format!(
                "{failed}; check API_URL, that the server runs, and HTTPS_PROXY and NO_PROXY"
            )),
        }
    }
}

fn is_hang_up(error: &std::io::Error) -> bool {
    matches!(
        error.kind(),
        BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
    )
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
