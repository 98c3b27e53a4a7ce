use serde_json::json;

use super::*;
use crate::model::catalogue::ModelFacts;
use crate::model::message::{Call, Message, Outcome, Request, Step, ToolSpec};
use crate::model::provider;

const NEXT: Outlook = Outlook {
    calls: 8,
    changed_turns: Some(1),
};
const CLAUDE: &str = "claude-sonnet-5-5";

/// A request with `steps[n]` parallel calls in its nth step.
fn body(provider: &str, model: &str, system: &str, steps: &[usize]) -> Value {
    let call = |n| {
        (
            Call {
                id: format!("c{n}"),
                name: "t".into(),
                arguments: r#"{"cache_control":1}"#.into(),
            },
            Outcome {
                text: "out".into(),
                failed: false,
            },
        )
    };
    let step = |calls: &usize| {
        Message::Step(Step {
            text: "say".into(),
            opaque: None,
            calls: (0..*calls).map(call).collect(),
        })
    };
    let messages: Vec<_> = [Message::User("task".into())]
        .into_iter()
        .chain(steps.iter().map(step))
        .collect();
    let tools = [ToolSpec {
        name: "t".into(),
        description: "d".into(),
        parameters: json!({"properties": {"cachePoint": {}}}),
    }];
    let request = Request {
        system,
        tools: &tools,
        messages: messages.iter().collect(),
        max_output: 9,
        deterministic: false,
    };
    (provider::named(provider).unwrap().encode)(model, &request)
}

fn long() -> String {
    "Be brief. ".repeat(2000)
}

fn plan(provider: &'static str, model: &str, body: &mut Value) -> Plan {
    Planner::new(provider, model, "/project", false).plan(
        body,
        &ModelFacts::of(model, None).cache,
        NEXT,
    )
}

/// JSON pointers to every hint.
fn hints(value: &Value, at: &str) -> Vec<String> {
    let is_hint = |key: &str, value: &Value| {
        drivers::HINTS.iter().any(|hint| key.starts_with(hint))
            && *value != json!(1)
            && *value != json!({})
    };
    match value {
        Value::Array(values) => values
            .iter()
            .enumerate()
            .flat_map(|(n, value)| hints(value, &format!("{at}/{n}")))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| {
                if is_hint(key, value) {
                    vec![format!("{at}/{key}")]
                } else {
                    hints(value, &format!("{at}/{key}"))
                }
            })
            .collect(),
        _ => Vec::new(),
    }
}

#[test]
fn each_driver_marks_the_prefix_and_the_latest_turns() {
    #[rustfmt::skip]
    let rows = [
        ("anthropic", CLAUDE, "cache_control", "/system/0 /messages/0/content/0 /messages/4/content/0 /messages/6/content/29"),
        ("chat", "anthropic/claude-sonnet-5.5", "cache_control",
            "/messages/0/content/0 /messages/1/content/0 /messages/5/content/0 /messages/36/content/0"),
        ("chat", "qwen3-max", "cache_control", "/messages/0/content/0 /messages/1/content/0 /messages/5/content/0 /messages/36/content/0"),
        ("bedrock", "global.anthropic.claude-opus-5-5", "cachePoint",
            "/system/1 /messages/0/content/1 /messages/4/content/1 /messages/6/content/30"),
        ("responses", "gpt-6.2-sol", "prompt_cache_breakpoint", "/input/0/content/0 /input/4/output/0 /input/7/output/0 /input/68/output/0"),
        ("responses", "gpt-5.5", "", ""),
    ];
    for (provider, model, field, places) in rows {
        let mut body = body(provider, model, &long(), &[1, 1, 30]);
        plan(provider, model, &mut body);
        let mut expected: Vec<_> = places
            .split_whitespace()
            .map(|place| format!("{place}/{field}"))
            .collect();
        if model.starts_with("gpt") {
            expected.push("/prompt_cache_key".into());
        }
        assert_eq!(hints(&body, ""), expected, "{model}");
    }
}

#[test]
fn the_key_is_opaque_and_scoped_to_the_project_and_the_prefix() {
    let key = |project, system, steps: &[usize]| {
        let mut body = body("responses", "gpt-5.5", system, steps);
        Planner::new("responses", "gpt-5.5", project, false).plan(
            &mut body,
            &ModelFacts::of("gpt-5.5", None).cache,
            NEXT,
        );
        body["prompt_cache_key"].as_str().unwrap().to_owned()
    };
    assert_eq!(key("/a", "s", &[]), key("/a", "s", &[1, 2]));
    assert!(
        key("/a", "s", &[]) != key("/b", "s", &[]) && key("/a", "s", &[]) != key("/a", "t", &[])
    );
    assert!(
        key("/a", "s", &[])
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit())
    );
    let mut unmarkable = json!({"model": "gpt-6.2-sol", "instructions": long(), "input": "hello"});
    assert_eq!(
        plan("responses", "gpt-6.2-sol", &mut unmarkable).reason,
        "key_only"
    );
    assert_eq!(hints(&unmarkable, ""), ["/prompt_cache_key"]);
}

#[test]
fn hints_go_without_economics_where_tokens_are_unknown() {
    let plan = plan(
        "anthropic",
        "claude-opus-9",
        &mut body("anthropic", "claude-opus-9", &long(), &[]),
    );
    assert_eq!(plan.to_string(), "marked: 2 marks, economics unavailable");
}

