//! `curl` and `wget` may ask this machine, as for a server that the run started, and no other.
//! A redirect from such a server is not seen.

use std::net::IpAddr;

use super::options::Parsed;
use super::{Effect, Effects};
use crate::shell::syntax::Word;

/// The value of an option that is missing from `valued` is taken for an address, and so refused.
struct Client {
    valued: &'static str,
    /// These choose another host, or take addresses from a file.
    refused: &'static str,
    /// Their values are files that it writes.
    outputs: &'static str,
}

const CURL: Client = Client {
    valued: "-A -b -c -C -d -D -e -F -H -m -o -r -T -u -w -X --url --user-agent --cookie --cookie-jar --data --data-raw \
        --data-binary --data-urlencode --json --dump-header --referer --form --header --max-time --connect-timeout \
        --max-redirs --output --output-dir --range --upload-file --user --write-out --request --retry --retry-delay \
        --retry-max-time --noproxy --cacert --cert --key --limit-rate",
    refused: "-x -K --proxy --preproxy --socks4 --socks4a --socks5 --socks5-hostname --config --resolve --connect-to \
        --doh-url --dns-servers --unix-socket --abstract-unix-socket",
    outputs: "-o --output --output-dir -D --dump-header -c --cookie-jar",
};

const WGET: Client = Client {
    valued: "-O -o -P -t -T -U -w --output-document --output-file --directory-prefix --tries --timeout --user-agent \
        --header --method --post-data --post-file --body-data --waitretry",
    refused: "-e -i -H --execute --input-file --config --span-hosts",
    outputs: "-O --output-document -o --output-file -P --directory-prefix",
};

pub fn effects(name: &str, args: &[Word]) -> Effects {
    let client = if name == "curl" { CURL } else { WGET };
    let parsed = Parsed::new(args, client.valued);
    parsed.refuse(client.refused)?;
    for url in parsed.operands.iter().chain(&parsed.values("--url")) {
        if !is_loopback(url) {
            return Err(format!(
                "{} is not on this machine; only localhost may be asked",
                url.text
            ));
        }
    }
    let saves_here = if name == "curl" {
        parsed.has("-O --remote-name") && !parsed.has("--output-dir")
    } else {
        !parsed.has("-O --output-document -P --directory-prefix --spider")
    };
    let mut written = parsed.values(client.outputs);
    written.retain(|path| path.text != "-");
    if saves_here {
        written.push(Word::literal("."));
    }
    Ok(written.into_iter().map(Effect::Writes).collect())
}

fn is_loopback(url: &Word) -> bool {
    let start = url.known_start();
    let after_scheme = match start.split_once("://") {
        Some(("http" | "https" | "ws" | "wss", rest)) => rest,
        _ => start,
    };
    let authority = match after_scheme.split_once(['/', '?', '#']) {
        Some((authority, _)) => authority,
        None if url.is_known() => after_scheme,
        // Of the address, only the port may be left open.
        None if after_scheme.ends_with(':') && !url.text.contains('@') => after_scheme,
        None => return false,
    };
    // Clients disagree on these, and curl expands braces.
    if authority.contains(['\\', '{']) {
        return false;
    }
    let host = host_of(authority);
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}

fn host_of(authority: &str) -> &str {
    let after_user = authority.rsplit('@').next().unwrap_or(authority);
    let without_port = match after_user.rsplit_once(':') {
        Some((host, port)) if port.chars().all(|c| c.is_ascii_digit()) => host,
        _ => after_user,
    };
    without_port.trim_matches(['[', ']'])
}
