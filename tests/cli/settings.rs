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
    let rows: [(&[&str], &str); 15] = [
        (&[], "there is no task"),
        (&["--max-turn", "3", "go"], "--max-turns"),
        (&["--max-turns", "0", "go"], "--max-turns must be a whole number"),
        (&["--deadline", "soon", "go"], "--deadline must be"),
        (&["--provider", "openai", "go"], "chat, functions, responses"),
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