#[test]
fn every_fail_safe_leaves_the_body_as_it_was() {
    let usual = || body("anthropic", CLAUDE, &long(), &[1]);
    let with = |key: &str, value: Value| {
        let mut body = usual();
        body[key] = value;
        body
    };
    let system = |extra: &str| body("anthropic", CLAUDE, &(long() + extra), &[1]);
    let profile = ModelFacts::of(CLAUDE, None).cache;
    let fresh = |provider, model| Planner::new(provider, model, "/p", false);
    let started = || {
        let mut planner = fresh("anthropic", CLAUDE);
        assert!(planner.plan(&mut usual(), &profile, NEXT).hinted());
        planner
    };
    let mut withdrawn = started();
    assert!(
        !withdrawn.withdraw("max_tokens is too large")
            && withdrawn.withdraw("unknown field cache_control")
    );
    for (reason, mut planner, body, profile) in [
        (
            "record_mode",
            Planner::new("anthropic", CLAUDE, "/p", true),
            usual(),
            profile,
        ),
        (
            "caller_managed",
            started(),
            with("cache_control", json!({"type": "ephemeral"})),
            profile,
        ),
        (
            "unsupported_tier",
            started(),
            with("service_tier", json!("priority")),
            profile,
        ),
        (
            "unsupported_behaviour",
            fresh("responses", CLAUDE),
            usual(),
            profile,
        ),
        (
            "model_mismatch",
            started(),
            with("model", json!("claude-haiku-5-5")),
            profile,
        ),
        (
            "volatile_content",
            fresh("anthropic", CLAUDE),
            system("Now: 2026-01-02T03:04"),
            profile,
        ),
        (
            "volatile_content",
            fresh("anthropic", CLAUDE),
            system("123e4567-e89b-12d3-a456-426614174000"),
            profile,
        ),
        (
            "volatile_content",
            fresh("anthropic", CLAUDE),
            system("Now:\n10:15:00"),
            profile,
        ),
        (
            "volatile_content",
            fresh("anthropic", CLAUDE),
            system("Dec 25, 2026 10:15 AM"),
            profile,
        ),
        (
            "volatile_content",
            fresh("anthropic", CLAUDE),
            system("at 1798228800"),
            profile,
        ),
        ("prefix_drift", started(), system("more"), profile),
        (
            "capability_drift",
            started(),
            usual(),
            CacheRules {
                max_marks: 2,
                ..profile
            },
        ),
        ("capability_drift", withdrawn, usual(), profile),
        (
            "organic",
            fresh("gemini", "gemini-3.8-flash"),
            body("gemini", "", &long(), &[1]),
            ModelFacts::of("gemini-3.8-flash", None).cache,
        ),
        (
            "unknown_model",
            fresh("chat", "local"),
            body("chat", "local", &long(), &[1]),
            ModelFacts::of("local", None).cache,
        ),
        (
            "below_minimum",
            fresh("anthropic", CLAUDE),
            body("anthropic", CLAUDE, "s", &[]),
            profile,
        ),
        (
            "below_break_even",
            fresh("anthropic", CLAUDE),
            usual(),
            CacheRules {
                read: 1.0,
                ..profile
            },
        ),
    ] {
        let mut planned = body.clone();
        assert_eq!(planner.plan(&mut planned, &profile, NEXT).reason, reason);
        assert_eq!(planned.to_string(), body.to_string(), "{reason}");
    }
}

#[test]
fn a_time_in_the_task_does_not_stop_caching() {
    let mut body = body("anthropic", CLAUDE, &long(), &[]);
    body["messages"][0]["content"][0]["text"] = json!("It crashed at 2026-01-02 03:04:05");
    assert_eq!(plan("anthropic", CLAUDE, &mut body).marks, 2);
}

#[test]
fn removing_the_hints_gives_back_the_request() {
    let targets = [
        ("anthropic", CLAUDE),
        ("chat", CLAUDE),
        ("functions", CLAUDE),
        ("chat", "gpt-6-luna"),
        ("responses", "gpt-6-luna"),
        ("responses", "gpt-5.5"),
        ("bedrock", "anthropic.claude-haiku-5-5"),
        ("gemini", "gemini-3.8-flash"),
    ];
    let mut hinted = 0;
    for (seed, mut rng) in crate::seeds(400) {
        let (provider, model) = rng.choice(targets).unwrap();
        let steps: Vec<_> = (0..rng.usize(..8)).map(|_| rng.usize(..5)).collect();
        let original = body(
            provider,
            model,
            &"Be \"brief\" 请。".repeat(rng.usize(1..900)),
            &steps,
        );
        let mut body = original.clone();
        let outlook = Outlook {
            calls: rng.u64(1..10),
            changed_turns: rng.choice([None, Some(0), Some(1), Some(4)]).unwrap(),
        };
        let plan = Planner::new(provider, model, "/p", false).plan(
            &mut body,
            &ModelFacts::of(model, None).cache,
            outlook,
        );
        let found = hints(&body, "");
        assert!(
            plan.marks <= 4 && found.len() == plan.marks + usize::from(plan.keyed),
            "seed {seed}"
        );
        hinted += usize::from(plan.hinted());
        for hint in found.iter().rev() {
            let (block, field) = hint.rsplit_once('/').unwrap();
            body.pointer_mut(block)
                .unwrap()
                .as_object_mut()
                .unwrap()
                .shift_remove(field);
            let Some((list, _)) = block.rsplit_once('/') else {
                continue;
            };
            let blocks = body.pointer_mut(list).unwrap();
            blocks
                .as_array_mut()
                .unwrap()
                .retain(|block| *block != json!({}));
            // A string had to become one text part to carry its mark.
            if original.pointer(list).unwrap().is_string() {
                *blocks = blocks[0]["text"].take();
            }
        }
        assert_eq!(body.to_string(), original.to_string(), "seed {seed}");
    }
    assert!(hinted > 200);
}
