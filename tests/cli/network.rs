//! Proxies, private certificate authorities, and the doctor. Every name and address here leads to loopback.

use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::mock::*;
use crate::scene::*;

struct Identity {
    certificate: Certificate,
    key: KeyPair,
    params: CertificateParams,
}

fn identity(name: &str, is_ca: bool, issuer: Option<&Identity>) -> Identity {
    let (mut params, key) = (
        CertificateParams::new(["localhost".into(), "model.test".into()]).unwrap(),
        KeyPair::generate().unwrap(),
    );
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = if is_ca {
        IsCa::Ca(BasicConstraints::Unconstrained)
    } else {
        IsCa::ExplicitNoCa
    };
    let signed = match issuer {
        Some(issuer) => params.signed_by(&key, &Issuer::from_params(&issuer.params, &issuer.key)),
        None => params.self_signed(&key),
    };
    Identity {
        certificate: signed.unwrap(),
        key,
        params,
    }
}

/// A provider that shows `server`'s certificate alone, and wants a client's from `clients` if that is given.
fn secure(server: &Identity, clients: Option<&Identity>) -> Scene {
    #[allow(deprecated, reason = "ring is the provider that the product uses")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(crypto.clone())
        .with_safe_default_protocol_versions()
        .unwrap();
    let builder = match clients {
        None => builder.with_no_client_auth(),
        Some(authority) => {
            let mut roots = rustls::RootCertStore::empty();
            roots.add(authority.certificate.der().clone()).unwrap();
            let verifier =
                rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), crypto);
            builder.with_client_cert_verifier(verifier.build().unwrap())
        }
    };
    let config = builder.with_single_cert(
        vec![server.certificate.der().clone()],
        PrivatePkcs8KeyDer::from(server.key.serialize_der()).into(),
    );
    let scene = Scene::with(Mock::start(Some(Arc::new(config.unwrap()))));
    let url = format!("https://localhost:{}/v1", scene.mock.port);
    scene.env("API_URL", &url)
}

#[test]
fn a_private_authority_is_trusted_when_named() {
    let root = identity("root", true, None);
    let middle = identity("middle", true, Some(&root));
    let bundle = format!(
        "\u{feff}{}# the intermediate\n{}",
        root.certificate.pem(),
        middle.certificate.pem()
    )
    .replace('\n', "\r\n");
    let scene = secure(&identity("server", false, Some(&middle)), None)
        .file("root.pem", root.certificate.pem())
        .file("all.pem", bundle);
    for flags in [&["go"][..], &["--ca-file", "root.pem", "go"]] {
        assert!(
            !scene
                .run(flags)
                .exits(5)
                .says(&["intermediate", "--ca-file"])
                .stderr
                .contains("retrying")
        );
    }
    has(
        &scene.run(&["doctor"]).exits(1).stdout,
        &["ok   proxy", "FAIL connection and TLS", "--ca-file"],
    );
    scene.play(&["--ca-file", "all.pem"], []);
    scene.env("SSL_CERT_FILE", "all.pem").play(&[], []);
}

#[test]
fn a_self_signed_certificate_works_or_is_explained() {
    let [plain, marked_as_ca] = [false, true].map(|is_ca| {
        let server = identity("server", is_ca, None);
        secure(&server, None)
            .file("ca.pem", server.certificate.pem())
            .env("CAVEMAN_CA_FILE", "ca.pem")
    });
    plain.play(&[], []);
    marked_as_ca
        .run(&["go"])
        .exits(5)
        .says(&["CA:TRUE", "basicConstraints=critical,CA:FALSE"]);
}

#[test]
fn a_client_certificate_is_presented() {
    let root = identity("root", true, None);
    let client = identity("client", false, Some(&root));
    let scene = secure(&identity("server", false, Some(&root)), Some(&root))
        .file("ca.pem", root.certificate.pem())
        .env("CAVEMAN_CA_FILE", "ca.pem");
    let scene = scene
        .file("c.pem", client.certificate.pem())
        .file("k.pem", client.key.serialize_pem());
    scene.run(&["go"]).exits(5).says(&["--client-cert"]);
    scene
        .run(&["--client-cert", "c.pem", "go"])
        .exits(2)
        .says(&["--client-key"]);
    scene.play(&["--client-cert", "c.pem", "--client-key", "k.pem"], []);
}

