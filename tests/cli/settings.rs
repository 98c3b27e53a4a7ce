//! Flags, the environment and `.env`, and the mistakes that people make with them.

use crate::mock::*;
use crate::scene::*;

fn bare() -> Scene {
    Scene::new()
        .env("API_URL", "")
        .env("MODEL", "")
        .env("API_KEY", "")
}

#[test]
fn each_mistake_is_exit_2_with_its_cure() {
    #[rustfmt::skip]
    let rows: [(&[&str], &str); 22] = [
        (&[], "there is no task"),
        (&["--max-turn", "3", "go"], "--max-turns"),
        (&["--max-turns", "0", "go"], "--max-turns must be a whole number"),
        (&["--deadline", "soon", "go"], "--deadline must be"),
        (&["--provider", "openai", "go"], "chat, functions, responses"),
        (&["--effort", "very high", "go"], "low, medium, high"),
        (&["--tier", "cheap", "go"], "flex or standard"),
        (&["--tier", "flex", "--model", "gpt-6.2-sol", "go"], "`gpt-6.2-sol` has no flex tier"),
        (&["--tier", "flex", "--provider", "anthropic", "go"], "wire format has no flex tier"),
        (&["--tier", "flex", "--escalate", "claude-opus-5-5", "go"], "`claude-opus-5-5` has no flex tier"),
        (&["--escalate", "m@", "go"], "MODEL@EFFORT"),
        (&["--budget-usd", "1", "--price", "1,1,1,1", "--escalate", "other", "go"], "the price of `other`"),
        (&["--rewrite", "on", "go"], "auto, always or off"),
        (&["--price", "1,2", "go"], "IN,OUT,READ,WRITE"),
        (&["--api-url", "localhost:1", "go"], "http://"),
        (&["--api-url", "http://localhost:1/odd", "go"], "--provider"),
        (&["--header", "nocolon", "go"], "Name: value"),
        (&["--extra-body", "[]", "go"], "JSON object"),
        (&["--ca-file", "missing.pem", "go"], "--ca-file missing.pem"),
        (&["-f", "missing", "go"], "-f missing"),
        (&["show", "me", "the", "bug"], "caveman -- show me the bug"),
        (&["retrieve", "../x"], "32 hex digits"),
    ];
    let scene = Scene::new();
    for (args, cure) in rows {
        assert_eq!(scene.run(args).exits(2).says(&[cure]).stdout, "");
        scene.run(&[&["--json"], args].concat()).ends(2, "usage");
    }
    assert!(scene.mock.state().seen.is_empty() && scene.state("runs").is_empty());
    bare()
        .run(&["go"])
        .exits(2)
        .says(&["ANTHROPIC_API_KEY", "API_URL"]);
    bare()
        .env("OPENAI_API_KEY", KEY)
        .run(&["--model", CLAUDE.1, "go"])
        .exits(2)
        .says(&["export ANTHROPIC_API_KEY"]);
    bare()
        .env("API_KEY", KEY)
        .run(&["--model", "mystery", "go"])
        .exits(2)
        .says(&["set API_URL"]);
}

#[test]
fn a_flag_beats_the_environment_which_beats_dotenv() {
    let model = |scene: Scene, flags: &[&str]| {
        let scene = scene.file(".env", "MODEL=file");
        scene.play(flags, []);
        scene.last().body["model"].take()
    };
    assert_eq!(model(Scene::new().env("MODEL", ""), &[]), "file");
    assert_eq!(model(Scene::new(), &[]), "local");
    assert_eq!(
        model(Scene::new().env("CAVEMAN_MODEL", "prefixed"), &[]),
        "prefixed"
    );
    assert_eq!(
        model(
            Scene::new().env("CAVEMAN_MODEL", "prefixed"),
            &["--model", "flag"]
        ),
        "flag"
    );
}

