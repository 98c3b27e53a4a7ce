use super::*;
use serde_json::json;

#[test]
fn overflow_errors_teach_the_window() {
    for (body, expected) in [
        (
            "This model's maximum context length is 8192 tokens. However, you requested 8204",
            Some(8192),
        ),
        (
            "prompt is too long: 210000 tokens > 200000 maximum",
            Some(200_000),
        ),
        (
            "request (9009 tokens) exceeds the available context size (8192 tokens), try",
            Some(8192),
        ),
        (
            "count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            Some(1_048_576),
        ),
        (
            "prompt too long; exceeded max context length by 100918 tokens",
            None,
        ),
        (
            "Your request exceeded model token limit: 262144 (requested: 291351)",
            Some(262_144),
        ),
        (
            "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
            Some(131_072),
        ),
        (
            "prompt token count of 140000 exceeds the limit of 128000",
            Some(128_000),
        ),
        (
            "Please reduce the length of the messages or completion.",
            None,
        ),
        ("invalid params, context window exceeds limit", None),
        ("Your input exceeds the context window of this model", None),
    ] {
        assert!(
            matches!(classify(400, body, None), Fault::Overflow { window, .. } if window == expected),
            "{body}"
        );
    }
}

#[test]
fn rejections_teach_the_output_limit() {
    for (rejection, limit) in [
        (
            "HTTP 400: max_tokens is too large: 16384. This model supports at most 2048 completion tokens",
            Some(2048),
        ),
        (
            "max_tokens: 16384 > 8192, which is the maximum allowed for claude-3-5-haiku-20241022",
            Some(8192),
        ),
        ("the valid range of max_tokens is [1, 8192]", Some(8192)),
        (
            "a maxOutputTokens value of 16384 but the range is from 1 (inclusive) to 8193 (exclusive)",
            Some(8192),
        ),
        (
            "HTTP 400: max_tokens is not supported with gpt-4-1106",
            None,
        ),
        ("error 1214: bad messages", None),
    ] {
        assert_eq!(output_limit(rejection, 16_384), limit, "{rejection}");
    }
}

#[test]
fn the_cause_is_found_where_servers_put_it() {
    let routed =
        r#"{"error":{"message":"Provider returned error","metadata":{"raw":"no stream_options"}}}"#;
    for fault in [
        classify(400, routed, None),
        classify(500, "unknown field stream_options", None),
    ] {
        assert!(matches!(fault, Fault::Rejected(message) if message.contains("stream_options")));
    }
    assert!(
        matches!(classify(400, "API key not valid.", None), Fault::Final(cure) if cure.contains("API_KEY"))
    );
}

#[test]
fn only_passing_faults_are_retried() {
    for (status, body, retried) in [
        (
            429,
            "Too many tokens, please wait before trying again",
            true,
        ),
        (429, "Too many tokens per day", false),
        (429, r#"{"error":{"type":"insufficient_quota"}}"#, false),
        (
            429,
            r#"{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDay"}]}]}}"#,
            false,
        ),
        (529, "overloaded", true),
        (502, "<html>Bad gateway</html>", true),
        (400, "bad", false),
        (401, "no", false),
    ] {
        assert_eq!(
            matches!(
                classify(status, body, None),
                Fault::Transient { .. } | Fault::Busy { .. }
            ),
            retried,
            "{body}"
        );
    }
}

#[test]
fn a_wait_in_the_body_counts() {
    let fault = classify(
        429,
        r#"[{"error":{"message":"slow","details":[{"retryDelay": "38s"}]}}]"#,
        None,
    );
    assert_eq!(
        fault,
        Fault::Busy {
            message: "HTTP 429: slow".into(),
            wait: Some(Duration::from_secs(38))
        }
    );
}

#[test]
fn errors_in_a_stream_count_as_their_http_twins() {
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}});
    assert!(matches!(in_event(&overloaded), Some(Fault::Busy { .. })));
    let failed =
        json!({"response": {"error": {"code": "context_length_exceeded", "message": "long"}}});
    assert!(matches!(in_event(&failed), Some(Fault::Overflow { .. })));
    assert!(matches!(
        in_event(&json!({"error": {"code": 401, "message": "who"}})),
        Some(Fault::Final(_))
    ));
    assert_eq!(
        in_event(&json!({"error": null, "response": {"error": null}})),
        None
    );
}

#[test]
fn a_wait_named_in_words_counts_in_any_unit() {
    for (words, milliseconds) in [
        ("Please try again in 11 s", 11_000),
        ("Please try again in 1.5s. Visit the docs", 1500),
        ("try again in 250ms", 250),
        ("Try again in 1m30s", 90_000),
        ("Please retry after 7 seconds.", 7000),
        ("Please retry in 2 minutes", 120_000),
    ] {
        let expected = Some(Duration::from_millis(milliseconds));
        let in_stream = in_event(&json!({"error": {"message": words}})).unwrap();
        for fault in [classify(429, words, None), in_stream] {
            assert!(
                matches!(fault, Fault::Busy { wait, .. } if wait == expected),
                "{words}"
            );
        }
    }
    let vague = classify(429, "try again in 3 shakes", None);
    assert!(matches!(vague, Fault::Busy { wait: None, .. }));
}

#[test]
fn a_content_policy_block_is_final_however_it_comes() {
    let failed = json!({"response": {"error": {"code": "bio_policy", "message": "no"}}});
    let filtered = json!({"type": "error", "error": {"type": "api_error", "message": "Output blocked by content filtering policy"}});
    for fault in [
        in_event(&failed).unwrap(),
        in_event(&filtered).unwrap(),
        classify(
            400,
            r#"{"error":{"code":"content_filter","message":"no"}}"#,
            None,
        ),
        classify(
            403,
            "This model requires moderation. Your input was flagged",
            None,
        ),
        classify(500, "litellm.ContentPolicyViolationError: no", None),
    ] {
        assert!(
            matches!(&fault, Fault::Final(why) if why.contains("content policy")),
            "{fault}"
        );
    }
}

#[test]
fn a_refusal_of_any_effort_is_told_from_a_wrong_level() {
    for (rejection, expected) in [
        (
            "Unsupported parameter: 'reasoning.effort' is not supported with this model",
            true,
        ),
        ("output_config: Extra inputs are not permitted", true),
        ("Thinking level is not supported for this model", true),
        ("extraneous key [outputConfig] is not permitted", true),
        (
            "output_config.effort: Input should be 'low', 'medium', 'high' or 'max'",
            false,
        ),
        (
            "Unsupported value: 'xhigh'. Supported values are: 'low' and 'high' (reasoning.effort)",
            false,
        ),
        (
            "Invalid value at 'generation_config.thinking_config.thinking_level'",
            false,
        ),
        ("max_tokens is too large", false),
    ] {
        assert_eq!(refuses_any_effort(rejection), expected, "{rejection}");
    }
}

#[test]
fn a_proxys_error_page_is_no_sign_of_the_right_server() {
    let is_busy = |body| matches!(classify(503, body, None), Fault::Busy { .. });
    assert!(is_busy(r#"{"error":{"message":"Loading model"}}"#));
    assert!(!is_busy(
        "<html>Unable to determine IP address from host name</html>"
    ));
}
