use super::*;
use crate::config::flags;

#[test]
fn an_effort_is_told_from_an_at_sign_in_a_name() {
    for (text, model, effort) in [
        ("m", Some("m"), None),
        ("m@High", Some("m"), Some("high")),
        ("@high", None, Some("high")),
        ("m@20251001", Some("m@20251001"), None),
        ("m@20251001@low", Some("m@20251001"), Some("low")),
        ("@cf/meta/m", Some("@cf/meta/m"), None),
    ] {
        let rung = parse_rung(text).unwrap();
        assert_eq!(rung.model.as_deref(), model, "{text}");
        assert_eq!(rung.effort.as_deref(), effort, "{text}");
    }
    for text in ["", "@", "m@", "@5", "m@very high"] {
        assert!(parse_rung(text).is_none(), "{text}");
    }
}

/// Settings are read from the environment, so the test runs again in a process that has only these variables.
fn in_environment(variables: &[(&str, &str)], test: impl FnOnce()) {
    const MARKER: &str = "IS_ISOLATED_TEST";
    if std::env::var_os(MARKER).is_some() {
        return test();
    }
    let thread = std::thread::current();
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", thread.name().unwrap()])
        .env_clear()
        .env(MARKER, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}

/// Each test names its model, so no server is asked anything.
fn attempts(flags: &str) -> Vec<AttemptSettings> {
    let words = ["caveman"].into_iter().chain(flags.split_whitespace());
    let sources = Sources::new(flags::command().get_matches_from(words));
    let resolved = resolve(&sources, &Halt::default(), Budget::default());
    resolved.unwrap().settings
}

/// For each attempt: its endpoint, its key, and how many of the user's headers it gets.
fn routes(flags: &str) -> Vec<String> {
    let route = |attempt: &AttemptSettings| {
        let endpoint = &attempt.main.endpoint;
        let url = endpoint.provider.endpoint(&endpoint.url, &endpoint.model);
        let key = endpoint.key.as_ref().map_or("-", |key| &key.secret);
        format!("{url} {key} {}", endpoint.headers.len())
    };
    attempts(flags).iter().map(route).collect()
}

#[test]
fn a_rung_of_another_vendor_gets_only_that_vendors_key() {
    let variables = [
        ("API_KEY", "mains"),
        ("ANTHROPIC_BASE_URL", "http://a.test/claude"),
        ("OPENAI_BASE_URL", "http://o.test/v1"),
        ("OPENAI_API_KEY", "openais"),
        ("GOOGLE_API_KEY", "googles"),
        ("AWS_BEARER_TOKEN_BEDROCK", "amazons"),
        ("AWS_DEFAULT_REGION", "eu-west-1"),
        (
            "CAVEMAN_ESCALATE",
            "gpt-6.2-sol, gemini-4-neon,eu.anthropic.claude-opus-5-5,claude-opus-5-5,alias",
        ),
    ];
    in_environment(&variables, || {
        assert_eq!(
            routes("--model claude-haiku-5-5 --header x-key:secret"),
            [
                "http://a.test/claude/v1/messages mains 1",
                "http://o.test/v1/responses openais 0",
                "https://generativelanguage.googleapis.com/v1beta/models/gemini-4-neon:streamGenerateContent?alt=sse googles 0",
                "https://bedrock-runtime.eu-west-1.amazonaws.com/model/eu.anthropic.claude-opus-5-5/converse amazons 0",
                "http://a.test/claude/v1/messages mains 1",
                "http://a.test/claude/v1/messages mains 1",
            ]
        );
    });
}

#[test]
fn every_rung_stays_on_the_gateway_of_api_url() {
    #[rustfmt::skip]
    let rows = [
        ("/v1/chat/completions", "local", "claude-opus-5-5", "/v1/chat/completions"),
        ("/v1/messages", "claude-haiku-5-5", "gpt-6.2-sol", "/v1/responses"),
        ("/v1/messages", "claude-haiku-5-5", "alias", "/v1/messages"),
        ("/v1/responses", "claude-haiku-5-5", "claude-opus-5-5", "/v1/responses"),
        ("/anthropic", "claude-haiku-5-5", "gpt-6.2-sol", "/anthropic/v1/messages"),
        ("/v1", "gpt-6-luna", "claude-opus-5-5", "/v1/messages"),
        ("/v1", "gpt-6-luna", "local", "/v1/chat/completions"),
        ("/v1", "local", "gemini-4-neon", "/v1beta/models/gemini-4-neon:streamGenerateContent?alt=sse"),
        ("/v1beta/models/a:generateContent", "a", "b", "/v1beta/models/b:generateContent"),
        ("/v1beta/models/a:generateContent", "a", "claude-opus-5-5", "/v1/messages"),
        ("/models/chat/completions", "a", "b", "/models/chat/completions"),
        ("/openai/deployments/a?api-version=1", "a", "b", "/openai/deployments/b/chat/completions?api-version=1"),
    ];
    let variables = [
        ("API_KEY", "mains"),
        ("ANTHROPIC_API_KEY", "a"),
        ("OPENAI_API_KEY", "o"),
    ];
    in_environment(&variables, || {
        for (path, model, rung, expected) in rows {
            let flags = format!("--api-url http://g.test{path} --model {model} --escalate {rung}");
            assert_eq!(
                routes(&flags)[1],
                format!("http://g.test{expected} mains 0"),
                "{flags}"
            );
        }
    });
}

#[test]
fn a_vendors_own_host_in_api_url_is_no_gateway() {
    in_environment(
        &[("API_KEY", "mains"), ("OPENAI_API_KEY", "openais")],
        || {
            let routes = routes("--api-url https://api.anthropic.com --escalate gpt-6.2-sol");
            assert_eq!(routes[1], "https://api.openai.com/v1/responses openais 0");
        },
    );
}

#[test]
fn what_describes_the_main_model_describes_no_other() {
    in_environment(&[], || {
        let attempts = attempts(
            r#"--api-url http://g.test/v1 --model alias --model-like gpt-6-luna --price 7,7,7,7 --context-window 9000
               --extra-body {"top_k":1} --effort low --escalate @high --escalate claude-opus-5-5 --escalate @max"#,
        );
        let describe = |attempt: &AttemptSettings| {
            let ModelChoice { endpoint, facts } = &attempt.main;
            format!(
                "{}@{} ${} {:?} window {} extra {}",
                endpoint.model,
                endpoint.effort.as_ref().unwrap(),
                facts.price.unwrap().input,
                facts.cache.caching,
                attempt.context.window.unwrap(),
                endpoint.extra_body.len()
            )
        };
        assert_eq!(
            attempts.iter().map(describe).collect::<Vec<_>>(),
            [
                "alias@low $7 ExplicitWithKey window 9000 extra 1",
                "alias@high $7 ExplicitWithKey window 9000 extra 1",
                "claude-opus-5-5@low $4 Explicit window 1000000 extra 0",
                "claude-opus-5-5@max $4 Explicit window 1000000 extra 0",
            ]
        );
    });
}

#[test]
fn a_flex_queue_is_given_longer_unless_the_user_says_how_long() {
    in_environment(&[], || {
        for (flags, seconds) in [
            ("", 300),
            ("--tier flex", 900),
            ("--tier flex --idle-timeout 5", 5),
        ] {
            let attempts = attempts(&format!(
                "--api-url http://g.test/v1 --model gpt-6-luna {flags}"
            ));
            assert_eq!(attempts[0].main.endpoint.idle.as_secs(), seconds, "{flags}");
        }
    });
}