#[test]
fn a_proxy_gets_the_models_requests_and_nothing_else() {
    let proxy = Scene::new().replies([
        run("ls"),
        raw(
            "200",
            chunk("no usage, so the tokenizer loads") + "data: [DONE]",
        ),
    ]);
    let scene = Scene::new().env("ALL_PROXY", &proxy.url("").replace("//", "//user:p%40ss@"));
    scene.play(&[], []);
    assert!(
        proxy.mock.state().seen.is_empty(),
        "loopback is never proxied"
    );
    scene
        .env("API_URL", "http://model.test/v1")
        .run(&["go"])
        .exits(0);
    let seen = proxy.mock.state().seen.clone();
    assert_eq!(
        seen.iter()
            .map(|seen| seen.target.as_str())
            .collect::<Vec<_>>(),
        ["http://model.test/v1/chat/completions"; 2]
    );
    assert_eq!(
        [
            &seen[1].headers["host"],
            &seen[1].headers["proxy-authorization"]
        ],
        ["model.test", "Basic dXNlcjpwQHNz"]
    );
}

#[test]
fn the_doctor_follows_the_links_to_the_first_broken_one() {
    let report = |scene: Scene, code| scene.run(&["doctor"]).exits(code).stdout;
    let healthy = report(
        Scene::new()
            .wire(CLAUDE)
            .replies([error(404, ""), read("probe.txt"), say("fire")]),
        0,
    );
    has(
        &healthy,
        &[
            "ok   settings",
            "ok   connection",
            "ok   key",
            "ok   tool call",
            "ok   sandbox",
            "ok   prices: the table is of 20",
        ],
    );
    has(
        &report(Scene::new().forever(error(401, "who?")), 1),
        &["ok   connection", "FAIL key", "API_KEY"],
    );
    has(
        &report(Scene::new().forever(say("I cannot")), 1),
        &["FAIL tool call", "tool parser"],
    );
    has(
        &report(Scene::new().env("API_URL", "nonsense"), 2),
        &["FAIL settings", "http://"],
    );
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    has(
        &report(
            Scene::new().env("API_URL", &format!("http://{closed}/v1")),
            1,
        ),
        &["FAIL connection", "with no proxy", "API_URL"],
    );
    let proxied = Scene::new()
        .env("API_URL", "https://model.test/v1")
        .env("HTTPS_PROXY", &format!("http://me:hunter2@{closed}"));
    let proxied = report(proxied, 1);
    assert!(
        proxied.contains("FAIL proxy")
            && proxied.contains("HTTPS_PROXY")
            && !proxied.contains("hunter2"),
        "{proxied}"
    );
}

#[test]
#[ignore = "needs squid; .ci/run installs it and runs this"]
fn squid_carries_http_and_https_with_a_password() {
    struct Stop(std::process::Child);
    impl Drop for Stop {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
    let root = identity("root", true, None);
    let (plain, tls) = (
        Scene::new(),
        secure(&identity("server", false, Some(&root)), None)
            .file("ca.pem", root.certificate.pem()),
    );
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let host = Scene::new().file("hosts", "127.0.0.1 model.test\n");
    let host = host.program(
        "login",
        "while read line; do [ \"$line\" = 'me p%40ss' ] || [ \"$line\" = 'me p@ss' ] && echo OK || echo ERR; done",
    );
    // Started by root, squid becomes a user of its own.
    std::fs::set_permissions(
        host.folder.path(),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let (folder, tls_port) = (host.folder.path().display().to_string(), tls.mock.port);
    // As in most companies, tunnels lead only to the TLS port.
    let config = format!(
        "http_port {address}\nhosts_file {folder}/project/hosts\ndns_nameservers 127.0.0.1\npid_filename none\ncache deny all\n\
         access_log none\ncache_log /dev/null\npinger_enable off\nvisible_hostname localhost\nauth_param basic program {folder}/bin/login\n\
         acl known proxy_auth REQUIRED\nacl tls port {tls_port}\nhttp_access deny CONNECT !tls\nhttp_access allow known\nhttp_access deny all\n"
    );
    let host = host.file("squid.conf", config);
    let name = format!("test{}", address.port());
    let _squid = Stop(
        host.command("/usr/sbin/squid")
            .args([
                "-N",
                "-n",
                &name,
                "-f",
                &format!("{folder}/project/squid.conf"),
            ])
            .spawn()
            .unwrap(),
    );
    until(|| std::net::TcpStream::connect(address).is_ok());
    for (scene, scheme, variable) in [
        (plain, "http", "http_proxy"),
        (tls.env("CAVEMAN_CA_FILE", "ca.pem"), "https", "HTTPS_PROXY"),
    ] {
        let url = format!("{scheme}://model.test:{}/v1", scene.mock.port);
        let scene = scene
            .env("API_URL", &url)
            .env(variable, &format!("http://me:p%40ss@{address}"));
        assert_eq!(scene.play(&[], [run("echo hi")]), ["hi\n"]);
        scene
            .env(variable, &format!("http://me:wrong@{address}"))
            .run(&["go"])
            .exits(5)
            .says(&["user and password"]);
    }
}
