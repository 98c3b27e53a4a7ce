//! Which proxy a URL goes through, read from the usual variables as curl reads them. Loopback never has one.

use std::net::IpAddr;

use anyhow::{Result, anyhow};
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

pub fn choose(url: &Uri, env: &dyn Fn(&str) -> Option<String>) -> Result<Option<Choice>> {
    let read = |name: &str| {
        let spellings = [name.to_owned(), name.to_uppercase()].into_iter();
        spellings
            .filter_map(|name| Some((env(&name)?.trim().to_owned(), name)))
            .find(|(value, _)| !value.is_empty())
    };
    let https = url.scheme_str() == Some("https");
    let host = url
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']', '.'])
        .to_lowercase();
    let port = url.port_u16().unwrap_or(if https { 443 } else { 80 });
    let loopback = host == "localhost"
        || host
            .parse()
            .is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback());
    let exempt = read("no_proxy").unwrap_or_default().0.to_lowercase();
    if loopback
        || exempt
            .split([',', ' '])
            .any(|entry| exempts(entry, &host, port))
    {
        return Ok(None);
    }
    let Some((value, variable)) =
        read(if https { "https_proxy" } else { "http_proxy" }).or_else(|| read("all_proxy"))
    else {
        return Ok(None);
    };
    let proxy = ureq::Proxy::new(&value).map_err(|_| {
        anyhow!("{variable} is not a proxy URL; write it as http://USER:PASSWORD@HOST:PORT, with the password percent-encoded")
    })?;
    Ok(Some(Choice { variable, proxy }))
}

fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if let Ok(network) = entry.parse::<ipnet::IpNet>() {
        return host.parse().is_ok_and(|ip: IpAddr| network.contains(&ip));
    }
    let with_port = entry
        .rsplit_once(':')
        .filter(|(name, _)| !name.contains(':') || name.ends_with(']'));
    let name = with_port
        .map_or(entry, |(name, _)| name)
        .trim_matches(['[', ']', '*', '.']);
    let named = host == name
        || host
            .strip_suffix(name)
            .is_some_and(|rest| rest.ends_with('.'));
    entry == "*" || named && with_port.is_none_or(|(_, wanted)| wanted == port.to_string())
}

/// Puts this origin into each request line. ureq would tunnel plain HTTP with CONNECT, which company proxies
/// allow only to port 443; curl sends them the whole URL instead.
#[derive(Debug)]
pub struct Forward(pub String);

#[derive(Debug)]
pub struct Forwarding<T>(String, T);

impl<T: Transport> Connector<T> for Forward {
    type Out = Forwarding<T>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        chained: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(chained.map(|transport| Forwarding(self.0.clone(), transport)))
    }
}

impl<T: Transport> Transport for Forwarding<T> {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let output = self.1.buffers().output();
        // Bodies are JSON, which never holds a raw line end, so only a request's head can match.
        let is_head = memchr::memmem::find(&output[..amount], b" HTTP/1.1\r\n").is_some();
        let Some(path) = memchr::memchr(b'/', &output[..amount]).filter(|_| is_head) else {
            return self.1.transmit_output(amount, timeout);
        };
        output.copy_within(path..amount, path + self.0.len());
        output[path..path + self.0.len()].copy_from_slice(self.0.as_bytes());
        self.1.transmit_output(amount + self.0.len(), timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.1.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.1.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.1.is_open()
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