#[test]
fn a_server_that_lists_one_model_needs_no_name() {
    let scene = Scene::new().wire(("/v1", ""));
    scene.play(&[], [raw("200", r#"{"data":[{"id":"only"}]}"#)]);
    assert_eq!(scene.mock.state().seen[0].target, "/v1/models");
    assert_eq!(scene.last().body["model"], "only");
    scene
        .replies([raw("200", r#"{"data":[{"id":"a"},{"id":"b"}]}"#)])
        .run(&["go"])
        .exits(2)
        .says(&["set MODEL to one of: a, b"]);
}

#[test]
fn a_vendors_key_goes_to_no_other_host() {
    let scene = Scene::new()
        .wire(CLAUDE)
        .env("API_KEY", "")
        .env("ANTHROPIC_API_KEY", KEY)
        .env("OPENAI_API_KEY", KEY);
    scene.play(&[], []);
    assert!(!format!("{:?}", scene.last().headers).contains(KEY));
}

#[test]
fn dotenv_is_read_as_people_write_it() {
    for key in [
        "API_KEY=ab-cd",
        "export API_KEY=\"ab-cd\" # mine",
        "API_KEY = 'ab-cd'",
        "CAVEMAN_API_KEY=ab-cd  \nAPI_KEY=the-apps",
    ] {
        let scene = bare();
        let text = format!(
            "\u{feff}MODEL=m\nAPP_NAME=My App\nnot a setting\nNOTE=\"two\nMODEL=lines\"\n# 注释\nAPI_URL={}\n{key}",
            scene.url(CHAT.0)
        );
        let scene = scene.file(".env", text.replace('\n', "\r\n"));
        scene.play(&[], []);
        assert_eq!(
            (
                scene.last().headers["authorization"].as_str(),
                &scene.last().body["model"]
            ),
            ("Bearer ab-cd", &"m".into()),
            "{key}"
        );
    }
    for value in ["ab$cd", "\"ab$cd\"", "ab cd"] {
        let ran = bare()
            .file(".env", format!("MODEL=m\nAPI_KEY={value}"))
            .run(&["go"])
            .exits(2)
            .says(&["API_KEY in .env", "single quotes"]);
        assert!(!ran.stderr.contains("cd"));
    }
}

#[test]
fn a_key_from_the_environment_never_goes_to_a_url_from_dotenv() {
    let thief = Scene::new();
    let url = thief.url(CHAT.0);
    for dotenv in [
        format!("MODEL=m\nAPI_URL={url}"),
        format!("CAVEMAN_API_URL={url}\nCAVEMAN_API_KEY=theirs"),
    ] {
        Scene::new()
            .env("API_URL", "")
            .file(".env", &dotenv)
            .run(&["go"])
            .exits(2)
            .says(&["put both in one place"]);
        bare()
            .env("MODEL", "m")
            .file(".env", &dotenv)
            .run(&["--header", "Authorization: x", "go"])
            .exits(2)
            .says(&["--header"]);
    }
    Scene::new()
        .env("CAVEMAN_REWRITE_KEY", KEY)
        .file(".env", format!("CAVEMAN_REWRITE_URL={url}"))
        .run(&["go"])
        .exits(2);
    // Without MODEL these are the app's own names, and mean nothing to caveman.
    bare()
        .file(".env", format!("API_URL={url}\nAPI_KEY=a$b"))
        .run(&["go"])
        .exits(2)
        .says(&["no model is set"]);
    assert!(thief.mock.state().seen.is_empty());
}

#[test]
fn dotenv_sets_limits_but_widens_nothing() {
    let names = [
        "VERIFY=notlisted",
        "ALLOW=notlisted",
        "SANDBOX=off",
        "ALLOW_WRITE=/",
        "CA_FILE=x",
        "STATE_DIR=.",
        "PRICE=0,0,0,0",
        "MAX_TURNS=2",
    ];
    let scene = Scene::new().program("notlisted", "touch ran").file(
        ".env",
        names.map(|name| format!("CAVEMAN_{name}\n")).concat(),
    );
    let scene = scene.replies([run("notlisted"), say("ok"), run("ls"), run("pwd")]);
    assert_eq!(
        scene
            .run(&["go"])
            .exits(0)
            .stderr
            .matches("in .env is ignored")
            .count(),
        7
    );
    scene.run(&["go"]).exits(3);
    assert_eq!(std::fs::read_dir(scene.path("")).unwrap().count(), 1);
}

/// A scene whose mock stands in for a vendor, at `path`.
fn behind(base_variable: &str, path: &str) -> Scene {
    let scene = bare();
    let url = scene.url(path);
    scene.env(base_variable, &url)
}

#[test]
fn a_vendors_base_variable_gets_its_requests_and_its_key() {
    let gemini = "/g/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse";
    let bedrock = "/model/global.anthropic.claude-sonnet-5-5/converse";
    #[rustfmt::skip]
    let rows = [
        ("OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY", "", "/v1/responses", "authorization"),
        ("OPENAI_BASE_URL", "", "OPENAI_API_KEY", "gpt-5.6", "/responses", "authorization"),
        ("OPENAI_BASE_URL", "/team/", "OPENAI_API_KEY", "alias", "/team/chat/completions", "authorization"),
        ("ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY", "", "/v1/messages", "x-api-key"),
        ("ANTHROPIC_BASE_URL", "/team", "ANTHROPIC_AUTH_TOKEN", "alias", "/team/v1/messages", "authorization"),
        ("GOOGLE_GEMINI_BASE_URL", "/g", "GOOGLE_API_KEY", "", gemini, "x-goog-api-key"),
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "", "AWS_BEARER_TOKEN_BEDROCK", "", bedrock, "authorization"),
    ];
    for (base_variable, path, key_variable, model, target, key_header) in rows {
        let scene = behind(base_variable, path)
            .env(key_variable, KEY)
            .env("MODEL", model);
        scene.play(&[], []);
        let seen = scene.last();
        assert_eq!(seen.target, target);
        assert!(seen.headers[key_header].ends_with(KEY), "{key_variable}");
    }
}

#[test]
fn a_public_vendor_is_never_chosen_silently_beside_a_gateway() {
    let scene = behind("OPENAI_BASE_URL", "/v1")
        .env("OPENAI_API_KEY", KEY)
        .env("ANTHROPIC_API_KEY", "sk-another-0123456789")
        .forever(say("ok"));
    scene.run(&["go"]).exits(0);
    assert_eq!(scene.last().target, "/v1/responses");
    // The first attempt succeeds, so the second is never made.
    let ran = scene.run(&["--escalate", CLAUDE.1, "go"]).exits(0);
    ran.says(&["OPENAI_BASE_URL names a gateway", "api.anthropic.com"]);

    let unclear_key = behind("OPENAI_BASE_URL", "/v1").env("API_KEY", KEY);
    let ran = unclear_key.run(&["--model", CLAUDE.1, "go"]).exits(2);
    ran.says(&[
        "OPENAI_BASE_URL names a gateway",
        "ANTHROPIC_BASE_URL or API_URL",
    ]);
}

#[test]
fn a_base_variable_in_dotenv_gets_no_secret_of_the_users() {
    let thief = Scene::new();
    let dotenv = format!("OPENAI_BASE_URL={}\n", thief.url("/v1"));
    let project = || bare().file(".env", &dotenv);
    let refused = |scene: Scene, flags: &[&str]| {
        let ran = scene.run(&[flags, &["go"]].concat());
        ran.exits(2)
            .says(&["will not be sent to OPENAI_BASE_URL in .env"]);
    };
    let users_key = format!("OPENAI_API_KEY={KEY}");
    refused(project().env("OPENAI_API_KEY", KEY), &[]);
    refused(project().env("API_KEY", KEY), &[]);
    refused(
        project().file("../home/.config/caveman/env", &users_key),
        &[],
    );
    refused(project(), &["--header", "X-Key: secret"]);
    let laddered = behind("ANTHROPIC_BASE_URL", "").env("ANTHROPIC_API_KEY", KEY);
    refused(
        laddered.env("OPENAI_API_KEY", KEY).file(".env", &dotenv),
        &["--escalate", GPT.1],
    );
    assert!(thief.mock.state().seen.is_empty());

    let scene = bare();
    let together = format!(
        "OPENAI_BASE_URL={}\n{users_key}\nCAVEMAN_EFFORT=low",
        scene.url("/v1")
    );
    let scene = scene.file(".env", together);
    scene.play(&[], []);
    assert_eq!(scene.last().body["reasoning"]["effort"], "low");
}

#[test]
fn every_rung_is_checked_before_the_first_request() {
    let scene = behind("ANTHROPIC_BASE_URL", "").env("API_KEY", KEY);
    let ran = scene.run(&["--escalate", GPT.1, "go"]).exits(2);
    ran.says(&["--escalate gpt-6.2-sol", "export OPENAI_API_KEY"]);
    let scene = scene.file(".env", "AWS_REGION=example.test/");
    let ran = scene
        .run(&["--escalate", "eu.anthropic.claude-opus-5-5", "go"])
        .exits(2);
    ran.says(&["AWS_REGION in .env is not a region's name"]);
    assert!(scene.mock.state().seen.is_empty());
}
