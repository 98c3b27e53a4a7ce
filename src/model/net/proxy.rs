//! Which proxy a URL goes through, read from the usual variables as curl reads them. Loopback never has one.

use std::net::IpAddr;

use anyhow::{Result, bail};
use ureq::http::Uri;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

#[derive(Clone)]
pub struct Choice {
    pub variable: String,
    pub proxy: ureq::Proxy,
}

impl std::fmt::Display for Choice {
    /// Leaves the password out.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "the proxy {}:{} from {}",
            self.proxy.host(),
            self.proxy.port(),
            self.variable
        )
    }
}

/// Looks a variable up.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

struct Setting {
    variable: String,
    value: String,
}

pub fn choose(url: &Uri, env: Environment) -> Result<Option<Choice>> {
    let (own_variable, usual_port) = match url.scheme_str() {
        Some("https") => ("https_proxy", 443),
        _ => ("http_proxy", 80),
    };
    let host = url.host().unwrap_or_default().to_lowercase();
    let host = host.trim_matches(['[', ']', '.']);
    let port = url.port_u16().unwrap_or(usual_port);
    if is_loopback(host) || is_exempt(env, host, port) {
        return Ok(None);
    }
    let setting = read(env, own_variable).or_else(|| read(env, "all_proxy"));
    let Some(Setting { variable, value }) = setting else {
        return Ok(None);
    };
    let Ok(proxy) = ureq::Proxy::new(&value) else {
        bail!(
            "{variable} is not a proxy URL; write it as http://USER:PASSWORD@HOST:PORT, with the password percent-encoded"
        );
    };
    Ok(Some(Choice { variable, proxy }))
}

/// The name in lower case wins.
fn read(env: Environment, name: &str) -> Option<Setting> {
    for variable in [name.to_owned(), name.to_uppercase()] {
        let value = env(&variable).unwrap_or_default().trim().to_owned();
        if !value.is_empty() {
            return Some(Setting { variable, value });
        }
    }
    None
}

fn is_loopback(host: &str) -> bool {
    let address = host.parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|ip| ip.to_canonical().is_loopback())
}

fn is_exempt(env: Environment, host: &str, port: u16) -> bool {
    let Some(setting) = read(env, "no_proxy") else {
        return false;
    };
    let list = setting.value.to_lowercase();
    list.split([',', ' '])
        .any(|entry| exempts(entry, host, port))
}

fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<ipnet::IpNet>() {
        return host.parse().is_ok_and(|ip: IpAddr| network.contains(&ip));
    }
    match entry.rsplit_once(':') {
        // The colons of an IPv6 address without brackets part no port.
        Some((name, wanted_port)) if !name.contains(':') || name.ends_with(']') => {
            covers(name, host) && wanted_port == port.to_string()
        }
        _ => covers(entry, host),
    }
}

/// A name covers itself and its subdomains.
fn covers(name: &str, host: &str) -> bool {
    let name = name.trim_matches(['[', ']', '*', '.']);
    host == name || host.ends_with(&format!(".{name}"))
}

/// Puts this origin into each request line. ureq would tunnel plain HTTP with CONNECT, which company proxies
/// allow only to port 443; curl sends them the whole URL instead.
#[derive(Debug)]
pub struct Forward(pub String);

#[derive(Debug)]
pub struct Forwarding<T> {
    origin: String,
    transport: T,
}

impl<T: Transport> Connector<T> for Forward {
    type Out = Forwarding<T>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        chained: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(chained.map(|transport| Forwarding {
            origin: self.0.clone(),
            transport,
        }))
    }
}

impl<T: Transport> Transport for Forwarding<T> {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let output = self.transport.buffers().output();
        // Bodies are JSON, which never holds a raw line end, so only a request's head can match.
        let is_head = memchr::memmem::find(&output[..amount], b" HTTP/1.1\r\n").is_some();
        let Some(path) = memchr::memchr(b'/', &output[..amount]).filter(|_| is_head) else {
            return self.transport.transmit_output(amount, timeout);
        };
        output.copy_within(path..amount, path + self.origin.len());
        output[path..path + self.origin.len()].copy_from_slice(self.origin.as_bytes());
        self.transport
            .transmit_output(amount + self.origin.len(), timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.transport.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.transport.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.transport.is_open()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, env: &[(&str, &str)]) -> Option<String> {
        let env = |name: &str| {
            env.iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_string())
        };
        choose(&url.parse().unwrap(), &env)
            .unwrap()
            .map(|choice| choice.variable)
    }

    #[test]
    fn the_scheme_picks_the_variable() {
        let env = [
            ("HTTP_PROXY", "p:1"),
            ("https_proxy", "p:2"),
            ("HTTPS_PROXY", "p:3"),
            ("ALL_PROXY", "p:4"),
        ];
        assert_eq!(chosen("http://m.test", &env).unwrap(), "HTTP_PROXY");
        assert_eq!(chosen("https://m.test", &env).unwrap(), "https_proxy");
        assert_eq!(
            chosen("https://m.test", &[env[0], env[3], ("https_proxy", "")]).unwrap(),
            "ALL_PROXY"
        );
        assert_eq!(chosen("https://m.test", &env[..1]), None);
    }

    #[test]
    fn no_proxy_is_read_as_curl_reads_it() {
        for (url, list, proxied) in [
            ("http://127.0.0.2:1", "", false),
            ("http://localhost:1", "", false),
            ("http://[::1]:1", "", false),
            ("http://llm.corp.test", "a.test, corp.test", false),
            ("http://LLM.corp.test", ".CORP.test", false),
            ("http://corp.test", "*.corp.test", false),
            ("http://notcorp.test", "corp.test", true),
            ("http://192.0.2.7", "192.0.2.0/24", false),
            ("http://192.0.2.7", "192.0.2.0/30,", true),
            ("http://[2001:db8::1]", "2001:db8::/32", false),
            ("http://[2001:db8::1]", "2001:db8::1", false),
            ("http://m.test:8000", "m.test:8000", false),
            ("http://m.test:8001", "m.test:8000", true),
            ("http://m.test", "*", false),
        ] {
            for name in ["no_proxy", "NO_PROXY"] {
                assert_eq!(
                    chosen(url, &[("all_proxy", "p:1"), (name, list)]).is_some(),
                    proxied,
                    "{url} {list}"
                );
            }
        }
    }
}
