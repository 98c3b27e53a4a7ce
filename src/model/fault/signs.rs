//! The words, in lower case, by which servers' errors are known. Few of these faults have a code of their own.

pub fn says_any(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

pub const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context_window_exceeded",
    "context length exceeded",
    "context window exceeds limit",
    "exceed context limit",
    "exceeded model token limit",
    "exceeds the available context size",
    "exceeds the context window",
    "exceeds the maximum number of tokens allowed",
    "greater than the context length",
    "input is too long",
    "input tokens exceed",
    "longer than the model's context length",
    "max context length",
    "maximum context length",
    "maximum model length",
    "maximum prompt length",
    "prompt is too long",
    "prompt token count of",
    "prompt too long",
    "range of input length should be",
    "reduce the length of the messages",
    "too many input tokens",
];

/// Overload, under a status that does not say so.
pub const BUSY: &[&str] = &[
    "overloaded",
    "resource_unavailable",
    "slow_down",
    "rate limit",
    "throttl",
];

/// Answers with status 429 that no short wait will cure.
pub const EXHAUSTED: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "perday",
    "tokens per day",
    "limit: 0",
];

/// Gemini and xAI answer a wrong key with status 400.
pub const BAD_KEY: &[&str] = &["api key not valid", "api key expired", "incorrect api key"];

pub const STALE_REASONING: &[&str] = &[
    "bound to a different conversation",
    "invalid `signature`",
    "invalid_encrypted_content",
    "thought signature",
];

pub const UNPARSED_CALL: &[&str] = &[
    "tool_use_failed",
    "error parsing tool call",
    "failed to call a function",
    "failed to parse tool call",
    "invalid sequence as part of tooluse",
    "tool call validation failed",
];

pub const CONTENT_POLICY: &[&str] = &[
    "bio_policy",
    "cyber_policy",
    "content filtering policy",
    "content management policy",
    "content policy",
    "content_filter\"",
    "content_policy",
    "data_inspection_failed",
    "policy_violation",
    "policyviolation",
    "usage polic",
    "was flagged",
];

/// Each wire's field for the effort, or the object that holds it.
pub const EFFORT: &[&str] = &[
    "effort",
    "output_config",
    "outputconfig",
    "thinking level",
    "thinking_level",
    "thinkinglevel",
    "thinking_config",
    "thinkingconfig",
    "parameter: 'reasoning'",
    "does not support thinking",
];

pub const TIER: &[&str] = &["service_tier", "servicetier", "service tier"];
